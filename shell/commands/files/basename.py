"""basename: the last part of a path."""

from shell.commands.helpers.filters import at_most, terminator
from shell.commands.helpers.trees import base_name, required_operands
from shell.context import Context
from shell.options import Options

_OPTIONS = Options("a|multiple s|suffix= z|zero", permute=False)


def run_basename(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    paths, suffix, end = required_operands(options), options.get("s"), terminator(options)
    if suffix is None and "a" not in options:
        paths, suffix = paths[:1], "".join(at_most(2, paths)[1:])
    context.stdout.write("".join([(name.removesuffix(suffix or "") or name) + end for name in map(base_name, paths)]))
    return 0
