"""Reads tar archives. `tarfile` decodes each header, but its own reader takes damage for the end, and has no bounds."""

import re
import tarfile
from collections.abc import Iterator
from tarfile import BLOCKSIZE, TarInfo

from shell.budget import MEGABYTE, Budget
from shell.commands.archives.compression import Damaged, Source
from shell.streams import to_text

_LONG_NAMES = {tarfile.GNUTYPE_LONGNAME: "path", tarfile.GNUTYPE_LONGLINK: "linkpath"}
_EXTENSIONS = (*_LONG_NAMES, tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.SOLARIS_XHDTYPE)
_TEXT_FIELDS = {"path": "name", "linkpath": "linkname", "uname": "uname", "gname": "gname"}
_NUMBER_FIELDS = ("size", "mtime", "uid", "gid")
_RECORD = re.compile(rb"(\d{1,9}) ([^=]+)=")
_NUMBER = re.compile(r"(-?\d{1,20})(\.\d*)?", re.ASCII)
_LONGEST_NAME = 4096
#: Seconds on either side of 1970 that any store can keep.
_FURTHEST_TIME = 2**33


def members(budget: Budget, source: Source) -> Iterator[tuple[TarInfo, Iterator[bytes]]]:
    """Each member with its content, which is there until the next is taken. `source` is left at the end marker."""
    shared: dict[str, str] = {}
    own: dict[str, str] = {}
    while member := _header(source):
        budget.checkpoint()
        is_extension = member.type in _EXTENSIONS
        if not is_extension:
            _extend(member, shared | own)
            own = {}
        if member.size < 0 or (is_extension and member.size > MEGABYTE):
            raise Damaged(f"a header has the impossible size {member.size}")
        size = 0 if member.isdir() or member.islnk() else member.size
        content = source.exactly(size)
        if member.type in _LONG_NAMES:
            own[_LONG_NAMES[member.type]] = to_text(b"".join(content).partition(b"\0")[0])
        elif is_extension:
            (shared if member.type == tarfile.XGLTYPE else own).update(_pax_records(budget, b"".join(content)))
        else:
            yield member, content
        for _ in content:
            pass
        source.read(-size % BLOCKSIZE)


def _header(source: Source) -> TarInfo | None:
    block = source.peek(BLOCKSIZE)
    if block == bytes(BLOCKSIZE) or (source.offset and not block):
        return None
    try:
        member = TarInfo.frombuf(block, "utf-8", "surrogateescape")
    except tarfile.HeaderError as error:
        problem = f"damaged archive: {error}" if source.offset else "This does not look like a tar archive"
        raise Damaged(problem) from None
    source.skip(BLOCKSIZE)
    return member


def _pax_records(budget: Budget, data: bytes) -> Iterator[tuple[str, str]]:
    start = 0
    while start < len(data):
        budget.checkpoint()
        found = _RECORD.match(data, start)
        if not found or (start := start + int(found[1])) <= found.end():
            raise Damaged("malformed extended header")
        key = to_text(found[2])
        if key.startswith("GNU.sparse."):
            raise Damaged("sparse members are not supported")
        if key in _TEXT_FIELDS or key in _NUMBER_FIELDS:
            yield key, to_text(data[found.end() : start - 1])


def _extend(member: TarInfo, fields: dict[str, str]) -> None:
    if member.type == tarfile.GNUTYPE_SPARSE:
        raise Damaged("sparse members are not supported")
    for key, value in fields.items():
        if key in _TEXT_FIELDS and len(value) <= _LONGEST_NAME:
            setattr(member, _TEXT_FIELDS[key], value)
        elif key in _NUMBER_FIELDS and (number := _NUMBER.fullmatch(value)):
            setattr(member, key, int(number[1]))
        else:
            raise Damaged(f"an extended header's {key} is malformed or too long")
    if member.isreg() and member.name.endswith("/") and not member.size:
        member.type = tarfile.DIRTYPE
    if member.isdir():
        member.name = member.name.rstrip("/") + "/"
    member.mtime = max(-_FURTHEST_TIME, min(member.mtime, _FURTHEST_TIME))
