"""Anonymizes a message by what its fields say they mean. Text that says nothing is removed."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from slurmpack.errors import EncodeError
from slurmpack.extract import omissions
from slurmpack.extract.pseudonyms import Pseudonyms
from slurmpack.extract.texts import Texts
from slurmpack.messages.catalog import optional_codec
from slurmpack.messages.rpc.broadcast import SbcastCredential
from slurmpack.messages.rpc.credential import TOKEN_START, JobCredential
from slurmpack.messages.tres import TresRec
from slurmpack.protocol.job_credentials import grant_in
from slurmpack.protocol.sizes import restate_sizes, states_sizes
from slurmpack.sources.record import Record
from slurmpack.wire.addresses import Address
from slurmpack.wire.declare import is_record, meanings, secret_fields
from slurmpack.wire.encoder import ENCODER_FAILURES
from slurmpack.wire.meanings import M

Clean = Callable[[Any], Any]
"""From a field's value, which is not empty, to what takes its place."""

_NUMERIC_TYPES = frozenset(("int", "float", "bool", "None", "list", "Bitmap", "StepId"))
_PERSONAL_NUMBERS = (M.uid, M.gid, M.name)


class Anonymizer:
    def __init__(self, pseudonyms: Pseudonyms, left_out: omissions.Omissions) -> None:
        self.texts, self._left_out = Texts(pseudonyms), left_out
        self._cleaners: dict[type, Callable[[Any], None]] = {Address: self._clean_address}

    def rewrite(self, record: Record) -> bool:
        """Changes its `body` and `raw` in place. False if it must be left out instead."""
        if (body := record.body) is None:
            if record.raw and optional_codec(record.type, record.release):
                return False  # Damaged, and reported as that.
            self._left_out[omissions.NO_SCHEMA] += bool(record.raw)
            record.raw = b""
            return True
        if isinstance(credential := getattr(body, "cred", None), JobCredential):
            # A token of cred/slurm holds the job and the user, which would go with the secret.
            credential.arg = grant_in(body, record.release)
        self.clean(body)
        codec = optional_codec(record.type, record.release)
        assert codec
        try:
            if states_sizes(codec.layout):
                restate_sizes(body, codec.layout)
            record.raw = codec.encode(body)
        except (EncodeError, *ENCODER_FAILURES):
            self._left_out[omissions.UNFIT] += 1
            return False
        return True

    def clean(self, part: Any) -> None:
        """Changes a record of any declared class in place."""
        cls = type(part)
        if cls not in self._cleaners:
            self._cleaners[cls] = self._cleaner_for(cls)
        self._cleaners[cls](part)

    def _cleaner_for(self, cls: type) -> Callable[[Any], None]:
        secrets, means = secret_fields(cls), dict(meanings(cls))
        if issubclass(cls, TresRec):
            means["name"] = M.tres_names  # Such as gpu, or gpu:a100.
        steps: list[tuple[str, Clean]] = []
        for field in dataclasses.fields(cls):
            meaning = means.get(field.name)
            if secrets.get(field.name) is True:
                steps.append((field.name, self._without_secret))
            elif meaning in _PERSONAL_NUMBERS or not _is_numeric(field.type):
                steps.append((field.name, self._by_meaning(meaning)))
        conditions = [(name, test) for name, test in secrets.items() if callable(test)]

        def clean(part: Any) -> None:
            for name, is_secret in conditions:
                if (value := getattr(part, name)) and is_secret(part):
                    setattr(part, name, self._without_secret(value))
            for name, step in steps:
                if value := getattr(part, name):
                    setattr(part, name, step(value))

        def clean_credential(part: Any) -> None:
            clean(part)
            # Only the start of a token tells a reader that no grant is before it.
            part.signature = b"" if part.arg else TOKEN_START

        return clean_credential if cls in (JobCredential, SbcastCredential) else clean

    def _by_meaning(self, meaning: object) -> Clean:
        remove = partial(self._removed, omissions.UNDECLARED)
        rewrite = self.texts.by_meaning.get(meaning, remove) if isinstance(meaning, M) else remove

        def clean(value: Any) -> Any:
            if isinstance(value, str):
                return rewrite(value)
            if isinstance(value, list):
                return [item and clean(item) for item in value]
            if is_record(type(value)):
                self.clean(value)
            elif isinstance(value, bytes):
                return remove(value) if value.strip(b"\0") else b""
            elif isinstance(value, int) and meaning in _PERSONAL_NUMBERS:
                return self.texts.number(meaning, value)
            return value

        return clean

    def _without_secret(self, value: Any) -> Any:
        if is_record(type(value)):
            self.clean(value)
            return value
        return self._removed(omissions.SECRET, value)

    def _removed(self, what: omissions.Omission, value: Any) -> Any:
        """Empty, and not None, because a later field may be sent only if this one is."""
        self._left_out[what] += 1
        return type(value)()

    def _clean_address(self, address: Address) -> None:
        """The same pseudonym as in an IP header, provided that the sender is little-endian."""
        if address.ipv4:
            order: Any = "big" if address.family is None else "little"
            packed = self.texts.packed_address(address.ipv4.to_bytes(4, order))
            address.ipv4 = int.from_bytes(packed, order)
        if address.ipv6:
            address.ipv6 = self.texts.packed_address(address.ipv6)


def _is_numeric(annotation: object) -> bool:
    return _NUMERIC_TYPES.issuperset(re.findall(r"\w+", str(annotation)))
