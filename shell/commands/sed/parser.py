"""Reads the text of a sed script."""

import re
from typing import NamedTuple

from shell.commands.sed.escapes import decode
from shell.commands.sed.expressions import Expression, Substitution, read_replacement
from shell.commands.sed.program import Address, Command, Every, LastLine, Line, Matching, Offset, Program, Range
from shell.errors import CommandError
from shell.sharing.pacing import keep_pace
from shell.text.cursor import Cursor
from shell.text.dialects.posix import BareClassError
from shell.text.patterns import Dialect, PatternError
from shell.text.single_bytes import has_stray_bytes, split_characters

MAX_SCRIPT_LENGTH = 200_000
_BLANKS = re.compile(r"[ \t]*")
_SEPARATORS = re.compile(r"[ \t-\r;]*")
_DIGITS = re.compile(r"[0-9]*")
_LABEL = re.compile(r"[^ \t\n;}#]*")
_REST_OF_LINE = re.compile(r"[^\n]*")
_TEXT = re.compile(r"(?>[^\\\n]|\\.?)*+", re.DOTALL)
_BRACKETS = re.compile(r"\^?+\]?+(?>\[(?:\..*?\.|:.*?:|=.*?=)\]|\[(?![.:=])|[^\[\]\n])*+\]")
_GNU_COMMANDS = "eFQRTvWz"


class Flavour(NamedTuple):
    extended: bool
    posix: bool
    sandbox: bool
    null_data: bool
    single_bytes: bool = False


def parse(script: str, flavour: Flavour) -> Program:
    if len(script) > MAX_SCRIPT_LENGTH:
        raise CommandError(f"scripts of more than {MAX_SCRIPT_LENGTH:,} characters are not supported")
    parser = _Parser(script, flavour)
    try:
        program = parser.parse()
    except BareClassError as error:
        raise CommandError(str(error), 4) from None
    except PatternError as error:
        raise parser.error(str(error)) from None
    # `s/[\x80-\xff]//g` is meant for bytes, whatever the locale.
    return (
        parse(script, flavour._replace(single_bytes=True))
        if parser.names_bytes and not flavour.single_bytes
        else program
    )


