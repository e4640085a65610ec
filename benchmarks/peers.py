"""Slurm's own programs, from Debian's 22.05."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from statistics import median

from benchmarks import measure
from benchmarks.measure import MissingPeerError
from tests.live.cluster import run_in_cluster
from tests.recordings import FIXTURES


def require(*programs):
    for program in programs:
        if not shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin"):
            raise MissingPeerError(f"needs {program}")


def build_c_decoder(path):
    require("cc")
    library = next(Path("/usr/lib").glob("*/slurm-wlm/libslurmfull.so"), None)
    if not library:
        raise MissingPeerError("needs Debian's slurm-wlm")
    source, folder = FIXTURES / "tools" / "libslurm_unpack.c", library.parent
    linking = [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lslurmfull"]
    subprocess.run(["cc", "-O2", source, "-o", path, *linking], check=True)


def c_decoder_seconds(program, queue, messages):
    printed = measure.run(program, queue, keep_output=True).output
    decoded, seconds = re.search(r"(\d+) decoded, 0 failed, ([\d.]+) CPU", printed).groups()
    assert int(decoded) == messages
    return float(seconds)


def require_cluster():
    require("sacctmgr", "slurmdbd", "mariadb")
    if os.geteuid():
        raise MissingPeerError("needs root, to start a cluster")


def archive_load_seconds(archive, steps):
    """slurmdbd and MariaDB may use every core, and the database is in memory."""
    printed = run_in_cluster(f"""
        date +%s.%N
        sacctmgr -i archive load file={archive} >&2
        date +%s.%N
        mariadb -S /srv/db.sock acct -N -e 'select count(*) from lab_step_table'
    """)
    start, end, loaded = map(float, printed.split())
    assert loaded == steps, f"sacctmgr loaded {loaded:.0f} of {steps} steps"
    return end - start


def sacct_seconds(folder, rows, fields, repeats):
    """The medians of ours, on one core, and of the real one, whose servers may use every core."""
    flags = f"-a -S 2020-01-01 -P -n -o {fields}"
    printed = run_in_cluster(f"""
        for file in {folder}/*; do sacctmgr -i archive load file=$file >&2; done
        timed() {{ date +%s.%N; "$@" | wc -l; date +%s.%N; }}
        for _ in $(seq {repeats}); do
          timed taskset -c {max(os.sched_getaffinity(0))} slurmpack sacct {folder} {flags}
          timed sacct {flags}
        done
    """)
    numbers = list(map(float, printed.split()))
    assert set(numbers[1::3]) == {rows}, f"expected {rows} lines, not {numbers[1::3]}"
    seconds = [end - start for start, end in zip(numbers[::3], numbers[2::3], strict=True)]
    return median(seconds[::2]), median(seconds[1::2])
