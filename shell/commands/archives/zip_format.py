"""Reads and writes zip files.

`zipfile` cannot be interrupted while it reads a directory or expands bzip2, nor copy a member without expanding it.
"""

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import tzinfo
from typing import NamedTuple

from shell.budget import Budget
from shell.commands.archives.compression import Checksum, Damaged, Source, expanded_stream
from shell.commands.helpers.filters import byte_chunks
from shell.context import Context
from shell.costs import OBJECT_COST
from shell.errors import CommandError
from shell.streams import CHUNK_SIZE, to_bytes, to_text
from shell.text.times import days_since_epoch, local_time

STORED, DEFLATED, BZIP2 = 0, 8, 12
#: Systems that make members.
DOS, UNIX = 0, 3
ENCRYPTED, _SIZES_FOLLOW, _UTF8 = 1, 8, 0x800

_LOCAL_MARK, _CENTRAL_MARK, _END_MARK, _END64_MARK = b"PK\3\4", b"PK\1\2", b"PK\5\6", b"PK\6\6"
#: Flags, method, time and date, CRC, the two sizes, and the lengths of the name and the extra fields.
_SHARED = struct.Struct("<HHIIIIHH")
_LOCAL = struct.Struct(f"<4sH{_SHARED.size}s")
_CENTRAL = struct.Struct(f"<4sBBH{_SHARED.size}sHHHII")
_END = struct.Struct("<4sHHHHIIH")
_END64 = struct.Struct("<4s36xQQ20x")
_ZIP64_FIELD, _TIME_FIELD = 1, 0x5455
_MOST_16, _MOST_32 = 0xFFFF, 0xFFFFFFFF
_VERSION = 20


@dataclass(slots=True)
class Member:
    name: str
    #: The file's type and permissions in the upper half, if `system` is Unix.
    attributes: int
    dos_time: int
    #: Seconds since 1970, where the archive has them.
    unix_time: int | None
    method: int
    crc: int
    size: int
    data: memoryview
    system: int = UNIX
    flags: int = 0

    def mtime(self, zone: tzinfo) -> int:
        if self.unix_time is not None:
            return self.unix_time
        date, time = divmod(self.dos_time, 1 << 16)
        days = days_since_epoch(1980 + (date >> 9), date >> 5 & 15, date & 31)
        seconds = days * 86400 + (time >> 11) * 3600 + (time >> 5 & 63) * 60 + (time & 31) * 2
        return seconds - local_time(seconds - local_time(seconds, zone).offset, zone).offset

    def content(self, budget: Budget) -> Iterator[bytes]:
        chunks, checksum = _pieces(budget, self.data), Checksum()
        if self.method != STORED:
            chunks = expanded_stream(budget, Source(chunks), "bzip2" if self.method == BZIP2 else "deflate")
        yield from checksum.over(chunks)
        if checksum.crc != self.crc:
            raise Damaged(f"bad CRC {checksum.crc:08x}  (should be {self.crc:08x})")


class Archive(NamedTuple):
    members: list[Member]
    comment: bytes = b""


