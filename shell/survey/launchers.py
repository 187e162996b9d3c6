"""The commands that run others, and what each will run."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import dropwhile, takewhile
from typing import NamedTuple

from shell.errors import CommandError, HelpRequested
from shell.options import Options, Parsed
from shell.survey.arguments import HOLE, Argument, Unknown
from shell.survey.embedded import awk_commands, sed_may_execute

SHELLS = ("bash", "sh")
FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
#: Stands for unknown text while options are read.
_UNKNOWN = "\0"
_SHELL_OPTION = re.compile(r"[-+](?:[a-zA-Z]+|-[a-z]+)").fullmatch

# An option that is missing here only makes the answer "unclear".
_XARGS = Options(
    "0|null a|arg-file= d|delimiter= E= e|eof=? I= i|replace=? L= l|max-lines=? n|max-args= P|max-procs= "
    "r|no-run-if-empty s|max-chars= t|verbose x|exit",
    permute=False,
)
_TIMEOUT = Options("s|signal= k|kill-after= v|verbose preserve-status foreground", permute=False)
_ENV = Options("i|ignore-environment u|unset= C|chdir= 0|null", permute=False)
_COMMAND = Options("p v V c", permute=False)
_TRAP = Options("l p", permute=False)
_AWK = Options("F|field-separator= v|assign=", permute=False)
_SED = Options(
    "n|quiet|silent e|expression= E|r|regexp-extended i|in-place=? s|separate z|null-data u|unbuffered l|line-length="
)


class Program(NamedTuple):
    """A command's name and arguments."""

    words: list[Argument]
    #: False if an expansion among the launcher's own words may shift these.
    is_certain: bool = True


class Code(NamedTuple):
    """Text that is run as bash."""

    #: None if it is not known.
    text: str | None
    #: For a new shell, its `$0` and positional parameters. None for text that the same shell runs.
    parameters: list[Argument] | None = None


UNCLEAR = Code(None)


class _UnclearError(Exception):
    pass


def launched_by(name: str, arguments: Sequence[Argument]) -> list[Program | Code]:
    """What this command will run. Data that xargs, find or awk puts into code stands there as `HOLE`."""
    if (launcher := LAUNCHERS.get(name)) is None:
        return []
    try:
        return list(launcher(list(arguments)))
    except (CommandError, _UnclearError):
        return [UNCLEAR]
    except HelpRequested:
        return []


def xargs_placeholder(arguments: Sequence[Argument]) -> str | None:
    """The text that xargs replaces with each item, if there is one and it is known."""
    try:
        return _placeholder(_parse(_XARGS, list(arguments))[0])
    except (CommandError, HelpRequested, _UnclearError):
        return None


def _parse(options: Options, arguments: list[Argument]) -> tuple[Parsed, list[Argument]]:
    parsed = options.parse([word if isinstance(word, str) else word.prefix + _UNKNOWN for word in arguments])
    return parsed, arguments[len(arguments) - len(parsed.operands) :]


def _program(arguments: list[Argument], words: list[Argument]) -> Program:
    """`words` are the last of the launcher's `arguments`."""
    is_certain = not any(isinstance(word, Unknown) and word.splits for word in arguments[: len(arguments) - len(words)])
    if not (words or is_certain):
        raise _UnclearError
    return Program(words, is_certain)


def _text(word: Argument) -> str | None:
    return word if isinstance(word, str) else word.template


def _filled(word: Argument, placeholder: str) -> Argument:
    """An argument in which `placeholder` will be replaced."""
    if isinstance(word, Unknown):
        template = word.template and word.template.replace(placeholder, HOLE)
        return Unknown(word.prefix.partition(placeholder[0])[0], word.splits, template)
    if placeholder not in word:
        return word
    return Unknown(word[: word.index(placeholder)], template=word.replace(placeholder, HOLE))


def _placeholder(options: Parsed) -> str | None:
    placeholder = None
    for key, value in options.ordered:
        if key in ("I", "i"):
            placeholder = value or "{}"
        elif placeholder is not None and key in ("n", "L", "l") and (key, value) != ("n", "1"):
            raise _UnclearError  # It may cancel -I.
    if placeholder is not None and _UNKNOWN in placeholder:
        raise _UnclearError
    return placeholder


