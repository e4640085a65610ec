"""What each file of an extracted folder is called."""

from __future__ import annotations

import os
import re

from slurmpack.sources.record import Record

_COMPRESSED = re.compile(r"(?<=[^/])(\.(gz|bz2|xz|zst))+\Z")
_ARCHIVED_DATES = re.compile(r"_archive((_\d{4}-\d\d-\d\dT\d\d[-:]\d\d[-:]\d\d){2})")
_USUAL_FOLDER = re.compile(r"state|archive|hash\.[0-9]|job\.[0-9]{1,10}")


class FileNames:
    """A file keeps its place in its folder. Anonymized, it is named only for what it is."""

    def __init__(self, is_anonymous: bool) -> None:
        self._is_anonymous = is_anonymous
        self._root = ""
        self._folders: dict[str, str] = {}
        self._captures = 0

    def enter(self, path: str, is_alone: bool) -> None:
        """The files that follow are those of this argument. A lone folder's go to the top."""
        is_top = is_alone and os.path.isdir(path)
        self._root = path if is_top else os.path.dirname(path.rstrip("/"))

    def of_stored(self, source: str, first: Record) -> str:
        """`first` has the header that is written, and so the cluster's pseudonym."""
        name = first.type
        if first.channel == "dbd":
            name = "dbd.messages"
        elif first.channel == "archive":
            dates = _ARCHIVED_DATES.search(source)
            cluster = (first.file or {}).get("cluster")
            name = f"{cluster or ''}_{first.type}_archive{dates[1] if dates else ''}"
        return self._placed(source, name)

    def of_capture(self, source: str, is_pcapng: bool) -> str:
        self._captures += 1
        name = self._placed(source, f"capture-{self._captures}.pcap")
        return f"{name}ng" if is_pcapng and name.endswith(".pcap") else name

    def _placed(self, source: str, anonymous: str) -> str:
        inside = _COMPRESSED.sub("", source.removeprefix(self._root))
        # A tarball's member is TARBALL:MEMBER, and may try to lead out of the folder.
        inside = re.sub(r"(?s)^[^/]*?\.t[a-z.0-9]*:", "", inside.lstrip("/"))
        *folders, name = [part for part in inside.split("/") if part.strip(".")] or ["-"]
        if self._is_anonymous or name == "-":
            folders, name = list(map(self._anonymous_folder, folders)), anonymous
        return "/".join((*folders, name))

    def _anonymous_folder(self, name: str) -> str:
        if _USUAL_FOLDER.fullmatch(name):
            return name
        return self._folders.setdefault(name, f"folder-{len(self._folders) + 1}")
