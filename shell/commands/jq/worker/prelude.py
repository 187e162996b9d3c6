"""Shrinks jq's prelude, the builtins that are written in jq, to what the next program can reach.

libjq parses and binds all of that text for every program, which is three quarters of the time to compile one.
It has no option for this, so the text is rewritten where it lies, in this process's private copy of the library.
A program can only call what it names, or what `..` and the assignments stand for, so the bytecode is the same.
Where the text cannot be found or changed, programs are compiled with all of it.
"""

from typing import Final

from shell.platform.libraries import readable_regions

from . import libjq

_MARKER: Final = b"def map(f):"
_NAME_BYTES: Final = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
_ONLY_NAMES: Final = bytes(byte if byte in _NAME_BYTES else ord(" ") for byte in range(256))


def _words(text: bytes) -> set[bytes]:
    """Every name that `text` could call, among others: fields, variables and words in strings."""
    names = set(text.translate(_ONLY_NAMES).split())
    if b".." in text:
        names.add(b"recurse")
    if b"=" in text.replace(b"==", b"").replace(b"!=", b"").replace(b"<=", b"").replace(b">=", b""):
        names |= {b"_assign", b"_modify"}
    return names


class Prelude:
    def __init__(self, memory: memoryview) -> None:
        self._memory = memory
        self._whole = bytes(self._memory)
        # Only top-level definitions start a line.
        self._definitions = [b"def " + rest + b"\n" for rest in (b"\n" + self._whole).split(b"\ndef ")[1:]]
        self._mentions = [_words(definition) for definition in self._definitions]
        self._places: dict[bytes, list[int]] = {}
        for place, definition in enumerate(self._definitions):
            self._places.setdefault(definition.translate(_ONLY_NAMES).split()[1], []).append(place)

    def narrow_to(self, program: bytes) -> None:
        names = _words(program)
        if b"builtins" in names:
            self._memory[:] = self._whole
            return
        kept: set[int] = set()
        while names:
            for place in self._places.get(names.pop(), ()):
                if place not in kept:
                    kept.add(place)
                    names |= self._mentions[place]
        text = b"".join(self._definitions[place] for place in sorted(kept))
        # The padding must not come last, since the lexer scans the last token twice.
        self._memory[:] = (text or b"#\n").rjust(len(self._whole))[: len(self._whole)]


def find_prelude() -> Prelude | None:
    try:
        regions = readable_regions(libjq.PATH)
    except OSError:
        return None
    for region in regions:
        data = bytes(libjq.memory(region.start, region.size))
        marker = data.find(_MARKER)
        if marker < 0:
            continue
        start = region.start + data.index(b"def ", data.rfind(b"\0", 0, marker) + 1)
        end = region.start + data.index(b"\0", marker)
        if libjq.mprotect(*region.to_make_writable(start, end)) == 0:
            return Prelude(libjq.memory(start, end - start))
    return None
