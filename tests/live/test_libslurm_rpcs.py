"""Generated RPC bodies go through Slurm 22.05's unpack_msg and pack_msg, and come back the same."""

import dataclasses

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slurmpack import messages as m
from slurmpack.messages import catalog, numbers
from slurmpack.protocol.sizes import restate_sizes
from slurmpack.testing.strategies import values_of
from slurmpack.wire import Address
from slurmpack.wire.conversions import DecimalFloat
from tests.live.slurm_changes import (
    RELEASE,
    VERSION,
    Change,
    as_slurm_changes,
    records_in,
    rescaled,
    without_shrinking,
)

pytestmark = pytest.mark.live

GPU_PLUGIN, LINEAR_PLUGIN, NO_SWITCH_PLUGIN = 7696487, 102, 100
DEFAULT_BITS = {"account": 1 << 25, "partition": 1 << 26, "qos": 1 << 27, "wckey": 1 << 28}

# slurmctld packs these straight from its own records, so pack_msg can't repack what was unpacked.
ONLY_UNPACKED = {
    "RESPONSE_BATCH_SCRIPT", "RESPONSE_JOB_INFO", "RESPONSE_JOB_STEP_INFO", "RESPONSE_LICENSE_INFO",
    "RESPONSE_NODE_INFO", "RESPONSE_PARTITION_INFO", "RESPONSE_RESERVATION_INFO",
    "RESPONSE_PRIORITY_FACTORS", "REQUEST_SIB_MSG", "REQUEST_CTLD_MULT_MSG",
    "RESPONSE_CTLD_MULT_MSG",
}  # fmt: skip
# Arrays that C holds with one count, after the field that states it, if the wire has one.
PARALLEL = [
    (m.ResourceAllocation, "num_cpu_groups", "cpus_per_node cpu_count_reps"),
    (m.RequestBatchJobLaunch, "num_cpu_groups", "cpus_per_node cpu_count_reps"),
    (m.RequestBatchJobLaunch, "argc", "argv"),
    (m.RequestBatchJobLaunch, "envc", "environment"),
    (m.NodeTasks, "tasks_to_launch", "global_task_ids"),
    (m.ResponseLaunchTasks, "count_of_pids", "local_pids task_ids"),
    (m.ResponseReattachTasks, "ntasks", "executable_names gtids local_pids"),
    (
        m.JobCredentialArg,
        "core_array_size",
        "cores_per_socket sockets_per_node sock_core_rep_count",
    ),
    (m.JobCredentialArg, "cpu_array_count", "cpu_array cpu_array_reps"),
    (m.JobCredentialArg, "job_mem_alloc_size", "job_mem_alloc job_mem_alloc_rep_count"),
    (m.JobCredentialArg, "step_mem_alloc_size", "step_mem_alloc step_mem_alloc_rep_count"),
    (m.RequestFileBcast, "block_len", "block"),
    (m.RequestForwardData, "len", "data"),
    (m.JobResources, None, "cpu_array_reps cpu_array_value"),
    (m.JobResources, "nhosts", "cpus"),
    (m.ResponseBuildInfo, None, "control_addr control_machine"),
    (m.PriorityFactors, "tres_cnt", "tres_names priority_tres tres_weights"),
]
CHANGES = [
    rescaled(m.ResponseJobWillRun, "sys_usage_per"),
    rescaled(m.AssocSharesObject, "shares_norm usage_efctv usage_norm fs_factor level_fs"),
    Change(
        m.AssocSharesObject,
        "usage_tres_raw",
        lambda values: [DecimalFloat().to_value(f"{value:f}"[:255]) for value in values],
        "it prints a long double in at most 255 characters",
    ),
    Change(Address, "family", lambda f: f if f in (2, 10) else 0, "it knows two families"),
    Change(m.ConfigFile, "exists", bool, "the member is a C bool"),
    Change(m.RequestSendDep, "is_array", bool, "the member is a C bool"),
    Change(m.ResponseJobWillRun, "preemptee_job_id", lambda ids: ids or None, "it makes no list"),
    Change(m.ResponseShareInfo, "assoc_shares_list", lambda rows: rows or None, "it packs none"),
    Change(m.RequestUpdateOriginDep, "depend_list", lambda d: d[::-1], "it unpacks onto a stack"),
    Change(m.MessageNodeRegistrationStatus, "gres_info", lambda _: None, "a buffer, rewound"),
    Change(m.MessageNodeRegistrationStatus, "gres_info_size", lambda _: 0, "a buffer, rewound"),
]


def resized(items, size, filler=1):
    return items if isinstance(items, bytes) else [*(items or ()), *[filler] * size][:size]


