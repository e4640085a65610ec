"""How each kind of text is rewritten, so that it keeps its form and loses its words."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache, partial
from ipaddress import ip_address

from slurmpack.errors import SlurmpackError
from slurmpack.extract.pseudonyms import Pseudonyms
from slurmpack.extract.slurm_words import SLURM_GRES_IDS, SLURM_WORDS
from slurmpack.messages.rpc.identity import NOBODY
from slurmpack.wire.hostlist import NO_HOSTS, HostList, compress_hostlist
from slurmpack.wire.meanings import M
from slurmpack.wire.sentinels import NO_VAL

Rewrite = Callable[[str], str]

_CACHED_TEXTS, _LONGEST_CACHED = 2048, 1024
_LIST_ITEM = re.compile(r"([-+*]?)([^,]+)")
has_no_words = re.compile(r"[-0-9,=]*").fullmatch
_TOKEN = re.compile(r"[^\s,=:;/*?()\[\]%+]+")
_NUMBERS = re.compile(r"(?i)[-_0-9]+(?:[kmgtp]b?)?|0x[0-9a-f]+")
_SIMPLE_HOSTS = re.compile(r"([^\s,\[\]:]*[^\s,\[\]:.0-9])([0-9]{1,18}|\[[-0-9,]+\])?")
_HOST_ENTRY = re.compile(r"(?:[^\s,\[]|\[[^\]]*\]?)+")
_NUMBERED_HOST = re.compile(r"(.*[^0-9])([0-9]{0,18})", re.DOTALL)
_MOST_EXPANDED_HOSTS = 100_000


class Texts:
    def __init__(self, pseudonyms: Pseudonyms) -> None:
        self._of = pseudonyms.of
        self.packed_address = lru_cache(1 << 14)(self._packed_address)
        lists = (M.user, M.group, M.account, M.wckey, M.cluster, M.partition, M.qos)
        rewrites: dict[M, Rewrite] = {
            **{meaning: partial(self._names, meaning.name) for meaning in lists},
            M.uid: partial(self._ids, M.uid, "user"),
            M.gid: partial(self._ids, M.gid, "group"),
            M.name: partial(self._of, "name"),
            M.path: partial(self._of, "path"),
            M.free_text: partial(self._of, "text"),
            M.hosts: self._hosts,
            M.address: self._hosts,
            M.tres_names: self._known_words,
            M.plain: self._known_words,
            M.job_id: self._known_words,
        }
        self.by_meaning = {meaning: _cached(rewrite) for meaning, rewrite in rewrites.items()}
        # These differ from step to step, so that a cache would only cost.
        self.by_meaning[M.tres] = self._known_words

    def number(self, meaning: M, number: int) -> int:
        """Root, nobody and Slurm's marks for "none" are the same everywhere, and stay."""
        if meaning is M.name:
            is_slurms = not number or number >= NO_VAL or number in SLURM_GRES_IDS
            return number if is_slurms else int(self._of("number", str(number)))
        if number <= 0 or number >= NO_VAL or number == NOBODY:
            return number
        return int(self._of(meaning.name, str(number)))

    def _packed_address(self, packed: bytes) -> bytes:
        """Of an IP address in network order. Bytes of any other length become zeros."""
        if len(packed) not in (4, 16) or not any(packed):
            return bytes(len(packed))
        address = ip_address(packed)
        return ip_address(self._of(f"ipv{address.version}", str(address))).packed

    def _names(self, kind: str, text: str) -> str:
        """A sign says to add or to remove a name, and a star marks a default wckey."""
        return _LIST_ITEM.sub(
            lambda item: "*" if item[0] == "*" else item[1] + self._of(kind, item[2]), text
        )

    def _ids(self, meaning: M, named: str, text: str) -> str:
        def replace(word: str) -> str:
            is_id = word.isascii() and word.isdecimal() and int(word[:11]) < 1 << 32
            return str(self.number(meaning, int(word[:11]))) if is_id else self._of(named, word)

        return _LIST_ITEM.sub(lambda item: item[1] + replace(item[2]), text)

    def _known_words(self, text: str) -> str:
        """Even a field of Slurm's own words can carry what a user typed, or a site's plugin."""
        return text if has_no_words(text) else _TOKEN.sub(self._known_word, text)

    def _known_word(self, token: re.Match[str]) -> str:
        word = token[0]
        if all(map(_is_slurms, word.split("."))) and word.count(".") < 3:
            return word
        return self._of("name", word)

    def _hosts(self, text: str) -> str:
        """Each host keeps its place in the list, and the number at the end of its name."""
        if text in NO_HOSTS or text == "ALL":
            return text
        return _HOST_ENTRY.sub(lambda entry: self._host_entry(entry[0]), text)

    def _host_entry(self, entry: str) -> str:
        if simple := _SIMPLE_HOSTS.fullmatch(entry):
            return self._of("host", simple[1]) + (simple[2] or "")
        try:
            hosts = HostList(entry)
            expanded = list(hosts) if hosts.size <= _MOST_EXPANDED_HOSTS else []
        except SlurmpackError:
            expanded = []
        if not expanded:
            return self._of("host", entry)
        return compress_hostlist(map(self._host, expanded))

    def _host(self, host: str) -> str:
        try:
            return str(ip_address(self.packed_address(ip_address(host).packed)))
        except ValueError:
            parts = _NUMBERED_HOST.fullmatch(host)
            return self._of("host", parts[1]) + parts[2] if parts else self._of("host", host)


def _is_slurms(word: str) -> bool:
    return word.lower() in SLURM_WORDS or bool(_NUMBERS.fullmatch(word))


def _cached(rewrite: Rewrite) -> Rewrite:
    cached = lru_cache(_CACHED_TEXTS)(rewrite)
    return lambda text: cached(text) if len(text) <= _LONGEST_CACHED else rewrite(text)
