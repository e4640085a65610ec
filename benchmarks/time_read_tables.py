"""Prints the rows and the CPU seconds of one `read_tables`, in a process that has done no other.

With a second argument, the tidy tables are looked up too.
"""

import sys
import time

import slurmpack
from benchmarks.inputs import recording

# As with the C program, loading libraries is not timed.
dict(slurmpack.read_tables(recording() / "dbd.messages"))
start = time.process_time()
tables = slurmpack.read_tables(sys.argv[1])
if len(sys.argv) > 2:
    dict(tables)
seconds = time.process_time() - start
print(sum(len(tables[name]) for name in tables if name not in ("jobs", "steps")), seconds)
