"""The rows of slurmdbd's archive files: one class per table, with today's column names."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from slurmpack.messages.archive.cluster import *
    from slurmpack.messages.archive.jobs import *
    from slurmpack.messages.archive.usage import *