def dos_time(seconds: int, zone: tzinfo) -> int:
    """Rounded up to an even second, within the years that the format has."""
    time = local_time(seconds + seconds % 2, zone)
    date = (min(time.year, 2107) - 1980) << 9 | time.month << 5 | time.day
    return max(date << 16 | time.hour << 11 | time.minute << 5 | time.second // 2, (1 << 5 | 1) << 16)


def read_archive(context: Context, name: str, hold: Callable[[int], None]) -> Archive:
    data = bytearray()
    with context.open(name) as stream:
        for chunk in byte_chunks(context.budget, stream):
            hold(len(chunk))
            data += chunk
    end = data.rfind(_END_MARK, -_END.size - _MOST_16)
    if end < 0:
        raise Damaged("End-of-central-directory signature not found: this is not a zip file, or it is cut short", 9)
    try:
        *_, size, offset, comment_length = _END.unpack_from(data, end)
        comment = bytes(data[end + _END.size :][:comment_length])
        if end >= _END64.size and data.startswith(_END64_MARK, end - _END64.size):
            end -= _END64.size
            _, size, offset = _END64.unpack_from(data, end)
        # Whatever comes before the archive, such as a script that unpacks it, shifts every offset.
        position, shift, members, view = end - size, end - size - offset, [], memoryview(data)
        if shift < 0:
            raise ValueError
        while position < end:
            member, position = _read_member(context.budget, view, position, shift)
            hold(OBJECT_COST + len(member.name))
            members.append(member)
    except (struct.error, ValueError, OverflowError):
        raise Damaged("the zip file's directory is damaged", 3) from None
    return Archive(members, comment)


def _read_member(budget: Budget, view: memoryview, position: int, shift: int) -> tuple[Member, int]:
    budget.checkpoint()
    mark, _, system, _, shared, comment_length, _, _, attributes, offset = _CENTRAL.unpack_from(view, position)
    flags, method, time, crc, packed_size, size, name_length, extra_length = _SHARED.unpack(shared)
    position += _CENTRAL.size + name_length
    name = _decoded(bytes(view[position - name_length : position]), system)
    fields = dict(_extra_fields(view[position : position + extra_length]))
    sizes = [size, packed_size, offset]
    wide = list(struct.unpack_from(f"<{sizes.count(_MOST_32)}Q", fields.get(_ZIP64_FIELD, b"")))
    size, packed_size, offset = (wide.pop(0) if number == _MOST_32 else number for number in sizes)
    local_mark, _, local = _LOCAL.unpack_from(view, shift + offset)
    if (mark, local_mark) != (_CENTRAL_MARK, _LOCAL_MARK):
        raise ValueError
    start = shift + offset + _LOCAL.size + sum(_SHARED.unpack(local)[-2:])
    stamp = fields.get(_TIME_FIELD, b"")
    unix_time = int.from_bytes(stamp[1:5], "little") if len(stamp) >= 5 and stamp[0] & 1 else None
    member = Member(name, attributes, time, unix_time, method, crc, size, view[start:][:packed_size], system, flags)
    return member, position + extra_length + comment_length


def _extra_fields(extra: memoryview) -> Iterator[tuple[int, bytes]]:
    while len(extra) >= 4:
        kind, length = struct.unpack_from("<HH", extra)
        yield kind, bytes(extra[4 : 4 + length])
        extra = extra[4 + length :]


def _decoded(name: bytes, system: int) -> str:
    with suppress(UnicodeDecodeError):
        return name.decode()
    return to_text(name) if system == UNIX else name.decode("cp437")


def _pieces(budget: Budget, data: memoryview) -> Iterator[bytes]:
    for start in range(0, len(data), CHUNK_SIZE):
        budget.checkpoint()
        yield bytes(data[start : start + CHUNK_SIZE])


def require_writable(members: Sequence[Member]) -> None:
    if any(member.flags & ENCRYPTED for member in members):
        raise CommandError("cannot change an archive that has encrypted members")
    if len(members) >= _MOST_16 or sum(member.size + len(member.data) for member in members) > _MOST_32 // 2:
        raise CommandError("too many or too large files for a zip file; use tar")


def written(budget: Budget, archive: Archive) -> Iterator[bytes]:
    directory, offset = bytearray(), 0
    for member in archive.members:
        budget.checkpoint()
        name = to_bytes(member.name)
        flags = member.flags & ~_SIZES_FOLLOW | (_UTF8 if name.decode(errors="ignore") == member.name else 0)
        extra = b"" if member.unix_time is None else struct.pack("<HHBI", _TIME_FIELD, 5, 1, member.unix_time)
        sizes = len(member.data), member.size, len(name), len(extra)
        shared = _SHARED.pack(flags, member.method, member.dos_time, member.crc, *sizes)
        header = _LOCAL.pack(_LOCAL_MARK, _VERSION, shared) + name + extra
        directory += _CENTRAL.pack(
            _CENTRAL_MARK, _VERSION, member.system, _VERSION, shared, 0, 0, 0, member.attributes, offset
        )
        directory += name + extra
        offset += len(header) + len(member.data)
        yield header
        yield from _pieces(budget, member.data)
    yield from _pieces(budget, memoryview(directory))
    count = len(archive.members)
    yield _END.pack(_END_MARK, 0, 0, count, count, len(directory), offset, len(archive.comment)) + archive.comment
