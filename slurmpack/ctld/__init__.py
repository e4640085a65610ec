"""A fake controller: one cluster in memory, which Slurm's real commands can ask and change.

`cluster` holds the nodes and jobs. Each keeps its state in the record that slurmctld would list it
with, in the newest release's form, and `replies` fits that record to each client's release.
`queries`, `commands`, `updates` and `statistics` answer requests, `accounting` tells the fake
slurmdbd what happened, and `saved` fills a cluster from a state folder. `fake` joins them to a
socket, and `slurmd/` runs jobs on real nodes.
"""
