"""`read` and `mapfile`."""

import errno
import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from shell.builtins.arguments import builtin_options, count
from shell.errors import CommandError, Signalled
from shell.expand import arrays, references
from shell.expand.splitting import Splitter, charge_for_splitting, current_ifs, splitter_for
from shell.interp import scripts
from shell.interp.processes import Process
from shell.state.arrays import IndexedArray
from shell.streams import PipeReader, Stream, os_error
from shell.text.quoting import single_quoted

_READ = builtin_options("r s e a= d= i= n= N= p= t= u=")
_MAPFILE = builtin_options("t d= n= O= s= u= C= c=")
_ESCAPE = re.compile(r"\\(.?)", re.S)
_SECONDS = re.compile(r"[0-9]{0,9}\.[0-9]*|[0-9]{1,9}")
#: An escaped character stands as NUL while a line is split, since `read` drops the real ones.
_HIDDEN = "\0"
_SIGALRM = 14


class _Request(NamedTuple):
    names: tuple[str, ...]
    array: str | None
    raw: bool
    #: "" for `-N`, which reads through delimiters.
    delimiter: str
    length: int | None
    timeout: float | None
    descriptor: int


@lru_cache(maxsize=128)
def _request(*args: str) -> _Request:
    options = _READ.parse(args)
    for name in (*options.operands, *options.all("a")):
        if references.split_reference(name) is None:
            raise CommandError(f"`{name}': not a valid identifier")
    limit, timeout = options.last_of("n", "N"), options.get("t")
    if timeout is not None and (not _SECONDS.fullmatch(timeout) or timeout == "."):
        raise CommandError(f"{timeout}: invalid timeout specification")
    return _Request(
        tuple(options.operands),
        options.get("a"),
        "r" in options,
        "" if "N" in options else _delimiter(options.get("d")),
        None if limit is None else count(options.all(limit)[-1], "number"),
        None if timeout is None else float(timeout),
        count(options.get("u") or "0", "file descriptor specification"),
    )


def _delimiter(given: str | None) -> str:
    return "\n" if given is None else given[:1] or "\0"


def _stream(process: Process, descriptor: int) -> Stream:
    if descriptor not in process.descriptors:
        raise os_error(errno.EBADF, f"{descriptor}: invalid file descriptor")
    return process.descriptors[descriptor]


def run_read(process: Process, args: list[str]) -> int:
    names, array, raw, delimiter, length, timeout, descriptor = _request(*args)
    stream = _stream(process, descriptor)
    if timeout is not None and isinstance(stream, PipeReader) and not stream.wait_for(delimiter, length, timeout):
        text, status = (
            stream.read() if timeout and stream.has_input() else "",
            Signalled(_SIGALRM).status if timeout else 1,
        )
    elif timeout == 0:
        text, status = "", 0
    elif length is None:
        text = stream.read_line(process.budget, delimiter) if raw else _read_continued(process, stream, delimiter)
        status = 0 if text[-1:] == delimiter and (raw or not _ends_escaped(text[:-1])) else 1
        if not status:
            text = text[:-1]
    else:
        text, status = _read_counted(process, stream, delimiter, length, raw)
    if timeout == 0:
        return status
    if "\0" in text:
        text = text.replace("\0", "")
    hidden: list[str] = []
    if not raw and "\\" in text:
        text = _ESCAPE.sub(lambda match: _hide(match[1], hidden), text)
    splitter = splitter_for(current_ifs(process) if delimiter and (names or array is not None) else "")
    if array is not None:
        charge_for_splitting(process, text, splitter.ifs * 2)
    fields = _split(splitter, text, 0 if array is not None else len(names) or 1)
    if hidden:
        characters = iter(hidden)
        fields = [re.sub(_HIDDEN, lambda _: next(characters), field) for field in fields]
    if array is not None:
        _require_indexed(process, array)
        arrays.assign_array(process, array, [fields], append=False)
    else:
        for index, name in enumerate(names or ("REPLY",)):
            references.assign_reference(process, name, fields[index] if index < len(fields) else "")
    return status


