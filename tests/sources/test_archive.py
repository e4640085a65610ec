"""Archives that real slurmdbd wrote, against the tables that it wrote them from."""

import re
from collections import Counter

import slurmpack
from slurmpack.messages.catalog import codec_for
from tests.recordings import capture, each_capture, expected_rows

OLD_COLUMN_NAMES = {
    "het_job_id": "pack_job_id",
    "het_job_offset": "pack_job_offset",
    "plan_secs": "resv_secs",
}
NEVER_FILLED = ("admin_comment", "system_comment", "pack_job_id", "pack_job_offset")
ESCAPES = {"n": "\n", "t": "\t", "0": "\0", "\\": "\\"}


def archives(name):
    return sorted((capture(name) / "archive").iterdir())


def dumped_value(text, like):
    if text == "NULL":
        return None
    if isinstance(like, int | float):
        return float(text) if isinstance(like, float) else int(text)
    return re.sub(r"\\(.)", lambda match: ESCAPES[match[1]], text)


@each_capture()
def test_every_row_equals_the_database_row(name):
    for path in archives(name):
        records = list(slurmpack.read(path))
        table, first = records[0].type, records[0].body
        assert records[0].file["cluster"] == "lab"
        assert f"lab_{table}".removesuffix("_table") in path.name
        if table in ("job_env_table", "job_script_table"):
            continue  # The recordings have no dump of these two.
        fields = codec_for(table, records[0].release).layout.fields
        # Archiving starts a roll-up, which changed unused_wall after the tables were dumped.
        columns = [field.name for field in fields if field.name != "unused_wall"]
        found = Counter(tuple(getattr(r.body, column) for column in columns) for r in records)
        expected = Counter()
        for row in expected_rows(name, f"archived/{table}.tsv"):
            if "tres_usage_out_min" in row:  # Slurm's writer copies the wrong column.
                row["tres_usage_out_min"] = row["tres_usage_out_max"]
            if table == "job_table" and name < "20.02":  # These writers leave some columns out.
                row |= dict.fromkeys(NEVER_FILLED, "NULL")
            if "deleted" in row and name >= "24.11":  # Rows are marked before they are written.
                row["deleted"] = "1"
            texts = [row[c] if c in row else row[OLD_COLUMN_NAMES[c]] for c in columns]
            kinds = [0 if c == "kill_requid" else getattr(first, c) for c in columns]
            expected[tuple(map(dumped_value, texts, kinds))] += 1
        assert not found - expected, path.name
        if table in ("job_table", "step_table"):
            unfinished = [row for row in expected if not row[columns.index("time_end")]]
            assert set(expected - found) <= set(unfinished), path.name


@each_capture()
def test_json_lines_encode_to_the_same_bytes(name, cli, tmp_path):
    for path in archives(name):
        decoded = cli("decode", path, "--format", "jsonl", "--show-secrets")
        assert (decoded.status, decoded.err) == (0, "")
        copy = tmp_path / path.name
        assert cli("encode", "-", "-o", copy, stdin=decoded.out.encode()).status == 0
        assert copy.read_bytes() == path.read_bytes()
