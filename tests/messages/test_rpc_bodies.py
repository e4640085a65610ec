"""Layouts that no recording shows."""

import struct

import pytest

import slurmpack
from slurmpack.messages.rpc.codes import error_name
from slurmpack.wire import V


def array(code, *items):
    return struct.pack(f">I{len(items)}{code}", len(items), *items)


def test_the_answer_to_a_reset_with_the_rpc_queue_enabled():
    types = struct.pack(">I", 2) + array("H", 2003, 1008) + array("I", 2, 3) + array("Q", 9, 100)
    queues = b"\1" + array("H", 1, 2) + array("Q", 3, 4) + array("H", 5, 6) + array("H", 7, 8)
    users = struct.pack(">I", 1) + array("I", 1001) + array("I", 0) + array("Q", 0)
    body = bytes(4) + types + queues + users + array("I") * 4
    stats = slurmpack.decode("RESPONSE_STATS_INFO", body, "24.05")

    assert (stats.jobs_started, stats.rpc_type_dropped, stats.rpc_type_cycle_max) == (
        None,
        [3, 4],
        [7, 8],
    )
    assert [(name, load.mean_microseconds) for name, load in stats.by_type("24.05").items()] == [
        ("REQUEST_PING", 33),
        ("REQUEST_JOB_INFO", 4),
    ]
    assert stats.by_user()[1001].mean_microseconds == 0
    assert slurmpack.encode(stats, "24.05") == body


@pytest.mark.parametrize(("release", "null"), [("17.02", 0xFFFFFFFF), ("17.11", 0xFFFFFFFE)])
def test_a_null_batch(release, null):
    assert (
        slurmpack.decode("DBD_GOT_MULT_MSG", struct.pack(">II", null, 0), release).my_list is None
    )


@pytest.mark.parametrize(
    ("code", "name"),
    [
        (0xFFFFFFFF, "SLURM_ERROR"),
        (2017, "ESLURM_INVALID_JOB_ID"),
        (2, "ERRNO_2"),
        (1064, "UNKNOWN_1064"),
    ],
)
def test_error_names(code, name):
    assert error_name(code, V.v22_05) == name
