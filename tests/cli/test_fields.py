"""The field reference, on the command line and as a committed page."""

import re

import pytest

from slurmpack.output.field_page import REGENERATE
from slurmpack.output.field_reference import releases_text
from slurmpack.wire import V
from slurmpack.wire.releases import between
from tests.recordings import NEWEST, REPOSITORY, once_recorded


def lines_of(outcome):
    assert (outcome.status, outcome.err) == (0, "")
    return [" ".join(line.split()) for line in outcome.out.splitlines()]


@once_recorded
def test_the_committed_page_is_current(cli):
    is_current = (REPOSITORY / "docs/reference/fields.md").read_text() == cli(
        "fields", "--markdown"
    ).out
    assert is_current, f"docs/reference/fields.md is stale; run: {REGENERATE}"


def test_every_link_on_the_page_has_its_heading(cli):
    page = cli("fields", "--markdown").out
    headings = {heading.lower() for heading in re.findall(r"(?m)^### (\w+)$", page)}
    assert {"assocrec", "dbd_job_start"} <= set(re.findall(r"\]\(#(\w+)\)", page)) <= headings


def test_types_are_listed_with_their_numbers_and_releases(cli):
    listed = lines_of(cli("fields"))
    assert "DBD_GOT_CONFIG dbd 1467, 1508 22.05+" in listed
    assert "DBD_CLUSTER_CPUS dbd 1407 14.03-14.11" in listed
    assert not any("DBD_GOT_QOS " in line for line in lines_of(cli("fields", "--release", "21.08")))


def test_a_field_has_a_row_for_each_type_and_position(cli):
    shown = lines_of(cli("fields", "dbd_step_complete"))
    assert shown[:4] == [
        "DBD_STEP_COMPLETE dbd 1441 14.03+",
        "assoc_id u32",
        "db_index u32 14.03-16.05",
        "db_index u64 17.02+",
    ]
    moved = ["job_submit_time time 14.11+", "start_time time", "job_submit_time time 14.03"]
    assert [line for line in shown if line in moved] == moved
    assert {"JobacctInfo", "StepId", "sluid u64 24.11+"} <= set(shown)


def test_one_release_shows_only_what_it_sends(cli):
    assert lines_of(cli("fields", "DBD_ID_RC", "--release", "14.03")) == [
        "DBD_ID_RC dbd 1426 14.03+",
        "job_id u32",
        "db_index u32",
        "return_code u32",
    ]


def test_secrets_are_marked(cli):
    shown = lines_of(cli("fields", "DBD_JOB_HEAVY", "DBD_GOT_CONFIG_*"))
    assert {"script str, secret", "value str, may be secret"} <= set(shown)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("DBD_GET_QOS 24.05 24.11", "changed cond from QosCond to optional QosCond"),
        ("DBD_GOT_ASSOCS 22.05 26.05", "added lineage (str)"),
        ("DBD_GOT_ASSOCS 22.05 26.05", "removed lft (u32)"),
        ("DBD_GOT_ASSOCS 26.05 22.05", "changed flags from u32 to u16"),
        ("DBD_STEP_COMPLETE 14.03 14.11", "moved job_submit_time"),
        ("DBD_GOT_CONFIG 25.11 26.05", "DBD_GOT_CONFIG from 1467 to 1508"),
        ("DBD_GET_INSTANCES 23.02 23.11", "new"),
        ("DBD_CLUSTER_CPUS 14.11 15.08", "gone"),
        ("DBD_GOT_QOS 21.08 22.05", "no longer kept as bytes"),
        ("DBD_GOT_QOS 22.05 26.05", "no changes"),
        ("DBD_GOT_QOS 17.02 18.08", "no schema in either release"),
    ],
)
def test_changes_between_two_releases(cli, arguments, expected):
    type_, old, new = arguments.split()
    assert expected in lines_of(cli("fields", type_, "--changes", old, new))


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("DBD_GOT_QS", "did you mean DBD_GOT_QOS"),
        ("DBD_MODIFY_WCKEYS", "kept as bytes"),
        ("DBD_*_CLUS_RES", "none of the 3 matching types"),
        ("DBD_GOT_QOS --release 20.11", f"only in 22.05 to {NEWEST}"),
        ("--changes 22.05 99.99", "unknown Slurm release"),
        ("DBD_GOT_QOS --markdown", "takes no TYPE"),
    ],
)
def test_a_question_with_no_answer_is_refused(cli, arguments, reason):
    outcome = cli("fields", *arguments.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert reason in outcome.err


def test_releases_are_shown_as_spans():
    releases = {V.v14_03, V.v15_08, V.v16_05, *between(V.v25_11, None)}
    assert releases_text(releases) == "14.03, 15.08-16.05, 25.11+"
