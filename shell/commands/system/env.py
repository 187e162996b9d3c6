"""env: lists the environment, or runs a command in a changed one."""

import errno
import re
import shlex
from collections.abc import Mapping

from shell.context import Context
from shell.errors import CommandError
from shell.fs.nodes import Directory
from shell.options import Options, Parsed
from shell.streams import os_error

_ENV_FAILED = 125
_LONGEST_SPLIT = 4096

_OPTIONS = Options("i|ignore-environment u|unset= C|chdir= 0|null S|split-string=", permute=False, status=_ENV_FAILED)


def run_env(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    if "S" in options:
        options = _OPTIONS.parse(_with_string_split(options))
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
        list_variables(context, variables, "\0" if "0" in options else "\n")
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


def list_variables(context: Context, variables: Mapping[str, str], end: str) -> None:
    for name, value in variables.items():
        context.stdout.write(f"{name}={value}{end}")
