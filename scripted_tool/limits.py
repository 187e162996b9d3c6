"""Bounds on one run: the shell's own, and those on tool calls."""

from dataclasses import dataclass
from typing import Self

import shell


@dataclass(frozen=True, kw_only=True)
class Limits(shell.Limits):
    """Bounds on one run, with all its subshells and jobs. Passing any of them ends the run.

    There are exceptions. Past `max_concurrency` further calls wait their turn, and past its own bounds `attach` fails.
    """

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
        """For a look-up or two."""
        return cls(timeout=5, max_tool_calls=10)

    @classmethod
    def extended(cls) -> Self:
        """For batch work."""
        return cls(timeout=120, max_tool_calls=10_000, max_write_calls=1_000)


def checked(limits: object) -> Limits:
    if not isinstance(limits, Limits):
        raise TypeError(f"limits must be a scripted_tool.Limits, not {limits!r}")
    return limits
