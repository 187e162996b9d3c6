"""`read`."""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from shell.builtins.arguments import builtin_options, count
from shell.builtins.mapfile import input_stream, line_delimiter, require_indexed
from shell.costs import ESCAPE_COST, text_size
from shell.errors import CommandError
from shell.expand import arrays, references
from shell.expand.splitting import Splitter, charge_for_splitting, current_ifs, splitter_for
from shell.interp.processes import Process
from shell.streams import PipeReader, Stream

_OPTIONS = builtin_options("r s e a= d= i= n= N= p= t= u=")
_ESCAPE = re.compile(r"\\(.?)", re.S)
_SECONDS = re.compile(r"\+?([0-9]{0,9}(?:\.[0-9]*)?)")
#: An escaped character stands as NUL while a line is split, since `read` drops the real ones.
_HIDDEN = "\0"
_TIMED_OUT = 142
_LONGEST_CACHED = 256


class _Request(NamedTuple):
    names: tuple[str, ...]
    array: str | None
    raw: bool
    #: "" for `-N`, which reads through delimiters.
    delimiter: str
    length: int | None
    timeout: float | None
    descriptor: int
    #: Whether IFS applies, as it does not to REPLY or with `-N`.
    splits: bool
    assign: Callable[[Process, str, str], None]


def _parse(*args: str) -> _Request:
    options = _OPTIONS.parse(args)
    names, array = options.operands, options.get("a")
    for name in (*names[:1], *options.all("a")):
        if references.split_reference(name) is None:
            raise CommandError(f"`{name}': not a valid identifier")
    limit, timeout = options.last_of("n", "N"), options.get("t")
    return _Request(
        tuple(names) or ("REPLY",),
        array,
        "r" in options,
        "" if "N" in options else line_delimiter(options),
        None if limit is None else count(options.all(limit)[-1], "number"),
        None if timeout is None else _seconds(timeout),
        count(options.get("u") or "0", "file descriptor specification"),
        "N" not in options and (bool(names) or array is not None),
        references.assign if all(map(references.is_name, names)) else references.assign_reference,
    )


_parse_cached = lru_cache(maxsize=128)(_parse)


def _seconds(text: str) -> float:
    if (match := _SECONDS.fullmatch(text)) is None:
        raise CommandError(f"{text}: invalid timeout specification")
    return float(f"0{match[1]}")


def run_read(process: Process, args: list[str]) -> int:
    request = _parse_cached(*args) if len("".join(args)) < _LONGEST_CACHED else _parse(*args)
    stream = process.descriptors.get(request.descriptor) or input_stream(process, request.descriptor)
    timeout = request.timeout
    if timeout is None and "TMOUT" in process.variables.values:
        timeout = _default_timeout(process)
    if timeout == 0:
        return 0 if _input_ready(stream, request, 0) else 1
    if timeout is None or _input_ready(stream, request, timeout):
        text, status = _take(process, stream, request)
    else:
        text, status = stream.read() if isinstance(stream, PipeReader) and stream.has_input() else "", _TIMED_OUT
    fields = _fields(process, text.replace("\0", ""), request)
    if request.array is not None:
        require_indexed(process, request.array)
        arrays.assign_array(process, request.array, [fields], append=False)
        return status
    for name, field in zip_longest(request.names, fields, fillvalue=""):
        request.assign(process, name, field)
    return status


def _default_timeout(process: Process) -> float | None:
    text = references.scalar(process, "TMOUT") or ""
    return _seconds(text) or None if _SECONDS.fullmatch(text) else None


def _input_ready(stream: Stream, request: _Request, seconds: float) -> bool:
    return not isinstance(stream, PipeReader) or stream.wait_for(request.delimiter, request.length, seconds)


def _take(process: Process, stream: Stream, request: _Request) -> tuple[str, int]:
    """The text up to the delimiter, and 1 if the input ended first."""
    delimiter = request.delimiter
    if request.length is not None:
        return _take_counted(process, stream, request, request.length)
    text = stream.read_line(process.budget, delimiter)
    if text[-1:] != delimiter:
        return text, 1
    if not request.raw and "\\" in text[-2:]:
        return _take_continued(process, stream, text, delimiter)
    return text[:-1], 0


def _take_continued(process: Process, stream: Stream, first: str, delimiter: str) -> tuple[str, int]:
    """Read on while a backslash escapes the delimiter."""
    lines = [first]
    with process.budget.holding() as hold:
        while lines[-1][-1:] == delimiter:
            line = lines[-1][:-1]
            if delimiter != "\\" and not (len(line) - len(line.rstrip("\\"))) % 2:
                return "".join(lines)[:-1], 0
            lines.append(stream.read_line(process.budget, delimiter))
            hold(text_size(lines[-1]))
            process.budget.checkpoint()
    return "".join(lines), 1


def _take_counted(process: Process, stream: Stream, request: _Request, length: int) -> tuple[str, int]:
    chunks: list[str] = []
    delimiter, raw, escaped = request.delimiter, request.raw, False
    with process.budget.holding() as hold:
        while length:
            process.budget.checkpoint()
            chunk = stream.read(length)
            if not chunk:
                return "".join(chunks), 1
            hold(text_size(chunk))
            for index, char in enumerate(chunk):
                if char == delimiter and not escaped:
                    stream.unread(chunk[index + 1 :])
                    return "".join(chunks) + chunk[:index], 0
                was_escaped, escaped = escaped, char == "\\" and not raw and not escaped
                length -= not (escaped or char == "\0" or (was_escaped and char == "\n"))
            chunks.append(chunk)
    return "".join(chunks), 0


def _fields(process: Process, text: str, request: _Request) -> list[str]:
    splitter = splitter_for(current_ifs(process) if request.splits else "")
    most = len(request.names)
    if request.array is not None:
        most = 0
        charge_for_splitting(process, text, splitter.ifs * 2)
    if request.raw or "\\" not in text:
        return _split(splitter, text, most)
    process.budget.charge(ESCAPE_COST * text.count("\\"))
    return _split_escaped(process, splitter, text, most)


def _split_escaped(process: Process, splitter: Splitter, text: str, most: int) -> list[str]:
    hidden: list[str] = []

    def hide(escape: re.Match[str]) -> str:
        process.budget.checkpoint()
        if escape[1] in ("", "\n"):
            return ""
        hidden.append(escape[1])
        return _HIDDEN

    fields = _split(splitter, _ESCAPE.sub(hide, text), most)
    # A last field of several words loses its trailing blanks, escaped or not.
    is_remainder = most and len(fields) == most and splitter.delimiter.search(fields[-1])
    characters = iter(hidden)
    fields = [re.sub(_HIDDEN, lambda _: next(characters), field) for field in fields]
    if is_remainder:
        fields[-1] = fields[-1].rstrip(splitter.blanks)
    return fields


def _split(splitter: Splitter, text: str, most: int) -> list[str]:
    """At most `most` fields, or all for 0. The last takes the rest of the line."""
    text = text.strip(splitter.blanks)
    if not splitter.ifs or not text:
        return [text] if text else []
    fields = splitter.delimiter.split(text, most and most - 1)[::2] if most != 1 else [text]
    if len(fields) != most:
        return fields if fields[-1] else fields[:-1]
    if fields[-1][-1:] in splitter.ifs and len(last := splitter.delimiter.split(fields[-1], 1)) == 3 and not last[2]:
        fields[-1] = last[0]  # The rest is one field and its delimiter: `a,b,` gives `b`, not `b,`.
    return fields
