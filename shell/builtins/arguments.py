"""Reading a builtin's arguments."""

import re

from shell.errors import CommandError
from shell.options import Options

_INTEGER = re.compile(r"[ \t\n]*[-+]?[0-9]{1,40}[ \t]*")


def builtin_options(declarations: str) -> Options:
    return Options(declarations, permute=False, status=2)


def integer(text: str) -> int | None:
    """A decimal number that fits 64 bits."""
    if len(text) < 19 and text.isdigit() and text.isascii():
        return int(text)
    if _INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**63:
        return int(text)
    return None


def count(text: str, what: str) -> int:
    number = integer(text)
    if number is None or number < 0:
        raise CommandError(f"{text}: invalid {what}")
    return number


def operands(args: list[str]) -> list[str]:
    """For a builtin with no options, which still skips a leading `--`."""
    return args[1:] if args[:1] == ["--"] else args


def signed_options(args: list[str], letters: str) -> tuple[str, str, list[str]]:
    """The letters turned on with `-`, those turned off with `+`, and the operands."""
    on = off = ""
    for index, arg in enumerate(args):
        if arg[:1] not in ("-", "+") or len(arg) < 2 or arg == "--":
            return on, off, args[index + (arg == "--") :]
        if unknown := arg[1:].strip(letters):
            raise CommandError(f"{arg if arg[1] == '-' else arg[0] + unknown[0]}: invalid option", 2)
        if arg[0] == "-":
            on += arg[1:]
        else:
            off += arg[1:]
    return on, off, []
