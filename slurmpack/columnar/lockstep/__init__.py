"""Decodes thousands of records in lock step: the first field of all, then the second, and so on.

Python then does a little work for each field, and NumPy does the work for each record.

- A *block* is up to 16 MB of input, held in one array.
- A *lane* is one record in the block, with a cursor at its next field. `Lanes` moves all the
  cursors at once, and `readers` turns a layout into such moves.
- A lane is *declined* if its record is damaged or unusual. Nothing here explains why. The records
  before it are delivered, and the ordinary decoder goes on from there, so it words every error.
- A *cell* is one column of one archived row: a length, a text and a NUL. Rows have no marks
  between them, so `cell_sizes` has to find every cell first.
- A *strip* is a compact copy of a few neighbouring archive columns, which fits the CPU's cache.

`queue_batches` and `archive_batches` find the records in a block, and drive the rest.
"""
