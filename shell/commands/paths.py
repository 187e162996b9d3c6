"""basename, dirname, realpath and readlink."""

import errno
import posixpath
import re

from shell.commands.filters import at_most, terminator
from shell.commands.trees import Report, base_name, directory_name, joined, required_operands
from shell.context import Context
from shell.fs import Symlink
from shell.options import Options, Parsed
from shell.streams import os_error

_BASENAME = Options("a|multiple s|suffix= z|zero", permute=False)
_DIRNAME = Options("z|zero")
_REALPATH = Options(
    "e|canonicalize-existing m|canonicalize-missing L|logical P|physical q|quiet s|strip|no-symlinks z|zero "
    "relative-to= relative-base="
)
_READLINK = Options(
    "f|canonicalize e|canonicalize-existing m|canonicalize-missing n|no-newline q|s|quiet|silent v|verbose z|zero"
)
_MOST_LINKS = 40
_DOTS = re.compile(r"/(?=\.\.(?:/|$))")


def run_basename(context: Context, args: list[str]) -> int:
    options = _BASENAME.parse(args)
    paths, suffix, end = required_operands(options), options.get("s"), terminator(options)
    if suffix is None and "a" not in options:
        paths, suffix = paths[:1], "".join(at_most(2, paths)[1:])
    context.stdout.write("".join([(name.removesuffix(suffix or "") or name) + end for name in map(base_name, paths)]))
    return 0


def run_dirname(context: Context, args: list[str]) -> int:
    options = _DIRNAME.parse(args)
    end = terminator(options)
    context.stdout.write("".join([directory_name(path) + end for path in required_operands(options)]))
    return 0


def run_realpath(context: Context, args: list[str]) -> int:
    options = _REALPATH.parse(args)
    names = required_operands(options)
    with Report(context, quiet="q" in options) as report:
        origins: dict[str, str] = {}
        for key in ("relative-to", "relative-base"):
            if (name := options.get(key)) is not None:
                try:
                    origins[key] = _resolved(context, name, options)
                except OSError as error:
                    report.fail(f"{name}: {error.strerror}")
                    return 1
        base = origins.get("relative-base", "/")
        origin = origins.get("relative-to") or origins.get("relative-base")
        for name in report.each(names):
            try:
                path = _resolved(context, name, options)
            except OSError as error:
                report.fail(f"{name}: {error.strerror}")
                continue
            if origin is not None and is_within(origin, base) and is_within(path, base):
                path = posixpath.relpath(path, origin)
            report.write(path + terminator(options))
    return report.status


def run_readlink(context: Context, args: list[str]) -> int:
    options = _READLINK.parse(args)
    names, mode = required_operands(options), options.last_of("f", "e", "m")
    end = "" if "n" in options and len(names) == 1 else terminator(options)
    with Report(context, quiet=options.last_of("q", "v") != "v") as report:
        for name in report.each(names):
            try:
                report.write((canonical(context, name, mode) if mode else _link_target(context, name)) + end)
            except OSError as error:
                report.fail(f"{name}: {error.strerror}")
    return report.status


def is_within(path: str, directory: str) -> bool:
    return joined(path, "").startswith(joined(directory, ""))


def _link_target(context: Context, name: str) -> str:
    node = context.fs.stat(context.path(name), follow=False)
    if not isinstance(node, Symlink):
        raise os_error(errno.EINVAL)
    return node.target


def _resolved(context: Context, name: str, options: Parsed) -> str:
    mode, links = options.last_of("e", "m") or "f", options.last_of("s", "L", "P")
    if name and links in ("s", "L"):
        for dots in _DOTS.finditer(name) if mode != "m" else ():
            context.budget.checkpoint()
            context.fs.stat(_tidied(context, name[: dots.end()]) + "/")
        name = _tidied(context, name)
        if links == "s":
            if mode == "e":
                context.fs.stat(name)
            return name
    return canonical(context, name, mode)


def _tidied(context: Context, name: str) -> str:
    """Absolute and without dots, whatever links it passes through."""
    return "/" + posixpath.normpath(context.path(name)).lstrip("/")


def canonical(context: Context, name: str, mode: str) -> str:
    """The path without links or dots. In mode `e` all of it must exist, in `f` all but the last part, in `m` none."""
    fs, path = context.fs, context.path(name)
    if mode == "e":
        fs.stat(path)
    try:
        return fs.real_path(path)
    except OSError as error:
        if mode != "m" or not name or error.errno == errno.ENAMETOOLONG:
            raise
    pending, resolved, links = path.split("/")[::-1], "/", 0
    while pending:
        context.budget.checkpoint()
        candidate = posixpath.normpath(joined(resolved, pending.pop()))
        node = fs.find(candidate, follow=False)
        if isinstance(node, Symlink) and links < _MOST_LINKS:
            links += 1
            pending += node.target.split("/")[::-1]
            resolved = "/" if node.target.startswith("/") else resolved
        else:
            resolved = candidate
    return resolved
