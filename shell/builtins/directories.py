"""`cd`, `pwd` and the directory stack."""

import errno
import posixpath
import re

from shell.builtins.arguments import builtin_options, operands
from shell.errors import CommandError
from shell.expand import references
from shell.expand.splitting import charge_for_splitting
from shell.fs import Directory
from shell.interp.processes import Process
from shell.options import Parsed
from shell.state.shell import words_size
from shell.state.variables import EXPORT
from shell.streams import os_error

_CD = builtin_options("L P e")
_PWD = builtin_options("L P")
_DIRS = builtin_options("c l p v")
_POSITION = re.compile(r"[-+][0-9]{1,9}")


def _destination(process: Process, name: str, *, physical: bool) -> str:
    fs, given = process.fs, process.path(name or ".")
    path = posixpath.normpath(given)
    # `..` leads out of a directory that has been removed, but not through one that never was.
    is_sound = fs.find(given) is not None or fs.find(process.cwd) is None
    if physical or not is_sound or fs.find(path) is None:
        path = fs.real_path(given)
    node = fs.stat(path)
    if not isinstance(node, Directory) or not node.mode & 0o100:
        raise os_error(errno.EACCES if isinstance(node, Directory) else errno.ENOTDIR)
    return path


def _enter(process: Process, name: str, *, physical: bool) -> None:
    try:
        process.cwd = _destination(process, name, physical=physical)
    except OSError as error:
        raise CommandError(f"{name}: {error.strerror}") from None
    references.assign(process, "OLDPWD", references.scalar(process, "PWD") or "")
    references.assign(process, "PWD", process.cwd)
    process.variables.attributes.setdefault("OLDPWD", EXPORT)


def _is_physical(process: Process, options: Parsed) -> bool:
    chosen = options.last_of("L", "P")
    return chosen == "P" if chosen else "physical" in process.options


def run_cd(process: Process, args: list[str]) -> int:
    options = _CD.parse(args)
    if len(options.operands) > 1:
        raise CommandError("too many arguments")
    name, announce = _resolve_operand(process, options.operands[0] if options.operands else None)
    _enter(process, name, physical=_is_physical(process, options))
    if announce:
        process.stdout.write(f"{process.cwd}\n")
    return 0


def _resolve_operand(process: Process, name: str | None) -> tuple[str, bool]:
    """The directory that `cd`'s operand stands for, and whether the user should be told."""
    if name is None or name == "-":
        variable = "HOME" if name is None else "OLDPWD"
        if (value := references.scalar(process, variable)) is None:
            raise CommandError(f"{variable} not set")
        return value, name == "-"
    if (bases := references.scalar(process, "CDPATH")) and name.partition("/")[0] not in ("", ".", ".."):
        charge_for_splitting(process, bases, ":")
        for base in bases.split(":"):
            process.budget.step()
            if isinstance(process.fs.find(process.path(posixpath.join(base, name))), Directory):
                return posixpath.join(base, name), bool(base)
    return name, False


def run_pwd(process: Process, args: list[str]) -> int:
    options, path = _PWD.parse(args), process.cwd
    # The program in /usr/bin resolves links unless it is told not to.
    if _is_physical(process, options) or (process.in_program and "L" not in options):
        process.fs.stat(path)
        path = process.fs.real_path(path)
    process.stdout.write(f"{path}\n")
    return 0


def _stack(process: Process) -> list[str]:
    stack = [process.cwd, *process.extras.directories]
    process.budget.charge(words_size(stack))
    return stack


def _position(stack: list[str], text: str) -> int:
    index = int(text[1:]) if text[0] == "+" else len(stack) - 1 - int(text[1:])
    if not 0 <= index < len(stack):
        raise CommandError(f"{text}: directory stack index out of range")
    return index


def _stack_operand(args: list[str]) -> tuple[str | None, bool]:
    """The one operand of `pushd` or `popd`, and whether `-n` forbids changing directory."""
    rest = [arg for arg in args if arg != "-n"]
    if rest and rest[0][:1] in ("-", "+") and rest[0] not in ("-", "--") and not _POSITION.fullmatch(rest[0]):
        raise CommandError(f"{rest[0]}: invalid number", 2)
    rest = operands(rest)
    if len(rest) > 1:
        raise CommandError("too many arguments")
    return rest[0] if rest else None, "-n" in args


def _set_stack(process: Process, stack: list[str], *, enter_top: bool) -> int:
    if enter_top:
        run_cd(process, ["--", stack[0]])
    process.extras = process.extras._replace(directories=tuple(stack[1:]))
    return run_dirs(process, [])


def run_pushd(process: Process, args: list[str]) -> int:
    (name, stay), stack = _stack_operand(args), _stack(process)
    if name is None:
        if stay:
            return 0
        if len(stack) < 2:
            raise CommandError("no other directory")
        stack[:2] = stack[1], stack[0]
    elif _POSITION.fullmatch(name):
        index = _position(stack, name)
        stack = stack[index:] + stack[:index]
    else:
        stack.insert(stay, name)
    return _set_stack(process, stack, enter_top=not stay)


def run_popd(process: Process, args: list[str]) -> int:
    (name, stay), stack = _stack_operand(args), _stack(process)
    if name is not None and not _POSITION.fullmatch(name):
        raise CommandError(f"{name}: invalid argument", 2)
    if len(stack) < 2:
        raise CommandError("directory stack empty")
    index = _position(stack, name or "+0") or int(stay)
    del stack[index]
    return _set_stack(process, stack, enter_top=not index)


def run_dirs(process: Process, args: list[str]) -> int:
    options = _DIRS.parse([arg for arg in args if not _POSITION.fullmatch(arg)])
    if options.operands:
        raise CommandError(f"{options.operands[0]}: invalid option", 2)
    if "c" in options:
        process.extras = process.extras._replace(directories=())
        return 0
    stack, home = _stack(process), references.scalar(process, "HOME")
    if home and home != "/" and "l" not in options:
        stack = [f"~{path[len(home) :]}" if f"{path}/".startswith(f"{home}/") else path for path in stack]
    shown = [_position(stack, arg) for arg in args if _POSITION.fullmatch(arg)][-1:] or range(len(stack))
    entries = [f"{index:2}  {stack[index]}" if "v" in options else stack[index] for index in shown]
    process.stdout.write(("\n" if "v" in options or "p" in options else " ").join(entries) + "\n")
    return 0
