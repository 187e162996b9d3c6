"""Binary output as one line, since a model can read none of it."""

import re

from shell import describe

_CONTROLS = bytes([*range(7), *range(14, 27), *range(28, 32)])
_ODD = re.compile(f"[{re.escape(_CONTROLS.decode())}\udc80-\udcff]")
#: Fewer bytes do no harm, and may be what the script set out to show.
_SHORTEST = 24
_ADVICE = "redirect it to a file, or pipe an image to `attach`"


def with_binary_named(output: str) -> str | None:
    """`output` has bytes as surrogate escapes. Text before and after the binary part stays. None if there is none."""
    if (first := _ODD.search(output)) is None or (last := _ODD.search(output[::-1])) is None:
        return None
    start, end = output.rfind("\n", 0, first.start()) + 1, len(output) - last.start()
    if output.startswith("%PDF-", header := output.rfind("\n", 0, max(0, start - 1)) + 1):
        start, end = header, max(end, output.rfind("%%EOF") + len("%%EOF"))
    data = output[start:end].encode("utf-8", "surrogateescape")
    if not _is_binary(data):
        return None
    line = f"[binary output, {len(data):,} bytes: {describe(data)}; {_ADVICE}]"
    text = f"{output[:start]}{line}\n" + output[end:].removeprefix("\n")
    return text.encode("utf-8", "surrogateescape").decode("utf-8", "replace")


def _is_binary(data: bytes) -> bool:
    """Latin-1 text is not, nor is that of `find -print0`, nor a long log with a stray byte at each end."""
    controls = len(data) - len(data.translate(None, _CONTROLS))
    if len(data) < _SHORTEST or controls * 50 < len(data):
        return False
    return b"\0\0\0" in data or (not _is_utf8(data) and controls > data.count(0))


def _is_utf8(data: bytes) -> bool:
    return data.decode("utf-8", "replace").encode() == data
