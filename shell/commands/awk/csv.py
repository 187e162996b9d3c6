"""`--csv`: records end at a newline outside quotes, and fields at a comma outside them."""

import re
from collections.abc import Iterator

from shell.budget import Budget
from shell.commands.awk.splitting import Span, Splitter
from shell.commands.awk.values import LARGE, fatal
from shell.costs import STRING_COST

#: As in gawk, only a quote before a comma or the end closes a field, and any other lone quote is text.
_QUOTED = r'"((?>[^"]++|""|"(?!,|\Z))*+)"?'
_FIELD = re.compile(rf",(?:{_QUOTED}|([^,]*+))")
_BARE_RETURN = re.compile(r'(?>[^"\r]++|"[^"]*+")*+\r.')
_UTF16_MARKS = ("\udcff\udcfe", "\udcfe\udcff")
_RECORD = re.compile(r'((?>[^"\n]++|"[^"]*+")*+)\n')


class CommaSeparated(Splitter):
    separator = ","

    def is_simple(self, text: str) -> bool:
        return '"' not in text

    def spans(self, budget: Budget, text: str) -> Iterator[Span]:
        return ((field.start(), field.end() - 1) for field in _FIELD.finditer("," + text))

    def split(self, budget: Budget, text: str) -> list[str]:
        if self.is_simple(text):
            return super().split(budget, text)
        if len(text) >= LARGE:
            budget.charge(STRING_COST * text.count(","))
        return [plain or quoted.replace('""', '"') for quoted, plain in _FIELD.findall("," + text)]


def cut_records(block: str, most: int) -> tuple[list[str], str]:
    """Up to `most` whole records, and the rest of the block."""
    records: list[str] = []
    start = 0
    while len(records) < most and (record := _RECORD.match(block, start)):
        records.append(record[1])
        start = record.end()
    return records, block[start:]


def without_mark(start: str) -> str:
    """The start of an input, less its byte order mark."""
    if start.startswith(_UTF16_MARKS):
        raise fatal("--csv: the input is UTF-16; convert it with iconv -f UTF-16")
    return start.removeprefix("\ufeff")


def check_last_record(text: str) -> None:
    """One that no newline ends may be many records in disguise."""
    if text.count('"') % 2 and "\n" in text.rstrip("\n"):
        raise fatal(f"--csv: a quote is never closed, in the record that begins {text[:40]!r}")
    if _BARE_RETURN.match(text):
        raise fatal("--csv: lines end in CR alone; convert them with tr '\\r' '\\n'")


CSV = CommaSeparated()
