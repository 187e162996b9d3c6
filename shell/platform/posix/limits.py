"""Bounds that the kernel holds a process to. Sizes are in bytes, and a bounded process dumps no core."""

import resource
from collections.abc import Iterator
from contextlib import contextmanager


def limit_self(*, address_space: int, stack: int) -> None:
    """Bound this process for good. A lower limit that it inherited stays."""
    for kind, most in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_AS, address_space), (resource.RLIMIT_STACK, stack)):
        soft, _ = resource.getrlimit(kind)
        resource.setrlimit(kind, _fixed_at(most, soft))


@contextmanager
def sealed(*, data: int) -> Iterator[None]:
    """Within the block, this process can open no file, and has so much data at most."""
    wanted = {resource.RLIMIT_DATA: data, resource.RLIMIT_NOFILE: 0}
    before = {kind: resource.getrlimit(kind) for kind in wanted}
    for kind, (soft, hard) in before.items():
        resource.setrlimit(kind, (_fixed_at(wanted[kind], soft)[0], hard))
    try:
        yield
    finally:
        for kind, limits in before.items():
            resource.setrlimit(kind, limits)


def limit_child(pid: int, *, data: int, file_size: int, descriptors: int) -> None:
    """Bound a child for good, within what the host itself could have."""
    for kind, most in (
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_DATA, data),
        (resource.RLIMIT_FSIZE, file_size),
        (resource.RLIMIT_NOFILE, descriptors),
    ):
        _, hard = resource.getrlimit(kind)
        resource.prlimit(pid, kind, _fixed_at(most, hard))


def _fixed_at(most: int, ceiling: int) -> tuple[int, int]:
    limit = min(most, 2**62 if ceiling == resource.RLIM_INFINITY else ceiling)
    return limit, limit
