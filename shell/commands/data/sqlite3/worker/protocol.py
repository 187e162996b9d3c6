"""The messages between host and worker. A task changes nothing but its reply, so it can always be run again."""

from typing import Final, NamedTuple

RUN: Final = 1

# Why a task replied.
FINISHED: Final = 0
NEEDS_FILES: Final = 1
NEEDS_TIME: Final = 2
NEEDS_SEED: Final = 3

# What a write is. The last two go to stderr.
OUTPUT: Final = 1
ERROR: Final = 2
REMARK: Final = 3

MODES: Final = ("box", "column", "csv", "html", "json", "line", "list", "markdown", "quote", "table", "tabs")
SWITCHES: Final = ("bail", "batch", "header", "noheader", "readonly", "version")
VALUED: Final = ("cmd", "init", "newline", "nullvalue", "separator")

STDIN: Final = "/dev/stdin"
IN_MEMORY: Final = ("", ":memory:")
#: Beside a database, these hold changes that it lacks.
JOURNALS: Final = ("-wal", "-journal")


class Task(NamedTuple):
    options: list[tuple[str, str]]
    operands: list[str]
    #: Each file's content, or the `errno` of reading it.
    files: dict[str, bytes | int]
    now: float | None
    seed: bytes | None
    zone: str
    max_memory: int


class Reply(NamedTuple):
    state: int
    wanted: list[str]
    status: int
    writes: list[tuple[int, bytes]]
    #: Those to save.
    files: list[tuple[str, bytes]]


def database_files(name: str) -> list[str]:
    return [] if name in IN_MEMORY else [name + suffix for suffix in ("", *JOURNALS)]


def files_named_by(options: list[tuple[str, str]], operands: list[str]) -> list[str]:
    """Those that the command line is sure to need."""
    reads_stdin = len(operands) < 2 and not any(name in ("cmd", "version") for name, _ in options)
    return database_files(operands[0] if operands else "") + [STDIN] * reads_stdin
