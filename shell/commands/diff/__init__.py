"""diff: its options, and the walk over files and directories."""

import re
import string
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from shell.commands.diff import styles
from shell.commands.diff.edits import Edit, find_edits, matching_length
from shell.commands.helpers.filters import at_most, charge_pieces, map_batches, narrow, natural
from shell.context import Context
from shell.costs import STRING_COST, text_size
from shell.errors import CommandError
from shell.fs import Directory, Node
from shell.options import Options, Parsed
from shell.streams import CHUNK_SIZE, Text

_OPTIONS = Options(
    "normal q|brief s|report-identical-files c C= context=? u U= unified=? y|side-by-side W|width= left-column "
    "suppress-common-lines L|label= t|expand-tabs r|recursive N|new-file x|exclude= i|ignore-case "
    "Z|ignore-trailing-space b|ignore-space-change w|ignore-all-space B|ignore-blank-lines I|ignore-matching-lines= "
    "p|show-c-function a|text strip-trailing-cr d|minimal speed-large-files color=? "
    + " ".join(f"{key}=" for key in styles.Templates.KEYS),
    digits="lines",
    status=2,
)
_STYLES = {"normal": "normal", "y": "y"} | dict.fromkeys(styles.Templates.KEYS, "templates")
_STYLES |= dict.fromkeys(("c", "C", "context"), "c") | dict.fromkeys(("u", "U", "unified"), "u")
_BLANKS = " \t\n\v\f\r"
_BLANK_RUN = re.compile(f"[{_BLANKS}]+")
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_LINE = re.compile(r".*\n|.+")
_C_ESCAPES = {character: "\\" + letter for character, letter in zip('\a\b\t\n\v\f\r"\\', 'abtnvfr"\\', strict=True)}


class _Side(NamedTuple):
    name: str
    #: None for a pipe, or a file that is missing.
    node: Node | None
    #: Whether it is missing, and -N says to read it as empty.
    absent: bool = False


