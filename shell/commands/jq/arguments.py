"""jq's command line. It is not `getopt`'s: options take up to two words, and `-1` or `-.a` is a program."""

from collections.abc import Sequence
from typing import NamedTuple

from shell.caches import parse_cache
from shell.commands.jq.lookup import Lookup, lookup_for
from shell.commands.jq.worker import protocol as wire
from shell.errors import CommandError, HelpRequested

_SHORT = {
    "a": "ascii-output",
    "b": "binary",
    "c": "compact-output",
    "C": "color-output",
    "e": "exit-status",
    "f": "from-file",
    "h": "help",
    "j": "join-output",
    "L": "library-path",
    "M": "monochrome-output",
    "n": "null-input",
    "r": "raw-output",
    "R": "raw-input",
    "s": "slurp",
    "S": "sort-keys",
    "V": "version",
}
_SWITCHES = {*_SHORT.values(), "raw-output0", "seq", "stream", "stream-errors", "unbuffered"}
_NAMED = {"arg": "value", "argjson": "text", "slurpfile": "filename", "rawfile": "filename"}
_UNSUPPORTED = {"build-configuration", "debug-dump-disasm", "debug-trace", "debug-trace=all", "run-tests"}
_INDENTS = {str(width): wire.PRETTY | width << wire.INDENT_SHIFT for width in range(8)} | {"-1": wire.PRETTY | wire.TAB}
_LONGEST_CACHED = 4096
USAGE_HINT = (
    "Use jq --help for help with command-line options,\nor see the jq manpage, or online docs at https://jqlang.org"
)
_HELP = """[OPTION...] FILTER [FILE...]
  input:     -n  -R  -s  --stream  --stream-errors  --seq
  output:    -c  -r  -j  --raw-output0  -a  -S  -C  -M  --tab  --indent N  --unbuffered
  variables: --arg NAME TEXT  --argjson NAME JSON  --slurpfile NAME FILE  --rawfile NAME FILE  --args  --jsonargs
  other:     -e  -f (FILTER names a file)  --version"""


class Argument(NamedTuple):
    """A value for the program, or the file that holds it."""

    #: The option that gave it, without its dashes.
    option: str
    #: Empty for a positional value.
    name: str
    text: str


class CommandLine(NamedTuple):
    #: The program, or with `from_file` the name of its file.
    program: str
    names: tuple[str, ...]
    #: The named ones, then the positional ones.
    arguments: tuple[Argument, ...]
    files: tuple[str, ...]
    style: wire.Style
    from_file: bool
    exit_status: bool
    lookup: Lookup | None


class VersionRequested(Exception):
    pass


class Undecided(Exception):
    pass


def _usage_error(message: str) -> CommandError:
    return CommandError(f"{message}\n{USAGE_HINT}", wire.SYSTEM_ERROR)


def parse(args: Sequence[str | None]) -> CommandLine:
    """None stands for one word that is not known yet. Where that leaves the meaning open, this raises `Undecided`."""
    words = tuple(args)
    small = sum(map(len, filter(None, words))) <= _LONGEST_CACHED
    return _cached_parse(words) if small else _Parser(words).parse()


@parse_cache(512)
def _cached_parse(args: tuple[str | None, ...]) -> CommandLine:
    return _Parser(args).parse()


class _Parser:
    def __init__(self, args: Sequence[str | None]) -> None:
        self.words = iter(args)
        self.switches: set[str] = set()
        self.layout = _INDENTS["2"]
        self.program: str | None = None
        self.named: dict[str, Argument] = {}
        self.positional: list[Argument] = []
        self.files: list[str] = []
        #: `args` or `jsonargs`, once operands have stopped being files.
        self.operands_are = ""

    def parse(self) -> CommandLine:
        for word in self.words:
            if word is None:
                raise Undecided
            if word == "--":
                break
            if word.startswith("--"):
                self._option(word[2:])
            elif word.startswith("-") and word[1:2].isalpha() and word[1].isascii():
                self._cluster(word[1:])
            else:
                self._operand(word)
        for word in self.words:
            self._operand(word)
        if self.program is None and "from-file" in self.switches:
            raise _usage_error("-f needs the name of a file")
        program, style = "." if self.program is None else self.program, self._style()
        is_alone = not (self.named or self.positional or "from-file" in self.switches)
        return CommandLine(
            program,
            tuple(self.named),
            (*self.named.values(), *self.positional),
            tuple(self.files),
            style,
            "from-file" in self.switches,
            "exit-status" in self.switches,
            lookup_for(program, style) if is_alone else None,
        )

    def _operand(self, word: str | None) -> None:
        if self.program is None:
            if word is None:
                raise Undecided
            self.program = word
        elif self.operands_are:
            self.positional.append(Argument(self.operands_are, "", word or ""))
        else:
            self.files.append(word or "")

    def _cluster(self, letters: str) -> None:
        for letter in letters:
            if letter not in _SHORT:
                raise _usage_error(f"Unknown option -{letter}")
            self._option(_SHORT[letter])

    def _option(self, name: str) -> None:
        if name in _NAMED:
            self._named(name)
        elif name in ("args", "jsonargs"):
            self.operands_are = name
        elif name == "compact-output":
            self.layout = 0
        elif name == "tab":
            self.layout = _INDENTS["-1"]
        elif name == "indent":
            self.layout = self._indent()
        elif name == "help":
            raise HelpRequested(_HELP)
        elif name == "version":
            raise VersionRequested
        elif name == "library-path":
            raise _usage_error("-L (--library-path) is not supported: modules are not available")
        elif name in _SWITCHES:
            self.switches.add(name)
        else:
            raise _usage_error(f"--{name} is not supported" if name in _UNSUPPORTED else f"Unknown option --{name}")

    def _named(self, option: str) -> None:
        try:
            name, text = next(self.words), next(self.words)
        except StopIteration:
            raise _usage_error(f"--{option} takes two parameters (e.g. --{option} varname {_NAMED[option]})") from None
        if name is None:
            raise Undecided
        self.named.setdefault(name, Argument(option, name, text or ""))

    def _indent(self) -> int:
        try:
            width = next(self.words)
        except StopIteration:
            raise _usage_error("--indent takes one parameter") from None
        if width is None:
            return 0
        if width not in _INDENTS:
            raise _usage_error("--indent takes a number between -1 and 7")
        return _INDENTS[width]

    def _style(self) -> wire.Style:
        on = self.switches
        return wire.Style(
            null_input="null-input" in on,
            raw_input="raw-input" in on,
            slurp="slurp" in on,
            parse_flags=wire.SEQ * ("seq" in on)
            | wire.STREAM * ("stream" in on or "stream-errors" in on)
            | wire.STREAM_ERRORS * ("stream-errors" in on),
            print_flags=self.layout
            | wire.ASCII * ("ascii-output" in on)
            | wire.SORTED * ("sort-keys" in on)
            | wire.COLOR * ("color-output" in on and "monochrome-output" not in on),
            raw_output="raw-output" in on or "join-output" in on or "raw-output0" in on,
            terminator=b"\0" if "raw-output0" in on else b"" if "join-output" in on else b"\n",
            unbuffered="unbuffered" in on,
        )
