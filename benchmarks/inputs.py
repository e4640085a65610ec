"""Large inputs made from the 22.05 recording, with ids, times, names and usage that all vary."""

import copy
import gzip
import re
import struct
from functools import cache
from itertools import count, cycle, islice
from random import Random

import dpkt
import numpy as np

import slurmpack
from slurmpack.messages.catalog import codec_for
from slurmpack.protocol.archive import Header
from slurmpack.protocol.queue import framed, version_payload
from slurmpack.wire import INFINITE64, V
from tests.recordings import busy, capture

RELEASE = V.v22_05
STEPS_PER_JOB = 3
_EPOCH = 1_700_000_000
_WORDS = ("relax", "md", "train", "align", "mesh", "post", "sweep", "blast")
USAGE = [
    f"tres_usage_{direction}_{part}"
    for direction in ("in", "out")
    for part in ("ave", "max", "min", "tot")
]
_JOBS_PER_ROUND = 100
_FIRST_ID, _SECONDS_PER_JOB, _ROWS_PER_ROUND = 10_000_000, 3, 700 * STEPS_PER_JOB
FIRST_JOB_ID = _FIRST_ID + 1000
# The later digits of a large count in a TRES text, of CPU time, and of a name.
_NOISY = re.compile(rb"=[1-9]([0-9]{3,})|\0[\6\7][1-9]([0-9]{4,5})(?=\0)|[a-z]-([0-9]+)")


def recording():
    return capture(str(RELEASE))


@cache
def queued():
    return list(slurmpack.read(recording() / "dbd.messages"))


def real_step_completion():
    """The one with the most usage."""
    found = (record for record in queued() if record.type == "DBD_STEP_COMPLETE")
    return max(found, key=lambda record: record.body.jobacct.total_memory_bytes or 0)


def _name(random):
    return f"{random.choice(_WORDS)}-{random.getrandbits(16)}"


def write_queue(path, messages, only=None):
    """The recorded queue over and over, each time with other jobs, a few seconds later."""
    random = Random(1)
    templates = [record for record in queued() if only in (None, record.type)]
    rounds = ((number, record) for number in count() for record in templates)
    with open(path, "wb") as file:
        file.write(framed(version_payload(RELEASE.protocol_version), "little"))
        for number, record in islice(rounds, messages):
            body = slurmpack.encode(_varied_message(record.body, number, random), RELEASE)
            file.write(framed(record.type_number.to_bytes(2, "big") + body, "little"))


@cache
def _fields_named(cls, pattern):
    return [name for name in cls.__dataclass_fields__ if re.search(pattern, name)]


def _varied_message(template, number, random):
    body = copy.copy(template)
    for name in _fields_named(type(body), "_time$"):
        setattr(body, name, getattr(body, name) and getattr(body, name) + 7 * number)
    holder = body
    if hasattr(body, "step_id"):
        holder = body.step_id = copy.copy(body.step_id)
    if hasattr(holder, "job_id"):
        holder.job_id += _JOBS_PER_ROUND * number
        body.db_index, body.assoc_id = holder.job_id + 5000, 1 + holder.job_id % 499
    for name in _fields_named(type(body), "^(name|comment|reason)$"):
        setattr(body, name, getattr(body, name) and _name(random))
    for name in _fields_named(type(body), "^(nodes|hostlist)$"):
        setattr(body, name, f"n{random.getrandbits(11)}")
    if getattr(body, "jobacct", None):
        usage = body.jobacct = copy.copy(body.jobacct)
        usage.user_cpu_sec, usage.sys_cpu_sec = random.getrandbits(16), random.getrandbits(9)
        usage.user_cpu_usec, usage.sys_cpu_usec = random.getrandbits(19), random.getrandbits(19)
        for name in _fields_named(type(usage), "^tres_usage_.*_(max|min|tot)$"):
            counts = getattr(usage, name)
            setattr(usage, name, [n if n == INFINITE64 else random.getrandbits(33) for n in counts])
    return body


def _archived(table):
    (path,) = (recording() / "archive").glob(f"*_{table}_*")
    return [record.body for record in slurmpack.read(path)]


def archive_header(table, row_count):
    return Header(RELEASE, RELEASE.protocol_version, _EPOCH, table, "lab", row_count).packed()


