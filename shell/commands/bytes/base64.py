"""base64 and base32."""

import base64
import re
import string
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import NamedTuple

from shell.commands.helpers.filters import (
    at_most,
    byte_chunks,
    natural,
    open_or_fail,
    whole_units,
    wrapped,
    write_bytes,
)
from shell.context import Context
from shell.errors import CommandError
from shell.options import Options

_OPTIONS = Options("d|decode i|ignore-garbage w|wrap=")


class _Encoding(NamedTuple):
    encode: Callable[[bytes], bytes]
    decode: Callable[[bytes], bytes]
    alphabet: bytes
    #: A group of this many bytes is spelled with `letters` characters.
    octets: int
    letters: int
    #: A group that is filled up with `=`.
    padded: re.Pattern[bytes]


_BASE64 = _Encoding(
    base64.b64encode,
    base64.b64decode,
    f"{string.ascii_letters}{string.digits}+/".encode(),
    3,
    4,
    re.compile(rb"[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]="),
)
_BASE32 = _Encoding(
    base64.b32encode,
    base64.b32decode,
    f"{string.ascii_uppercase}234567".encode(),
    5,
    8,
    re.compile(rb"[A-Z2-7]{2}(?:={6}|[A-Z2-7]{2}={4}|[A-Z2-7]{3}={3}|[A-Z2-7]{5}=)"),
)


def _run(encoding: _Encoding, context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    width = natural(options.get("w") or "76", "invalid wrap size")
    with open_or_fail(context, [*at_most(1, options.operands), "-"][0]) as stream:
        chunks = byte_chunks(context.budget, stream)
        if "d" in options:
            ignored = bytes(range(256)).translate(None, encoding.alphabet + b"=") if "i" in options else b"\n"
            write_bytes(context.stdout, _decoded(encoding, (chunk.translate(None, ignored) for chunk in chunks)))
        else:
            texts = (encoding.encode(data).decode() for data in whole_units(chunks, encoding.octets))
            for text in wrapped(texts, width) if width else texts:
                context.stdout.write(text)
    return 0


run_base64 = partial(_run, _BASE64)
run_base32 = partial(_run, _BASE32)


@cache
def _marks(alphabet: bytes) -> bytes:
    """For `bytes.translate`: 1 in place of each byte that is not in the alphabet, and otherwise 0."""
    return bytes(byte not in alphabet for byte in range(256))


def _decoded(encoding: _Encoding, chunks: Iterable[bytes]) -> Iterator[bytes]:
    letters = encoding.letters
    for data in whole_units(chunks, letters):
        start, others = 0, data.translate(_marks(encoding.alphabet)) + b"\1"
        while start < len(data):
            length = others.index(1, start) - start
            stop = start + length - length % letters
            padded = encoding.padded.match(data, stop)
            yield encoding.decode(data[start : padded.end() if padded else stop])
            if not padded and stop < len(data):
                # The whole bytes of a broken group still come out, which is why an unpadded JWT decodes.
                broken = data[stop : start + length]
                yield encoding.decode(broken.ljust(letters, b"A"))[: len(broken) * encoding.octets // letters]
                raise CommandError("invalid input")
            start = stop + letters
