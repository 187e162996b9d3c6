"""realpath: a path without links or dots."""

import posixpath
import re

from shell.commands.helpers.filters import terminator
from shell.commands.helpers.paths import canonical, is_within
from shell.commands.helpers.trees import Report, required_operands
from shell.context import Context
from shell.options import Options, Parsed

_OPTIONS = Options(
    "e|canonicalize-existing m|canonicalize-missing L|logical P|physical q|quiet s|strip|no-symlinks z|zero "
    "relative-to= relative-base="
)
_DOTS = re.compile(r"/(?=\.\.(?:/|$))")


def run_realpath(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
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
