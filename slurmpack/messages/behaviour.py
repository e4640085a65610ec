"""When Slurm's daemons changed what they do, in ways that no layout shows.

Each name is the first release of which it is true, so the test is `release >= NAME`. For
whether a release sends a field, or how wide it is, ask the declaration: `declare.sent_in` and
`declare.largest_value`.
"""

from slurmpack.wire.releases import V

# What slurmctld tells slurmdbd.
REPORTS_BATCH_STEP_START = V.v19_05
"""Before, slurmdbd heard of a batch step only when it was over."""
RESIZED_JOB_HAS_OWN_INDEX = V.v21_08
RESIZED_JOB_KEEPS_ITS_START = V.v23_11
"""A second message gives the new size of a resized job the start of the whole job."""
REPORTS_NODE_UPDATES = V.v23_11
"""DBD_NODE_STATE has a third kind, beside a node's going down and up."""
CONTROLLER_CHOOSES_INDEX = V.v24_11
"""Before, slurmdbd chose `db_index`, and a job's start waited in `job_state`, not in the queue.
Since, the flag START_RECEIVED tells an update from a new row, as having an index used to."""
NODE_FAILURE_HAS_EXIT_CODE = V.v24_11
"""A job that loses a node ends with the exit code 1, where it had 0."""
OMITS_DEFAULT_OUTPUT_PATH = V.v25_11

# What slurmdbd stores and answers.
STORES_ZERO_ELIGIBLE_TIME = V.v15_08
"""Before, it stored the submit time in its place."""
LISTS_HAVE_RETURN_CODE = V.v17_02
"""Before, it sent whatever was on its stack as the code of a list."""
RANGE_SKIPS_JOBS_NEVER_ELIGIBLE = V.v18_08
"""Before, a time range selected such a job by its submit time."""
ARCHIVES_COMMENTS = V.v20_02
MARKS_START_RECEIVED = V.v22_05
"""slurmdbd sets START_RECEIVED in a job's row, by which sacct shows that a job never started."""
DERIVES_EXIT_CODE_FROM_STEPS = V.v24_05
"""A step's end can raise the job's derived exit code, and the highest one stays."""
NEEDS_INDEXES = V.v25_11
"""slurmdbd may ignore a job's completion that has no `db_index`."""
NEEDS_INDEXES_EXACTLY = "25.11.5"

# How slurmctld loads its queue and its state.
READS_QUEUE_VERSION = V.v16_05
"""Before, it did not read the number in the version record, and loaded only its own queues."""
READS_QUEUE_VERSION_EXACTLY = "16.05.9"
LOADS_LARGE_RECORDS = V.v21_08
LOADS_LARGE_RECORDS_EXACTLY = "21.08.7"
REFUSES_JOB_SAVED_TWICE = V.v24_05
REFUSES_SLUID_SAVED_TWICE = V.v25_11
LOADS_ANY_BATCH_FLAG = V.v23_02
SAVES_CLUSTER_ID = V.v24_11
WAITS_FOR_SLURMDBD = V.v24_11
"""At a start with neither slurmdbd nor a saved copy of its lists. Before, it went on or died."""
NEEDS_STATE_FILES_TO_START = V.v25_05
"""slurmctld no longer loads NAME.old in place of a missing state file.

Most missing files stop it from starting, if slurmdbd confirms its cluster id.
"""
LISTS_COMMAND_ALONE = V.v23_02
"""Before, a listed job's command had its arguments too."""
REFUSES_UNKNOWN_DEPENDENCY = V.v23_02
"""Before, `afterok` on a job that slurmctld doesn't know counted as met."""
HAS_NO_UNKNOWN_LOAD = V.v23_11
"""A node that has not reported its load has 0, and the commands would print NO_VAL as a number."""

# slurmstepd.
UNKNOWN_ENERGY_IS_64_BITS = V.v17_11
"""The field was widened in 15.08, but kept the 32-bit NO_VAL."""
STEPD_GREETED_WITH_VERSION = V.v19_05
"""Before, a client opened with 0 and a credential."""
STEPD_REFUSES_CREDENTIAL_GREETING = V.v20_11
STEPD_IGNORES_REPEATED_COMPLETION = V.v20_11
STEPD_MANAGES_STEPS = V.v24_05

TOKEN_HASHES_BODY = V.v22_05
"""Before, a MUNGE token held only the message's type, in the host's byte order."""
REPLIES_HAVE_NO_CREDENTIAL = V.v23_02
ANSWERS_EPILOG_COMPLETE = V.v23_11
CAN_DISABLE_CGROUPS = V.v24_05

# These are true of the one release only.
ONLY_STEPD_WITHOUT_VERSION = V.v14_03
"""slurmstepd answers a greeting with 0, and takes a version at the start of each completion."""
ONLY_LOADER_IGNORING_VERSION_RECORD = V.v14_03
"""slurmctld reads every queue in its own release, with a version record or without."""
ONLY_JOB_ARCHIVE_MISREAD_LATER = V.v20_02
"""Every later slurmdbd expects two fields fewer in its rows."""
