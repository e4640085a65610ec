"""The shell blocks of the queue's runbook, and a cluster in which they run as printed."""

import csv
import re

from tests.recordings import REPOSITORY

HOST = r"""
gone() { ! ps -o stat= -p "$1" | grep -qv Z; }
listening() { ss -ltn | grep -q ":$1 "; }
drained() { sdiag | grep -q 'DBD Agent queue size: 0$'; }
sql() { mariadb -S /srv/db.sock acct "$@"; }
systemctl() {
  local -A ports=([slurmctld]=6817 [slurmdbd]=6819)
  if [[ $1 == start ]]; then
    "$2"; await listening "${ports[$2]}"
  elif listening "${ports[$2]}"; then
    local pid=$(</srv/$2.pid); kill "$pid"; await gone "$pid"
  fi
}
dump_tables() { for table in job step suspend; do sql -B -e "select * from lab_${table}_table" >$table.tsv; done; }
# The cluster has its own mounts, so the real /var/spool is not touched.
mount -t tmpfs none /var/spool; mkdir /var/spool/slurmctld; mount --bind /srv/state /var/spool/slurmctld
"""  # noqa: E501


def shell_blocks():
    """Each by its heading, in lower case and without a step's number."""
    page = (REPOSITORY / "docs/reference/queue-rescue.md").read_text()
    blocks = {}
    for section in re.split(r"^#+ (?:\d\. )?", page, flags=re.M):
        for block in re.findall(r"^```sh\n(.*?)^```$", section, re.M | re.S):
            heading = section.partition("\n")[0].lower()
            blocks[heading] = blocks.get(heading, "") + block
    return blocks


def tables_in(folder):
    """What `dump_tables` wrote, by job id and submit time in place of each database's own index."""

    def rows(table):
        with (folder / f"{table}.tsv").open() as lines:
            return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))

    jobs = {row.pop("job_db_inx"): row for row in rows("job")}
    keys = {index: (int(row["id_job"]), int(row["time_submit"])) for index, row in jobs.items()}
    tables = {("job", *keys[index]): row for index, row in jobs.items()}
    for table, column in (("step", "id_step"), ("suspend", "time_start")):
        for row in rows(table):
            tables[(table, *keys[row.pop("job_db_inx")], int(row[column]))] = row
    for row in tables.values():
        for column in ("mod_time", "env_hash_inx", "script_hash_inx"):
            row.pop(column, None)
    return tables
