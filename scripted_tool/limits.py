"""Bounds on one run: the shell's own, and those on tool calls."""

from dataclasses import dataclass
from typing import Self

import shell


@dataclass(frozen=True, kw_only=True)
class Limits(shell.Limits):
    """Bounds on one run, with all its subshells and jobs, as in `Limits(timeout=5, max_write_calls=10)`.

    Passing one ends the run, except that calls past `max_concurrency` wait their turn, and that past the bounds on
    attachments only `attach` fails.
    """

    #: Tool calls, rejected and denied ones too.
    max_tool_calls: int = 1_000
    #: Calls to tools that are not marked `read_only`.
    max_write_calls: int = 100
    #: Tool calls in flight.
    max_concurrency: int = 16
    #: Files given to `attach`.
    max_attachments: int = 20
    #: Their bytes, together.
    max_attached_size: int = 16 * 1024 * 1024

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_concurrency < 1:
            raise ValueError(f"Limits.max_concurrency must be 1 or more, not {self.max_concurrency!r}")

    @classmethod
    def quick(cls) -> Self:
        """For a look-up or two: 5 seconds and 10 calls."""
        return cls(timeout=5, max_tool_calls=10)

    @classmethod
    def extended(cls) -> Self:
        """For batch work: 120 seconds, 10,000 calls and 1,000 writes."""
        return cls(timeout=120, max_tool_calls=10_000, max_write_calls=1_000)


def checked(limits: object) -> Limits:
    if not isinstance(limits, Limits):
        raise TypeError(f"limits must be a scripted_tool.Limits, not {limits!r}")
    return limits
