"""grep, egrep and fgrep, as GNU grep 3.8."""

from shell.commands.grep.files import Files, read_lines, split_lines
from shell.commands.grep.matchers import build_matcher
from shell.commands.grep.printer import Printer
from shell.commands.grep.request import UNLIMITED, Patterns, Request, read_request
from shell.context import Context
from shell.errors import CommandError
from shell.fs import File
from shell.streams import Stream
from shell.text.patterns import PatternError, other_lines
from shell.text.single_bytes import BYTE_LOCALES, has_stray_bytes, join_characters, split_characters


def run_grep(context: Context, args: list[str]) -> int:
    if args in (["--version"], ["-V"]):
        context.stdout.write("grep (compatible with GNU grep) 3.8\n")
        return 0
    try:
        return _Search(context, read_request(args)).run()
    except PatternError as error:
        raise CommandError(str(error), 2) from None
    except OSError as error:
        raise CommandError(f"couldn't read or write: {error.strerror}", 2) from None


def run_egrep(context: Context, args: list[str]) -> int:
    return run_grep(context, ["-E", *args])


def run_fgrep(context: Context, args: list[str]) -> int:
    return run_grep(context, ["-F", *args])


def _compile(context: Context, request: Request, in_bytes: bool) -> Patterns:
    sources = [] if request.patterns is None else split_lines(context, request.patterns)
    for name in request.pattern_files:
        sources += read_lines(context, name)
    rules = request.rules
    if in_bytes or any(map(has_stray_bytes, sources)):
        sources, rules = list(map(split_characters, sources)), rules._replace(single_bytes=True)
    matcher = build_matcher(context.budget, sources, rules)
    patterns = Patterns(matcher, rules.single_bytes, _selects_nothing(request, sources))
    if not request.pattern_files:
        request.compiled[in_bytes] = patterns
    return patterns


def _selects_nothing(request: Request, sources: list[str]) -> bool:
    if not request.layout.invert:
        return not (request.max_count and sources)
    rules = request.rules
    return not request.max_count or (set(sources) == {""} and not (rules.whole_words or rules.whole_lines))


class _Search:
    def __init__(self, context: Context, request: Request) -> None:
        self.context = context
        self.request = request
        in_bytes = context.getenv("LC_ALL") in BYTE_LOCALES
        patterns = request.compiled.get(in_bytes) or _compile(context, request, in_bytes)
        self.matcher, self.single_bytes, self.selects_nothing = patterns
        self.printer = Printer(context.budget, context.stdout, self.matcher, request.layout)
        self.files = Files(context, request)

    def run(self) -> int:
        summary = self.request.summary
        if summary != "L" and self.selects_nothing:
            return 1
        found = False
        show_names = self._shows_names()
        with self.context.budget.gauge(self.printer.memory_size):
            for name in self.files.names():
                found |= self._search_file(name, show_names)
                if found and summary == "q":
                    return 0
        return 2 if self.files.failed else 0 if found else 1

    def _shows_names(self) -> bool:
        request = self.request
        if request.names:
            return request.names == "H"
        if len(request.operands) > 1:
            return True
        return request.directories == "recurse" and all(map(self.files.is_directory, request.operands))

    def _search_file(self, name: str, show_name: bool) -> bool:
        request, printer = self.request, self.printer
        label = request.label if name == "-" else name
        printer.begin_file(label if show_name else None, self._number_width(name) if request.layout.initial_tab else 0)
        count = 0
        try:
            stream = self.context.open_input(name)
        except OSError as error:
            self.files.fail(label, error.strerror)
            if not isinstance(error, IsADirectoryError):
                return False
        else:
            with stream:
                if stream.seekable and self._is_own_output(stream):
                    self.files.fail(label, "input file is also the output")
                    return False
                count = self._search_stream(stream, label)
        if request.summary == "c":
            self.context.stdout.write(f"{printer.file_name(label, ':') if show_name else ''}{count}\n")
        elif request.summary == ("l" if count else "L"):
            self.context.stdout.write(printer.file_name(label, "\n"))
        return count > 0

    def _is_own_output(self, stream: Stream) -> bool:
        """`grep -r x . > out` would otherwise feed on itself."""
        if self.request.summary or self.request.max_count < 2:
            return False
        return getattr(stream, "file", stream) is getattr(self.context.stdout, "file", None)

    def _number_width(self, name: str) -> int:
        """-T pads numbers to the most that the file's size allows."""
        node = None if name == "-" else self.context.fs.find(self.context.path(name))
        return len(str(node.size() + self.request.layout.numbers if isinstance(node, File) else UNLIMITED))

    def _search_stream(self, stream: Stream, label: str) -> int:
        """Gives the number of lines selected."""
        request, printer, end = self.request, self.printer, self.request.layout.end
        limit = request.most_selected
        parts_alone = request.layout.bare_parts and limit == UNLIMITED and not request.summary
        count = 0
        binary = withheld = False
        blocks = stream.blocks(self.context.budget, end)
        for block in map(split_characters, blocks) if self.single_bytes else blocks:
            if end == "\n" and "\0" in block and request.binary_files != "text":
                if request.binary_files == "without-match":
                    return 0
                binary, block = True, block.replace("\0", end)
            text = block.removesuffix(end)
            if parts_alone and not binary and printer.print_parts(text):
                count += 1  # Only the status depends on it.
                continue
            selected = self._select(text)[: limit - count]
            count += len(selected)
            if not request.summary:
                if binary and selected:
                    withheld = True
                    break
                withheld |= not binary and self._print(text, selected)
            if count == limit and not printer.owed:
                if stream.seekable and count == request.max_count and selected:
                    stream.unread(join_characters(_after_selected(block, selected, end)))
                break
        if withheld and request.binary_files == "binary":
            self.context.error(f"{label}: binary file matches")
        return count

    def _select(self, text: str) -> list[str]:
        layout = self.request.layout
        matching = self.matcher.matching_lines(self.context.budget, text, layout.end)
        return other_lines(text, matching, layout.end) if layout.invert else matching

    def _print(self, text: str, selected: list[str]) -> bool:
        """Print the lines that are valid UTF-8, and say whether some were not."""
        shown = selected
        any_bytes = self.single_bytes or self.request.binary_files == "text" or self.request.layout.only_matching
        if not any_bytes and has_stray_bytes(text):
            shown = [line for line in selected if not has_stray_bytes(line)]
        self.printer.print_block(text, shown)
        return len(shown) < len(selected)


def _after_selected(block: str, selected: list[str], end: str) -> str:
    lines = block.split(end)
    position = 0
    for line in selected:
        position = lines.index(line, position) + 1
    return end.join(lines[position:])
