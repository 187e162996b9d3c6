"""Shrinks jq's prelude, the builtins that are written in jq, to what the next program can reach.

libjq parses and binds all of that text for every program, which is three quarters of the time to compile one.
It has no option for this, so the text is rewritten where it lies, in this process's private copy of the library.
A program can only call what it names, or what `..` and the assignments stand for, so the bytecode is the same.
"""

import os
from mmap import PAGESIZE, PROT_EXEC, PROT_READ, PROT_WRITE
from typing import Final

from . import libjq

_LANDMARK: Final = b"def map(f):"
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
    def __init__(self) -> None:
        self._memory = _writable_prelude()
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


def _writable_prelude() -> memoryview:
    library = os.fsencode(os.path.realpath(libjq.PATH))
    with open("/proc/self/maps", "rb") as maps:
        regions = [line.split()[:2] for line in maps if line.rstrip().endswith(library)]
    for span, access in regions:
        low, high = (int(address, 16) for address in span.split(b"-"))
        data = bytes(libjq.memory(low, high - low)) if access.startswith(b"r") else b""
        landmark = data.find(_LANDMARK)
        if landmark < 0:
            continue
        start = low + data.index(b"def ", data.rfind(b"\0", 0, landmark) + 1)
        end = low + data.index(b"\0", landmark)
        page = start - start % PAGESIZE
        if libjq.mprotect(page, end - page, PROT_READ | PROT_WRITE | (PROT_EXEC if b"x" in access else 0)) == 0:
            return libjq.memory(start, end - start)
    raise RuntimeError("this build of the 'jq' package is not supported")
