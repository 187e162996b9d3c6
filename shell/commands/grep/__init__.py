"""grep, egrep and fgrep, as GNU grep 3.8."""

import re
import sys

from shell.commands.grep.files import Files, read_lines
from shell.commands.grep.matchers import Rules, build_matcher
from shell.commands.grep.printer import Layout, Printer
from shell.context import Context
from shell.errors import CommandError
from shell.fs import File
from shell.options import Options, Parsed
from shell.streams import Stream
from shell.text.patterns import Dialect, PatternError

_OPTIONS = Options(
    "E|extended-regexp F|fixed-strings G|basic-regexp P|perl-regexp e|regexp= f|file= i|y|ignore-case no-ignore-case "
    "w|word-regexp x|line-regexp z|null-data s|no-messages v|invert-match m|max-count= b|byte-offset n|line-number "
    "line-buffered H|with-filename h|no-filename label= o|only-matching q|quiet|silent binary-files= a|text I "
    "d|directories= D|devices= r|recursive R|dereference-recursive include= exclude= exclude-from= exclude-dir= "
    "L|files-without-match l|files-with-matches c|count T|initial-tab Z|null B|before-context= A|after-context= "
    "C|context= group-separator= no-group-separator color|colour=? U|binary",
    digits="C",
    status=2,
)
_DIALECTS = {"G": Dialect.GREP, "E": Dialect.EGREP, "F": Dialect.FIXED, "P": Dialect.PCRE}
_ALWAYS = ("always", "yes", "force")
_NEVER = ("", "never", "no", "none", "auto", "tty", "if-tty")
_INVALID_BYTE = re.compile("[\udc80-\udcff]")
_UNLIMITED = sys.maxsize


