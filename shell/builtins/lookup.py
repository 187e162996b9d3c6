"""Asking about commands and callers: `type`, `command -v`, `hash` and `caller`."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from shell.builtins.arguments import builtin_options, integer
from shell.builtins.listing import function_text
from shell.costs import text_size
from shell.errors import CommandError
from shell.interp import programs
from shell.interp.invocation import is_builtin, is_program
from shell.interp.processes import Process
from shell.options import Parsed
from shell.state.shell import NOTHING_HASHED, Frame

_TYPE = builtin_options("a f p P t")
_HASH = builtin_options("d l r t p=")
_NO_OPTIONS = builtin_options("")
_KEYWORDS = "! [[ ]] { } case coproc do done elif else esac fi for function if in select then time until while"


class _Meaning(NamedTuple):
    #: As `type -t` names it.
    kind: str
    #: A file's path, or else the name.
    text: str
    hashed: bool = False


def _own_meanings(process: Process, name: str, *, functions: bool = True) -> Iterator[_Meaning]:
    """What the shell itself takes `name` for, in the order that it would try them."""
    if name in _KEYWORDS.split():
        yield _Meaning("keyword", name)
    if functions and name in process.functions:
        yield _Meaning("function", name)
    if is_builtin(process, name):
        yield _Meaning("builtin", name)


def _first_file(process: Process, name: str) -> Iterator[_Meaning]:
    if entry := programs.remembered(process, name):
        yield _Meaning("file", entry.file, hashed=True)
    elif path := programs.locate(process, name):
        yield _Meaning("file", path)


def _all_files(process: Process, name: str) -> Iterator[_Meaning]:
    if first := process.which(name):
        others = [path for path, node in programs.search_path(process, name) if node.mode & 0o100 and path != first]
        yield from (_Meaning("file", path) for path in (first, *others))


def _standard_file(process: Process, name: str) -> Iterator[_Meaning]:
    if name in programs.PROGRAM_NAMES or process.session.commands.get(name) is not None:
        yield _Meaning("file", f"{programs.BIN}/{name}")


def _sentence(process: Process, name: str, meaning: _Meaning) -> str:
    if meaning.kind == "function":
        return f"{name} is a function\n{function_text(process.functions[name])}"
    if meaning.kind != "file":
        return f"{name} is a shell {meaning.kind}\n"
    return f"{name} is hashed ({meaning.text})\n" if meaning.hashed else f"{name} is {meaning.text}\n"


def _type_meanings(process: Process, name: str, options: Parsed) -> Iterator[_Meaning]:
    if "P" not in options:
        yield from _own_meanings(process, name, functions="f" not in options)
    yield from _all_files(process, name) if "a" in options else _first_file(process, name)


def run_type(process: Process, args: list[str]) -> int:
    options, status = _TYPE.parse(args), 0
    style = options.last_of("t", "p", "P")
    for name in options.operands:
        found = list(islice(_type_meanings(process, name, options), None if "a" in options else 1))
        for meaning in found:
            if style is None:
                process.stdout.write(_sentence(process, name, meaning))
            elif style == "t" or meaning.kind == "file":
                process.stdout.write(f"{meaning.kind if style == 't' else meaning.text}\n")
        if not found:
            status = 1
            if style is None:
                process.report(f"type: {name}: not found")
    return status


def describe_commands(process: Process, names: list[str], *, verbose: bool, standard: bool) -> int:
    status = 1
    for name in names:
        files = _standard_file if standard and "/" not in name else _first_file
        if meaning := next(_own_meanings(process, name), None) or next(files(process, name), None):
            process.stdout.write(_sentence(process, name, meaning) if verbose else f"{meaning.text}\n")
            status = 0
        elif verbose:
            process.report(f"command: {name}: not found")
    return status


def run_hash(process: Process, args: list[str]) -> int:
    options, status = _HASH.parse(args), 0
    if not options.operands and ("t" in options or "d" in options):
        raise CommandError(f"-{options.last_of('t', 'd')}: option requires an argument")
    if "r" in options:
        process.hashed = NOTHING_HASHED
    elif not options.operands:
        _list_hashed(process, as_commands="l" in options)
    for name in options.operands:
        process.budget.step()
        if not _hash_one(process, name, options):
            process.report(f"hash: {name}: not found")
            status = 1
    return status


def _list_hashed(process: Process, *, as_commands: bool) -> None:
    entries = {name: entry for name in process.hashed if (entry := programs.remembered(process, name))}
    if not as_commands:
        process.stdout.write("hits\tcommand\n" if entries else "hash: hash table empty\n")
    for name, entry in entries.items():
        process.stdout.write(
            f"builtin hash -p {entry.file} {name}\n" if as_commands else f"{entry.hits:4}\t{entry.file}\n"
        )


def _hash_one(process: Process, name: str, options: Parsed) -> bool:
    """Show, forget or remember one name, and say whether it was found."""
    if "t" in options or "d" in options:
        if (entry := programs.remembered(process, name)) is None:
            return False
        if "t" in options:
            process.stdout.write(f"{name}\t{entry.file}\n" if len(options.operands) > 1 else f"{entry.file}\n")
        else:
            process.hashed = {other: kept for other, kept in process.hashed.items() if other != name}
    elif "/" not in name and ("p" in options or is_program(process, name)):
        if not (path := options.get("p") or process.which(name)):
            return False
        process.budget.charge(text_size(name) + text_size(path))
        programs.remember(process, name, path, 0)
    return True


def run_caller(process: Process, args: list[str]) -> int:
    args = _NO_OPTIONS.parse(args).operands
    frames = process.frames()
    if process.extras.script_file:
        frames.append(Frame("main", process.extras.script_file, 0, [], None))
    if frames and not args:
        process.stdout.write(f"{frames[0].line} {frames[1].file if len(frames) > 1 else 'NULL'}\n")
        return 0
    level = integer(args[0]) if args else 0
    if level is None:
        raise CommandError(f"{args[0]}: invalid number", 2)
    if not 0 <= level < len(frames) - 1:
        return 1
    caller = frames[level + 1]
    process.stdout.write(f"{frames[level].line} {caller.name} {caller.file}\n")
    return 0
