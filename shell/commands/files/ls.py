"""ls. Its output never goes to a terminal, so by default it has one plain name a line."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, repeat
from typing import Any

from shell.clock import RunClock
from shell.commands.helpers.filters import map_batches, narrow, natural
from shell.commands.helpers.identity import USER, USER_ID
from shell.commands.helpers.metadata import disk_usage, is_recent, kind_of, mode_text, size_format, time_text, units
from shell.commands.helpers.trees import Entry, Report, child, followed, joined, look_up, quoted
from shell.context import Context
from shell.costs import OBJECT_COST
from shell.errors import CommandError
from shell.fs import Directory, Node, Symlink
from shell.options import Options, Parsed
from shell.streams import to_bytes
from shell.text.wildcards import wildcard

_OPTIONS = Options(
    "a|all A|almost-all B|ignore-backups I|ignore= hide= d|directory R|recursive L|dereference "
    "H|dereference-command-line 1 l g o n|numeric-uid-gid G|no-group C x m format= w|width= zero i|inode s|size "
    "h|human-readable si k|kibibytes block-size= t S X v U f sort= r|reverse group-directories-first c u time= "
    "time-style= full-time F classify=? p file-type indicator-style= N|literal Q|quote-name b|escape "
    "q|hide-control-chars quoting-style= color=?",
    status=2,
)
#: The option that each value of a long option stands for.
_SPELLED_OUT = {
    "format": {"long": "l", "verbose": "l", "single-column": "1", "vertical": "C", "across": "x", "commas": "m"},
    "sort": {"none": "U", "size": "S", "time": "t", "version": "v", "extension": "X", "name": "name"},
    "indicator-style": {"none": "plain", "slash": "p", "file-type": "file-type", "classify": "F"},
    "classify": {"": "F", "always": "F", "auto": "plain", "never": "plain"},
    "quoting-style": {"literal": "N", "c": "Q", "escape": "b", "shell": "shell", "shell-always": "shell-always"},
    # Without LS_COLORS or a terminal type, GNU's ls has no colours to use either.
    "color": dict.fromkeys(["", "always", "yes", "force", "auto", "tty", "if-tty", "never", "no", "none"], "color"),
    "time": dict.fromkeys(["atime", "access", "use", "ctime", "status", "birth", "creation"], "c"),
}
#: For old files, and for recent ones.
_TIME_STYLES = {
    "locale": "%b %e  %Y\n%b %e %H:%M",
    "iso": "%Y-%m-%d \n%m-%d %H:%M",
    "long-iso": "%Y-%m-%d %H:%M",
    "full-iso": "%Y-%m-%d %H:%M:%S.%N %z",
}
_ESCAPES = dict(zip("\a\b\f\n\r\t\v", "abfnrtv", strict=True))
_SAFE_FOR_SHELL = re.compile(r"(?![#~])[\w#%+,./:@~\]{}-]+")
_TAB = 8


def run_ls(context: Context, args: list[str]) -> int:
    parsed = _OPTIONS.parse(args)
    options = Parsed([(_short_form(key, value), value) for key, value in parsed.ordered], parsed.operands)
    with Report(context) as report:
        _Lister(report, options).list_operands(options.operands or ["."])
    return report.status


def _short_form(key: str, value: str) -> str:
    choices = _SPELLED_OUT.get(key)
    if choices is not None and value not in choices:
        raise CommandError(f"unsupported argument '{value}' for '--{key}'; use one of: {' '.join(choices)}", 2)
    return key if choices is None else choices[value]


class _Lister:
    """Decides which files are listed, and in what order."""

    def __init__(self, report: Report, options: Parsed) -> None:
        self.report = report
        self.context = report.context
        self.options = options
        self.layout = _Layout(report, options)
        self.hidden = options.last_of("a", "f", "A")
        patterns = options.all("I") + ([] if self.hidden else options.all("hide")) + ["*~", ".*~"] * ("B" in options)
        self.ignored = [wildcard(pattern, extended=False) for pattern in patterns]

    def list_operands(self, names: list[str]) -> None:
        options = self.options
        files: list[Entry] = []
        directories: list[Entry] = []
        for name in self.report.each(names):
            try:
                node = self._operand(name)
            except OSError as error:
                self.report.cannot("cannot access", name, error, 2)
                continue
            is_listed = isinstance(node, Directory) and "d" not in options
            (directories if is_listed else files).append(Entry(name, name, node))
        self.layout.show(self._sorted(files), also_sized=directories)
        waiting, gap = self._sorted(directories)[::-1], "\n" if files else ""
        with_headings = len(names) > 1 or "R" in options
        while waiting:
            directory = waiting.pop()
            try:
                contents = self._contents(directory)
            except OSError as error:
                self.report.cannot("cannot open directory", directory.path, error, 1 if directory.depth else 2)
                continue
            if with_headings:
                self.report.write(f"{gap}{self.layout.quote(directory.path)}:\n")
            gap = "\n"
            self.layout.show_total(contents)
            self.layout.show(contents)
            if "R" in options:
                waiting += [entry for entry in reversed(contents) if self._descends_into(entry)]

    def _operand(self, name: str) -> Node:
        context, options = self.context, self.options
        if "L" in options or "H" in options:
            return context.fs.stat(context.path(name))
        node = look_up(context, name, follow=False)
        if isinstance(node, Symlink) and not (self.layout.long or "d" in options or "F" in options):
            target = context.fs.find(context.path(name))
            return target if isinstance(target, Directory) else node
        return node

    def _descends_into(self, entry: Entry) -> bool:
        if not isinstance(entry.node, Directory) or entry.name in (".", ".."):
            return False
        above = entry.parent if "L" in self.options else None
        while above is not None and above.node is not entry.node:
            above = above.parent
        if above is not None:
            self.report.fail(f"{entry.path}: not listing already-listed directory", 2)
        return above is None

    def _contents(self, directory: Entry) -> list[Entry]:
        context, budget = self.context, self.context.budget
        names = context.fs.names(context.path(directory.path))
        if not self.hidden:
            names = [name for name in names if name[0] != "."]
        elif self.hidden != "A":
            names = [".", "..", *names]
        budget.charge(len(names) * (OBJECT_COST + len(directory.path)))
        for pattern in self.ignored:
            spares_dots = not pattern.pattern.startswith(".")
            names = [name for name in names if (spares_dots and name[0] == ".") or not pattern.matches(budget, name)]
        entries, prefix, follows = [], joined(directory.path, ""), "L" in self.options
        for name in self.report.each(names):
            path = prefix + name
            node = context.fs.stat(context.path(path)) if name in (".", "..") else child(directory.node, name)
            if node is not None:
                node = followed(context, path, node) if follows else node
                entries.append(Entry(path, name, node, directory.depth + 1, directory))
        return self._sorted(entries)

    def _sorted(self, entries: list[Entry]) -> list[Entry]:
        options = self.options
        order = options.last_of("t", "S", "X", "v", "U", "f", "name")
        if len(entries) < 2 or order in ("U", "f"):
            return entries
        if order is None and options.last_of("c", "u") and not self.layout.long:
            order = "t"
        entries.sort(key=lambda entry: narrow(entry.name))
        if order not in (None, "name"):
            entries.sort(key=_sort_key(order, self.context.clock))
        if "r" in options:
            entries.reverse()
        if "group-directories-first" in options:
            fs, path = self.context.fs, self.context.path
            entries.sort(key=lambda entry: not isinstance(fs.find(path(entry.path)), Directory))
        return entries


def _sort_key(order: str | None, clock: RunClock) -> Callable[[Entry], Any]:
    if order == "t":
        return lambda entry: -entry.node.mtime(clock)
    if order == "S":
        return lambda entry: -entry.node.size()
    if order == "X":
        return lambda entry: entry.name[entry.name.rfind(".") :] if "." in entry.name else ""
    from shell.commands.sort.keys import version_keys

    return lambda entry: version_keys([narrow(entry.name)])[0]


class _Layout:
    """Decides how a list of files looks."""

    def __init__(self, report: Report, options: Parsed) -> None:
        self.report = report
        self.context = report.context
        self.options = options
        # `-1` does not undo `-l`.
        self.format = options.last_of("l", "g", "o", "n", "full-time", "C", "x", "m")
        self.long = self.format not in (None, "C", "x", "m")
        if not self.long and options.last_of("1", "C", "x", "m") == "1":
            self.format = None
        self.indicators = options.last_of("F", "p", "file-type", "plain")
        self.quoting = options.last_of("N", "Q", "b", "shell", "shell-always")
        self.end = "\0" if "zero" in options else "\n"
        self.size = size_format(options, {}, 1, 2)
        self.blocks = size_format(options, {}, 1024, 2)
        self.times = _time_formats(options)
        self.shows_fractions = "N" in "".join(self.times)
        #: The last time shown, and its text. Files that are listed together were mostly made together.
        self.shown_time: tuple[float | None, str] = (None, "")
        self.now: float | None = None

    def show_total(self, entries: list[Entry]) -> None:
        if self.long or "s" in self.options:
            total = sum(disk_usage(entry.node) for entry in entries)
            self.report.write(f"total {self.blocks(total)}{self.end}")

    def show(self, entries: list[Entry], also_sized: list[Entry] | None = None) -> None:
        """`also_sized` count towards the widths of the fields."""
        if not entries:
            return
        texts = self._described(entries, also_sized or [])
        if self.format is None or self.long:
            self.report.write(self.end.join(texts) + self.end)
            return
        width = natural(self.options.get("w") or self.context.getenv("COLUMNS") or "80", "invalid line width", 0, 2)
        if self.format == "m" or not width:
            self.report.write(_wrapped(texts, width, "," if self.format == "m" else " "))
            return
        for line in _in_columns(self.context, texts, width, across=self.format == "x"):
            self.report.write(line)

    def _described(self, entries: list[Entry], also_sized: list[Entry]) -> list[str]:
        options = self.options
        if "time-style" in options:
            self.context.budget.charge(
                len(entries) * sum(len(time_text(self.context, style, 0)) for style in self.times)
            )
        if self.quoting or self.indicators or self.long or "q" in options:
            names = [self._name(entry) for entry in entries]
        else:
            names = [entry.name for entry in entries]
        if not (self.long or "i" in options or "s" in options):
            return names
        nodes = [entry.node for entry in entries + also_sized]
        columns = [map_batches(self.context.budget, partial(map, field), nodes) for field in self._fields()]
        if self.format != "m":
            columns = [list(map(str.rjust, column, repeat(max(map(len, column))))) for column in columns]
        return list(map(" ".join, zip(*columns, names, strict=False)))

    def _fields(self) -> Iterator[Callable[[Node], str]]:
        """What gives each field before the time and the name."""
        options, fs = self.options, self.context.fs
        if "i" in options:
            yield lambda node: str(fs.inode(node))
        if "s" in options:
            yield lambda node: self.blocks(disk_usage(node))
        if self.long:
            owner = str(USER_ID) if "n" in options else USER
            yield mode_text
            yield self._link_count
            yield from [lambda _: owner] * (("g" not in options) + ("o" not in options and "G" not in options))
            yield lambda node: self.size(node.size())

    def _link_count(self, node: Node) -> str:
        if isinstance(node, Directory):  # It takes a look at each entry.
            self.context.budget.checkpoint()
        return str(self.context.fs.link_count(node))

    def _name(self, entry: Entry) -> str:
        """The name with its indicator. In the long format, the time before it and a link's target after."""
        node, name = entry.node, self.quote(entry.name)
        if not self.long:
            return name + self._indicator(node)
        mtime = node.mtime(self.context.clock)
        when = self._time(mtime if self.shows_fractions else mtime // 1)
        if not isinstance(node, Symlink):
            return f"{when} {name}{self._indicator(node)}"
        target = None if self.indicators == "p" else self.context.fs.find(self.context.path(entry.path))
        return f"{when} {name} -> {self.quote(node.target)}{self._indicator(target) if target else ''}"

    def _is_recent(self, moment: float) -> bool:
        """As in GNU's ls, the clock is read again only for a file that seems to be from the future."""
        if self.now is None or moment > self.now:
            self.now = self.context.clock.now()
        return is_recent(moment, self.now)

    def _time(self, moment: float) -> str:
        if moment != self.shown_time[0]:
            self.context.budget.checkpoint()
            format = self.times[-1 if self._is_recent(moment) else 0]
            self.shown_time = moment, time_text(self.context, format, moment)
        return self.shown_time[1]

    def _indicator(self, node: Node) -> str:
        if self.indicators in (None, "plain"):
            return ""
        letter = kind_of(node).letter
        if letter == "d" or self.indicators == "p":
            return "/" if letter == "d" else ""
        return "@" if letter == "l" else "*" if letter == "f" and self.indicators == "F" and node.mode & 0o111 else ""

    def quote(self, name: str) -> str:
        if self.quoting == "Q":
            return '"' + _escaped(name, '\\"') + '"'
        if self.quoting == "b":
            return _escaped(name, "\\ ")
        if self.quoting == "shell-always" or (self.quoting == "shell" and not _SAFE_FOR_SHELL.fullmatch(name)):
            name = quoted(name)
        if "q" in self.options:
            return "".join([character if character.isprintable() else "?" for character in name])
        return name


def _time_formats(options: Parsed) -> list[str]:
    choice = options.last_of("time-style", "full-time")
    style = "full-iso" if choice == "full-time" else options.get("time-style") or "locale"
    formats = style[1:] if style.startswith("+") else _TIME_STYLES.get(style.removeprefix("posix-"))
    if formats is None:
        raise CommandError(
            f"invalid argument '{style}' for '--time-style'; use +FORMAT or one of: {' '.join(_TIME_STYLES)}", 2
        )
    return formats.split("\n")


def _escaped(name: str, specials: str) -> str:
    def escape(character: str) -> str:
        if character in specials or character in _ESCAPES:
            return "\\" + _ESCAPES.get(character, character)
        return character if character.isprintable() else "".join(f"\\{byte:03o}" for byte in to_bytes(character))

    return "".join(map(escape, name))


def _wrapped(texts: list[str], width: int, separator: str) -> str:
    pieces, column = [texts[0]], len(texts[0])
    for text in texts[1:]:
        fits = not width or column + len(text) + 2 < width
        pieces += separator, " " if fits else "\n", text
        column = column + 2 + len(text) if fits else len(text)
    return "".join(pieces) + "\n"


def _in_columns(context: Context, texts: list[str], width: int, *, across: bool) -> Iterator[str]:
    """As many columns as fit, with tabs between them where they can be used."""
    from shell.text.widths import display_width

    lengths = [display_width(text) for text in texts]
    for columns in count(max(1, min(units(width, 3), len(texts))), -1):
        context.budget.checkpoint()
        rows = units(len(texts), columns)
        spans = [slice(n, None, columns) if across else slice(n * rows, (n + 1) * rows) for n in range(columns)]
        widths = [max(3, max(lengths[span], default=0) + (2 if span is not spans[-1] else 0)) for span in spans]
        if sum(widths) < width or columns == 1:
            break
    for row in range(rows):
        pieces, position, start = [], 0, 0
        indexes = range(len(texts))[slice(row * columns, (row + 1) * columns) if across else slice(row, None, rows)]
        for index, column_width in zip(indexes, widths, strict=False):
            while position < start:
                is_tab = start // _TAB > (position + 1) // _TAB
                pieces.append("\t" if is_tab else " ")
                position += _TAB - position % _TAB if is_tab else 1
            pieces.append(texts[index])
            position, start = position + lengths[index], start + column_width
        yield "".join(pieces) + "\n"
