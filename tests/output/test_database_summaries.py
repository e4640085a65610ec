"""The one-line texts of slurmdbd's questions and answers."""

import dataclasses

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from slurmpack import messages as m
from slurmpack.messages import catalog
from slurmpack.output.summaries import summarise
from slurmpack.sources.record import Record
from slurmpack.testing.strategies import messages
from slurmpack.wire import BATCH_STEP, INFINITE, NO_VAL, V, nodes
from slurmpack.wire.declare import layout
from slurmpack.wire.decoder import decoder_for


def blank(cls, release=V.v26_05, **values):
    """The record that zero bytes decode to, with some values set."""
    record, _ = decoder_for(layout(cls, release))(bytes(1000), 0)
    return dataclasses.replace(record, **values)


def unset(cls, **values):
    """As sacctmgr starts a record that it modifies: with NO_VAL in its numbers."""
    no_values = {
        field.name: field.node.bounds[1] - 1 if isinstance(field.node, nodes.Int) else float(NO_VAL)
        for field in layout(cls, V.v26_05).fields
        if isinstance(getattr(blank(cls), field.name), int | float)
    }
    return blank(cls, **no_values | values)


def line(body, release=V.v26_05):
    found = catalog.find(type(body))
    place = {"channel": found.channel, "source": "", "offset": 0, "raw": b""}
    return summarise(Record(type=found.name, release=release, body=body, **place))


def step(job, number=NO_VAL, task=NO_VAL):
    step_id = m.StepId(job_id=job, step_id=number, step_het_comp=NO_VAL)
    return m.SelectedStep(step_id=step_id, array_task_id=task, het_job_offset=NO_VAL)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({}, "all jobs"),
        ({"db_flags": 1}, "all jobs"),
        (
            {"userid_list": ["1001"], "usage_start": 86400, "acct_list": ["a b", "c"]},
            'jobs of user 1001 since 1970-01-02T00:00:00 acct="a b",c',
        ),
        ({"step_list": [step(7), step(8, BATCH_STEP, 3)]}, "jobs step=7,8_3.batch"),
        ({"flags": 0x10101}, "jobs duplicates script flags=0x10000"),
        ({"qos_list": list("abcdefghij")}, "jobs qos=a,b,c,d,e,f,g,h,+2 more"),
    ],
)
def test_a_job_condition(values, expected):
    assert line(m.DbdGetJobsCond(cond=blank(m.JobCond, **values))) == expected


def test_switches_read_the_same_after_they_became_flags():
    old = m.DbdGetAssocs(cond=blank(m.AssocCond, V.v24_05, with_sub_accts=1))
    new = m.DbdGetAssocs(cond=blank(m.AssocCond, flags=16))
    assert line(old, V.v24_05) == line(new) == "associations with_sub_accts"


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({}, "nothing"),
        ({"max_jobs": 0}, "max_jobs=0"),
        ({"max_jobs": INFINITE}, "max_jobs=INFINITE"),
        ({"comment": ""}, 'comment=""'),
        ({"grp_tres": "1=4,1001=2"}, "grp_tres=cpu=4,1001=2"),
    ],
)
def test_zero_and_clearing_are_settings(values, expected):
    change = m.DbdModifyAssocs(cond=None, rec=unset(m.AssocRec, **values))
    assert line(change) == f"all associations set {expected}"


def test_a_job_script_stays_out_of_the_line():
    rec = blank(m.JobRec, script="#!/bin/sh", derived_ec=NO_VAL)
    assert line(m.DbdModifyJob(cond=blank(m.JobCond), rec=rec)) == "all jobs set script=<hidden>"


def test_purge_periods_have_units():
    cond = blank(m.ArchiveCond, purge_job=0xC000C, purge_step=0x2001E)
    expected = "records purge_job=12months+archive purge_step=30days"
    assert line(m.DbdArchiveDump(cond=cond)) == expected


def test_a_failed_reply_names_its_error():
    assert line(m.DbdGotUsers(my_list=None, return_code=2002)) == "0 users rc=ESLURM_ACCESS_DENIED"


def administrative_types():
    for found in catalog.all_types():
        if found.cls.__module__.startswith(("slurmpack.messages.dbd", m.UpdateObject.__module__)):
            yield pytest.param(found, id=found.name)


@pytest.mark.parametrize("found", list(administrative_types()))
@settings(max_examples=6, phases=[Phase.generate])
@given(data=st.data())
def test_any_value_makes_one_printable_line(found, data):
    release = data.draw(st.sampled_from(found.releases))
    assert line(data.draw(messages(found.cls, release)), release).isprintable()
