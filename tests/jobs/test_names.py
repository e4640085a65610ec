"""`--names`: the listings of sacctmgr and getent."""

import gzip

import pytest

from tests.jobs.helpers import lines
from tests.recordings import CASES, capture


@pytest.fixture
def archive():
    return capture("26.05") / "archive"


@pytest.fixture
def named(archive, cli, tmp_path):
    """Shows job 1001, of association 5 and uid 1001, with a text as `--names`."""

    def run(text, fields="User,Group,QOS"):
        (tmp_path / "names").write_text(text)
        return cli("sacct", archive, "--names", tmp_path / "names", "-nPXj1001", "-o", fields)

    return run


def test_names_come_from_the_traffic(cli):
    found = lines(cli, "User,QOS,Cluster", capture("26.05") / "cluster.pcap.gz", "-Xu", "user2")
    assert set(found) == {"user2|normal|lab"}


def test_names_come_from_sacctmgr(archive, cli, tmp_path):
    fields = ("User,QOS,ReqTRES", archive, "-Xj", 1001)
    assert lines(cli, *fields) == ["1001|1|1001=2,billing=4,cpu=4,mem=800M,node=4"]
    names = tmp_path / "names"
    names.write_text("ID|Name\r\n1|normal\r\n\r\nCluster|ID|Account|User|\nlab|5|physics|user1|\n")
    tres = capture("26.05") / "expected" / "sacctmgr-tres.psv"
    named = ["user1|normal|billing=4,cpu=4,license/solver=2,mem=800M,node=4"]
    assert lines(cli, *fields, "--names", names, "--names", tres) == named
    assert lines(cli, *fields, names, tres) == named


def test_a_listing_can_be_copied_from_a_terminal(archive, cli, tmp_path):
    (tmp_path / "names").write_text(
        "\ufeff[root@ctl ~]# sacctmgr -p show qos format=id,name | cat\n  ID|Name|\n  1|normal|\n"
        "$ sacctmgr -P show assoc format=id,account,user\nID|Account|User\n5|physics|user1\n$ \n"
    )
    assert lines(cli, "User,QOS", archive, tmp_path / "names", "-Xj", 1001) == ["user1|normal"]


@pytest.mark.parametrize(
    "saved", [lambda t: t.encode("utf-16"), lambda t: gzip.compress(t.encode())]
)
def test_a_listing_is_unwrapped_like_any_input(archive, cli, tmp_path, saved):
    (tmp_path / "names").write_bytes(saved("ID|Name\n1|normal\n"))
    assert lines(cli, "QOS", archive, tmp_path / "names", "-Xj", 1001) == ["normal"]


def test_old_sacctmgr_ran_its_tres_columns_together(cli):
    tres = capture("15.08") / "expected" / "sacctmgr-tres.psv"
    found = lines(cli, "AllocTRES", capture("15.08") / "archive", "-Xj", 1002, "--names", tres)
    assert found == ["cpu=4,license/solver=2,mem=800M,node=4"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("Name|Priority\nnormal|0\n", "show qos format=id,name"),
        ("1|normal\n", "does not start with the header"),
        ("ID|Name\n1|normal\nx|short\n", "line 3"),
        ("ID|Name\n1\n", "line 2"),
        ("ID|Name\n1|\n6|disk\n", "show tres format=type,name,id"),
        ("ID|Type\n1001|gres\n", "no Name column"),
        ("  ID  Name\n---- -----\n1 a-long-name\n", "line 3: the cells are not under"),
        ("root:x:0:\nnonsense\n", "line 2: not a line of `getent"),
    ],
)
def test_listings_that_name_nothing_are_refused(archive, cli, tmp_path, text, complaint):
    (tmp_path / "names").write_text(text)
    outcome = cli("sacct", archive, "--names", tmp_path / "names")
    assert outcome.status == 2
    assert complaint in outcome.err


def test_the_only_cluster_of_the_listings_is_a_queues(cli, tmp_path):
    queue = (CASES / "one-job.queue", "-X", "--names", CASES / "assoc.txt")
    assert lines(cli, "Cluster", *queue) == ["lab"]
    (tmp_path / "other").write_text("Cluster|ID|User\nother|6|someone\n")
    assert lines(cli, "Cluster", *queue, "--names", tmp_path / "other") == [""]


def test_real_listings_with_fewer_columns_and_without_delimiters(archive, cli):
    names = ("--names", CASES / "assoc-id-user.txt", CASES / "tres-aligned.txt")
    assert lines(cli, "User,Account,ReqTRES", archive, *names, "-Xj1001,1002") == [
        "1001|physics|billing=4,cpu=4,license/solver=2,mem=800M,node=4",
        "user2|biology|billing=1,cpu=1,mem=200M,node=1",
    ]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("User|Def QOS|ID\nuser1||5\n", "user1|1001|1"),
        ("Priority|Name|Flags|ID\n0|normal||1\n", "1001|1001|normal"),
        ("WCKey|Cluster|User|ID\nkey|lab|wrong|5\n", "1001|1001|1"),
        ("ID|Name|TimeStart\n1|maint|2026-01-01T00:00:00\n", "1001|1001|1"),
        (
            "    ID  Def QOS       User \n------ -------- ---------- \n"
            "     3                     \n1234567               other \n"
            "     5              josé \n",
            "josé|1001|1",
        ),
        ("ada:x:1001:1001:Ada|L:/home/ada:/bin/sh\nalias:x:1001:1001:::\n", "ada|1001|1"),
        ("$ getent group\n# local\nlab users:x:1001:ada,host$\n+:::\n$ \n", "1001|lab users|1"),
        ("ada:x:1001:1::/:/bin/sh\nID|User\n5|user1\nstaff:x:1001:\n", "user1|staff|1"),
    ],
)
def test_any_useful_columns_and_getent(named, text, line):
    outcome = named(text)
    assert (outcome.status, outcome.out) == (0, f"{line}\n")


def test_a_name_that_was_cut_short_is_not_used(named):
    outcome = named("    ID       User \n------ ---------- \n     5 a-very-lo+ \n", "User")
    assert outcome.out == "1001\n"
    assert "cut short" in outcome.err


def test_a_default_listing_names_only_the_cluster_and_a_note_says_so(named):
    outcome = named("Cluster|Account|User|Share\nlab|physics|user1|1\n", "User")
    assert (outcome.status, outcome.out) == (0, "1001\n")
    assert "format=cluster,id,account,user" in outcome.err


def test_stats_shows_names_from_a_pipe_that_a_filter_needs_too(cli):
    flags = ("--by", "user", "--user", "user2", "--names", "-")
    outcome = cli("stats", capture("22.05") / "dbd.messages", *flags, stdin=b"ID|User\n6|user2\n")
    assert "user2 (association 6)" in outcome.out


@pytest.mark.parametrize("command", ["decode", "check", "stats", "timeline", "sacct", "report"])
def test_a_missing_file_is_an_error_in_every_command(cli, command):
    outcome = cli(command, CASES / "one-job.queue", "--names", "no-such-file")
    assert (outcome.status, outcome.out) == (2, "")
    assert "no-such-file" in outcome.err
