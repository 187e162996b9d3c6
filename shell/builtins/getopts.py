"""`getopts`."""

from typing import NamedTuple

from shell.builtins.arguments import builtin_options, integer
from shell.errors import CommandError
from shell.expand import references
from shell.interp.processes import Process
from shell.state.shell import GetoptsPosition

_NO_OPTIONS = builtin_options("")
_UNKNOWN, _MISSING = "illegal option", "option requires an argument"


class _Step(NamedTuple):
    """What was found, and where the next call goes on: OPTIND, and how far into that word."""

    letter: str
    optind: int
    offset: int = 1
    value: str | None = None
    problem: str = ""


def run_getopts(process: Process, args: list[str]) -> int:
    args = _NO_OPTIONS.parse(args).operands
    if len(args) < 2:
        raise CommandError("usage: getopts optstring name [arg ...]", 2)
    spec, name, words = args[0], args[1], args[2:] or process.positional
    index = max(1, integer(references.scalar(process, "OPTIND") or "") or 1)
    last_index, offset = process.extras.getopts
    word = words[index - 1] if index <= len(words) else ""
    if len(word) < 2 or word[0] != "-" or word == "--":
        _record(process, name, _Step("?", min(index + (word == "--"), len(words) + 1)))
        return 1
    step = _next_option(spec, words, index, offset if index == last_index and offset < len(word) else 1)
    if step.problem and spec.startswith(":"):
        step = step._replace(letter="?" if step.problem == _UNKNOWN else ":", value=step.letter)
    elif step.problem:
        if references.scalar(process, "OPTERR") != "0":
            process.complain(f"{process.extras.script_name}: {step.problem} -- {step.letter}\n")
        step = step._replace(letter="?")
    _record(process, name, step)
    return 0


def _next_option(spec: str, words: list[str], index: int, offset: int) -> _Step:
    word = words[index - 1]
    letter = word[offset]
    step = _Step(letter, index, offset + 1) if offset + 1 < len(word) else _Step(letter, index + 1)
    if letter == ":" or letter not in spec:
        return step._replace(problem=_UNKNOWN)
    if f"{letter}:" not in spec:
        return step
    if step.optind == index:
        return _Step(letter, index + 1, value=word[offset + 1 :])
    if index < len(words):
        return _Step(letter, index + 2, value=words[index])
    return step._replace(problem=_MISSING)


def _record(process: Process, name: str, step: _Step) -> None:
    references.assign(process, "OPTIND", step.optind)
    process.extras = process.extras._replace(getopts=GetoptsPosition(step.optind, step.offset))
    if step.value is None:
        process.variables.values.pop("OPTARG", None)
    else:
        references.assign(process, "OPTARG", step.value)
    if not references.is_name(name):
        raise CommandError(f"`{name}': not a valid identifier")
    references.assign(process, name, step.letter)
