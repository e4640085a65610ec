"""Rebuilds the accounting messages of a queue that was lost.

A *run* is one row of slurmdbd's job table: a requeue or a resize begins another. A *family* is the
runs that one job id can stand for: a job, all tasks of an array, or all parts of a heterogeneous
job. The *listing* is sacct's output of what the database has.

`evidence` sorts what the sources say by family. `runs` turns a family's evidence into runs,
`verdicts` decides what the database lacks of each, and `messages` makes the messages.
"""
