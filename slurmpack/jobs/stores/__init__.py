"""Where facts wait until a query needs them.

`records` keeps those of the ordinary decoder in SQLite. `columns` keeps the columnar decoder's
batches, or reads an exported folder. A store only finds facts: it applies no rule to them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from slurmpack.jobs.facts import Fact

Role = Literal["job", "index"]
OWNER_COLUMNS = ("id_assoc", "id_user", "account", "partition", "id_qos")


class Search(NamedTuple):
    """What an archived row must have for its job to be selected. A store may ignore any of it."""

    start: float = -math.inf
    end: float = math.inf
    """The job existed at some time between the two."""
    has_owner: Callable[..., bool] | None = None
    """Is given the row's cluster, then its OWNER_COLUMNS."""


class Store(Protocol):
    def ids_of(self, shapes: Sequence[Any], search: Search) -> Iterable[int]:
        """The job ids in facts of these shapes, ascending and distinct."""

    def ids_known_as(self, numbers: Collection[int]) -> Iterable[int]:
        """Those of the jobs that have one of the numbers among `facts.ALIASES`."""

    def count(self, shapes: Sequence[Any], role: Role, keys: Collection[int]) -> dict[int, int]:
        """How many facts each key has, if any."""

    def facts(self, shapes: Sequence[Any], role: Role, keys: Collection[int]) -> Iterable[Fact]:
        """Those of one shape come in the order in which they were read."""

    def holders(self, shapes: Sequence[Any], indexes: Collection[int]) -> Iterable[Holder]:
        """One for each fact that has one of the indexes."""

    def doubtful_indexes(self) -> Iterable[int]:
        """Ascending: those of archived steps that may have no archived job in this store."""


Holder = tuple[str | None, int, int]
"""A fact's cluster, index and job id."""