def run_grep(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    try:
        return _Search(context, options).run()
    except PatternError as error:
        raise CommandError(str(error), 2) from None
    except OSError as error:
        raise CommandError(f"write error: {error.strerror}", 2) from None


def run_egrep(context: Context, args: list[str]) -> int:
    return run_grep(context, ["-E", *args])


def run_fgrep(context: Context, args: list[str]) -> int:
    return run_grep(context, ["-F", *args])


class _Search:
    def __init__(self, context: Context, options: Parsed) -> None:
        self.context = context
        self.options = options
        self.operands = options.operands
        self.layout = _read_layout(options)
        self.sources = self._read_patterns()
        self.matcher = build_matcher(context.budget, self.sources, _read_rules(options, self.layout.end))
        self.printer = Printer(context.budget, context.stdout, self.matcher, self.layout)
        self.files = Files(context, options)
        #: The option that replaces the lines with a summary, if any.
        self.summary = "q" if "q" in options else options.last_of("l", "L") or options.last_of("c")
        self.max_count = _read_max_count(options)
        self.binary_files = _read_binary_files(options)

    def _read_patterns(self) -> list[str]:
        if "e" in self.options or "f" in self.options:
            given = [source for value in self.options.all("e") for source in value.split("\n")]
            return given + [source for name in self.options.all("f") for source in read_lines(self.context, name)]
        if not self.operands:
            raise CommandError("no pattern given; usage: grep [OPTION]... PATTERNS [FILE]...", 2)
        return self.operands.pop(0).split("\n")

    def run(self) -> int:
        if self.summary != "L" and self._selects_nothing():
            return 1
        found = False
        show_names = self._shows_names()
        gauges = self.context.budget.gauges
        gauges.add(self.printer.memory_size)
        try:
            for name in self.files.names(self.operands):
                found |= self._search_file(name, show_names)
                if found and self.summary == "q":
                    return 0
        finally:
            gauges.discard(self.printer.memory_size)
        return 2 if self.files.failed else 0 if found else 1

    def _selects_nothing(self) -> bool:
        """GNU grep then reads no file and prints no count."""
        if not self.layout.invert:
            return not (self.max_count and self.sources)
        return not self.max_count or (set(self.sources) == {""} and not self.options.last_of("w", "x"))

    def _shows_names(self) -> bool:
        if choice := self.options.last_of("H", "h"):
            return choice == "H"
        if len(self.operands) > 1:
            return True
        return self.files.directories == "recurse" and all(map(self.files.is_directory, self.operands))

    def _search_file(self, name: str, show_name: bool) -> bool:
        label = name if name != "-" else self.options.get("label") or "(standard input)"
        self.printer.begin_file(label if show_name else None, self._number_width(name))
        count = 0
        try:
            stream = self.context.open_input(name)
        except OSError as error:
            self.files.fail(label, error.strerror)
            if not isinstance(error, IsADirectoryError):
                return False
        else:
            with stream:
                if self._is_own_output(stream):
                    self.files.fail(label, "input file is also the output")
                    return False
                count = self._search_stream(stream, label)
        if self.summary == "c":
            self.context.stdout.write(f"{self.printer.file_name(label, ':') if show_name else ''}{count}\n")
        elif self.summary == ("l" if count else "L"):
            self.context.stdout.write(self.printer.file_name(label, "\n"))
        return count > 0

    def _is_own_output(self, stream: Stream) -> bool:
        """`grep -r x . > out` would otherwise feed on itself."""
        if self.summary or self.max_count < 2 or not stream.seekable:
            return False
        return getattr(stream, "file", stream) is getattr(self.context.stdout, "file", None)

    def _number_width(self, name: str) -> int:
        """-T pads numbers to the most that the file's size allows."""
        if not self.layout.initial_tab:
            return 0
        node = None if name == "-" else self.context.fs.find(self.context.path(name))
        return len(str(node.size() + self.layout.numbers if isinstance(node, File) else _UNLIMITED))

    def _search_stream(self, stream: Stream, label: str) -> int:
        """Gives the number of lines selected."""
        end, printer = self.layout.end, self.printer
        limit = min(self.max_count, 1) if self.summary in ("q", "l", "L") else self.max_count
        count = 0
        binary = withheld = False
        for block in stream.blocks(self.context.budget, end):
            if end == "\n" and "\0" in block and self.binary_files != "text":
                if self.binary_files == "without-match":
                    return 0
                binary, block = True, block.replace("\0", end)
            text = block.removesuffix(end)
            selected = self._select(text)[: limit - count]
            count += len(selected)
            if not self.summary:
                if binary and selected:
                    withheld = True
                    break
                withheld |= not binary and self._print(text, selected)
            if count == limit and not printer.owed:
                if stream.seekable and count == self.max_count and selected:
                    stream.unread(_after_selected(block, selected, end))
                break
        if withheld and self.binary_files == "binary":
            self.context.error(f"{label}: binary file matches")
        return count

    def _select(self, text: str) -> list[str]:
        end = self.layout.end
        matching = self.matcher.matching_lines(self.context.budget, text, end)
        if not self.layout.invert:
            return matching
        unwanted = set(matching)
        return [line for line in text.split(end) if line not in unwanted]

    def _print(self, text: str, selected: list[str]) -> bool:
        """Print the lines that are valid UTF-8, and say whether some were not."""
        shown = selected
        if not (text.isascii() or self.binary_files == "text" or self.layout.only_matching):
            shown = [line for line in selected if line.isascii() or not _INVALID_BYTE.search(line)]
        self.printer.print_block(text, shown)
        return len(shown) < len(selected)


def _after_selected(block: str, selected: list[str], end: str) -> str:
    lines = block.split(end)
    position = 0
    for line in selected:
        position = lines.index(line, position) + 1
    return end.join(lines[position:])


def _read_rules(options: Parsed, end: str) -> Rules:
    dialects = {_DIALECTS[key] for key, _ in options.ordered if key in _DIALECTS}
    if len(dialects) > 1:
        raise CommandError("conflicting matchers specified", 2)
    ignore_case = "i" in options and options.last_of("i", "no-ignore-case") == "i"
    return Rules(dialects.pop() if dialects else Dialect.GREP, ignore_case, "w" in options, "x" in options, end)


def _read_layout(options: Parsed) -> Layout:
    color = (options.get("color") or "").lower()
    if color not in _NEVER and color not in _ALWAYS:
        raise CommandError(f"invalid argument '{color}' for '--color'; use always, never or auto", 2)
    layout = Layout(
        end="\0" if "z" in options else "\n",
        invert="v" in options,
        numbers="n" in options,
        offsets="b" in options,
        only_matching="o" in options,
        null_after_name="Z" in options,
        initial_tab="T" in options,
        colored=color in _ALWAYS,
    )
    if options.last_of("A", "B", "C"):
        layout.before, layout.after = _read_context(options, "B"), _read_context(options, "A")
        choice = options.last_of("group-separator", "no-group-separator")
        layout.group_separator = (
            options.get("group-separator") if choice == "group-separator" else None if choice else "--"
        )
    return layout


def _read_context(options: Parsed, key: str) -> int:
    text = options.get(key if key in options else "C")
    lines = 0 if text is None else _integer(text)
    if lines is None or lines < 0:
        raise CommandError(f"{text}: invalid context length argument", 2)
    return lines


def _read_max_count(options: Parsed) -> int:
    text = options.get("m")
    count = _UNLIMITED if text is None else _integer(text)
    if count is None:
        raise CommandError("invalid max count", 2)
    return _UNLIMITED if count < 0 else count


def _read_binary_files(options: Parsed) -> str:
    choice = options.last_of("a", "I", "binary-files")
    kind = {None: "binary", "a": "text", "I": "without-match"}.get(choice, options.get("binary-files"))
    if kind not in ("binary", "text", "without-match"):
        raise CommandError("unknown binary-files type", 2)
    return kind


def _integer(text: str) -> int | None:
    found = re.fullmatch(r"\s*([-+]?)0*([0-9]+)", text[:1000])
    return min(int(found[1] + found[2][:20]), _UNLIMITED) if found else None