class _Parser(Cursor):
    def __init__(self, text: str, flavour: Flavour) -> None:
        super().__init__(text)
        self.flavour = flavour
        self.program = Program([], text.startswith("#n"), [], [], flavour.single_bytes)
        self.open_blocks: list[Command] = []
        self.labels: dict[str, int] = {}
        self.names_bytes = False

    def error(self, problem: str) -> CommandError:
        position = min(self.position, len(self.text))
        line = self.text.count("\n", 0, max(position - 1, 0)) + 1
        column = position - self.text.rfind("\n", 0, max(position - 1, 0)) - 1
        return CommandError(f"-e expression #{line}, char {column}: {problem}")

    def parse(self) -> Program:
        commands = self.program.commands
        self._read(_SEPARATORS)
        while self._peek():
            self._read_command()
            self._read(_SEPARATORS)
        if self.open_blocks:
            raise self.error("unmatched `{'")
        for index, command in enumerate(commands):
            if command.name in "btT":
                if command.text and command.text not in self.labels:
                    raise CommandError(f"can't find label for jump to `{command.text}'", 4)
                command.target = self.labels.get(command.text, len(commands))
                command.loops = command.target <= index
        return self.program

    def _peek(self) -> str:
        return self.text[self.position : self.position + 1]

    def _read(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.text, self.position)
        self.position += len(text := found[0] if found else "")
        return text

    def _skip(self, expected: str) -> bool:
        """Pass blanks, and then `expected` if it is there."""
        self._read(_BLANKS)
        return super()._skip(expected)

    def _read_number(self) -> int | None:
        self._read(_BLANKS)
        digits = self._read(_DIGITS)
        return min(int(digits.lstrip("0")[:20] or "0"), 2**62) if digits else None

    def _read_command(self) -> None:
        keep_pace()
        address = self._read_addresses()
        negated = self._skip("!")
        if negated and self._skip("!"):
            raise self.error("multiple `!'s")
        self._read(_BLANKS)
        command = Command(self._take(), address, negated)
        self._check(command)
        self._read_arguments(command)
        if command.name == "r" and address == Line(0):
            self.program.leading_files.append(command.text)
        elif command.name not in "}:#v":
            self.program.commands.append(command)

    def _check(self, command: Command) -> None:
        name, address = command.name, command.address
        if not name:
            raise self.error("missing command")
        if name in _GNU_COMMANDS and self.flavour.posix:
            raise self.error(f"unknown command: `{name}'")
        if name in "#:}" and address:
            raise self.error(f"`{name}' doesn't want any addresses")
        if name in "qQ" and isinstance(address, Range):
            raise self.error("command only uses one address")
        if address == Line(0) and (name != "r" or self.flavour.posix):
            raise self.error("invalid usage of line address 0")
        if name in "erRwW":
            self._check_sandbox()

    def _check_sandbox(self) -> None:
        if self.flavour.sandbox:
            raise self.error("e/r/w commands disabled in sandbox mode")

    def _read_arguments(self, command: Command) -> None:
        name = command.name
        if name == "{":
            self.open_blocks.append(command)
        elif name == "#":
            self._read(_REST_OF_LINE)
        elif name in ":btTv":
            self._read_label(command)
        elif name in "aice":
            command.text = self._read_text(required=name != "e")
        elif name in "rRwW":
            command.text = self._read_file_name(written=name in "wW")
        elif name == "s":
            command.substitution = self._read_substitution()
        else:
            if name == "}":
                if not self.open_blocks:
                    raise self.error("unexpected `}'")
                self.open_blocks.pop().target = len(self.program.commands)
            elif name == "y":
                command.table = self._read_table()
            elif name in "lqQ":
                command.number = None if self.flavour.posix else self._read_number()
            elif name not in "=dDFgGhHnNpPxz":
                raise self.error(f"unknown command: `{name}'")
            if not self._at_end_of_command():
                self.position += 1
                hint = "; the script has CRLF line ends" * self.text.startswith("\r", self.position - 1)
                raise self.error(f"extra characters after command{hint}")

    def _at_end_of_command(self) -> bool:
        self._read(_BLANKS)
        return self._peek() in ("", "\n", ";", "}", "#")

    def _read_label(self, command: Command) -> None:
        self._read(_BLANKS)
        command.text = self._read(_LABEL)
        if command.name == ":":
            if not command.text:
                raise self.error('":" lacks a label')
            self.labels[command.text] = len(self.program.commands)

    def _read_file_name(self, *, written: bool) -> str:
        self._read(_BLANKS)
        if not (name := self._read(_REST_OF_LINE)):
            raise self.error("missing filename in r/R/w/W commands")
        if written:
            self.program.written_files.append(name)
        return name

    def _read_text(self, *, required: bool) -> str:
        """The text with its final newline, or "" where `a\\` ends the script."""
        if self._skip("\\"):
            if not self._peek():
                return ""
            self.position += self._peek() == "\n"
        elif not required and self._peek() in ("", "\n"):
            return ""
        elif not self._peek() or self.flavour.posix:
            raise self.error("expected \\ after `a', `c' or `i'")
        text = self._read(_TEXT)
        unfinished = (len(text) - len(text.rstrip("\\"))) % 2
        return decode(text[: len(text) - unfinished], other=lambda escape: escape[1]) + "\n"

    def _read_addresses(self) -> Address | None:
        start = self._read_address()
        if isinstance(start, Offset):
            raise self.error("invalid usage of +N or ~N as first address")
        if start is None or not self._skip(","):
            return start
        self._read(_BLANKS)
        if (end := self._read_address()) is None:
            raise self.error("unexpected `,'")
        if start == Line(0) and (self.flavour.posix or not isinstance(end, Matching)):
            raise self.error("invalid usage of line address 0")
        return Range(start, end)

    def _read_address(self) -> Address | Offset | None:
        if (number := self._read_number()) is not None:
            step = not self.flavour.posix and self._skip("~") and self._read_number()
            return Every(number, step) if step else Line(number)
        char = self._take()
        if char == "$":
            return LastLine()
        if char in ("+", "~") and not self.flavour.posix:
            return Offset(char == "~", self._read_number() or 0)
        if char not in ("/", "\\"):
            self.position -= 1
            return None
        delimiter = char if char == "/" else self._take()
        source = self._read_delimited(delimiter, "address regex", is_pattern=True)
        flags = set()
        while not self.flavour.posix and (flag := next(filter(self._skip, "IM"), None)):
            flags.add(flag)
        return Matching(self._expression(source, flags))

    def _read_delimited(self, delimiter: str, what: str, *, is_pattern: bool = False) -> str:
        if not delimiter.isascii():
            raise self.error("delimiter character is not a single-byte character")
        pieces = []
        while (char := self._take()) != delimiter or not char:
            if char in ("", "\n"):
                raise self.error(f"unterminated {what}")
            if char == "\\":
                escaped = self._take()
                char = escaped if escaped == delimiter and (is_pattern or escaped != "&") else char + escaped
            elif char == "[" and is_pattern:
                if not (members := self._read(_BRACKETS)):
                    raise self.error(f"unterminated {what}")
                char += members
            pieces.append(char)
        return "".join(pieces)

    def _expression(self, source: str, flags: set[str]) -> Expression | None:
        ignore_case, multiline = "I" in flags, "M" in flags
        if not source:
            if ignore_case or multiline:
                raise self.error("cannot specify modifiers on empty regexp")
            return None
        if multiline and self.flavour.null_data:
            raise self.error("the `M' flag is not supported with -z; to match at a newline, write (^|\\n) with -E")
        extended, posix = self.flavour.extended, self.flavour.posix
        plain = "wWsSbB<>`'" + ("" if extended else "|+?") if posix else ""
        source = self._in_units(decode(source, other=lambda escape: escape[1] if escape[1] in plain else escape))
        dialect = Dialect.SED_EXTENDED if extended else Dialect.SED
        return Expression(source, dialect, ignore_case, multiline)

    def _in_units(self, text: str) -> str:
        self.names_bytes |= has_stray_bytes(text)
        return split_characters(text) if self.flavour.single_bytes else text

    def _read_substitution(self) -> Substitution:
        delimiter = self._take()
        source = self._read_delimited(delimiter, "`s' command", is_pattern=True)
        replacement = self._read_delimited(delimiter, "`s' command")
        substitution = Substitution(None, read_replacement(replacement, converts_case=not self.flavour.posix))
        expression = substitution.expression = self._expression(source, self._read_flags(substitution))
        if expression and substitution.highest_group and substitution.highest_group > expression.pattern.groups:
            raise self.error(f"invalid reference \\{substitution.highest_group} on `s' command's RHS")
        return substitution

    def _read_flags(self, substitution: Substitution) -> set[str]:
        flags: set[str] = set()
        while not self._at_end_of_command() and not self.text.startswith("\r\n", self.position):
            if (number := self._read_number()) is not None:
                if not number:
                    raise self.error("number option to `s' command may not be zero")
                flag, substitution.occurrence = "number", number
            elif (flag := self._take()) not in ("gpw" if self.flavour.posix else "gpwiImMe"):
                raise self.error("unknown option to `s'")
            if flag in flags and flag in ("g", "p", "number"):
                raise self.error(f"multiple `{flag}' options to `s' command")
            flags.add(flag.upper() if flag in "im" else flag)
            if flag in "we":
                self._check_sandbox()
            if flag == "w":
                substitution.file = self._read_file_name(written=True)
            elif flag == "e":
                substitution.prints_command = "p" in flags
        substitution.every, substitution.evaluates = "g" in flags, "e" in flags
        substitution.prints = "p" in flags and not substitution.prints_command
        return flags

    def _read_table(self) -> dict[int, str]:
        delimiter = self._take()
        texts = [self._read_delimited(delimiter, "`y' command") for _ in range(2)]
        old, new = (self._in_units(decode(text, other=lambda escape: escape.replace("\\\\", "\\"))) for text in texts)
        if len(old) != len(new):
            raise self.error("strings for `y' command are different lengths")
        # Where a character is given twice, the first counts.
        return dict(zip(map(ord, reversed(old)), reversed(new), strict=True))
