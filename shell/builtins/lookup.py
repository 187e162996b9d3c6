"""Asking about commands and callers: `type`, `command -v`, `hash` and `caller`."""

from collections.abc import Iterator
from itertools import islice

from shell.builtins.arguments import builtin_options, integer
from shell.builtins.listing import function_text
from shell.interp import programs
from shell.interp.processes import Process

_TYPE = builtin_options("a f p P t")
_HASH = builtin_options("r")
_KEYWORDS = "! [[ ]] { } case coproc do done elif else esac fi for function if in select then time until while"


def is_builtin(process: Process, name: str) -> bool:
    return name not in programs.SHELLS and process.session.load_builtin(name) is not None


def _meanings(process: Process, name: str, *, functions: bool = True) -> Iterator[tuple[str, str]]:
    """Each kind of thing that `name` is, with its path or name, in the order that the shell would try them."""
    if name in _KEYWORDS.split():
        yield "keyword", name
    if functions and name in process.functions:
        yield "function", name
    if is_builtin(process, name):
        yield "builtin", name
    if (first := process.which(name)) is not None:
        yield "file", first
        if "/" not in name:
            others = programs.search_path(process, name)
            yield from (("file", path) for path, node in others if path != first and node.mode & 0o100)


def _sentence(process: Process, name: str, kind: str, path: str) -> str:
    if kind == "function":
        return f"{name} is a function\n{function_text(process.functions[name])}"
    return f"{name} is {path if kind == 'file' else f'a shell {kind}'}\n"


def run_type(process: Process, args: list[str]) -> int:
    options, status = _TYPE.parse(args), 0
    style = options.last_of("t", "p", "P")
    for name in options.operands:
        meanings = _meanings(process, name, functions="f" not in options)
        wanted = (meaning for meaning in meanings if "P" not in options or meaning[0] == "file")
        found = list(islice(wanted, None if "a" in options else 1))
        for kind, path in found:
            if style is None:
                process.stdout.write(_sentence(process, name, kind, path))
            elif style == "t" or kind == "file":
                process.stdout.write(f"{kind if style == 't' else path}\n")
        if not found:
            status = 1
            if style is None:
                process.report(f"type: {name}: not found")
    return status


def describe_commands(process: Process, names: list[str], *, verbose: bool) -> int:
    status = 1
    for name in names:
        if meaning := next(_meanings(process, name), None):
            process.stdout.write(_sentence(process, name, *meaning) if verbose else f"{meaning[1]}\n")
            status = 0
        elif verbose:
            process.report(f"command: {name}: not found")
    return status


def run_hash(process: Process, args: list[str]) -> int:
    """Nothing is remembered, so this only checks that the commands exist."""
    missing = [name for name in _HASH.parse(args).operands if next(_meanings(process, name), None) is None]
    for name in missing:
        process.report(f"hash: {name}: not found")
    if not args:
        process.stdout.write("hash: hash table empty\n")
    return 1 if missing else 0


def run_caller(process: Process, args: list[str]) -> int:
    frames = [*(call[:3] for call in process.calls()), ("main", process.extras.script_file, 0)]
    level = integer(args[0]) if args else 0
    if level is None or not 0 <= level < len(frames) - 1:
        return 1
    name, file, _ = frames[level + 1]
    process.stdout.write(f"{frames[level][2]} {f'{name} ' if args else ''}{file}\n")
    return 0
