"""`state repair` and `state convert`, beside `check` of the same folder."""

import shutil
from functools import partial
from itertools import cycle, islice

import slurmpack
from benchmarks import measure
from benchmarks.harness import Figure, row
from slurmpack.messages.catalog import codec_for
from slurmpack.protocol.state import parse_header
from tests.recordings import busy

_JOBS, _MOST_MEGABYTES = 100_000, 600


def write_state_folder(path, release, count, is_damaged):
    """A recorded folder, whose plain jobs are repeated under new ids. Damage is a zeroed block."""
    shutil.copytree(busy(release) / "state", path, copy_function=shutil.copyfile)
    path.chmod(0o755)
    records = list(slurmpack.read(file := path / "job_state"))
    jobs = [r.body for r in records if not (r.body.array_job_id or r.body.het_job_id)]
    codec, first_id = codec_for("job_state", records[0].release), 10_000
    data = file.read_bytes()
    header = parse_header("job_state", lambda size: data[:size])
    with file.open("wb") as output:
        output.write(header._replace(job_id_sequence=first_id + count).packed())
        output.write(data[records[0].offset :])
        for job_id, job in enumerate(islice(cycle(jobs), count), first_id):
            job.step_id.job_id = job_id
            job.db_index = job.db_index and job.db_index >> 52 << 52 | job_id
            job.step_id.sluid = job.step_id.sluid and job.db_index
            output.write(codec.encode(job))
    if is_damaged:
        shutil.copyfile(file, path / "job_state.old")
        with file.open("r+b") as output:
            output.seek(file.stat().st_size // 2)
            output.write(bytes(4096))


@row
def state_rescue(bench):
    count = bench.scaled(_JOBS)
    for release, is_damaged, (action, *flags) in (
        ("26.05", True, ["repair"]),
        ("22.05", False, ["convert", "--to-release", "26.05", "--allow-loss"]),
        ("26.05", False, ["convert", "--to-release", "22.05", "--allow-loss"]),
    ):
        # `check` stops at damage, so its time is that for the sound folder.
        sound = bench.made(write_state_folder, release, count, False)
        folder, peaks = bench.made(write_state_folder, release, count, is_damaged), []
        run = partial(bench.writing, "state", action, folder, *flags, statuses=(int(is_damaged),))

        def seconds(run=run, peaks=peaks):
            peaks.append((cost := run()).megabytes)
            return cost.seconds

        ours, check = bench.medians(
            seconds, lambda sound=sound: measure.slurmpack("check", sound).seconds
        )
        work = " ".join(["state", action, *flags[:2]]) + f", {count:,} jobs of {release}"
        yield Figure(work, f"{ours:.1f} s; check {check:.1f} s", ours / check, "× its time", 5)
        yield Figure(work, "peak memory", max(peaks), " MB", _MOST_MEGABYTES)
