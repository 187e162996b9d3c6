"""`getopts`."""

from shell.builtins.arguments import integer, operands
from shell.errors import CommandError
from shell.expand import references
from shell.interp.processes import Process


def run_getopts(process: Process, args: list[str]) -> int:
    args = operands(args)
    if len(args) < 2:
        raise CommandError("usage: getopts optstring name [arg ...]", 2)
    spec, name, words = args[0], args[1], args[2:] or process.positional
    index = max(1, integer(references.scalar(process, "OPTIND") or "") or 1)
    last_index, offset = process.extras.getopts
    word = words[index - 1] if index <= len(words) else ""
    if index != last_index or offset >= len(word):
        offset = 1
    if len(word) < 2 or word[0] != "-" or word == "--":
        _finish(process, name, "?", None, min(index + (word == "--"), len(words) + 1), 1)
        return 1
    letter, rest = word[offset], word[offset + 1 :]
    value = problem = None
    if letter == ":" or letter not in spec:
        problem = "illegal option"
    elif f"{letter}:" in spec:
        if rest:
            value, rest = rest, ""
        elif index < len(words):
            value = words[index]
            index += 1
        else:
            problem = "option requires an argument"
    if problem and spec.startswith(":"):
        value, letter = letter, "?" if problem == "illegal option" else ":"
    elif problem:
        if references.scalar(process, "OPTERR") != "0":
            process.complain(f"{process.extras.script_name}: {problem} -- {letter}\n")
        letter = "?"
    _finish(process, name, letter, value, index + (not rest), offset + 1 if rest else 1)
    return 0


def _finish(process: Process, name: str, letter: str, value: str | None, index: int, offset: int) -> None:
    references.assign(process, "OPTIND", index)
    process.extras = process.extras._replace(getopts=(index, offset))
    if value is None:
        process.variables.values.pop("OPTARG", None)
    else:
        references.assign(process, "OPTARG", value)
    references.assign_reference(process, name, letter)