def make_parallel(record, count, names):
    first = getattr(record, names[0])
    if first is None:
        return
    annotations = {field.name: field.type for field in dataclasses.fields(record)}
    # Where the count 0 makes the arrays None, they have at least one item.
    size = max(len(first), 1) if annotations[names[0]].endswith("] | None") else len(first)
    for name in names:
        filler = "x" if "str" in annotations[name] else 1
        setattr(record, name, resized(getattr(record, name), size, filler))
    if count:
        setattr(record, count, size)


def fit_gres(gres):
    gres.plugin_id = GPU_PLUGIN
    if gres.gres_cnt_node_alloc is not None:
        gres.gres_cnt_node_alloc = resized(gres.gres_cnt_node_alloc, gres.node_cnt) or None
    if not gres.node_cnt:
        gres.gres_bit_alloc = None


def fit_job_description(job):
    job.environment = [text or "" for text in job.environment]
    job.spank_job_env = [text or "" for text in job.spank_job_env]
    for name, bit in DEFAULT_BITS.items():
        job.bitflags |= bit if getattr(job, name) is None else 0


def fit(record):
    """Gives a record the consistency that Slurm checks or counts on, and only installed plugins."""
    for cls, count, names in PARALLEL:
        if isinstance(record, cls):
            make_parallel(record, count, names.split())
    match record:
        case m.SelectJobinfo():
            record.plugin_id, record.cray = LINEAR_PLUGIN, None
        case m.SwitchStepinfo():
            record.plugin_id, record.cray, record.slingshot = NO_SWITCH_PLUGIN, None, None
        case m.GresJobState() | m.GresStepState() | m.GresPrep():
            fit_gres(record)
        case m.JobDesc():
            fit_job_description(record)
        case m.Identity(gr_names=[_, *_]):
            record.gr_names = resized(record.gr_names, len(record.gids), "x")
        case m.JobCredential() | m.SbcastCredential():
            record.signature = record.signature or b"signed"
        case m.ResourceAllocation(node_addr=list()):
            record.node_cnt, record.node_addr = len(record.node_addr), record.node_addr or None
        case m.RequestCreateReservation() | m.RequestUpdateReservation():
            for name in ("node_cnt_array", "core_cnt_array"):
                counts = getattr(record, name)
                setattr(record, name, counts and [*filter(None, counts), 0])
        case Address(ipv6=bytes()):
            record.ipv6 = record.ipv6.ljust(16)
        case m.RequestSibMsg():
            record.data = None if isinstance(record.data, m.UnopenedBody) else record.data
            record.data_version = VERSION
        case m.NodeInfo():
            record.select_plugin_id = LINEAR_PLUGIN
        case m.ResponseBuildInfo():
            record.acct_gather_conf = record.acct_gather_conf or []
        case m.RequestShareInfo():
            for name in ("acct_list", "user_list"):
                names = getattr(record, name)
                setattr(record, name, [each for each in names or () if each] or None)
        case m.ResponseShareInfo():
            for row in record.assoc_shares_list or ():
                for name in ("tres_run_secs", "tres_grp_mins", "usage_tres_raw"):
                    setattr(row, name, resized(getattr(row, name), len(record.tres_names)))


def as_c_can_hold(value, layout):
    for record in records_in(value):
        fit(record)
    restate_sizes(value, layout)
    return value


def rpc_types():
    return [
        pytest.param(found, id=found.name)
        for found in catalog.all_types()
        if found.channel == "rpc" and found.since == RELEASE and RELEASE in found.releases
        if found.cls is not m.AccountingUpdateMsg  # test_libslurm.py has it.
    ]


@pytest.mark.parametrize("found", rpc_types())
@settings(without_shrinking, max_examples=12)
@given(data=st.data())
def test_slurm_repacks_each_rpc_type(slurm, found, data):
    codec = catalog.codec_for(found.cls, RELEASE)
    number = numbers.numbers_by_name("rpc_types", RELEASE)[found.name]
    sent = as_c_can_hold(data.draw(values_of(codec.layout)), codec.layout)
    if found.name in ONLY_UNPACKED:
        assert slurm.unpacks_rpc(VERSION, number, codec.encode(sent))
        return
    expected = codec.encode(as_slurm_changes(sent, others=CHANGES))

    returned = slurm.repack_rpc(VERSION, number, codec.encode(sent))

    assert returned is not None, "Slurm refused it"
    assert dataclasses.asdict(codec.decode(returned)) == dataclasses.asdict(codec.decode(expected))
    assert returned == expected
