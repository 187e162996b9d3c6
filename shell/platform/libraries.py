"""Where a shared library lies in this process's memory."""

import os
from mmap import PAGESIZE
from typing import NamedTuple

_READ_AND_WRITE, _EXECUTE = 3, 4


class Region(NamedTuple):
    start: int
    size: int
    executable: bool

    def to_make_writable(self, start: int, end: int) -> tuple[int, int, int]:
        """The arguments with which `mprotect` lets this process change its own copy of these addresses."""
        page = start - start % PAGESIZE
        return page, end - page, _READ_AND_WRITE | (_EXECUTE if self.executable else 0)


def readable_regions(library: str) -> list[Region]:
    """Raises OSError where the system does not tell."""
    path, regions = os.fsencode(os.path.realpath(library)), []
    with open("/proc/self/maps", "rb") as maps:
        for line in maps:
            span, access, *_ = line.split()
            if line.rstrip().endswith(path) and access.startswith(b"r"):
                low, high = (int(address, 16) for address in span.split(b"-"))
                regions.append(Region(low, high - low, b"x" in access))
    return regions
