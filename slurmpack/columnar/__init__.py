"""Records as Arrow columns. Needs the `tables` extra.

`batches.batches` is the way in. It gives queues and archives to the fast decoder in `lockstep/`,
and all other input to the ordinary decoder, whose records `from_records` turns into the same
columns. `schemas` says what those columns are.
"""
