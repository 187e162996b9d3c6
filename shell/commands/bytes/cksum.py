"""cksum: POSIX's CRC, and the size."""

import zlib

from shell.commands.helpers.filters import byte_chunks
from shell.context import Context, Inputs
from shell.options import Options

_OPTIONS = Options("")
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def run_cksum(context: Context, args: list[str]) -> int:
    """POSIX's CRC is zlib's with every bit order reversed, another start, and the length appended."""
    names = _OPTIONS.parse(args).operands
    inputs = Inputs(context, names)
    for name, stream in inputs:
        crc, length = 0xFFFFFFFF, 0
        for chunk in byte_chunks(context.budget, stream):
            crc, length = zlib.crc32(chunk.translate(_MIRRORED), crc), length + len(chunk)
        crc = zlib.crc32(length.to_bytes(8, "little").rstrip(b"\0").translate(_MIRRORED), crc)
        checksum = int.from_bytes(crc.to_bytes(4, "little").translate(_MIRRORED), "big")
        context.stdout.write(f"{checksum} {length} {name}\n" if names else f"{checksum} {length}\n")
    return inputs.status
