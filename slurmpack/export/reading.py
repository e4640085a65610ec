"""`read_tables`. This module loads without the `tables` extra, so that it can name it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

from slurmpack.errors import DamagedInputError, DecodeError
from slurmpack.loading import require_tables
from slurmpack.sources.filters import Filters
from slurmpack.sources.reading import Problems
from slurmpack.sources.recognition import recognised_inputs
from slurmpack.sources.record import Options
from slurmpack.sources.unwrap.files import Source, as_sources
from slurmpack.wire.releases import ReleaseLike, as_release

if TYPE_CHECKING:
    import pyarrow as pa


def read_tables(
    source: Source | Iterable[Source],
    *,
    release: ReleaseLike | None = None,
    on_damage: Callable[[DecodeError], object] | None = None,
    show_secrets: bool = False,
    names: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] = (),
) -> Mapping[str, pa.Table]:
    """A `pyarrow.Table` for each record type in the input, and the tidy `jobs` and `steps`.

    Those two are computed when first looked up. `release` and `on_damage` are as for `read`;
    a DamagedInputError has what was readable in its `tables`. `names` are the files of `--names`.
    """
    require_tables("read_tables")
    from slurmpack.columnar.batches import batches
    from slurmpack.columnar.schemas import Batch
    from slurmpack.export.collection import Tables
    from slurmpack.names.files import learn_from_folders, read_names

    options = Options(None if release is None else as_release(release))
    sources = as_sources(source)
    inputs = recognised_inputs(sources, options)
    problems, found = Problems(on_damage), []
    paths = [names] if isinstance(names, str | os.PathLike) else list(names)
    supplied = read_names([os.fspath(path) for path in paths], problems.report)
    learn_from_folders(supplied, sources, problems.report)
    for item in batches(inputs, options, Filters(), show_secrets):
        if isinstance(item, Batch):
            found.append(item)
        else:
            problems.report(item)
    tables = Tables(found, supplied)
    try:
        problems.raise_any()
    except DamagedInputError as error:
        error.tables = tables
        raise
    return tables
