"""The rows of the files in slurmctld's StateSaveLocation. Each type has its file's name."""

from typing import TYPE_CHECKING

from slurmpack.wire.releases import V

if TYPE_CHECKING:
    from slurmpack.messages.state.accounting import *
    from slurmpack.messages.state.batch_files import *
    from slurmpack.messages.state.controller import *
    from slurmpack.messages.state.jobs import *
    from slurmpack.messages.state.nodes import *

OLDEST_RELEASE = V.v22_05
"""The first whose rows are declared."""
