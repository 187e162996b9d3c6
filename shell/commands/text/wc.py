"""wc."""

import errno
import re
from collections.abc import Sequence

from shell.commands.helpers.filters import byte_length, decoded, remembered
from shell.context import Context
from shell.errors import CommandError
from shell.fs import File
from shell.fs.nodes import OpenFile
from shell.options import Options
from shell.streams import Stream, to_bytes
from shell.text.widths import display_width

_OPTIONS = Options("l|lines w|words m|chars c|bytes L|max-line-length files0-from=")
_COLUMNS = "lwmcL"
_WIDE_SPACES = re.compile("[\xa0\u1680\u2000-\u200a\u202f\u205f\u2060\u3000]")
_WIDE_UNPRINTABLE = re.compile("[\x80-\x9f\u2028\u2029\ud800-\udfff]+")
_SPACES = b" \t\n\v\f\r"
_WORD_SHAPES = bytes(32 if byte in _SPACES else ord("x") for byte in range(256))
# What cannot be printed neither starts a word nor ends one.
_CONTROLS = bytes(byte for byte in [*range(32), 127] if byte not in _SPACES)


def run_wc(context: Context, args: list[str]) -> int:
    columns, names, listing = _read_arguments(args)
    if listing is not None:
        names = context.read_file(listing).removesuffix("\0").split("\0")
        if names == [""]:
            return 0
    unpadded = (len(columns) == 1 and len(names) < 2) or (listing == "-" and not context.stdin.seekable)
    row = " ".join(["%d" if unpadded else f"%{_width(context, names or ['-'])}d"] * len(columns))
    status = 0
    results = []
    for name in names or ("-",):
        try:
            with context.open_input(name) as stream:
                counts = _count(context, stream, columns)
        except OSError as error:
            context.error(f"{name}: {error.strerror}")
            status = 1
            if error.errno != errno.EISDIR:
                continue
            counts = (0,) * len(columns)
        context.stdout.write(row % counts + (f" {name}\n" if names else "\n"))
        results.append(counts)
    if len(names) > 1:
        by_column = zip(columns, (0,) * len(columns), *results, strict=True)
        totals = [max(counts) if column == "L" else sum(counts) for column, *counts in by_column]
        context.stdout.write(row % tuple(totals) + " total\n")
    return status


@remembered
def _read_arguments(args: Sequence[str]) -> tuple[str, list[str], str | None]:
    """The letters of the columns, the files, and the file that lists them."""
    options = _OPTIONS.parse(args)
    if "files0-from" in options and options.operands:
        raise CommandError("file operands cannot be combined with --files0-from")
    return "".join(filter(options.__contains__, _COLUMNS)) or "lwc", options.operands, options.get("files0-from")


def _width(context: Context, names: list[str]) -> int:
    """Enough for the files' total size, and at least 7 if some input's size is not known beforehand."""
    total, minimum = 0, 1
    for name in names:
        stream = context.stdin if name == "-" else context.descriptor_at(name)
        source = stream.file if isinstance(stream, OpenFile) else stream or context.fs.find(context.path(name))
        if isinstance(source, File):
            total += source.size()
        elif source is not None:
            minimum = 7
    return max(len(str(total)), minimum)


def _count(context: Context, stream: Stream, columns: str) -> tuple[int, ...]:
    counts = dict.fromkeys(columns, 0)
    previous_shape, width = b" ", 0
    texts = stream.chunks(context.budget)
    # Bytes that were written apart may make up a character.
    for text in texts if columns in "lc" else decoded(map(to_bytes, texts)):
        if "l" in columns:
            counts["l"] += text.count("\n")
        if "c" in columns:
            counts["c"] += byte_length(text)
        if "m" in columns:
            counts["m"] += len(text if text.isascii() else text.encode("utf-8", "ignore").decode())
        if "w" in columns:
            shapes = previous_shape + _word_shapes(text)
            counts["w"] += shapes.count(b" x")
            previous_shape = shapes[-1:]
        if "L" in columns:
            continued, *lines = re.split("[\n\r\f]", text)
            widths = [_line_width(continued, width), *map(_line_width, lines)]
            counts["L"], width = max(counts["L"], *widths), widths[-1]
    return tuple(counts.values())


def _word_shapes(text: str) -> bytes:
    """The text with a space for each separator, and `x` for each byte of a word."""
    if not text.isascii():
        text = _WIDE_UNPRINTABLE.sub("", _WIDE_SPACES.sub(" ", text))
    return text.encode().translate(_WORD_SHAPES, _CONTROLS)


def _line_width(line: str, start: int = 0) -> int:
    if "\t" not in line:
        return start + display_width(line)
    *stops, last = map(display_width, line.split("\t"))
    stops[0] += start
    return sum(width // 8 * 8 + 8 for width in stops) + last
