"""xargs: runs a command on the items of its input, one batch after another or side by side."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from shell.budget import Budget
from shell.commands.helpers.filters import remembered, worked_on
from shell.context import Context
from shell.costs import STRING_COST
from shell.errors import SIGKILL, SIGPIPE, SIGTERM, CommandError
from shell.failures import carried, hold, passed_on
from shell.options import Options, Parsed
from shell.scheduler import Task
from shell.streams import Null, Stream, to_bytes
from shell.text.escapes import decode_format
from shell.text.formats import parse_count
from shell.text.quoting import quoted_if_needed

_OPTIONS = Options(
    "0|null a|arg-file= d|delimiter= E= e|eof=? I= i|replace=? L= l|max-lines=? n|max-args= P|max-procs= "
    "r|no-run-if-empty s|max-chars= t|verbose x|exit process-slot-var=",
    permute=False,
)
_USUAL_COMMAND_SIZE = 128 * 1024
_LARGEST_COMMAND_SIZE = 2 * 1024 * 1024
_SOME_FAILED, _GAVE_UP, _KILLED = 123, 124, 125
#: A status cannot say whether a signal caused it; these are the ones that a script's processes die of.
_SIGNAL_STATUSES = frozenset(128 + number for number in (SIGKILL, SIGPIPE, SIGTERM))

_QUOTED = r"""'[^'\n]*+'|"[^"\n]*+"|\\."""
_QUOTING = re.compile(_QUOTED, re.DOTALL)
_WORD = re.compile(rf"""[ \t\n\r\f\v]*+((?>[^ \t\n'"\\]++|{_QUOTED})*+)""", re.DOTALL)
_LINE = re.compile(rf"""[ \t\n\r\f\v]*+((?>[^\n'"\\]++|{_QUOTED})*+)""", re.DOTALL)
# Runs of words that need no unquoting, which can be split in one go.
_PLAIN_WORDS = re.compile(r"""[^'"\\\r\f\v\0]*[ \t\n]""")
_PLAIN_LINE = re.compile(r"""[^'"\\\r\f\v\0\n]*[ \t\n]""")
_PLAIN_LINES = re.compile(r"""[^'"\\\r\f\v\0]*\n""")

#: Items, and whether a line of input ends with the last of them.
_Group: TypeAlias = tuple[list[str], bool]


@dataclass(slots=True)
class _Grouping:
    """How items make up commands. Of the first three, which exclude each other, the last given counts."""

    placeholder: str | None = None
    max_lines: int = 0
    max_args: int = 0
    max_size: int = _USUAL_COMMAND_SIZE
    #: Whether a batch that is too large is an error, rather than split.
    must_fit: bool = False


class _Request:
    """It depends on the arguments alone, so a loop reads them once."""

    def __init__(self, args: Sequence[str]) -> None:
        options = _OPTIONS.parse(args)
        self.grouping = _grouping(options)
        self.command = options.operands or ["echo"]
        #: How much of a command's size is left for the items.
        self.room = self.grouping.max_size - _size(self.command)
        if self.room < 0:
            raise CommandError("cannot fit single argument within argument list size limit")
        self.most_children = _number("P", options.get("P") or "1", 0)
        self.source = options.get("a") or "-"
        key = options.last_of("0", "d")
        self.delimiter = key and ("\0" if key == "0" else _delimiter(options["d"]))
        self.end_marker = options.get(options.last_of("E", "e") or "")
        self.run_if_empty = "r" not in options
        self.verbose = "t" in options
        self.slot_variable = options.get("process-slot-var")


_read_request = remembered(_Request)


def run_xargs(context: Context, args: list[str]) -> int:
    request = _read_request(args)
    try:
        stream = context.open_input(request.source)
    except OSError as error:
        raise CommandError(f"Cannot open input file '{request.source}': {error.strerror}") from None
    with stream:
        groups, placeholder = _groups(context.budget, stream, request), request.grouping.placeholder
        commands = _appended(request, groups) if placeholder is None else _substituted(request, groups, placeholder)
        return _Children(context, request).run(commands)


def _number(key: str, text: str, least: int) -> int:
    digits = text.lstrip().removeprefix("+")
    if not (digits.isascii() and digits.isdigit()):
        raise CommandError(f'invalid number "{text}" for -{key} option')
    if (number := parse_count(digits)) < least:
        raise CommandError(f"value {text} for -{key} option should be >= {least}")
    return number


