"""Prints the records and the CPU seconds of one `read`, as `time_read_tables` does."""

import sys
import time

import slurmpack
from benchmarks.inputs import queued

queued()
start = time.process_time()
count = sum(1 for _ in slurmpack.read(sys.argv[1]))
print(count, time.process_time() - start)
