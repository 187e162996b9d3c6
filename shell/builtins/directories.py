"""`cd`, `pwd`, the directory stack and `umask`."""

import errno
import posixpath
import re

from shell.builtins.arguments import builtin_options, operands
from shell.errors import CommandError
from shell.expand import references
from shell.fs import Directory
from shell.interp.processes import Process
from shell.state.variables import EXPORT
from shell.streams import os_error

_CD = builtin_options("L P e")
_PWD = builtin_options("L P")
_DIRS = builtin_options("c l p v")
_UMASK = builtin_options("p S")
_POSITION = re.compile(r"[-+][0-9]{1,9}")
_MASK_CLAUSE = re.compile(r"([ugoa]*)([-+=])([rwx]*)")
_CLASS_BITS = {"u": 0o700, "g": 0o070, "o": 0o007, "a": 0o777}
_PERMISSION_BITS = {"r": 0o444, "w": 0o222, "x": 0o111}


def _enter(process: Process, name: str, *, physical: bool = False) -> None:
    given = process.path(name or ".")
    path = "/" + posixpath.normpath(given).lstrip("/")
    try:
        if physical or "physical" in process.options or process.fs.find(given) is None or not process.fs.find(path):
            path = process.fs.real_path(given)
        node = process.fs.stat(path)
        if not isinstance(node, Directory) or not node.mode & 0o100:
            raise os_error(errno.EACCES if isinstance(node, Directory) else errno.ENOTDIR)
    except OSError as error:
        raise CommandError(f"{name}: {error.strerror}") from None
    previous, process.cwd = process.cwd, path
    references.assign(process, "OLDPWD", previous)
    references.assign(process, "PWD", path)
    process.variables.attributes.setdefault("OLDPWD", EXPORT)


def run_cd(process: Process, args: list[str]) -> int:
    options = _CD.parse(args)
    if len(options.operands) > 1:
        raise CommandError("too many arguments")
    name = options.operands[0] if options.operands else None
    announce = name == "-"
    if name is None or announce:
        variable = "OLDPWD" if announce else "HOME"
        name = references.scalar(process, variable)
        if name is None:
            raise CommandError(f"{variable} not set")
    elif name.partition("/")[0] not in ("", ".", ".."):
        for base in (references.scalar(process, "CDPATH") or "").split(":"):
            if isinstance(process.fs.find(process.path(posixpath.join(base, name))), Directory):
                name, announce = posixpath.join(base, name), bool(base)
                break
    _enter(process, name, physical=options.last_of("L", "P") == "P")
    if announce:
        process.stdout.write(f"{process.cwd}\n")
    return 0


def run_pwd(process: Process, args: list[str]) -> int:
    physical = _PWD.parse(args).last_of("L", "P") == "P"
    process.stdout.write(f"{process.fs.real_path(process.cwd) if physical else process.cwd}\n")
    return 0


def _stack(process: Process) -> list[str]:
    return [process.cwd, *process.extras.directories]


def _position(stack: list[str], text: str) -> int:
    index = int(text[1:]) if text[0] == "+" else len(stack) - 1 - int(text[1:])
    if not 0 <= index < len(stack):
        raise CommandError(f"{text}: directory stack index out of range")
    return index


def _stack_operand(args: list[str]) -> tuple[str | None, bool]:
    """The one operand of `pushd` or `popd`, and whether `-n` forbids changing directory."""
    rest = [arg for arg in args if arg != "-n"]
    if rest and rest[0][:1] == "-" and rest[0] not in ("-", "--") and not _POSITION.fullmatch(rest[0]):
        raise CommandError(f"{rest[0]}: invalid number", 2)
    rest = operands(rest)
    if len(rest) > 1:
        raise CommandError("too many arguments")
    return rest[0] if rest else None, "-n" in args


def _restack(process: Process, stack: list[str], *, enter_top: bool) -> int:
    if enter_top:
        _enter(process, stack[0])
    process.extras = process.extras._replace(directories=tuple(stack[1:]))
    return run_dirs(process, [])


def run_pushd(process: Process, args: list[str]) -> int:
    (name, stay), stack = _stack_operand(args), _stack(process)
    if name is None:
        if len(stack) < 2:
            raise CommandError("no other directory")
        stack[:2] = stack[1], stack[0]
    elif _POSITION.fullmatch(name):
        index = _position(stack, name)
        stack = stack[index:] + stack[:index]
    else:
        stack.insert(stay, references.scalar(process, "OLDPWD") or "" if name == "-" else name)
    return _restack(process, stack, enter_top=not stay)


def run_popd(process: Process, args: list[str]) -> int:
    (name, stay), stack = _stack_operand(args), _stack(process)
    if name is not None and not _POSITION.fullmatch(name):
        raise CommandError(f"{name}: invalid argument", 2)
    if len(stack) < 2:
        raise CommandError("directory stack empty")
    index = _position(stack, name or "+0") or int(stay)
    del stack[index]
    return _restack(process, stack, enter_top=not index)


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


def run_umask(process: Process, args: list[str]) -> int:
    options, mask = _UMASK.parse(args), process.extras.umask
    if options.operands:
        mask = _new_mask(mask, options.operands[0])
        process.extras = process.extras._replace(umask=mask)
    if "S" in options:
        allowed = {
            who: [what for what, bits in _PERMISSION_BITS.items() if bits & _CLASS_BITS[who] & ~mask] for who in "ugo"
        }
        text = ",".join(f"{who}={''.join(letters)}" for who, letters in allowed.items())
        process.stdout.write(f"{'umask -S ' * ('p' in options)}{text}\n")
    elif not options.operands:
        process.stdout.write(f"{'umask ' * ('p' in options)}{mask:04o}\n")
    return 0


def _new_mask(mask: int, text: str) -> int:
    if re.fullmatch("[0-7]{1,4}", text):
        return int(text, 8) & 0o777
    for clause in text.split(","):
        if (match := _MASK_CLAUSE.fullmatch(clause)) is None:
            raise CommandError(f"{text}: invalid mode")
        who = sum(_CLASS_BITS[letter] for letter in {*match[1]}) if match[1] and "a" not in match[1] else 0o777
        bits = who & sum(_PERMISSION_BITS[letter] for letter in {*match[3]})
        mask = mask | bits if match[2] == "-" else (mask | who if match[2] == "=" else mask) & ~bits
    return mask
