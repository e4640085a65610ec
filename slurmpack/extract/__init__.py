"""`slurmpack extract`: part of a file, in the file's own format, fit to be shared.

`run` gives each input to `stored` (queues, archives, state files) or to `capture`, and they write
into a `destination`. To anonymize, `bodies` walks each message by what its fields say they mean,
`texts` and `hosts` rewrite each kind of text, and `pseudonyms` makes the new names, which `mapping`
stores and `revealing` turns back.
"""