def _grouping(options: Parsed) -> _Grouping:
    grouping = _Grouping()
    for key, value in options.ordered:
        if key in ("I", "i"):
            if key == "I" and not value:
                raise CommandError("the -I option needs a placeholder that is not empty")
            grouping = _Grouping(placeholder=value or "{}")
        elif key in ("L", "l"):
            grouping = _Grouping(max_lines=_number(key, value or "1" * (key == "l"), 1))
        elif key == "n" and ((count := _number(key, value, 1)) > 1 or grouping.placeholder is None):
            grouping = _Grouping(max_args=count)
    if (size := options.get("s")) is not None:
        grouping.max_size = min(_number("s", size, 1), _LARGEST_COMMAND_SIZE)
    grouping.must_fit = bool(grouping.max_lines or (grouping.max_args and "x" in options))
    return grouping


def _groups(budget: Budget, stream: Stream, request: _Request) -> Iterable[_Group]:
    if request.delimiter:
        batches = stream.lines(budget, request.delimiter)
        if request.grouping.max_lines:
            return (([item], True) for items in batches for item in items)
        return ((items, True) for items in batches)
    groups = _unquoted_groups(budget, stream, request.grouping)
    return _until(request.end_marker, groups) if request.end_marker else groups


def _delimiter(text: str) -> str:
    delimiter = decode_format(text)
    if len(to_bytes(delimiter)) != 1:
        raise CommandError(f"invalid delimiter '{text}': it must be one single-byte character or an escape sequence")
    return delimiter


def _unquoted_groups(budget: Budget, stream: Stream, grouping: _Grouping) -> Iterator[_Group]:
    """Blanks and newlines separate items, unless quoted or escaped. Under -I only newlines do."""
    whole_lines = grouping.placeholder is not None
    item, plain = _LINE if whole_lines else _WORD, _PLAIN_LINE if grouping.max_lines else _PLAIN_WORDS
    text = ""
    for chunk in worked_on(budget, stream.chunks(budget)):
        text += chunk
        position = 0
        while position < len(text):
            if not whole_lines and (match := plain.match(text, position)):
                words = list(filter(None, match[0].replace("\t", " ").replace("\n", " ").split(" ")))
                position = match.end()
            elif whole_lines and (match := _PLAIN_LINES.match(text, position)):
                words = list(filter(None, [line.lstrip(" \t") for line in match[0].split("\n")]))
                position = match.end()
            elif (match := item.match(text, position)) and text.startswith((" ", "\t", "\n"), match.end()):
                words = [_unquoted(match[1])]
                position = match.end() + 1
            else:
                break
            if words:
                # A blank at the end of a line continues it.
                yield words, text[position - 1] == "\n" and text[position - 2] not in " \t"
        text = text[position:].lstrip(" \t\n\r\f\v")
        if "\n" in text.replace("\\\n", "") or len(text) > 2 * grouping.max_size:
            break  # No more input can mend this.
    if not text:
        return
    last = item.match(text)
    assert last is not None
    if (stray := text[last.end() : last.end() + 1]) in ("'", '"'):
        kind = "single" if stray == "'" else "double"
        raise CommandError(f"unmatched {kind} quote; quotes are special to xargs unless you use -0 or -d '\\n'")
    if len(text) > 2 * grouping.max_size:
        raise CommandError("argument line too long")
    if word := _unquoted(last[1]):
        yield [word], True


def _unquoted(word: str) -> str:
    return _QUOTING.sub(lambda match: match[0][1] if match[0][0] == "\\" else match[0][1:-1], word).partition("\0")[0]


def _until(end_marker: str, groups: Iterable[_Group]) -> Iterator[_Group]:
    for items, ends_line in groups:
        if end_marker in items:
            yield items[: items.index(end_marker)], False
            return
        yield items, ends_line


def _size(argv: list[str]) -> int:
    return len(to_bytes(" ".join(argv))) + 1


