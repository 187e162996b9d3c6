"""How tar names the members that it handles."""

import re
import stat
import tarfile
from tarfile import TarInfo

from shell.commands.archives.tar_request import Request
from shell.commands.helpers.metadata import time_text
from shell.commands.helpers.trees import Report
from shell.streams import to_bytes

_LETTERS = {
    tarfile.DIRTYPE: "d",
    tarfile.SYMTYPE: "l",
    tarfile.LNKTYPE: "h",
    tarfile.CHRTYPE: "c",
    tarfile.BLKTYPE: "b",
    tarfile.FIFOTYPE: "p",
}
_UNPRINTABLE = re.compile("[\\\\\0-\x1f\x7f-\x9f\udc80-\udcff]")
_ESCAPES = {character: f"\\{letter}" for character, letter in zip("\\\a\b\f\n\r\t\v", "\\abfnrtv", strict=True)}
_UNSAFE_PREFIX = re.compile(r"(?:(?:.*/)?\.\.(?:/|\Z))?/*", re.DOTALL)


class Listing:
    def __init__(self, report: Report, request: Request, *, uses_stdout: bool) -> None:
        """If the data `uses_stdout`, names go to stderr."""
        self._context = report.context
        self._request = request
        self._write = report.context.inform if uses_stdout else report.write
        #: Of the owner and the size together. It only grows.
        self._width = 19
        self._last_prefix = ""

    def show(self, member: TarInfo, name: str) -> None:
        if self._request.verbosity == 1:
            self._write(f"{_escaped(name)}\n")
        elif self._request.verbosity:
            self._write(f"{self._details(member)} {_escaped(name)}{_link_note(member)}\n")

    def relative(self, name: str) -> str:
        """The name without the start that would lead out of the directory. A warning says what went."""
        found = None if "P" in self._request.options else _UNSAFE_PREFIX.match(name)
        if not found or not found[0]:
            return name
        if found[0] != self._last_prefix:
            self._last_prefix = found[0]
            self._context.inform(f"tar: Removing leading `{found[0]}' from member names\n")
        return name[found.end() :] or "."

    def _details(self, member: TarInfo) -> str:
        user, group = ("", "") if "numeric-owner" in self._request.options else (member.uname, member.gname)
        owner = f"{user or member.uid}/{group or member.gid} "
        size = f"{member.devmajor},{member.devminor}" if member.ischr() or member.isblk() else str(member.size)
        self._width = max(self._width, len(owner) + len(size))
        mode = _LETTERS.get(member.type, "-") + stat.filemode(member.mode & 0o7777)[1:]
        time = time_text(self._context, "%F %R", member.mtime)
        return f"{mode} {owner}{size:>{self._width - len(owner)}} {time}"


def _link_note(member: TarInfo) -> str:
    arrow = " -> " if member.issym() else " link to " if member.islnk() else ""
    return arrow and arrow + _escaped(member.linkname)


def _escaped(name: str) -> str:
    return _UNPRINTABLE.sub(
        lambda found: _ESCAPES.get(found[0]) or "".join(f"\\{byte:03o}" for byte in to_bytes(found[0])), name
    )
