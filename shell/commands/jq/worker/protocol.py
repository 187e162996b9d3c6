"""The messages between host and worker: marshalled plain tuples, each after its length.

A request is `(tickets, verb, body)`, where `tickets` names the paused jobs that the host still wants.

A `Task` holds all that is needed to run it, and jq programs have no side effects. So the host can always run
one again, on any worker, skipping the writes that it already has. A paused job only saves that trouble.
"""

from typing import Any, Final, NamedTuple, TypeAlias

# What a worker may take, in bytes.
MEMORY_CAP: Final = 1024**3
STACK_CAP: Final = 64 * 1024**2

# Verbs.
COMPILE: Final = 0  # A list of `Source`s. Gives the compile error, or None, for each.
RUN: Final = 1  # A `Task`. Gives a `Reply`.
RESUME: Final = 2  # A ticket. Gives the paused job's next `Reply`, or None if the job is gone.

# Why a job replied.
FINISHED: Final = 0
PAUSED: Final = 1  # It has output to hand over.
NEEDS_INPUT: Final = 2  # It needs more input than the task held.
OVERFLOWED: Final = 3  # It has more to write than the host has room for.

# What a write is. The last two go to stderr.
OUTPUT: Final = 1
ERROR: Final = 2
REMARK: Final = 3  # From `debug` or `stderr`.

# What the command line makes of a value.
STRING: Final = 0
JSON: Final = 1
JSON_SEQUENCE: Final = 2

# jq's own statuses. The negative ones count only under `--exit-status`.
FALSY: Final = -1
NO_OUTPUT: Final = -4
SYSTEM_ERROR: Final = 2
COMPILE_ERROR: Final = 3
RUNTIME_ERROR: Final = 5

# libjq's flags for printing.
PRETTY: Final = 1
ASCII: Final = 2
COLOR: Final = 4
SORTED: Final = 8
TAB: Final = 64
INDENT_SHIFT: Final = 8

# libjq's flags for parsing.
SEQ: Final = 1
STREAM: Final = 2
STREAM_ERRORS: Final = 4

#: A value's form, its text, and the words to use if it is not JSON.
Value: TypeAlias = tuple[int, bytes, str]


class Source(NamedTuple):
    text: str
    #: Of its `--arg` variables.
    names: tuple[str, ...]


class Piece(NamedTuple):
    """Part of one input."""

    name: str
    data: bytes
    #: How many of that input's lines came earlier.
    lines_before: int
    #: Why it is unreadable, or "".
    failure: str


class Style(NamedTuple):
    """The options that say how to read and how to write."""

    null_input: bool
    raw_input: bool
    slurp: bool
    parse_flags: int
    print_flags: int
    raw_output: bool
    terminator: bytes
    unbuffered: bool


class Task(NamedTuple):
    ticket: int
    #: A `Source`.
    source: tuple[Any, ...]
    #: A `Style`.
    style: tuple[Any, ...]
    #: The named values, in the order of the source's names, then the positional ones.
    values: tuple[Value, ...]
    #: The exported variables as JSON, or empty if the program cannot see them.
    environment: bytes
    #: What `now` gives, or 0 if the program cannot see it.
    now: float
    zone: str | None
    #: The most bytes that one reply may hold.
    room: int
    #: Each is a `Piece`.
    pieces: list[tuple[Any, ...]]
    #: Whether the input ends with these pieces.
    final: bool
    #: The lines of input that earlier tasks dealt with.
    lines_before: int
    #: How many writes the host already has.
    skip: int
    #: The same for all the tasks of a run, and for no other.
    run: int


class Reply(NamedTuple):
    state: int
    #: Kind and text.
    writes: list[tuple[int, bytes]]
    #: The `skip` for the next task.
    skip: int
    #: The piece, and the offset in it, up to which a starved job is done with its input.
    consumed: tuple[int, int] | None
    #: The status for the last input, and for the last input that gave output. None if there was no such input.
    status: int | None
    output_status: int | None


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