def _xargs(arguments: list[Argument]) -> Iterator[Program]:
    options, words = _parse(_XARGS, arguments)
    is_certain = _program(arguments, words).is_certain
    if (placeholder := _placeholder(options)) is not None:
        yield Program([_filled(word, placeholder) for word in words], is_certain)
    elif words:
        yield Program([*words, Unknown(splits=True)], is_certain)


def _timeout(arguments: list[Argument]) -> Iterator[Program]:
    yield _program(arguments, _parse(_TIMEOUT, arguments)[1][1:])


def _env(arguments: list[Argument]) -> Iterator[Program]:
    def is_setting(word: Argument) -> bool:
        return word == "-" or "=" in (word if isinstance(word, str) else word.prefix)

    yield _program(arguments, list(dropwhile(is_setting, _parse(_ENV, arguments)[1])))


def _command(arguments: list[Argument]) -> Iterator[Program]:
    options, words = _parse(_COMMAND, arguments)
    if options.last_of("v", "V") is None:
        yield _program(arguments, words)


def _find(arguments: list[Argument]) -> Iterator[Program]:
    words = iter(arguments)
    for word in words:
        if word in FIND_ACTIONS:
            yield Program([_filled(each, "{}") for each in takewhile(lambda each: each not in (";", "+"), words)])
        elif isinstance(word, Unknown) and word.may_be_list:
            raise _UnclearError


def _shell(arguments: list[Argument]) -> Iterator[Code]:
    letters = ""
    start = 0
    while start < len(arguments) and isinstance(word := arguments[start], str) and _SHELL_OPTION(word):
        if word == "--version":
            return
        cluster = "" if word[1] == "-" else word[1:]
        letters += cluster
        start += 1 + cluster.lower().count("o")
    words = arguments[start + (arguments[start : start + 1] == ["--"]) :]
    yield Code(_text(words[0]), words[1:]) if "c" in letters and words else Code(None, words)


def _eval(arguments: list[Argument]) -> Iterator[Code]:
    words = [word for word in arguments if isinstance(word, str)]
    yield Code(" ".join(words[words[:1] == ["--"] :])) if len(words) == len(arguments) else UNCLEAR


def _source(_: list[Argument]) -> Iterator[Code]:
    yield UNCLEAR


def _trap(arguments: list[Argument]) -> Iterator[Code]:
    options, words = _parse(_TRAP, arguments)
    if not options and len(words) > 1 and words[0] != "-":
        yield Code(_text(words[0]))


def _mapfile(arguments: list[Argument]) -> Iterator[Code]:
    if any(isinstance(word, str) and re.match(r"-t*C", word) for word in arguments):
        yield UNCLEAR


def _split(arguments: list[Argument]) -> Iterator[Code]:
    if any((word if isinstance(word, str) else word.prefix).startswith("--f") for word in arguments):
        yield Code(None, [])


def _awk(arguments: list[Argument]) -> Iterator[Code]:
    for program in _parse(_AWK, arguments)[1][:1]:
        if (outline := _outline(program)) is None:
            yield Code(None, [])
        else:
            yield from (Code(text, []) for text in awk_commands(outline))


def _sed(arguments: list[Argument]) -> Iterator[Code]:
    options = _SED.parse([_outline(word) or _UNKNOWN for word in arguments])
    if any(_UNKNOWN in script or sed_may_execute(script) for script in options.all("e") or options.operands[:1]):
        yield Code(None, [])


def _outline(word: Argument) -> str | None:
    """A program's text, where an expansion within it is taken for data, as in `sed "s/a/$b/"`."""
    text = word if isinstance(word, str) else word.template or word.outline
    return text if text and text.replace(HOLE, "") else None


LAUNCHERS: dict[str, Callable[[list[Argument]], Iterator[Program | Code]]] = {
    **dict.fromkeys(("builtin", "command", "exec"), _command),
    **dict.fromkeys(SHELLS, _shell),
    **dict.fromkeys(("source", "."), _source),
    **dict.fromkeys(("mapfile", "readarray"), _mapfile),
    **dict.fromkeys(("awk", "gawk", "mawk"), _awk),
    "env": _env,
    "eval": _eval,
    "find": _find,
    "sed": _sed,
    "split": _split,
    "timeout": _timeout,
    "trap": _trap,
    "xargs": _xargs,
}
