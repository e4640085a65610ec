"""The bodies of RPCs between Slurm's commands and daemons."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from slurmpack.messages.rpc.accounting_update import *
    from slurmpack.messages.rpc.completions import *
    from slurmpack.messages.rpc.diagnostics import *
    from slurmpack.messages.rpc.replies import *
    from slurmpack.messages.rpc.steps import *