def _substituted(request: _Request, groups: Iterable[_Group], placeholder: str) -> Iterator[list[str]]:
    """One command for each item. As in GNU xargs, the command's own name is left alone."""
    name, *templates = request.command
    uses = sum(template.count(placeholder) for template in templates)
    room = request.room + uses * len(placeholder)
    for items, _ in groups:
        for item in items:
            if uses * len(item) > room:
                raise CommandError("argument line too long")
            yield [name, *[template.replace(placeholder, item) for template in templates]]


def _appended(request: _Request, groups: Iterable[_Group]) -> Iterator[list[str]]:
    """The command with as many items after it as are allowed. Items before bad input are still used."""
    command, grouping, room, run_if_empty = request.command, request.grouping, request.room, request.run_if_empty
    max_args = grouping.max_args
    batch: list[str] = []
    used = lines = 0
    try:
        for items, ends_line in groups:
            for item in items:
                run_if_empty = False
                size = len(item if item.isascii() else to_bytes(item)) + 1
                if used + size > room:
                    if grouping.must_fit or size > room:
                        raise CommandError("argument line too long")
                    yield command + batch
                    batch, used = [], 0
                batch.append(item)
                used += size
                if len(batch) == max_args:
                    yield command + batch
                    batch, used = [], 0
            lines += ends_line
            if ends_line and lines == grouping.max_lines:
                yield command + batch
                batch, used, lines = [], 0, 0
    except CommandError:
        if batch and not grouping.must_fit:
            yield command + batch
        raise
    if batch or run_if_empty:
        yield command + batch


class _Children:
    """The commands in flight, each in a numbered slot, and what their statuses add up to."""

    def __init__(self, context: Context, request: _Request) -> None:
        self.context = context
        self.request = request
        # Leave jobs for the children's own pipelines.
        max_jobs = context.budget.limits.max_jobs
        self.capacity = max(1, min(request.most_children or max_jobs // 8, max_jobs // 2))
        self.free_slots = list(range(self.capacity - 1, -1, -1))
        self.running: dict[Task[int], tuple[list[str], int]] = {}
        self.status = 0
        self.stopped = self.met_closed_pipe = False
        self.failed: list[int] = []

    def run(self, commands: Iterable[list[str]]) -> int:
        try:
            with self.context.budget.gauge(self._memory_size):
                self._start_all(commands)
                while self.running:
                    self._reap()
        except BaseException as error:
            for child in self.running:
                self.context.scheduler.interrupt(child, error)
            raise
        status = self.context.met_closed_pipe(self.status) if self.met_closed_pipe else self.status
        status = passed_on(status, status, *self.failed)
        hold(status, None)
        return status

    def _memory_size(self) -> int:
        return sum(STRING_COST * len(argv) + _size(argv) for argv, _ in self.running.values())

    def _start_all(self, commands: Iterable[list[str]]) -> None:
        try:
            for argv in commands:
                self._start(argv)
                if not self.free_slots:
                    self._reap()
                if self.stopped:
                    break
        except CommandError as error:
            self._stop(error.status, error.message)

    def _start(self, argv: list[str]) -> None:
        context, request = self.context, self.request
        context.budget.charge(STRING_COST * len(argv))
        if request.verbose:
            context.inform(" ".join([word if word == "{}" else quoted_if_needed(word) for word in argv]) + "\n")
        slot, variable = self.free_slots.pop(), request.slot_variable
        child = context.start(
            argv,
            stdin=Null() if request.source == "-" else None,
            environment={**context.environment(), variable: str(slot)} if variable else None,
            parallel=self.capacity > 1,
        )
        self.running[child] = argv, slot

    def _reap(self) -> None:
        child = self.context.scheduler.join_any(list(self.running))
        argv, slot = self.running.pop(child)
        self.free_slots.append(slot)
        name, status = argv[0], child.result
        if carried(status):
            self.failed.append(status)
        if not status or self.stopped:
            return
        if status == 255:
            self._stop(_GAVE_UP, f"{name}: exited with status 255; aborting")
        elif status in _SIGNAL_STATUSES:
            self.met_closed_pipe = status == 128 + SIGPIPE
            self._stop(_KILLED, f"{name}: terminated by signal {status - 128}")
        elif status in (126, 127) and self.context.which(name) is None:
            self.status, self.stopped = status, True  # The child has said why it could not be run.
        else:
            self.status = _SOME_FAILED

    def _stop(self, status: int, message: str) -> None:
        self.context.error(message)
        self.status, self.stopped = status, True
