"""find's actions. Each function reads its arguments from the search, and gives the action."""

import re
from collections.abc import Callable

from shell.commands.find.search import Predicate, Quit, Search
from shell.commands.helpers.directives import parse_directives
from shell.commands.helpers.identity import USER, USER_ID
from shell.commands.helpers.metadata import DEVICE, disk_usage, is_recent, kind_of, mode_text, time_text
from shell.commands.helpers.trees import Entry, directory_name, quoted
from shell.costs import text_size
from shell.errors import CommandError
from shell.fs import Symlink
from shell.text.escapes import decode_format
from shell.text.formats import Spec, format_integer, format_string

_LONGEST_COMMAND = 128 * 1024
_UP_TO_STOP = re.compile(r"(?>[^\\]++|\\[^c])*+(?:\\\Z)?")
#: find gives seconds ten decimal places.
_TIMES = {"@": "%s.%N0", "+": "%Y-%m-%d+%H:%M:%S.%N0", "S": "%S.%N0", "T": "%T.%N0", "X": "%T.%N0"}
_FULL_TIME = "%a %b %e %H:%M:%S.%N0 %Y"
_FACTS: dict[str, Callable[[Search, Entry], object]] = {
    "p": lambda _, entry: entry.path,
    "f": lambda _, entry: entry.name + "/" * (entry.path.endswith("/") and entry.name != "/"),
    "h": lambda _, entry: _leading_directories(entry.path),
    "P": lambda search, entry: entry.path[len(search.top) :].removeprefix("/"),
    "H": lambda search, _: search.top,
    "d": lambda _, entry: entry.depth,
    "s": lambda _, entry: entry.node.size(),
    "b": lambda _, entry: disk_usage(entry.node) // 512,
    "k": lambda _, entry: disk_usage(entry.node) // 1024,
    "m": lambda _, entry: entry.node.mode,
    "M": lambda _, entry: mode_text(entry.node),
    "y": lambda _, entry: kind_of(entry.node).letter,
    "Y": lambda search, entry: _target_letter(search, entry),
    "l": lambda _, entry: entry.node.target if isinstance(entry.node, Symlink) else "",
    "n": lambda search, entry: search.context.fs.link_count(entry.node),
    "i": lambda search, entry: search.context.fs.inode(entry.node),
    "D": lambda *_: DEVICE,
    **dict.fromkeys("ug", lambda *_: USER),
    **dict.fromkeys("UG", lambda *_: USER_ID),
    **dict.fromkeys("act", lambda search, entry: time_text(search.context, _FULL_TIME, search.mtime(entry))),
}


def _leading_directories(path: str) -> str:
    above, slash, _ = (path.rstrip("/") or path).rpartition("/")
    return above if slash else "."


def _target_letter(search: Search, entry: Entry) -> str:
    target = search.context.fs.find(search.context.path(entry.path))
    return "N" if target is None else kind_of(target).letter


def _writer(search: Search, primary: str) -> Callable[[str], None]:
    """Stdout, or for `-fprint` and its like the file that they name."""
    if not primary.startswith("-f") or (name := search.argument(primary)) == "/dev/stdout":
        return search.report.write
    try:
        return search.files.enter_context(search.context.open(name, "w")).write
    except OSError as error:
        raise CommandError(f"{quoted(name)}: {error.strerror}") from None


def _print(search: Search, primary: str) -> Predicate:
    write, end = _writer(search, primary), "\0" if primary.endswith("0") else "\n"

    def act(entry: Entry) -> bool:
        write(entry.path + end)
        return True

    return act


def default_action(search: Search) -> Predicate:
    return _print(search, "-print")


def _printf(search: Search, primary: str) -> Predicate:
    write = _writer(search, primary)
    before_stop = _UP_TO_STOP.match(search.argument(primary))
    parts = _parsed(before_stop[0] if before_stop else "")

    def act(entry: Entry) -> bool:
        for part in parts:
            write(part if isinstance(part, str) else _converted(search, part, entry))
        return True

    return act


def _parsed(format: str) -> list[str | Spec]:
    parts = parse_directives(format, "[ABCT].|.?", decode_format)
    for part in parts:
        if isinstance(part, Spec) and len(part.conversion) < 2 and part.conversion not in _FACTS:
            raise CommandError(f"unknown or unsupported format directive `{part.text}'")
    return parts


