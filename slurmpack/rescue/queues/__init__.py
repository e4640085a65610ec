"""Repairing, filtering, merging and converting slurmctld's queue.

All four take one path, in `rewriting`. The inputs' whole messages are `held` in a scratch file, as
parts: a part is one input, or one of several queues that were joined into one file. `merging`
makes one sequence of the parts, one of the `edits` decides about each message, and the `output`
gets its name only if `check` finds no error in it.
"""
