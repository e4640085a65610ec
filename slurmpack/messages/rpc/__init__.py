"""The bodies of RPCs between Slurm's commands and daemons."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from slurmpack.messages.rpc.accounting_update import *
    from slurmpack.messages.rpc.allocation import *
    from slurmpack.messages.rpc.broadcast import *
    from slurmpack.messages.rpc.completions import *
    from slurmpack.messages.rpc.configuration import *
    from slurmpack.messages.rpc.control import *
    from slurmpack.messages.rpc.credential import *
    from slurmpack.messages.rpc.cron import *
    from slurmpack.messages.rpc.crontab import *
    from slurmpack.messages.rpc.diagnostics import *
    from slurmpack.messages.rpc.energy import *
    from slurmpack.messages.rpc.federation import *
    from slurmpack.messages.rpc.gres_state import *
    from slurmpack.messages.rpc.identity import *
    from slurmpack.messages.rpc.job_control import *
    from slurmpack.messages.rpc.job_details import *
    from slurmpack.messages.rpc.job_info import *
    from slurmpack.messages.rpc.job_record import *
    from slurmpack.messages.rpc.job_resources import *
    from slurmpack.messages.rpc.launch import *
    from slurmpack.messages.rpc.mpi import *
    from slurmpack.messages.rpc.nesting import *
    from slurmpack.messages.rpc.node_record import *
    from slurmpack.messages.rpc.nodes import *
    from slurmpack.messages.rpc.partitions import *
    from slurmpack.messages.rpc.plugin_data import *
    from slurmpack.messages.rpc.priorities import *
    from slurmpack.messages.rpc.prolog_epilog import *
    from slurmpack.messages.rpc.registration import *
    from slurmpack.messages.rpc.relay import *
    from slurmpack.messages.rpc.replies import *
    from slurmpack.messages.rpc.reservations import *
    from slurmpack.messages.rpc.srun import *
    from slurmpack.messages.rpc.step_creation import *
    from slurmpack.messages.rpc.step_info import *
    from slurmpack.messages.rpc.step_layout import *
    from slurmpack.messages.rpc.step_record import *
    from slurmpack.messages.rpc.steps import *
    from slurmpack.messages.rpc.submission import *