def _hide(character: str, hidden: list[str]) -> str:
    if character in ("", "\n"):
        return ""
    hidden.append(character)
    return _HIDDEN


def _ends_escaped(text: str) -> bool:
    return text[-1:] == "\\" and (len(text) - len(text.rstrip("\\"))) % 2 == 1


def _read_continued(process: Process, stream: Stream, delimiter: str) -> str:
    """A line in which a backslash can escape the delimiter."""
    lines = [stream.read_line(process.budget, delimiter)]
    if lines[0][-2:-1] != "\\":
        return lines[0]
    with process.budget.holding() as hold:
        while lines[-1][-1:] == delimiter and _ends_escaped(lines[-1][:-1]):
            lines.append(stream.read_line(process.budget, delimiter))
            hold(len(lines[-1]) + 64)
            process.budget.checkpoint()
    return "".join(lines)


def _read_counted(process: Process, stream: Stream, delimiter: str, length: int, raw: bool) -> tuple[str, int]:
    text, escaped = "", False
    with process.budget.holding() as hold:
        while length:
            process.budget.checkpoint()
            chunk = stream.read(length)
            if not chunk:
                return text, 1
            hold(len(chunk))
            for index, char in enumerate(chunk):
                if char == delimiter and not escaped:
                    stream.unread(chunk[index + 1 :])
                    return text + chunk[:index], 0
                was_escaped, escaped = escaped, char == "\\" and not raw and not escaped
                length -= not (escaped or char == "\0" or (was_escaped and char == "\n"))
            text += chunk
    return text, 0


def _split(splitter: Splitter, text: str, most: int) -> list[str]:
    """At most `most` fields, or all for 0. The last takes the rest of the line."""
    text = text.strip(splitter.blanks)
    if not splitter.ifs or not text:
        return [text] if text else []
    fields = splitter.delimiter.split(text, max(0, most - 1))[::2] if most != 1 else [text]
    if len(fields) != most:
        return fields if fields[-1] else fields[:-1]
    if fields[-1][-1:] in splitter.ifs and len(last := splitter.delimiter.split(fields[-1], 1)) == 3 and not last[2]:
        fields[-1] = last[0]  # The rest is one field and its delimiter: `a,b,` gives `b`, not `b,`.
    return fields


def _require_indexed(process: Process, name: str) -> IndexedArray:
    if not references.is_name(name):
        raise CommandError(f"`{name}': not a valid identifier")
    array, _ = references.array_to_change(process, name)
    if not isinstance(array, IndexedArray):
        raise CommandError(f"{name}: not an indexed array")
    return array


def run_mapfile(process: Process, args: list[str]) -> int:
    options, budget = _MAPFILE.parse(args), process.budget
    name, delimiter = (*options.operands, "MAPFILE")[0], _delimiter(options.get("d"))
    most, skipped = (count(options.get(key) or "0", "line count") for key in "ns")
    index, quantum = (
        count(options.get("O") or "0", "array origin"),
        count(options.get("c") or "5000", "callback quantum"),
    )
    if not quantum:
        raise CommandError("0: invalid callback quantum")
    stream = _stream(process, count(options.get("u") or "0", "file descriptor specification"))
    _require_indexed(process, name)
    arrays.assign_array(process, name, [], append="O" in options)
    while skipped and stream.read_line(budget, delimiter):
        budget.step()
        skipped -= 1
    one_by_one = most or "C" in options
    read: Callable[[], str] = lambda: stream.read_line(budget, delimiter)  # noqa: E731
    for number, block in enumerate(iter(read, "") if one_by_one else stream.blocks(budget, delimiter), 1):
        budget.step()
        *lines, unfinished = block.split(delimiter)
        if "t" not in options and delimiter != "\0":
            lines = [line + delimiter for line in lines]
        lines += [unfinished] * bool(unfinished)
        if "C" in options and not number % quantum:
            scripts.run_text(process, f"{options.get('C')} {index} {single_quoted(lines[0])}")
        arrays.assign_array(process, name, [arrays.Keyed(str(index), lines[0], False), lines[1:]], append=True)
        index += len(lines)
        if number == most:
            break
    return 0
