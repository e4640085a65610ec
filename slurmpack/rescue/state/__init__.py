"""A new state folder from an old one: repaired, filtered or converted.

Each file goes the same way. `scanning` finds its sound rows, and the gaps between them. `salvage`
fills the gaps from the `.old` file. `jobs` says which jobs are left out or held, `translation`
carries the rows to another release, and `folder` joins these steps and writes through `output`.
"""
