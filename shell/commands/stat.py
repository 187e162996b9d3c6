"""stat and du."""

from collections.abc import Callable

from shell.commands.directives import parse_directives
from shell.commands.filters import natural, size
from shell.commands.identity import USER, USER_ID
from shell.commands.metadata import BLOCK_SIZE, DEVICE, disk_usage, kind_of, mode_text, size_format, time_text
from shell.commands.trees import Entry, Follow, Report, quoted, required_operands, walk
from shell.context import Context
from shell.errors import CommandError
from shell.fs import Directory, File, Node, Symlink
from shell.options import Options, Parsed
from shell.text.escapes import decode_format
from shell.text.formats import Spec, format_integer, format_string
from shell.text.wildcards import wildcard

_STAT = Options("L|dereference c|format= printf= t|terse")
_DU = Options(
    "a|all s|summarize c|total d|max-depth= h|human-readable si b|bytes k m block-size|B= apparent-size inodes "
    "L|dereference H|D|dereference-args P|no-dereference l|count-links S|separate-dirs t|threshold= exclude= "
    "0|null x|one-file-system"
)
_TERSE = "%n %s %b %f %u %g %D %i %h 0 0 %X %Y %Z %W %o\n"
_FULL = (
    "  Size: %-10s\tBlocks: %-10b IO Block: %-6o %F\nDevice: 0,%d\tInode: %-11i Links: %h\n"
    "Access: (%04a/%10.10A)  Uid: (%5u/%8U)   Gid: (%5g/%8G)\nAccess: %x\nModify: %y\nChange: %z\n Birth: %w\n"
)
_CONSTANTS: dict[str, int | str] = {"B": 512, "o": BLOCK_SIZE, "d": DEVICE, "D": DEVICE, "m": "/", "C": "?"}
_CONSTANTS |= {"u": USER_ID, "g": USER_ID, "U": USER, "G": USER, "t": 0, "T": 0, "r": 0, "R": 0}
_FACTS: dict[str, Callable[[Node], int | str]] = {
    "a": lambda node: node.mode,
    "A": mode_text,
    "b": lambda node: disk_usage(node) // 512,
    "f": lambda node: kind_of(node).bits | node.mode,
    "F": lambda node: "regular empty file" if isinstance(node, File) and not node.size() else kind_of(node).description,
    "s": lambda node: node.size(),
}
_RADIXES = {"a": "o", "f": "x", "D": "x"}


def run_stat(context: Context, args: list[str]) -> int:
    options = _STAT.parse(args)
    choice = options.last_of("c", "printf")
    format = options.get(choice) or "" if choice else _TERSE if "t" in options else _FULL
    parts = parse_directives(format, r".?", decode_format if choice == "printf" else str)
    with Report(context) as report:
        for name in report.each(required_operands(options)):
            try:
                node = context.fs.stat(context.path(name), follow="L" in options)
            except OSError as error:
                report.cannot("cannot statx", name, error)
                continue
            if format is _FULL:
                report.write(f"  File: {name} -> {node.target}\n" if isinstance(node, Symlink) else f"  File: {name}\n")
            for part in parts:
                report.write(part if isinstance(part, str) else _converted(context, part, name, node))
            report.write("\n" if choice == "c" else "")
    return report.status


def _converted(context: Context, spec: Spec, name: str, node: Node) -> str:
    letter, budget = spec.conversion, context.budget
    if not letter:
        return spec.text
    if letter in "WXYZ":
        digits = min(spec.precision or 0, 9) if not spec.text.endswith(f".{letter}") else 9
        text = time_text(context, f"%s.%{digits}N" if digits else "%s", node.mtime)
        return format_string(budget, Spec("s", spec.flags, spec.width), text)
    value = _fact(context, letter, name, node)
    if isinstance(value, str):
        return format_string(budget, spec, value, in_bytes=True)
    return format_integer(budget, Spec(_RADIXES.get(letter, "u"), spec.flags, spec.width, spec.precision), value)


