"""A new state folder from an old one: repaired, filtered or converted.

Each file goes the same way. `scanning` finds its sound rows, and the gaps between them. `salvage`
fills the gaps from the `.old` file. `translation` carries the rows to another release. `folder`
joins these steps, leaves two files to `job_file` and `queue_file`, and writes through `output`.
"""