def _write_archive(path, table, rows, row_count, first_job, rows_per_job):
    """Encoding every row would take minutes, so one round is encoded and its digits rewritten."""
    encoded = list(map(codec_for(table, RELEASE).encode, islice(rows, _ROWS_PER_ROUND)))
    data = b"".join(encoded)
    digits = np.frombuffer(data, np.uint8).copy()
    noise = [at for found in _NOISY.finditer(data) for at in range(*found.span(found.lastindex))]
    noise, random = np.array(noise), np.random.default_rng(first_job)
    counters = [(_Counters(data, 8), 1), (_Counters(data, 10), _SECONDS_PER_JOB)]
    with open(path, "wb") as file:
        file.write(archive_header(table, row_count))
        for done in range(0, row_count, _ROWS_PER_ROUND):
            digits[noise] = random.integers(ord("0"), ord("9") + 1, len(noise), np.uint8)
            for counter, step in counters:
                counter.write(digits, step * (first_job + done // rows_per_job))
            file.write(digits[: sum(map(len, encoded[: row_count - done]))])


class _Counters:
    """The columns that are a number of so many digits: 8 for ids, and 10 for times."""

    def __init__(self, data, width):
        found = list(re.finditer(rb"\0\0\0%c(1[0-9]{%d})\0" % (width + 1, width - 1), data))
        self._places = np.array([range(*match.span(1)) for match in found])
        self._values = np.array([[int(match[1])] for match in found])
        self._powers = 10 ** np.arange(width)[::-1]

    def write(self, digits, increase):
        digits[self._places] = (self._values + increase) // self._powers % 10 + ord("0")


def write_step_archive(path, steps, first_job=0):
    _write_archive(path, "step_table", step_rows(), steps, first_job, STEPS_PER_JOB)


def write_job_archive(path, jobs, first_job=0):
    _write_archive(path, "job_table", _jobs(), jobs, first_job, 1)


def _blanked(usage):
    """A format for the text, and how many bits each of its counts had. Zeros stay."""
    amount = re.compile("(?<==)[1-9][0-9]*")
    return amount.sub("%d", usage), [int(n).bit_length() for n in amount.findall(usage)]


def step_rows():
    random = Random(2)
    bits = random.getrandbits
    templates = [
        (row, [(name, *_blanked(getattr(row, name) or "")) for name in USAGE])
        for row in _archived("step_table")
    ]
    for number, (row, usage) in enumerate(cycle(templates), _FIRST_ID * STEPS_PER_JOB):
        row.job_db_inx, step = divmod(number, STEPS_PER_JOB)
        row.id_step, row.step_name = (step - 1, _name(random)) if step else (-5, "batch")
        row.time_start = _EPOCH + _SECONDS_PER_JOB * row.job_db_inx + bits(8)
        row.time_end = row.time_start + 10 + bits(14)
        row.node_inx = str(bits(11))
        row.nodelist = f"n{row.node_inx}"
        row.user_sec, row.user_usec = bits(16), bits(19)
        row.sys_sec, row.sys_usec = bits(9), bits(19)
        for name, form, sizes in usage:
            setattr(row, name, form % tuple(map(bits, sizes)))
        yield row


def _jobs():
    random = Random(3)
    for number, row in enumerate(cycle(_archived("job_table")), _FIRST_ID):
        row.job_db_inx, row.id_job, row.job_name = (
            number,
            FIRST_JOB_ID - _FIRST_ID + number,
            _name(random),
        )
        row.time_submit = row.time_eligible = row.time_start = _EPOCH + _SECONDS_PER_JOB * number
        row.time_end = row.mod_time = row.time_start + 17_000 + random.getrandbits(10)
        row.id_user, row.nodelist = 1000 + random.getrandbits(9), f"n{random.getrandbits(11)}"
        yield row


def write_archives(folder, months, steps_each):
    folder.mkdir()
    jobs = steps_each // STEPS_PER_JOB
    for month in range(months):
        write_job_archive(folder / f"jobs-{month}", jobs, month * jobs)
        write_step_archive(folder / f"steps-{month}", steps_each, month * jobs)


def write_capture(path, size):
    """A busy cluster's traffic over and over, each time later and between other hosts."""
    with gzip.open(busy("26.05") / "cluster.pcap.gz") as file:
        packets = list(dpkt.pcap.Reader(file))
    duration = packets[-1][0] - packets[0][0] + 1
    with open(path, "wb") as file:
        writer = dpkt.pcap.Writer(file, snaplen=1 << 18)
        for number in count():
            network = struct.pack(">BH", 10, number)
            for time, frame in packets:
                moved = frame[:26] + network + frame[29:30] + network + frame[33:]
                writer.writepkt(
                    moved if frame[12:14] == b"\x08\0" else frame, time + number * duration
                )
            if file.tell() >= size:
                return
