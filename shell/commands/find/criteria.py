"""find's tests. Each function reads its arguments from the search, and gives the test."""

import re
from collections.abc import Callable

from shell.commands.find.search import DAY, Predicate, Search, invalid
from shell.commands.helpers.identity import USER, USER_ID
from shell.commands.helpers.metadata import Mode, kind_of, parse_moment, units
from shell.commands.helpers.trees import Entry, Follow, look_up, quoted
from shell.errors import CommandError
from shell.fs import Directory, File, Node, Symlink
from shell.text.patterns import Dialect, PatternError, compile_pattern
from shell.text.wildcards import wildcard

REGEX_TYPES = {
    **dict.fromkeys(["emacs", "findutils-default", "posix-basic", "posix-minimal-basic", "ed", "sed"], Dialect.BRE),
    **dict.fromkeys(["awk", "gnu-awk", "posix-awk"], Dialect.AWK),
    **dict.fromkeys(["egrep", "posix-egrep"], Dialect.EGREP),
    "posix-extended": Dialect.ERE,
    "grep": Dialect.GREP,
}
_EMACS_PIECE = re.compile(r"\[\^?\]?[^\]]*\]|\\.|[+?]", re.DOTALL)
_EMACS_TO_BASIC = {"+": r"\+", "?": r"\?", r"\+": "+", r"\?": "?", r"\{": "{", r"\}": "}"}
_NUMBER = re.compile(r"([-+]?)([0-9]{1,20})")
_AGE = re.compile(r"([-+]?)([0-9]{1,20}\.?[0-9]*|\.[0-9]+)")
_SIZE_UNITS = {"b": 512, "c": 1, "w": 2, "k": 1024, "M": 1024**2, "G": 1024**3}
_ACCESS = {"-readable": 0o400, "-writable": 0o200, "-executable": 0o100}


def _glob(search: Search, primary: str) -> Predicate:
    matches = wildcard(search.argument(primary), ignore_case=primary[1] == "i", extended=False).matches
    budget = search.context.budget
    if primary in ("-name", "-iname"):
        return lambda entry: matches(budget, entry.name)
    if primary in ("-lname", "-ilname"):
        return lambda entry: isinstance(entry.node, Symlink) and matches(budget, entry.node.target)
    return lambda entry: matches(budget, entry.path)


def _regex(search: Search, primary: str) -> Predicate:
    source = search.argument(primary)
    if search.regex_type in ("emacs", "findutils-default"):
        source = _EMACS_PIECE.sub(lambda piece: _EMACS_TO_BASIC.get(piece[0], piece[0]), source)
    try:
        pattern = compile_pattern(source, REGEX_TYPES[search.regex_type], ignore_case=primary == "-iregex")
    except PatternError as error:
        raise CommandError(f"failed to compile regular expression: {error}") from None
    return lambda entry: pattern.fullmatch(search.context.budget, entry.path) is not None


def _type(search: Search, primary: str) -> Predicate:
    argument = search.argument(primary)
    letters = set(argument.split(","))
    if not letters <= set("bcdpfls"):
        raise invalid(argument, primary)
    if primary == "-type":
        return lambda entry: kind_of(entry.node).letter in letters

    def other_side(entry: Entry) -> Node:
        """A link if the search follows it, and its target if not."""
        context = search.context
        is_followed = search.follow.applies_to(entry)
        if not (is_followed or isinstance(entry.node, Symlink)):
            return entry.node
        return context.fs.find(context.path(entry.path), follow=not is_followed) or entry.node

    return lambda entry: kind_of(other_side(entry)).letter in letters


def _comparison(argument: str, primary: str, measure: Callable[[Node], int]) -> Predicate:
    """`+5` is more than 5, and `-5` is less."""
    if not (found := _NUMBER.fullmatch(argument)):
        raise invalid(argument, primary)
    number = int(found[2])
    holds = {"+": number.__lt__, "-": number.__gt__, "": number.__eq__}[found[1]]
    return lambda entry: holds(measure(entry.node))


def _size(search: Search, primary: str) -> Predicate:
    argument = search.argument(primary)
    number, unit = (argument[:-1], _SIZE_UNITS[argument[-1]]) if argument[-1:] in _SIZE_UNITS else (argument, 512)
    return _comparison(number, primary, lambda node: units(node.size(), unit))


