"""The messages of slurmdbd's protocol, by subject."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from slurmpack.messages.dbd.cluster_events import *
    from slurmpack.messages.dbd.job_events import *
    from slurmpack.messages.dbd.jobs import *
