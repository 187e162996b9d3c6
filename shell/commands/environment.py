"""env, printenv and which."""

import errno
import re
import shlex
from collections.abc import Mapping

from shell.context import Context
from shell.errors import CommandError
from shell.fs.nodes import Directory, File
from shell.options import Options, Parsed
from shell.streams import os_error

_ENV_FAILED = 125
_LONGEST_SPLIT = 4096

_ENV = Options("i|ignore-environment u|unset= C|chdir= 0|null S|split-string=", permute=False, status=_ENV_FAILED)
_PRINTENV = Options("0|null", permute=False, status=2)
_WHICH = Options("a s", permute=False, status=2)


def run_env(context: Context, args: list[str]) -> int:
    options = _ENV.parse(args)
    if "S" in options:
        options = _ENV.parse(_with_string_split(options))
    words = options.operands
    start = int(words[:1] == ["-"])
    variables = {} if start or "i" in options else dict(context.environment())
    for name in options.all("u"):
        if not name or "=" in name:
            raise CommandError(f"cannot unset '{name}': Invalid argument", _ENV_FAILED)
        variables.pop(name, None)
    while start < len(words) and "=" in words[start]:
        name, _, value = words[start].partition("=")
        variables[name] = value
        start += 1

    argv, directory = words[start:], options.get("C")
    if not argv:
        if directory is not None:
            raise CommandError("must specify command with --chdir (-C)", _ENV_FAILED)
        _list(context, variables, "\0" if "0" in options else "\n")
        return 0
    if "0" in options:
        raise CommandError("cannot specify --null (-0) with command", _ENV_FAILED)
    cwd = None if directory is None else _directory(context, directory)
    return context.finish(context.start(argv, environment=variables, cwd=cwd))


def _with_string_split(options: Parsed) -> list[str]:
    """The arguments, with each `-S` replaced by its words."""
    args = []
    for key, value in options.ordered:
        if key != "S":
            args += [f"-{key}", value] if key in "uC" else [f"-{key}"]
        elif len(value) > _LONGEST_SPLIT or re.search(r"[$\\]|(?:^|\s)-S", value):
            raise CommandError("-S supports only a short string of words and quotes, with no $ or \\", _ENV_FAILED)
        else:
            try:
                args += shlex.split(value)
            except ValueError:
                raise CommandError("no terminating quote in -S string", _ENV_FAILED) from None
    return args + options.operands


def _directory(context: Context, name: str) -> str:
    path = context.path(name)
    try:
        if not isinstance(context.fs.stat(path), Directory):
            raise os_error(errno.ENOTDIR)
        return context.fs.real_path(path)
    except OSError as error:
        raise CommandError(f"cannot change directory to '{name}': {error.strerror}", _ENV_FAILED) from None


def _list(context: Context, variables: Mapping[str, str], end: str) -> None:
    context.stdout.write("".join([f"{name}={value}{end}" for name, value in variables.items()]))


def run_printenv(context: Context, args: list[str]) -> int:
    options = _PRINTENV.parse(args)
    end = "\0" if "0" in options else "\n"
    if not options.operands:
        _list(context, context.environment(), end)
    status = 0
    for name in options.operands:
        if (value := context.getenv(name)) is None:
            status = 1
        else:
            context.stdout.write(value + end)
    return status


def run_which(context: Context, args: list[str]) -> int:
    options = _WHICH.parse(args)
    status = 0 if options.operands else 1
    for name in options.operands:
        context.budget.checkpoint()
        first = context.which(name)
        if first is None:
            status = 1
        elif "s" not in options:
            others = _executables_on_path(context, name) if "a" in options and "/" not in name else []
            context.stdout.write("\n".join(dict.fromkeys([first, *others])) + "\n")
    return status


def _executables_on_path(context: Context, name: str) -> list[str]:
    found = []
    for directory in (context.getenv("PATH") or "").split(":"):
        context.budget.checkpoint()
        path = f"{directory or '.'}/{name}"
        node = context.fs.find(context.path(path))
        if isinstance(node, File) and node.mode & 0o100:
            found.append(path)
    return found