def _count(search: Search, primary: str) -> Predicate:
    fs = search.context.fs
    measures: dict[str, Callable[[Node], int]] = {"-links": fs.link_count, "-inum": fs.inode}
    return _comparison(search.argument(primary), primary, measures.get(primary, lambda _: USER_ID))


def _owner(search: Search, primary: str) -> Predicate:
    name = search.argument(primary)
    if name not in (USER, "root") and not name.isdecimal():
        raise CommandError(f"{quoted(name)} is not the name of a known {primary[1:]}")
    return lambda _: name in (USER, str(USER_ID))


def _is_empty(entry: Entry) -> bool:
    node = entry.node
    return not node.names() if isinstance(node, Directory) else isinstance(node, File) and not node.size()


def _permissions(search: Search, primary: str) -> Predicate:
    argument = search.argument(primary)
    kind = argument[0] if argument.startswith(("-", "/")) else ""
    if argument.startswith("+") and argument[1:].isdecimal():
        raise invalid(argument, primary)
    mode = Mode(argument[len(kind) :])
    wanted = [mode.applied(0, is_directory=is_directory, umask=0) for is_directory in (False, True)]

    def test(entry: Entry) -> bool:
        bits, actual = wanted[isinstance(entry.node, Directory)], entry.node.mode
        if kind == "/":
            return not bits or bool(actual & bits)
        return (actual & bits if kind else actual) == bits

    return test


def _access(search: Search, primary: str) -> Predicate:
    def test(entry: Entry) -> bool:
        context = search.context
        node = context.fs.find(context.path(entry.path)) if isinstance(entry.node, Symlink) else entry.node
        return node is not None and bool(node.mode & _ACCESS[primary])

    return test


def _age(search: Search, primary: str) -> Predicate:
    """Days are rounded down and minutes up, so `-mtime 0` and `-mmin 1` both hold for a new file."""
    argument = search.argument(primary)
    if not (found := _AGE.fullmatch(argument)):
        raise invalid(argument, primary)
    sign, unit = found[1], 60 if primary.endswith("min") else DAY
    moment = (search.now if search.day_end is None else search.day_end) - float(found[2]) * unit
    if sign == "-":
        return lambda entry: search.mtime(entry) > moment
    moment -= DAY if unit == DAY else 0
    return lambda entry: search.mtime(entry) < moment if sign else 0 < search.mtime(entry) - moment <= unit


def _reference(search: Search, primary: str) -> Node:
    name = search.argument(primary)
    try:
        return look_up(search.context, name, follow=search.follow is not Follow.NEVER)
    except OSError as error:
        raise CommandError(f"{quoted(name)}: {error.strerror}") from None


def newer(search: Search, primary: str) -> Predicate:
    if primary.endswith("t"):
        moment = parse_moment(search.context, search.argument(primary), search.now)
    else:
        moment = _reference(search, primary).mtime(search.context.clock)
    return lambda entry: search.mtime(entry) > moment


def _same_file(search: Search, primary: str) -> Predicate:
    node = _reference(search, primary)
    return lambda entry: entry.node is node


TESTS: dict[str, Callable[[Search, str], Predicate]] = {
    **dict.fromkeys(["-name", "-iname", "-path", "-ipath", "-wholename", "-iwholename", "-lname", "-ilname"], _glob),
    **dict.fromkeys(["-regex", "-iregex"], _regex),
    **dict.fromkeys(["-type", "-xtype"], _type),
    **dict.fromkeys(["-links", "-inum", "-uid", "-gid"], _count),
    **dict.fromkeys(["-user", "-group"], _owner),
    **dict.fromkeys(["-mtime", "-atime", "-ctime", "-mmin", "-amin", "-cmin"], _age),
    **dict.fromkeys(["-newer", "-anewer", "-cnewer"], newer),
    **dict.fromkeys(_ACCESS, _access),
    **dict.fromkeys(["-true", "-false", "-nouser", "-nogroup"], lambda _, primary: lambda _: primary == "-true"),
    "-size": _size,
    "-perm": _permissions,
    "-samefile": _same_file,
    "-empty": lambda *_: _is_empty,
}