def run_diff(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    if len(at_most(2, options.operands, 2)) < 2:
        raise CommandError(f"missing operand after '{args[-1] if args else 'diff'}'", 2)
    switches = list(args)
    for operand in options.operands:
        del switches[len(switches) - 1 - switches[::-1].index(operand)]
    return _Comparison(context, options, switches).operands(*options.operands)


class _Comparison:
    def __init__(self, context: Context, options: Parsed, switches: list[str]) -> None:
        self.context = context
        self.budget = context.budget
        self.options = options
        self.switches = switches
        chosen = {_STYLES[key] for key, _ in options.ordered if key in _STYLES}
        if len(chosen) > 1:
            raise CommandError("conflicting output style options", 2)
        self.style = chosen.pop() if chosen else "c" if "p" in options else "normal"
        lengths = [value for key, value in options.ordered if _STYLES.get(key) in ("c", "u")]
        lengths = [text or options.get("lines") or "3" for text in lengths or [""] * (self.style == "c")]
        self.margin = max([natural(text, "invalid context length", 0, 2) for text in lengths], default=0)
        self.labels = at_most(2, options.all("L"), 2)
        if options.get("color") not in (None, "", "auto", "never"):
            raise CommandError(f"unsupported option '--color={options.get('color')}'", 2)
        self.render = self._renderer()
        self.ignorable = self._ignorable_tests()

    def _renderer(self) -> Callable[[styles.Difference], Iterator[str]]:
        if self.style in ("u", "c"):
            render = styles.unified if self.style == "u" else styles.copied_context
            return partial(render, context=self.margin, titled="p" in self.options)
        if self.style == "normal":
            return styles.normal
        return (styles.SideBySide if self.style == "y" else styles.Templates)(self.budget, self.options)

    def _ignorable_tests(self) -> list[Callable[[str], bool]]:
        tests: list[Callable[[str], bool]] = []
        if "B" in self.options:
            blanks = _BLANKS if self.options.last_of("Z", "b", "w") else ""
            tests.append(lambda line: not line.strip(blanks))
        for source in self.options.all("I"):
            from shell.text.patterns import Dialect, PatternError, compile_pattern

            try:
                tests.append(partial(compile_pattern(source, Dialect.BRE).contains, self.budget))
            except PatternError as error:
                raise CommandError(f"{source}: {error}", 2) from None
        return tests

    def operands(self, *names: str) -> int:
        left, right = map(self._side, names)
        if isinstance(left.node, Directory) != isinstance(right.node, Directory) and not (left.absent or right.absent):
            if "-" in names:
                raise CommandError("cannot compare '-' to a directory", 2)
            if isinstance(left.node, Directory):
                left = self._side(_inside(left.name, right.name.rpartition("/")[2]))
            else:
                right = self._side(_inside(right.name, left.name.rpartition("/")[2]))
        if left.absent and right.absent:
            left, right = _Side(left.name, None), _Side(right.name, None)
        return self._pair(left, right, 0)

    def _side(self, name: str) -> _Side:
        if name == "-" or self.context.descriptor_at(name):
            return _Side(name, None)
        node = self.context.fs.find(self.context.path(name))
        return _Side(name, node, node is None and "N" in self.options)

    def _pair(self, left: _Side, right: _Side, depth: int) -> int:
        self.budget.checkpoint()
        folders = [isinstance(side.node, Directory) for side in (left, right)]
        if not any(folders):
            return self._files(left, right, depth)
        if not all(folders) and not (left.absent or right.absent):
            first, second = (f"{side.name} is a {_kind(side.node)}" for side in (left, right))
            self.context.stdout.write(f"File {first} while file {second}\n")
            return 1
        if depth and "r" not in self.options:
            self.context.stdout.write(f"Common subdirectories: {left.name} and {right.name}\n")
            return 0
        if depth > self.budget.limits.max_depth:
            raise self.budget.too_deep()
        return self._directories(left, right, depth)

    def _directories(self, left: _Side, right: _Side, depth: int) -> int:
        listings = []
        for side in (left, right):
            try:
                listings.append(set() if side.absent else set(self.context.fs.names(self.context.path(side.name))))
            except OSError as error:
                self.context.error(f"{side.name}: {error.strerror}")
                return 2
        status = 0
        for name in sorted(listings[0] | listings[1]):
            if self._excluded(name):
                continue
            if "N" in self.options or (name in listings[0] and name in listings[1]):
                sides = self._side(_inside(left.name, name)), self._side(_inside(right.name, name))
                status = max(status, self._pair(*sides, depth + 1))
            else:
                self.context.stdout.write(f"Only in {left.name if name in listings[0] else right.name}: {name}\n")
                status = max(status, 1)
        return status

    def _excluded(self, name: str) -> bool:
        from shell.text.wildcards import wildcard

        return any(wildcard(pattern, extended=False).matches(self.budget, name) for pattern in self.options.all("x"))

    def _files(self, left: _Side, right: _Side, depth: int) -> int:
        with self.budget.holding() as hold:
            texts = []
            for side in (left, right):
                try:
                    texts.append("" if side.absent else self.context.read_file(side.name))
                    hold(text_size(texts[-1]))
                except OSError as error:
                    self.context.error(f"{side.name}: {error.strerror}")
            if len(texts) < 2:
                return 2
            if left.name == right.name:
                texts[1] = texts[0]
            first, second = self.labels + [left.name, right.name][len(self.labels) :]
            binary = "a" not in self.options and any("\0" in text[:4096] for text in texts)
            shows_everything = self.style in ("y", "templates") and "q" not in self.options and not binary
            differ = texts[0] != texts[1]
            if not binary and (differ or shows_everything) and not self._is_decided_by_bytes():
                difference = self._difference(texts, hold)
                differ = len(difference.edits) > len(difference.ignored)
                if (differ or shows_everything) and "q" not in self.options:
                    self._write([*self._heading(left, right, depth)], self.render(difference))
        if differ and (binary or "q" in self.options):
            self.context.stdout.write(
                f"{'Files' if 'q' in self.options else 'Binary files'} {first} and {second} differ\n"
            )
        elif not differ and "s" in self.options:
            self.context.stdout.write(f"Files {first} and {second} are identical\n")
        return int(differ)

    def _is_decided_by_bytes(self) -> bool:
        return "q" in self.options and not self.options.last_of("i", "Z", "b", "w", "B", "I", "strip-trailing-cr")

    def _difference(self, texts: list[str], hold: Callable[[int], None]) -> styles.Difference:
        old, new = (self._lines(text, hold) for text in texts)
        shorter = min(len(old), len(new))
        # As many common lines as will be shown stay in play, so that changes can slide into them.
        start = max(0, matching_length(old, new, shorter) - self.margin)
        tail = max(0, matching_length(reversed(old), reversed(new), shorter - start) - self.margin)
        keys = [map_batches(self.budget, self._keys, lines[start : len(lines) - tail]) for lines in (old, new)]
        hold(STRING_COST // 2 * sum(map(len, keys)))
        edits = find_edits(self.budget, keys[0], keys[1], start, minimal="d" in self.options)
        hold(4 * STRING_COST * len(edits))
        ignored = {edit for edit in edits if self._is_ignorable(edit, old, new)} if self.ignorable else set()
        if "t" in self.options and self.style != "y":
            self.budget.charge(8 * sum(text.count("\t") for text in texts))
            old, new = (map_batches(self.budget, partial(map, str.expandtabs), lines) for lines in (old, new))
        return styles.Difference(self.budget, old, new, edits, ignored)

    def _lines(self, text: str, hold: Callable[[int], None]) -> list[str]:
        lines = []
        for block in Text(text).blocks(self.budget):
            hold(text_size(block) + STRING_COST * block.count("\n"))
            lines += _LINE.findall(block.replace("\r\n", "\n") if "strip-trailing-cr" in self.options else block)
        return lines

    def _keys(self, lines: Sequence[str]) -> Sequence[str]:
        """What stands for each line when they are compared."""
        if "w" in self.options or "b" in self.options:
            charge_pieces(self.budget, max(lines, key=len), _BLANKS)
            squeezed = "" if "w" in self.options else " "
            lines = [_BLANK_RUN.sub(squeezed, line.rstrip(_BLANKS)) for line in lines]
        elif "Z" in self.options:
            lines = [line.rstrip(_BLANKS) for line in lines]
        return [line.translate(_LOWER) for line in lines] if "i" in self.options else lines

    def _is_ignorable(self, edit: Edit, old: list[str], new: list[str]) -> bool:
        self.budget.checkpoint()
        lines = old[edit.old.start : edit.old.stop] + new[edit.new.start : edit.new.stop]
        return all(any(test(line.removesuffix("\n")) for test in self.ignorable) for line in lines)

    def _heading(self, left: _Side, right: _Side, depth: int) -> Iterator[str]:
        unlabelled = (left, right)[len(self.labels) :]
        if depth:
            names = [_quoted_name(side.name) for side in unlabelled]
            yield " ".join(["diff", *map(_quoted_switch, self.switches), *self.labels, *names]) + "\n"
        if self.style in ("u", "c"):
            first, second = self.labels + [f"{_quoted_name(side.name)}\t{self._modified(side)}" for side in unlabelled]
            yield f"--- {first}\n+++ {second}\n" if self.style == "u" else f"*** {first}\n--- {second}\n"

    def _modified(self, side: _Side) -> str:
        from shell.text.times import strftime
        from shell.text.zones import zone

        clock = self.context.clock
        seconds = 0 if side.absent else side.node.mtime(clock) if side.node else clock.now()
        return strftime(self.budget, "%Y-%m-%d %H:%M:%S.%N %z", seconds, zone(self.context.getenv("TZ")))

    def _write(self, pending: list[str], pieces: Iterable[str]) -> None:
        size = 0
        for piece in pieces:
            pending.append(piece)
            size += len(piece) + STRING_COST
            if size > CHUNK_SIZE:
                self.context.stdout.write("".join(pending))
                self.budget.checkpoint()
                pending, size = [], 0
        self.context.stdout.write("".join(pending))


def _inside(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}"


def _kind(node: Node | None) -> str:
    return (
        "directory" if isinstance(node, Directory) else "regular file" if node and node.size() else "regular empty file"
    )


def _quoted_name(name: str) -> str:
    escaped = "".join(_C_ESCAPES.get(c) or (c if " " <= c < "\x80" else f"\\{ord(c):03o}") for c in narrow(name))
    return f'"{escaped}"' if escaped != name or " " in name else name


def _quoted_switch(text: str) -> str:
    return text if re.fullmatch(r"[\w%+,./:@-]+", text) else "'" + text.replace("'", "'\\''") + "'"
