"""du: the space that trees take."""

from collections.abc import Callable
from operator import methodcaller

from shell.commands.helpers.filters import natural, size
from shell.commands.helpers.metadata import disk_usage, size_format
from shell.commands.helpers.trees import Entry, Follow, Report, quoted, walk
from shell.context import Context
from shell.errors import CommandError
from shell.fs import Directory, Node, Symlink
from shell.options import Options, Parsed
from shell.text.wildcards import wildcard

_OPTIONS = Options(
    "a|all s|summarize c|total d|max-depth= h|human-readable si b|bytes k m block-size|B= apparent-size inodes "
    "L|dereference H|D|dereference-args P|no-dereference l|count-links S|separate-dirs t|threshold= exclude= "
    "0|null x|one-file-system"
)


def run_du(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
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
        is_apparent = "b" in options or "apparent-size" in options
        self.size: Callable[[Node], int] = (
            (lambda _: 1) if "inodes" in options else methodcaller("size") if is_apparent else disk_usage
        )
        self.end = "\0" if "0" in options else "\n"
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
                sums.append([self.size(entry.node), 0])
            else:
                sums[-1][0] += (amount := self.size(entry.node))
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

    def _show_entry(self, entry: Entry, amount: int) -> None:
        if (self.depth is None or entry.depth <= self.depth) and self.sign * (amount - self.threshold) >= 0:
            self.show(amount, entry.path)

    def show(self, amount: int, name: str) -> None:
        self.report.write(f"{self.format(amount)}\t{name}{self.end}")
