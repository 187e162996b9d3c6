"""tree: a directory's contents, drawn."""

from collections import Counter

from shell.commands.helpers.filters import natural
from shell.commands.helpers.trees import Entry, Report, child, followed, joined, look_up
from shell.context import Context
from shell.fs import Directory, File, Node, Symlink
from shell.options import Options, Parsed
from shell.text.wildcards import wildcard

_OPTIONS = Options("a d f i F L= I= P= s h r n dirsfirst noreport charset=")
#: For an entry with more after it, for the last, and for what is below each of those.
_LINES = "├── ", "└── ", "│\xa0\xa0 ", "    "
_ASCII_LINES = "|-- ", "`-- ", "|   ", "    "


def run_tree(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    with Report(context) as report:
        tree = _Tree(report, options)
        for name in report.each(options.operands or ["."]):
            tree.draw(name)
        if "noreport" not in options:
            folders, files = tree.counts[True], tree.counts[False]
            report.write(f"\n{folders} director{'y' if folders == 1 else 'ies'}")
            report.write("\n" if "d" in options else f", {files} file{'' if files == 1 else 's'}\n")
    return report.status


class _Tree:
    def __init__(self, report: Report, options: Parsed) -> None:
        self.report = report
        self.context = report.context
        self.options = options
        self.depth = natural(options["L"], "invalid level", 1) if "L" in options else None
        is_unicode = options.get("charset", "utf-8").lower() in ("utf-8", "utf8")
        self.lines = ("",) * 4 if "i" in options else _LINES if is_unicode else _ASCII_LINES
        self.ignored, self.wanted = (
            [wildcard(each, extended=False) for given in options.all(key) for each in given.split("|")] for key in "IP"
        )
        #: Of directories, under True, and of all else.
        self.counts = Counter[bool]()

    def draw(self, name: str) -> None:
        try:
            top = Entry(name, name, look_up(self.context, name, follow=True))
        except OSError as error:
            self.report.write(f"{name}  [error opening dir]\n")
            self.report.fail(f"{name}: {error.strerror}", 2)
            return
        stack = [(top, "", "")]
        while stack:
            self.context.budget.checkpoint()
            entry, opening, indent = stack.pop()
            contents, trouble = [], ""
            if not entry.depth or (isinstance(entry.node, Directory) and entry.depth != self.depth):
                try:
                    contents = self._contents(entry)
                except OSError:
                    trouble = "  [error opening dir]"
                    self.report.status = 2 if isinstance(entry.node, Directory) else self.report.status
            self.report.write(f"{opening}{self._label(entry)}{trouble}\n")
            if entry.depth or contents or trouble:
                self.counts[self._is_directory(entry)] += 1
            for each in reversed(contents):
                is_last = each is contents[-1]
                stack.append((each, indent + self.lines[is_last], indent + self.lines[2 + is_last]))

    def _contents(self, directory: Entry) -> list[Entry]:
        options, entries = self.options, []
        is_filtered = self.ignored or self.wanted or "d" in options
        for name in self.report.each(self.context.fs.names(self.context.path(directory.path))):
            if (node := child(directory.node, name)) is not None and ("a" in options or not name.startswith(".")):
                entry = Entry(joined(directory.path, name), name, node, directory.depth + 1)
                if not is_filtered or self._is_listed(entry):
                    entries.append(entry)
        if "r" in options:
            entries.reverse()
        return sorted(entries, key=self._is_directory, reverse=True) if "dirsfirst" in options else entries

    def _is_listed(self, entry: Entry) -> bool:
        is_directory, budget = self._is_directory(entry), self.context.budget
        forms = (entry.name, entry.path, *[f"{entry.name}/"] * is_directory)
        if any(pattern.matches(budget, form) for pattern in self.ignored for form in forms):
            return False
        is_wanted = not self.wanted or any(pattern.matches(budget, form) for pattern in self.wanted for form in forms)
        return is_directory or (is_wanted and "d" not in self.options)

    def _is_directory(self, entry: Entry) -> bool:
        return isinstance(self._target(entry) if isinstance(entry.node, Symlink) else entry.node, Directory)

    def _target(self, entry: Entry) -> Node:
        try:
            return followed(self.context, entry.path, entry.node)
        except OSError:  # Links that go round in a circle.
            return entry.node

    def _label(self, entry: Entry) -> str:
        options, node = self.options, entry.node
        label = entry.path if "f" in options else entry.name
        if isinstance(node, Symlink):
            label += f" -> {node.target}"
        if "F" in options:
            target = self._target(entry)
            label += "*" if isinstance(target, File) and target.mode & 0o111 else ""
            label += "/" if isinstance(target, Directory) and "d" not in options else ""
        if not label.isprintable():
            label = "".join(each if each >= " " else f"\\{ord(each):03o}" for each in label)
        if "h" in options:
            return f"[{_human_size(node.size()):>4}]  {label}"
        return f"[{node.size():11}]  {label}" if "s" in options else label


def _human_size(amount: int) -> str:
    """Unlike ls, tree rounds to the nearest."""
    power = max(0, amount.bit_length() - 1) // 10
    scaled = amount / 1024**power
    return f"{scaled:.{int(scaled < 10)}f}{' KMGT'[power]}" if power else str(amount)
