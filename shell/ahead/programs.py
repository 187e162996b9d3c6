"""What each plain program does to files and to its input, told from its words. Where they leave it open, it may."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from shell.commands.jq import arguments as jq
from shell.errors import CommandError, HelpRequested
from shell.survey.arguments import HOLE, Argument

_AWKS = ("awk", "gawk", "mawk")
_GREPS = ("grep", "egrep", "fgrep")
#: They read their operands, or else stdin. Each has the letters of its options that take a value.
_FILTERS = {
    **dict.fromkeys(("cat", "rev", "wc", "md5sum", "sha1sum", "sha256sum", "sha512sum", "cksum"), ""),
    **dict.fromkeys(("head", "tail"), "nc"),
    **dict.fromkeys(_AWKS, "Fvf"),
    **dict.fromkeys(_GREPS, "ABCDdefm"),
    "base64": "w",
    "column": "cNORsTW",
    "cut": "bcdf",
    "fold": "w",
    "nl": "bdfhilnsvw",
    "paste": "d",
    "sed": "efl",
    "sort": "kSTto",
    "tac": "s",
    "uniq": "fsw",
}
_TAKING_PROGRAM = frozenset([*_AWKS, *_GREPS, "sed"])
#: They read stdin to its end, whatever their operands.
_DRAINS = frozenset(["bc", "envsubst", "tee", "tr"])
_OTHER_READERS = frozenset(["cmp", "comm", "diff", "join", "numfmt", "od", "yq"])
_CHANGING_OPERANDS = frozenset(["cp", "mv", "rm", "tee", "touch"])
_PLAIN = ": [ test true false echo printf pwd basename dirname date expr seq realpath readlink ls uuidgen mktemp mkdir"
_WITHOUT_INPUT = _CHANGING_OPERANDS - {"tee"} | frozenset(_PLAIN.split())
KNOWN = frozenset([*_FILTERS, *_DRAINS, *_OTHER_READERS, *_WITHOUT_INPUT, "jq"])

#: Each is searched for in a command's words.
_OPAQUE = {
    **dict.fromkeys(("cp", "rm"), r"^-(?:\w*[rRadlstT]|-(?!force))"),
    **dict.fromkeys(_AWKS, r"\bsystime\b|^-[a-zA-Z]*f"),
    "mv": r"^-(?!f$)",
    "printf": r"%[-\d.]*\(",
    "sed": r"^-(?:\w*f|-file)",
    "tail": r"^-(?:\w*[fF]|-follow)",
}
_CHANGING_ANY_FILE = {
    **dict.fromkeys(_AWKS, r"\bprintf?\b[^}\n]*>"),
    **dict.fromkeys(("sed", "yq"), r"^-(?:\w*i|-in)|(?:^|[^a-zA-Z]|/[gpiI]+)[wW]\s"),
    "sort": r"^-(?:\w*o|-o)",
}
_STOPPING_EARLY = {
    **dict.fromkeys(_AWKS, r"\b(?:exit|nextfile|getline)\b|^\s*BEGIN\s*\{[^}]*\}\s*$"),
    **dict.fromkeys(_GREPS, r"^-(?:\w*[qmlL]|-(?:q|s|max|files))"),
    "jq": r"\bhalt",
    "sed": r"(?<![a-zA-Z])[qQ](?![a-zA-Z])",
    "sort": r"^-\w*[cCm]",
}
_WITHHOLDING = {**dict.fromkeys(("column", "sort", "tac", "wc"), ""), "jq": r"^-(?:[a-zA-Z]*s|-slurp$)"}
_JQ_NOW = re.compile(r"(?<![\w.$])now\b").search
_OTHER_INPUT = re.compile(r"/dev/(?:stdin|fd/)|\bgetline\b").search


class Behaviour(NamedTuple):
    #: It polls, or does more than is told here.
    is_opaque: bool
    may_read_stdin: bool
    #: It is sure to read stdin to its end.
    drains: bool
    #: It prints nothing until it has.
    withholds: bool
    #: It would read stdin if one of these came to `-`, or to no words.
    doubtful_inputs: Sequence[Argument]
    files_changed: Sequence[Argument]
    changes_any_file: bool


def behaviour_of(name: str, arguments: Sequence[Argument]) -> Behaviour:
    """For a name among the `KNOWN`."""
    texts = [*map(text_of, arguments)]

    def has(patterns: dict[str, str]) -> bool:
        return name in patterns and any(re.search(patterns[name], text) for text in texts or [""])

    files = _input_files(name, texts)
    only_stdin = name in _DRAINS or files == []
    reads = name not in _WITHOUT_INPUT and (only_stdin or files is None or names_stdin(texts))
    tells_time = name == "date" and not any(re.match(r"-u?d|--date", text) for text in texts)
    tells_time |= name == "jq" and any(
        _JQ_NOW(text) for before, text in pairwise(["", *texts]) if before not in ("--arg", "--argjson")
    )
    operands = [each for each, text in zip(arguments, texts, strict=True) if not text.startswith("-")]
    return Behaviour(
        is_opaque=tells_time or has(_OPAQUE),
        may_read_stdin=reads,
        drains=only_stdin and name != "head" and not has(_STOPPING_EARLY),
        withholds=has(_WITHHOLDING),
        doubtful_inputs=_doubtful_inputs(name, arguments) if files else (),
        files_changed=operands if name in _CHANGING_OPERANDS else (),
        changes_any_file=name == "mkdir" or has(_CHANGING_ANY_FILE) or (name == "uniq" and len(operands) > 1),
    )


def text_of(argument: Argument) -> str:
    """With a stand-in for each expansion."""
    return argument if isinstance(argument, str) else argument.outline or argument.template or f"{argument.prefix}$_"


def names_stdin(texts: Sequence[str]) -> bool:
    return any(text == "-" or text.endswith("=-") or _OTHER_INPUT(text) for text in texts)


def may_vanish(argument: Argument) -> bool:
    """Whether it may come to no words, as `$file` does."""
    return not isinstance(argument, str) and argument.splits and not text_of(argument).replace(HOLE, "")


def _doubtful_inputs(name: str, arguments: Sequence[Argument]) -> list[Argument]:
    """`grep $word list` reads stdin if `word` is empty, and `cat $word list` does not."""
    needs_them = _input_files(name, [text_of(each) for each in arguments if not may_vanish(each)]) == []
    return [each for each in arguments if (needs_them if may_vanish(each) else text_of(each) == HOLE)]


def _input_files(name: str, texts: list[str]) -> Sequence[str] | None:
    """None if that cannot be told."""
    if name == "jq":
        try:
            line = jq.parse(texts)
        except (CommandError, HelpRequested, jq.VersionRequested):
            return None
        if line.style.null_input and not line.files:
            return None if "input" in line.program or line.from_file else ["/dev/null"]
        return list(line.files)
    if name not in _FILTERS:
        return None
    files, has_program, words = [], name not in _TAKING_PROGRAM, iter(texts)
    for text in words:
        if text.startswith("--"):
            return None
        if not text.startswith("-") or text == "-":
            files += [text] if has_program and not (name in _AWKS and "=" in text) else []
            has_program = True
        elif (start := next((at for at, letter in enumerate(text) if letter in _FILTERS[name]), None)) is not None:
            has_program |= text[start] in "ef"
            if start == len(text) - 1:
                next(words, None)
    return files
