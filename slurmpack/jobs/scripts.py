"""Batch scripts and environments. From 22.05 each is stored once, apart from its jobs."""

from __future__ import annotations

from typing import Any

from slurmpack.jobs.rows import Job
from slurmpack.jobs.scratch import Scratch
from slurmpack.output.values import HIDDEN

# For each type: the job's column that it fills, and its own fields for the text and its hash.
SCRIPT_TYPES = {
    "job_script_table": [("batch_script", "batch_script", "script_hash")],
    "job_env_table": [("env_vars", "env_vars", "env_hash")],
    "DBD_JOB_HEAVY": [("batch_script", "script", "script_hash"), ("env_vars", "env", "env_hash")],
}
_HASHES = {"batch_script": "script_hash", "env_vars": "env_hash"}


class Scripts:
    def __init__(self) -> None:
        self._scratch = Scratch(
            "create table texts (key, release, text); create index k on texts (key)"
        )

    def add(self, type_: str, body: Any, cluster: str | None, release: str) -> None:
        for column, text_field, hash_field in SCRIPT_TYPES[type_]:
            if (text := getattr(body, text_field)) is not None:
                keys = getattr(body, hash_field), (cluster, getattr(body, "hash_inx", None))
                data = text.encode("utf-8", "surrogateescape")
                self._scratch.insert(
                    "texts", [(ascii((column, k)), str(release), data) for k in keys]
                )

    def fill(self, job: Job) -> None:
        for column, hash_column in _HASHES.items():
            text, index = getattr(job, column), getattr(job, f"{hash_column}_inx")
            for key in filter(None, (getattr(job, hash_column), index and (job.cluster, index))):
                text = text or self._text(column, key, job.release)
            # An exported folder has this in place of a secret.
            setattr(job, column, None if text == HIDDEN else text)

    def _text(self, column: str, key: object, release: str) -> str | None:
        """None if several fit, as where a database that was made afresh used the index again."""
        query = "select distinct release, text from texts where key = ?"
        found = list(self._scratch.select(query, ascii((column, key))))
        texts = {text for own, text in found if own == release} or {text for _, text in found}
        return texts.pop().decode("utf-8", "surrogateescape") if len(texts) == 1 else None
