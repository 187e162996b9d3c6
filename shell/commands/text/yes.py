"""yes: repeats a line without end."""

from shell.context import Context
from shell.options import Options
from shell.streams import CHUNK_SIZE

_OPTIONS = Options("")


def run_yes(context: Context, args: list[str]) -> int:
    line = " ".join(_OPTIONS.parse(args).operands or ["y"]) + "\n"
    block = line * (CHUNK_SIZE // 8 // len(line) + 1)
    while True:
        context.stdout.write(block)
        context.budget.checkpoint()
