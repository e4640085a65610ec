"""Anonymizes a message by what its fields say they mean. Text that says nothing is removed."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

from slurmpack.errors import EncodeError
from slurmpack.extract import omissions
from slurmpack.extract.pseudonyms import Pseudonyms
from slurmpack.extract.rows import RowSplicer, is_all_texts
from slurmpack.extract.texts import TRES_WITHOUT_COUNTS, Texts, has_no_words
from slurmpack.messages.catalog import codec_for, optional_codec
from slurmpack.messages.rpc.broadcast import SbcastCredential
from slurmpack.messages.rpc.credential import TOKEN_START, JobCredential
from slurmpack.messages.tres import TresRec
from slurmpack.protocol.job_credentials import grant_in
from slurmpack.protocol.sizes import restate_sizes, states_sizes
from slurmpack.sources.record import Record
from slurmpack.wire.addresses import Address
from slurmpack.wire.codec import Codec
from slurmpack.wire.declare import is_record, meanings, secret_fields
from slurmpack.wire.encoder import ENCODER_FAILURES
from slurmpack.wire.generate import FunctionWriter
from slurmpack.wire.meanings import M
from slurmpack.wire.releases import Release

Clean = Callable[[Any], Any]
"""From a field's value, which is not empty, to what takes its place."""

_NUMERIC_TYPES = frozenset(("int", "float", "bool", "None", "list", "Bitmap", "StepId"))
_PERSONAL_NUMBERS = (M.uid, M.gid, M.name)
_LISTS_OF_BARE_TRES = ("accounting_storage_tres", "tres_names")


class Anonymizer:
    def __init__(self, pseudonyms: Pseudonyms, left_out: omissions.Omissions) -> None:
        self.texts, self._left_out = Texts(pseudonyms), left_out
        self._cleaners: dict[type, Callable[[Any], None]] = {Address: self._clean_address}
        self._rewriters: dict[tuple[str, Release], Callable[[Record], bytes]] = {}

    def rewrite(self, record: Record) -> bool:
        """Changes its `body` and `raw` in place. False if it must be left out instead."""
        if record.body is None:
            if record.raw and optional_codec(record.type, record.release):
                return False  # Damaged, and reported as that.
            self._left_out[omissions.NO_SCHEMA] += bool(record.raw)
            record.raw = b""
            return True
        if not (rewriter := self._rewriters.get(key := (record.type, record.release))):
            rewriter = self._rewriters[key] = self._rewriter_for(codec_for(*key))
        try:
            record.raw = rewriter(record)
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

    def _rewriter_for(self, codec: Codec[Any]) -> Callable[[Record], bytes]:
        """What cleans a record of this type and release, and gives its new bytes."""
        layout, clean = codec.layout, self._cleaner_for(codec.cls)
        changeable = _changeable_fields(codec.cls)
        if not changeable:
            return attrgetter("raw")
        if is_all_texts(layout):
            splicer = RowSplicer(layout, changeable)

            def rewrite_row(record: Record) -> bytes:
                before = splicer.values(record.body)
                clean(record.body)
                return splicer.spliced(record.raw, before, record.body)

            return rewrite_row
        has_sizes, has_credential = states_sizes(layout), "cred" in changeable

        def rewrite(record: Record) -> bytes:
            body = record.body
            if has_credential and isinstance(body.cred, JobCredential):
                # A token of cred/slurm holds the job and the user, which would go with the secret.
                body.cred.arg = grant_in(body, record.release)
            clean(body)
            if has_sizes:
                restate_sizes(body, layout)
            return codec.encode(body)

        return rewrite

    def _cleaner_for(self, cls: type) -> Callable[[Any], None]:
        """Generated, with one line for each field that can change: a loop would cost twice that."""
        secrets, writer = secret_fields(cls), FunctionWriter()
        means: dict[str, object] = dict(meanings(cls))
        bare_tres = ("name",) if issubclass(cls, TresRec) else _LISTS_OF_BARE_TRES
        means |= dict.fromkeys(bare_tres, TRES_WITHOUT_COUNTS)
        rewrites, without_secret = self.texts.by_meaning, writer.constant(self._without_secret)
        for name, is_secret in secrets.items():
            if callable(is_secret):
                test = f"(value := part.{name}) and {writer.constant(is_secret)}(part)"
                writer.line(f"if {test}: part.{name} = {without_secret}(value)")
        for name, annotation in _changeable_fields(cls).items():
            meaning, test = means.get(name), f"(value := part.{name})"
            if name == "orig_res_id":  # A trigger's hosts, or the id of its job.
                test += " and not (part.watches_job and value.isdigit())"
            if secrets.get(name) is True:
                step = without_secret
            elif annotation == "str | None" and meaning in rewrites:
                step = writer.constant(rewrites[meaning])
                test += f" and not {writer.constant(has_no_words)}(value)" * (meaning is M.tres)
            else:
                step = writer.constant(self._by_meaning(meaning))
            writer.line(f"if {test}: part.{name} = {step}(value)")
        if cls in (JobCredential, SbcastCredential):
            # Only the start of a token tells a reader that no grant is before it.
            writer.line(f"part.signature = b'' if part.arg else {TOKEN_START!r}")
        writer.line("pass")
        cleaner: Callable[[Any], None] = writer.load("clean", "part")
        return cleaner

    def _by_meaning(self, meaning: object) -> Clean:
        remove = partial(self._removed, omissions.UNDECLARED)
        rewrite = self.texts.by_meaning.get(meaning, remove)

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


def _changeable_fields(cls: type) -> dict[str, str]:
    """With their annotations. Only numbers that are not personal are known to be safe."""
    secrets, means = secret_fields(cls), meanings(cls)
    return {
        field.name: str(field.type)
        for field in dataclasses.fields(cls)
        if field.name in secrets
        or means.get(field.name) in _PERSONAL_NUMBERS
        or not _NUMERIC_TYPES.issuperset(re.findall(r"\w+", str(field.type)))
    }
