"""What fold, expand and unexpand share. Like GNU's, they count bytes as columns."""

from bisect import bisect_right
from collections.abc import Callable, Iterator

from shell.budget import Budget
from shell.commands.helpers.filters import BATCH, charge_pieces, narrow, natural, widen
from shell.context import Context, Inputs
from shell.errors import CommandError
from shell.options import Parsed


def rewrite_blocks(context: Context, options: Parsed, rewrite: Callable[[str], str]) -> int:
    inputs = Inputs(context, options.operands)
    for _, stream in inputs:
        for block in stream.blocks(context.budget):
            context.stdout.write(widen(rewrite(narrow(block))))
    return inputs.status


class TabStops:
    """`4` is a stop every four columns. A list such as `4,10` may end in `/8` or `+8`, which repeat."""

    def __init__(self, texts: list[str]) -> None:
        items = " ".join(texts).replace(",", " ").split() or ["8"]
        self.every = self.origin = 0
        if len(items) == 1 or items[-1][0] in "/+":
            last = items.pop()
            self.every = natural(last.removeprefix("/"), "invalid tab size", 1)
            self.origin = natural(items[-1], "invalid tab size", 1) if items and last[0] == "+" else 0
        self.listed = [natural(item, "invalid tab size", 1) for item in items]
        if self.listed != sorted(set(self.listed)):
            raise CommandError("tab sizes must be ascending")

    def after(self, column: int) -> int | None:
        if self.listed and column < self.listed[-1]:
            return self.listed[bisect_right(self.listed, column)]
        return column + self.every - (column - self.origin) % self.every if self.every else None


def each_line(budget: Budget, rewrite: Callable[[str], Iterator[str]], block: str) -> str:
    parts = []
    charge_pieces(budget, block, " \t\b")
    for line in block.split("\n"):
        for part in rewrite(line):
            parts.append(part)
            if not len(parts) % BATCH:
                budget.checkpoint()
        parts.append("\n")
    return "".join(parts[:-1])
