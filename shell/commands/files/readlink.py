"""readlink: where a link points."""

import errno

from shell.commands.helpers.filters import terminator
from shell.commands.helpers.paths import canonical
from shell.commands.helpers.trees import Report, required_operands
from shell.context import Context
from shell.fs import Symlink
from shell.options import Options
from shell.streams import os_error

_OPTIONS = Options(
    "f|canonicalize e|canonicalize-existing m|canonicalize-missing n|no-newline q|s|quiet|silent v|verbose z|zero"
)


def run_readlink(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    names, mode = required_operands(options), options.last_of("f", "e", "m")
    end = "" if "n" in options and len(names) == 1 else terminator(options)
    with Report(context, quiet=options.last_of("q", "v") != "v") as report:
        for name in report.each(names):
            try:
                report.write((canonical(context, name, mode) if mode else _link_target(context, name)) + end)
            except OSError as error:
                report.fail(f"{name}: {error.strerror}")
    return report.status


def _link_target(context: Context, name: str) -> str:
    node = context.fs.stat(context.path(name), follow=False)
    if not isinstance(node, Symlink):
        raise os_error(errno.EINVAL)
    return node.target
