"""The one option parser, after GNU `getopt_long`. A command declares its options beside its function."""

from collections.abc import Sequence
from typing import NamedTuple

from shell.errors import CommandError, HelpRequested

#: Scripts try `--version`, or look for "GNU" in it, to choose between GNU's options and BSD's.
VERSION = "compatible with GNU coreutils 9.1 and its companions"
_LONGEST_CLUSTER = 100
#: Parsing has no budget to answer to, so it must be short.
_MOST_OPTIONS = 20_000


class _Option(NamedTuple):
    key: str
    takes_value: bool
    value_optional: bool


class Parsed(dict[str, str]):
    """The last value of each option given, or "" if it takes none. Its key is the first name in its declaration.

    `ordered` has every option with its value, as they were given, and `operands` the other arguments.
    """

    __slots__ = ("operands", "ordered")

    def __init__(self, ordered: list[tuple[str, str]], operands: list[str]) -> None:
        self.ordered = ordered
        self.operands = operands
        if ordered:
            self.update(ordered)

    def all(self, key: str) -> list[str]:
        """Every value of an option that may be repeated."""
        return [value for name, value in self.ordered if name == key]

    def last_of(self, *keys: str) -> str | None:
        """Which of these rival options came last."""
        last = None
        for name, _ in self.ordered:
            if name in keys:
                last = name
        return last


class Options:
    """Declarations such as `Options("r|reverse k|key= color=?")`.

    `|` separates an option's names, `=` means that it takes a value, and `=?` that it may have one attached.
    `digits` names the option that `-5` stands for. With `permute=False` the first operand ends the options.
    `status` is the exit status for a usage error.
    """

    def __init__(self, declarations: str, *, digits: str = "", permute: bool = True, status: int = 1) -> None:
        self._short: dict[str, _Option] = {}
        self._long: dict[str, _Option] = {}
        self._digits = digits
        self._permute = permute
        self._status = status
        for declaration in declarations.split():
            spellings, equals, optional = declaration.partition("=")
            names = spellings.split("|")
            option = _Option(names[0], bool(equals), bool(optional))
            for name in names:
                (self._short if len(name) == 1 else self._long)[name] = option

    def parse(self, args: Sequence[str]) -> Parsed:
        """Split a command's arguments into options and operands. An undeclared option raises `CommandError`.

        >>> parsed = Options("r|reverse k|key=").parse(["--key", "2", "-r", "names.txt"])
        >>> parsed, parsed.operands
        ({'k': '2', 'r': ''}, ['names.txt'])
        """
        found: list[tuple[str, str]] = []
        operands: list[str] = []
        index = 0
        while index < len(args):
            arg = args[index]
            index += 1
            if arg == "--":
                break
            if len(arg) < 2 or arg[0] != "-":
                operands.append(arg)
                if not self._permute:
                    break
            elif len(found) > _MOST_OPTIONS:
                raise CommandError(f"more than {_MOST_OPTIONS} options", self._status)
            elif arg[1] == "-":
                index = self._read_long(arg, args, index, found)
            else:
                index = self._read_cluster(arg, args, index, found)
        operands.extend(args[index:])
        return Parsed(found, operands)

    def _read_long(self, arg: str, args: Sequence[str], index: int, found: list[tuple[str, str]]) -> int:
        name, equals, value = arg[2:].partition("=")
        option = self._long.get(name) or self._abbreviated(name)
        if equals and not option.takes_value:
            raise CommandError(f"option '--{name}' doesn't allow an argument", self._status)
        if option.takes_value and not equals and not option.value_optional:
            value = self._next_value(f"--{name}", args, index)
            index += 1
        found.append((option.key, value))
        return index

    def _read_cluster(self, arg: str, args: Sequence[str], index: int, found: list[tuple[str, str]]) -> int:
        rest, most = arg[1:], len(found) + _LONGEST_CLUSTER
        while rest:
            if len(found) > most:
                raise CommandError(f"too many options in '{arg[:20]}…'", self._status)
            letter, option = rest[0], self._short.get(rest[0])
            if option is None:
                after_digits = rest.lstrip("0123456789")
                if not self._digits or after_digits == rest:
                    raise self._unsupported(f"-{letter}")
                found.append((self._digits, rest[: len(rest) - len(after_digits)]))
                rest = after_digits
                continue
            rest = rest[1:]
            if not option.takes_value:
                found.append((option.key, ""))
            elif rest or option.value_optional:
                found.append((option.key, rest))
                break
            else:
                found.append((option.key, self._next_value(f"-{letter}", args, index)))
                index += 1
        return index

    def _next_value(self, spelling: str, args: Sequence[str], index: int) -> str:
        if index == len(args):
            raise CommandError(f"option '{spelling}' requires an argument", self._status)
        return args[index]

    def _abbreviated(self, name: str) -> _Option:
        matches = {option for long, option in self._long.items() if long.startswith(name)}
        if len(matches) == 1:
            return matches.pop()
        if matches:
            raise CommandError(f"option '--{name}' is ambiguous", self._status)
        if name == "help":
            raise HelpRequested(self._supported())
        if name == "version":
            raise HelpRequested(VERSION)
        raise self._unsupported(f"--{name}")

    def _unsupported(self, spelling: str) -> CommandError:
        return CommandError(f"unsupported option '{spelling}'; {self._supported()}", self._status)

    def _supported(self) -> str:
        spellings = [f"-{name}" for name in self._short]
        spellings += [f"--{name}" for name, option in self._long.items() if option.key == name]
        return f"supported options: {' '.join(spellings) or 'none'}"
