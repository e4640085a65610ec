"""How each kind of text is rewritten, so that it keeps its form and loses its words."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache, partial
from ipaddress import ip_address

from slurmpack.extract.hosts import Hosts
from slurmpack.extract.pseudonyms import Pseudonyms
from slurmpack.extract.slurm_words import SLURM_GRES_IDS, SLURM_WORDS
from slurmpack.messages.rpc.identity import NOBODY
from slurmpack.wire.meanings import M
from slurmpack.wire.sentinels import NO_VAL

Rewrite = Callable[[str], str]
TRES_WITHOUT_COUNTS = object()
"""The meaning of a text such as `gres/gpu:4090`, in which every number is a name."""

_CACHED_TEXTS, _LONGEST_CACHED = 2048, 1024
_LIST_ITEM = re.compile(r"([-+*]?)([^,]+)")
has_no_words = re.compile(r"[-0-9,=]*").fullmatch
_WORD = r"[^\s,=:;/*?()\[\]%+|]+"
_TOKEN = re.compile(_WORD)
_NUMBERS = re.compile(r"(?i)[-_0-9]+(?:[kmgtp]b?)?|0x[0-9a-f]+")
# A count follows `=`, ends an item after `:` or `*`, or is in parentheses, as in (IDX:0-1).
# A number anywhere else names something, as the GPU type in gpu:4090:2, unless it is a TRES id.
_COUNT_OR_NAME = re.compile(
    rf"(?P<count>\([^()]*\)|(?:^|(?<=,))[0-9]+=|(?<==){_WORD}|(?<=[:*]){_WORD}(?=$|[\s,;(|]))"
    rf"|{_WORD}"
)


class Texts:
    def __init__(self, pseudonyms: Pseudonyms) -> None:
        self._of = pseudonyms.of
        self.packed_address = lru_cache(1 << 14)(self._packed_address)
        hosts = Hosts(pseudonyms, self.packed_address).rewrite
        lists = (M.user, M.group, M.account, M.wckey, M.cluster, M.partition, M.qos)
        rewrites: dict[object, Rewrite] = {
            **{meaning: partial(self._names, meaning.name) for meaning in lists},
            M.uid: partial(self._ids, M.uid, "user"),
            M.gid: partial(self._ids, M.gid, "group"),
            M.name: partial(self._of, "name"),
            M.path: partial(self._of, "path"),
            M.free_text: partial(self._of, "text"),
            M.hosts: hosts,
            M.address: hosts,
            M.tres_names: self._counted_tres,
            TRES_WITHOUT_COUNTS: partial(_TOKEN.sub, self._tres_word),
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

    def _counted_tres(self, text: str) -> str:
        return _COUNT_OR_NAME.sub(
            lambda part: self._known_words(part[0]) if part["count"] else self._tres_word(part),
            text,
        )

    def _tres_word(self, token: re.Match[str]) -> str:
        return token[0] if token[0].lower() in SLURM_WORDS else self._of("name", token[0])


def _is_slurms(word: str) -> bool:
    return word.lower() in SLURM_WORDS or bool(_NUMBERS.fullmatch(word))


def _cached(rewrite: Rewrite) -> Rewrite:
    cached = lru_cache(_CACHED_TEXTS)(rewrite)
    return lambda text: cached(text) if len(text) <= _LONGEST_CACHED else rewrite(text)
