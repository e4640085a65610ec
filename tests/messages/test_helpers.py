"""The public helpers. The host lists' answers are those of `scontrol show`."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import slurmpack
from slurmpack.wire.hostlist import nth_host
from tests.recordings import capture, expected_rows


@pytest.mark.parametrize(
    ("hostlist", "hosts"),
    [
        ("n[098-101],gpu1", "n098 n099 n100 n101 gpu1"),
        ("n[1-02] n[01-2]", "n1 n2 n01 n02"),
        ("a,,b", "a b"),
        ("r[1-2]n[1,3]", "r1n1 r1n3 r2n1 r2n3"),
        ("a[1-2]b[1-2]c[1-2]", "a1b1c1 a1b1c2 a2b1c1 a2b1c2 a1b2c1 a1b2c2 a2b2c1 a2b2c2"),
        ("", ""),
    ],
)
def test_expanding(hostlist, hosts):
    assert slurmpack.expand_hostlist(hostlist) == hosts.split()
    positions = range(len(hosts.split()) + 1)
    assert [nth_host(hostlist, position) for position in positions] == [*hosts.split(), None]


@pytest.mark.parametrize(
    ("hosts", "hostlist"),
    [
        ("n9 n10 n09 n10 n08 n9", "n[9-10,09-10,08,9]"),
        ("a1b1 a1b2 x x n1 n1 n2 1 2", "a1b[1-2],x,x,n[1,1-2],[1-2]"),
        ("n1-ib n2-ib", "n1-ib,n2-ib"),
        ("n099 n100 n0101", "n[099-100,0101]"),
        ("n3 n2 n1 n", "n[3,2,1],n"),
        ("n1 m1 n2", "n1,m1,n2"),
    ],
)
def test_compressing(hosts, hostlist):
    assert slurmpack.compress_hostlist(hosts.split()) == hostlist


@given(st.lists(st.from_regex(r"[ab]?[019]{1,3}|c", fullmatch=True)))
def test_expanding_undoes_compressing(hosts):
    assert slurmpack.expand_hostlist(slurmpack.compress_hostlist(hosts)) == hosts


def test_slurm_s_words_for_no_host():
    assert slurmpack.expand_hostlist("None assigned") == slurmpack.expand_hostlist(None) == []


@pytest.mark.parametrize("text", ["n[]", "n[1,,2]", "n[2-1]", "n[1", "n1]", "n[[1]]", "n[a]"])
def test_a_malformed_host_list_is_refused(text):
    with pytest.raises(slurmpack.MalformedTextError):
        slurmpack.expand_hostlist(text)
    assert nth_host(text, 0) is None


def test_a_huge_host_list_is_searched_but_not_expanded():
    assert nth_host("n[1-999999999999]", 999_999_999_998) == "n999999999999"
    with pytest.raises(slurmpack.LimitError, match="SLURMPACK_MAX_HOSTS"):
        slurmpack.expand_hostlist("n[1-999999999999]")


def test_the_helpers_give_real_sacct_s_cells():
    real = {row["JobIDRaw"]: row for row in expected_rows("26.05", "sacct.psv")}
    (path,) = (capture("26.05") / "archive").glob("lab_job_table*")
    jobs = [record.body for record in slurmpack.read(path) if record.body.time_eligible]
    assert len(jobs) > 10
    for job in jobs:
        row = real[str(job.id_job)]
        assert slurmpack.job_state_name(job.state) == row["State"].split()[0]
        assert "{}:{}".format(*slurmpack.exit_code_and_signal(job.exit_code)) == row["ExitCode"]
        assert slurmpack.format_tres(job.tres_alloc, {1001: "license/solver"}) == row["AllocTRES"]


def test_state_names_follow_the_release():
    assert slurmpack.job_state_name(1 | 1 << 9, "22.05.8") == "RUNNING+UPDATE_DB"
    assert slurmpack.job_state_name(1 | 1 << 9) == "RUNNING+GETENV_FAILED"
    assert slurmpack.node_state_name(2 | 1 << 9, 9728) == "IDLE+DRAIN"


def test_tres_counts_leave_out_what_is_unset():
    assert slurmpack.tres_counts("1=4,3=18446744073709551614,1001=2") == {"cpu": 4, "1001": 2}
    assert slurmpack.tres_counts(None) == {}
    with pytest.raises(slurmpack.MalformedTextError, match="cpu=4"):
        slurmpack.tres_counts("cpu=4")
