"""What a grep command line asks for."""

import re
import sys
from collections.abc import Sequence
from typing import NamedTuple

from shell.commands.grep.matchers import Matcher, Rules
from shell.commands.grep.printer import Layout
from shell.commands.helpers.filters import remembered
from shell.errors import CommandError
from shell.options import Options, Parsed
from shell.text.patterns import Dialect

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
UNLIMITED = sys.maxsize


class Patterns(NamedTuple):
    matcher: Matcher
    single_bytes: bool
    #: GNU grep then reads no file and prints no count.
    selects_nothing: bool


class Request:
    """It depends on the arguments alone, so a loop reads them once."""

    def __init__(self, args: Sequence[str]) -> None:
        options = _OPTIONS.parse(args)
        self.operands = options.operands
        self.pattern_files = options.all("f")
        given = options.all("e")
        if not (given or self.pattern_files):
            if not self.operands:
                raise CommandError("no pattern given; usage: grep [OPTION]... PATTERNS [FILE]...", 2)
            given.append(self.operands.pop(0))
        self.patterns = "\n".join(given) if given else None
        #: The patterns, unless some come from files, by whether the locale is one of bytes.
        self.compiled: dict[bool, Patterns] = {}
        self.layout = _read_layout(options)
        self.rules = _read_rules(options, self.layout.end)
        #: The option that replaces the lines with a summary, if any.
        self.summary = "q" if "q" in options else options.last_of("l", "L") or options.last_of("c")
        self.max_count = _read_max_count(options)
        self.most_selected = min(self.max_count, 1) if self.summary in ("q", "l", "L") else self.max_count
        self.binary_files = _read_binary_files(options)
        self.label = options.get("label") or "(standard input)"
        self.names = options.last_of("H", "h")
        self.silent = "s" in options
        self.follow_links = "R" in options
        self.skip_devices = options.get("D") == "skip"
        self.directories = options.get("d") if options.last_of("d", "r", "R") in ("d", None) else "recurse"
        if self.directories not in (None, "read", "skip", "recurse"):
            raise CommandError(f"invalid argument '{self.directories}' for '--directories'", 2)
        self.excluded_directories = [glob.rstrip("/") or glob for glob in options.all("exclude-dir")]
        self.filters = [pair for pair in options.ordered if pair[0] in ("include", "exclude", "exclude-from")]


read_request = remembered(Request)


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
    count = UNLIMITED if text is None else _integer(text)
    if count is None:
        raise CommandError("invalid max count", 2)
    return UNLIMITED if count < 0 else count


def _read_binary_files(options: Parsed) -> str:
    choice = options.last_of("a", "I", "binary-files")
    kind = {None: "binary", "a": "text", "I": "without-match"}.get(choice, options.get("binary-files"))
    if kind not in ("binary", "text", "without-match"):
        raise CommandError("unknown binary-files type", 2)
    return kind


def _integer(text: str) -> int | None:
    found = re.fullmatch(r"\s*([-+]?)0*([0-9]+)", text[:1000])
    return min(int(found[1] + found[2][:20]), UNLIMITED) if found else None