def _fact(context: Context, letter: str, name: str, node: Node) -> int | str:
    if letter in _FACTS:
        return _FACTS[letter](node)
    if letter in "wxyz":
        return time_text(context, "%Y-%m-%d %H:%M:%S.%N %z", node.mtime)
    if letter == "N":
        return f"{quoted(name)} -> {quoted(node.target)}" if isinstance(node, Symlink) else quoted(name)
    if letter in "hi":
        return context.fs.link_count(node) if letter == "h" else context.fs.inode(node)
    return name if letter == "n" else _CONSTANTS.get(letter, "?")


def run_du(context: Context, args: list[str]) -> int:
    options = _DU.parse(args)
    with Report(context) as report:
        usage = _Usage(report, options)
        total = sum(usage.measure(name) for name in report.each(options.operands or ["."]))
        if "c" in options:
            usage.show(total, "total")
    return report.status


class _Usage:
    def __init__(self, report: Report, options: Parsed) -> None:
        self.report = report
        self.options = options
        depth = options.get("d")
        self.depth = 0 if "s" in options else None if depth is None else natural(depth, "invalid maximum depth")
        if "s" in options and ("a" in options or depth not in (None, "0")):
            raise CommandError("-s cannot be combined with -a or --max-depth")
        self.format = str if "inodes" in options else size_format(options, {"b": 1, "k": 1024, "m": 1024**2}, 1024)
        threshold = options.get("t") or "0"
        self.sign = -1 if threshold.startswith("-") else 1
        self.threshold = size(threshold.removeprefix("-"), "invalid --threshold argument")
        self.excluded = [wildcard(pattern, extended=False) for pattern in options.all("exclude")]
        #: A file is counted once, however it is reached.
        self.seen: set[Node] = set()

    def measure(self, name: str) -> int:
        """Show the usage under `name`, and give its total."""
        options = self.options
        # For each directory on the way down: its own and its files' usage, and that of its subdirectories.
        sums = [[0, 0]]
        follow = Follow(options.last_of("L", "H", "P") or "P")
        for entry in walk(self.report, name, follow, "cannot access"):
            if entry.done:
                if not entry.pruned:
                    own, below = sums.pop()
                    sums[-1][1] += own + below
                    self._show_entry(entry, own if "S" in options else own + below)
            elif isinstance(entry.node, Symlink) and follow.applies_to(entry):
                self.report.fail(f"cannot access {quoted(entry.path)}: No such file or directory")
            elif self._skips(entry):
                entry.pruned = True
            elif isinstance(entry.node, Directory):
                sums.append([self._size(entry.node), 0])
            else:
                sums[-1][0] += (amount := self._size(entry.node))
                if "a" in options or not entry.depth:
                    self._show_entry(entry, amount)
        return sum(sums[0])

    def _skips(self, entry: Entry) -> bool:
        if entry.node in self.seen or (self.excluded and self._is_excluded(entry.path)):
            return True
        if "l" not in self.options:
            self.seen.add(entry.node)
        return False

    def _is_excluded(self, path: str) -> bool:
        """A pattern may match the path from any slash on."""
        budget = self.report.context.budget
        tails = [path, *(path[index + 1 :] for index, character in enumerate(path) if character == "/")]
        return any(pattern.matches(budget, tail) for pattern in self.excluded for tail in tails)

    def _size(self, node: Node) -> int:
        if "inodes" in self.options:
            return 1
        return node.size() if "b" in self.options or "apparent-size" in self.options else disk_usage(node)

    def _show_entry(self, entry: Entry, amount: int) -> None:
        if (self.depth is None or entry.depth <= self.depth) and self.sign * (amount - self.threshold) >= 0:
            self.show(amount, entry.path)

    def show(self, amount: int, name: str) -> None:
        self.report.write(f"{self.format(amount)}\t{name}" + ("\0" if "0" in self.options else "\n"))
