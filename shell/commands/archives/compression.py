"""Compressed streams: gzip, bzip2, xz, and the bare deflate that zip files hold."""

import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Protocol

from shell.budget import MEGABYTE, Budget
from shell.errors import CommandError
from shell.streams import CHUNK_SIZE

MAGIC = {"gzip": b"\x1f\x8b", "bzip2": b"BZh", "xz": b"\xfd7zXZ\0"}

_GZIP_HEADER = struct.Struct("<2sBBIBB")
_HAS_EXTRA, _HAS_NAME = 4, 8
_UNIX = 3
#: Enough for `xz -9`. The stream itself says how much it wants.
_XZ_MEMORY = 65 * MEGABYTE


class Damaged(CommandError):
    """The data is not what its format requires."""


class TrailingGarbage(Damaged):
    """Something else follows a whole compressed stream."""


class Source:
    """Bytes that arrive in chunks, read by count."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = iter(chunks)
        self._buffer = b""
        self._position = 0
        #: How many bytes have been taken.
        self.offset = 0

    def peek(self, count: int) -> bytes:
        while len(self._buffer) - self._position < count and (chunk := next(self._chunks, None)) is not None:
            self._buffer, self._position = self._buffer[self._position :] + chunk, 0
        return self._buffer[self._position : self._position + count]

    def skip(self, count: int) -> None:
        """Pass over bytes that `peek` has given, or go back within the last `read`."""
        self._position += count
        self.offset += count

    def read(self, count: int = CHUNK_SIZE) -> bytes:
        """Fewer than `count` bytes only at the end."""
        data = self.peek(count)
        self.skip(len(data))
        return data

    def exactly(self, count: int) -> Iterator[bytes]:
        while count:
            if not (chunk := self.read(min(count, CHUNK_SIZE))):
                raise Damaged("unexpected end of file")
            count -= len(chunk)
            yield chunk

    def rest(self) -> Iterator[bytes]:
        return iter(self.read, b"")


class _Compressor(Protocol):
    def compress(self, data: bytes, /) -> bytes: ...
    def flush(self) -> bytes: ...


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, /, max_length: int) -> bytes: ...


class Checksum:
    """The length and CRC-32 of what has passed through."""

    size = crc = 0

    def over(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self.size += len(chunk)
            self.crc = zlib.crc32(chunk, self.crc)
            yield chunk


class GzipHeader(NamedTuple):
    name: bytes = b""
    mtime: int = 0

    @classmethod
    def of(cls, source: Source) -> "GzipHeader":
        data = source.peek(2 * CHUNK_SIZE).ljust(_GZIP_HEADER.size, b"\0")
        _, _, flags, mtime, _, _ = _GZIP_HEADER.unpack_from(data)
        rest = data[_GZIP_HEADER.size :]
        if flags & _HAS_EXTRA:
            rest = rest[2 + int.from_bytes(rest[:2], "little") :]
        return cls(rest.partition(b"\0")[0] if flags & _HAS_NAME else b"", mtime)

    def packed(self, level: int = 6) -> bytes:
        flags, speed = _HAS_NAME if self.name else 0, {1: 4, 9: 2}.get(level, 0)
        fixed = _GZIP_HEADER.pack(MAGIC["gzip"], zlib.DEFLATED, flags, self.mtime, speed, _UNIX)
        return fixed + (self.name and self.name + b"\0")


def format_of(source: Source) -> str | None:
    return next((name for name, magic in MAGIC.items() if source.peek(len(magic)) == magic), None)


def deflated(chunks: Iterable[bytes], level: int) -> Iterator[bytes]:
    return _through(zlib.compressobj(level, wbits=-zlib.MAX_WBITS), chunks)


def gzipped(chunks: Iterable[bytes], header: GzipHeader, level: int = 6) -> Iterator[bytes]:
    checksum = Checksum()
    yield header.packed(level)
    yield from deflated(checksum.over(chunks), level)
    yield struct.pack("<II", checksum.crc, checksum.size % 2**32)


def compressed(hold: Callable[[int], None], chunks: Iterable[bytes], format: str) -> Iterator[bytes]:
    if format == "gzip":
        return gzipped(chunks, GzipHeader())
    hold(10 * MEGABYTE)
    if format == "bzip2":
        import bz2

        return _through(bz2.BZ2Compressor(), chunks)
    import lzma

    return _through(lzma.LZMACompressor(preset=1), chunks)  # The usual preset takes 94 MB.


def _through(compressor: _Compressor, chunks: Iterable[bytes]) -> Iterator[bytes]:
    yield from filter(None, map(compressor.compress, chunks))
    yield compressor.flush()


def expanded(budget: Budget, source: Source, format: str) -> Iterator[bytes]:
    """The content of a compressed file, which may be several streams in a row and then zeros."""
    if format_of(source) != format:
        raise Damaged(f"not in {format} format" if source.peek(1) else "unexpected end of file")
    while format_of(source) == format:
        yield from expanded_stream(budget, source, format)
    if any(chunk.strip(b"\0") for chunk in source.rest()):
        raise TrailingGarbage("decompression OK, trailing garbage ignored", 2)


def expanded_stream(budget: Budget, source: Source, format: str) -> Iterator[bytes]:
    """The content of one stream. `source` is left just after it."""
    decompressor, error_type, memory = _decompressor(format)
    chunk = b""
    with budget.holding() as hold:
        hold(memory)
        while not decompressor.eof:
            budget.checkpoint()
            # zlib hands back the input that it had no room for; the others keep it.
            data = getattr(decompressor, "unconsumed_tail", b"")
            if not data and not chunk and not (data := source.read()):
                raise Damaged("unexpected end of file")
            try:
                chunk = decompressor.decompress(data, CHUNK_SIZE)
            except error_type as error:
                raise Damaged(f"invalid compressed data: {str(error).rpartition(': ')[2]}") from None
            yield chunk
    source.skip(-len(decompressor.unused_data))


def _decompressor(format: str) -> tuple[_Decompressor, type[Exception], int]:
    """With what it raises for bad data, and the memory that it may take."""
    if format == "bzip2":
        import bz2

        return bz2.BZ2Decompressor(), OSError, 4 * MEGABYTE
    if format == "xz":
        import lzma

        return lzma.LZMADecompressor(memlimit=_XZ_MEMORY), lzma.LZMAError, _XZ_MEMORY
    return zlib.decompressobj(16 + zlib.MAX_WBITS if format == "gzip" else -zlib.MAX_WBITS), zlib.error, CHUNK_SIZE
