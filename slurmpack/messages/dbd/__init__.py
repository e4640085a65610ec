"""The messages of slurmdbd's protocol, by subject."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from slurmpack.messages.dbd.accounts import *
    from slurmpack.messages.dbd.associations import *
    from slurmpack.messages.dbd.cluster_events import *
    from slurmpack.messages.dbd.clusters import *
    from slurmpack.messages.dbd.connection import *
    from slurmpack.messages.dbd.events import *
    from slurmpack.messages.dbd.federations import *
    from slurmpack.messages.dbd.job_events import *
    from slurmpack.messages.dbd.jobs import *
    from slurmpack.messages.dbd.purging import *
    from slurmpack.messages.dbd.qos import *
    from slurmpack.messages.dbd.reservations import *
    from slurmpack.messages.dbd.resources import *
    from slurmpack.messages.dbd.settings import *
    from slurmpack.messages.dbd.statistics import *
    from slurmpack.messages.dbd.transactions import *
    from slurmpack.messages.dbd.tres import *
    from slurmpack.messages.dbd.usage import *
    from slurmpack.messages.dbd.users import *
    from slurmpack.messages.dbd.wckeys import *
