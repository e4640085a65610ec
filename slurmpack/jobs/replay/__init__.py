"""The rules that depend on the order of messages, as one fold over the facts of each job id.

A fact is one message, snapshot or archived row, as a flat tuple. A snapshot is a whole job as it
stood at one moment. A run is one row of slurmdbd's job table.

    fold        reads facts from the database, and writes `replayed_jobs` and `replayed_steps`
    copies      drops messages that were seen twice
    runs        sorts one job id's facts into runs
    assembly    applies a run's facts in slurmdbd's order, by the rules in `updates`
    snapshots   makes snapshots of saved jobs, and of the jobs in slurmdbd's replies
"""
