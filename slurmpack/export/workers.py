"""Three places to run tasks: this process, several processes, or a Dask cluster."""

from __future__ import annotations

import gc
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from slurmpack.errors import SlurmpackError
from slurmpack.loading import require

Tasks = Sequence[Callable[[], Any]]
Outcomes = Iterator[tuple[int, Any]]
"""Each task's index, with its result or the exception that ended it, as they finish."""
Runner = Callable[[Tasks], Outcomes]
_CONNECT_SECONDS = 15

# A worker that collected one of its parent's DuckDB connections would crash.
os.register_at_fork(after_in_child=gc.freeze)


def in_this_process(tasks: Tasks) -> Outcomes:
    for index, task in enumerate(tasks):
        try:
            yield index, task()
        except Exception as error:
            yield index, error


def in_processes(count: int, tasks: Tasks) -> Outcomes:
    if min(count, len(tasks)) <= 1:
        yield from in_this_process(tasks)
        return
    from concurrent.futures import BrokenExecutor

    # If one worker dies, as for lack of memory, the pool fails every unfinished task. Those are
    # run again one at a time, so that only the guilty one fails.
    lost = []
    for index, outcome in _in_a_pool(count, tasks):
        if isinstance(outcome, BrokenExecutor):
            lost.append(index)
        else:
            yield index, outcome
    for index in sorted(lost):
        ((_, outcome),) = _in_a_pool(1, [tasks[index]])
        yield index, outcome


def _in_a_pool(count: int, tasks: Tasks) -> Outcomes:
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor, as_completed

    # A forked worker has nothing to import.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
    other_children = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(min(count, len(tasks)), context, _prepare_worker)
    try:
        futures = {pool.submit(task): index for index, task in enumerate(tasks)}
        for future in as_completed(futures):
            yield futures[future], future.exception() or future.result()
    except BaseException:
        # Otherwise the shutdown would wait for tasks whose results nobody wants.
        for worker in set(multiprocessing.active_children()) - other_children:
            worker.kill()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _prepare_worker() -> None:
    """A worker ends quietly on Ctrl-C, and with its parent, even one that was sent SIGKILL."""
    import multiprocessing
    import threading

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=end_with_parent, daemon=True).start()


@contextmanager
def dask_cluster(address: str) -> Iterator[Runner]:
    require("distributed", extra="dask", purpose="--scheduler")
    from distributed import Client

    place = {"scheduler_file" if os.path.isfile(address) else "address": address}
    try:
        client = Client(**place, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise SlurmpackError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        yield partial(_on_cluster, client)


def _on_cluster(client: Any, tasks: Tasks) -> Outcomes:
    """The scheduler gives a dead worker's tasks to another."""
    from distributed import as_completed

    futures = {client.submit(task, pure=False): index for index, task in enumerate(tasks)}
    for future in as_completed(list(futures), loop=client.loop):
        try:
            outcome = future.result()
        except Exception as error:
            outcome = error
        yield futures.pop(future), outcome
