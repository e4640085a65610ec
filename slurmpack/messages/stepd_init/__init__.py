"""How slurmd starts a slurmstepd. It is apart from `stepd`, since it needs most of `rpc`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from slurmpack.messages.stepd_init.pipe import *
    from slurmpack.messages.stepd_init.settings import *