def _converted(search: Search, spec: Spec, entry: Entry) -> str:
    name, context = spec.conversion, search.context
    if len(name) == 2:
        value: object = time_text(context, _TIMES.get(name[1], f"%{name[1]}"), search.mtime(entry))
    else:
        value = _FACTS[name](search, entry)
    if name in ("d", "m") and isinstance(value, int):
        number = Spec("d" if name == "d" else "o", spec.flags, spec.width, spec.precision)
        return format_integer(context.budget, number, value)
    return format_string(context.budget, spec, str(value), in_bytes=True)


def _list(search: Search, primary: str) -> Predicate:
    write, parts = _writer(search, primary), _parsed("%9i %6k %M %3n %-8u %-8g %8s ")

    def act(entry: Entry) -> bool:
        node = entry.node
        fields = "".join([part if isinstance(part, str) else _converted(search, part, entry) for part in parts])
        when = time_text(
            search.context,
            "%b %e %H:%M" if is_recent(search.mtime(entry), search.now) else "%b %e  %Y",
            search.mtime(entry),
        )
        name = entry.path.replace("\\", "\\\\").replace(" ", "\\ ").replace("\n", "\\n")
        write(f"{fields}{when} {name}{f' -> {node.target}' if isinstance(node, Symlink) else ''}\n")
        return True

    return act


def _delete(search: Search, _: str) -> Predicate:
    search.contents_first = True

    def act(entry: Entry) -> bool:
        try:
            if entry.path != ".":
                search.context.fs.remove(search.context.path(entry.path))
        except OSError as error:
            search.report.cannot("cannot delete", entry.path, error)
            return False
        return True

    return act


def _prune(entry: Entry) -> bool:
    entry.pruned = True
    return True


def _quit(_: Entry) -> bool:
    raise Quit


class _Exec:
    """`-exec`, `-execdir`, `-ok` and `-okdir`."""

    def __init__(self, search: Search, primary: str) -> None:
        self.search = search
        self.asks = primary.startswith("-ok")
        self.in_directory = primary.endswith("dir")
        self.command: list[str] = []
        while (word := search.argument(primary)) != ";":
            if word == "+" and self.command and "{}" in self.command[-1] and not self.asks:
                break
            self.command.append(word)
        if not self.command:
            raise CommandError(f"`{primary}' needs a command")
        #: With `+`: the names that wait for a command, their total length, and where it is to run.
        self.gathers = word == "+"
        self.names: list[str] = []
        self.length = 0
        self.directory: str | None = None
        if self.gathers:
            if self.command.pop() != "{}" or not self.command or any("{}" in word for word in self.command):
                raise CommandError(f"in `{primary} COMMAND {{}} +', the {{}} must appear once, by itself")
            search.finishers.append(self._run_gathered)

    def __call__(self, entry: Entry) -> bool:
        name, directory, context = entry.path, None, self.search.context
        if self.in_directory:
            name, directory = f"./{entry.name}" if entry.name != "/" else "/", context.path(directory_name(entry.path))
        if not self.gathers:
            context.budget.charge(text_size(name) * sum(word.count("{}") for word in self.command))
            argv = [word.replace("{}", name) for word in self.command]
            return (not self.asks or self.search.report.confirm(f"{argv[0]} ... {name}")) and self._run(argv, directory)
        if directory != self.directory or self.length + len(name) > _LONGEST_COMMAND:
            self._run_gathered()
        self.directory = directory
        self.names.append(name)
        self.length += len(name) + 1
        return True

    def _run_gathered(self) -> None:
        names, self.names, self.length = self.names, [], 0
        if names and not self._run(self.command + names, self.directory):
            self.search.report.status = 1

    def _run(self, argv: list[str], directory: str | None) -> bool:
        context = self.search.context
        self.search.report.flush()
        context.budget.step()
        return context.finish(context.start(argv, cwd=directory and context.fs.real_path(directory))) == 0


ACTIONS: dict[str, Callable[[Search, str], Predicate]] = {
    **dict.fromkeys(["-print", "-print0", "-fprint", "-fprint0"], _print),
    **dict.fromkeys(["-printf", "-fprintf"], _printf),
    **dict.fromkeys(["-ls", "-fls"], _list),
    **dict.fromkeys(["-exec", "-execdir", "-ok", "-okdir"], _Exec),
    "-delete": _delete,
    "-prune": lambda *_: _prune,
    "-quit": lambda *_: _quit,
}
