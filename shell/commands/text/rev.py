"""rev: reverses each line."""

from shell.context import Context, Inputs
from shell.options import Options

_OPTIONS = Options("")


def run_rev(context: Context, args: list[str]) -> int:
    inputs = Inputs(context, _OPTIONS.parse(args).operands, "cannot open {}")
    for _, stream in inputs:
        for block in stream.blocks(context.budget):
            context.stdout.write("\n".join(block[::-1].split("\n")[::-1]))
    return inputs.status
