"""Reads the script that `run` or `check` is given."""

import codecs
from functools import partial
from itertools import islice

import click

from scripted_tool.cli.problems import Problem, explained
from shell import is_terminal

_CHUNK = 64 * 1024
_LONGEST_CHARACTER = 4
# UTF-32's marks start with UTF-16's, so they come first.
_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32",
    codecs.BOM_UTF32_BE: "UTF-32",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
}


def check_choice(text: str | None, path: str | None) -> None:
    """Before any tool is loaded, which may take seconds."""
    if text is not None and path is not None:
        raise click.UsageError("give the script either with -c or as a file")
    if text is None and path is None and is_terminal(0):
        raise click.UsageError("give a script: with -c, as a file, or on stdin")


def read_script(path: str | None, max_size: int) -> str:
    """No more is read than it takes to be sure that the script is too long, which the shell then reports."""
    from_stdin = path is None or path == "-"
    most = max_size * _LONGEST_CHARACTER
    with explained(), open(0 if path is None or from_stdin else path, "rb", closefd=not from_stdin) as file:
        data = b"".join(islice(iter(partial(file.read, _CHUNK), b""), most // _CHUNK + 2))
    if len(data) > most:
        return data.decode(errors="replace")
    try:
        return _decoded(data)
    except ValueError as error:
        raise Problem(f"{'stdin' if from_stdin else path}: {error}") from None


def _decoded(data: bytes) -> str:
    """The shell itself takes a byte order mark and CRLF."""
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            raise ValueError(f"it is {encoding}; save it as UTF-8")
    if b"\0" in data:
        raise ValueError("it holds NUL bytes, so it is UTF-16 or not text; save it as UTF-8")
    if b"\r" in data and b"\n" not in data:
        raise ValueError("its lines end in CR alone; save it with LF or CRLF")
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line}: the byte 0x{data[error.start]:02X} is not UTF-8; save it as UTF-8") from None
