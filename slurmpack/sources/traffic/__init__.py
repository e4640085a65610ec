"""From the two byte streams of a connection to records, wherever the bytes were found.

Packet captures, traces and logs each feed a `Connection`. It decides whether the traffic is
Slurm's, and has a `ByteStream` for each direction, which cuts `Frame`s and finds the next one
after a loss. Its `Recorder` makes records of the frames, and pairs replies with their requests.
All the connections of a run put their records and problems into one `Findings`.
"""
