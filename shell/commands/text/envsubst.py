"""envsubst: fills in `$NAME` and `${NAME}` from the exported variables."""

import re

from shell.commands.helpers.filters import at_most, charge_pieces, terminated
from shell.context import Context
from shell.costs import text_size
from shell.errors import CommandError
from shell.options import Options

_OPTIONS = Options("v|variables")
_REFERENCE = re.compile(r"\$([A-Za-z_]\w*+|\{[A-Za-z_]\w*+\})", re.ASCII)


def run_envsubst(context: Context, args: list[str]) -> int:
    options, budget = _OPTIONS.parse(args), context.budget
    operands = at_most(1, options.operands)
    listed = [name.strip("{}") for text in operands for name in _REFERENCE.findall(text)]
    if "v" in options:
        if not operands:
            raise CommandError("missing arguments")
        context.stdout.write(terminated(listed))
        return 0
    variables, chosen = context.environment(), set(listed)

    def value(reference: re.Match[str]) -> str:
        name = reference[1].strip("{}")
        text = reference[0] if operands and name not in chosen else variables.get(name, "")
        hold(text_size(text))
        budget.checkpoint()
        return text

    for block in context.stdin.blocks(budget):
        charge_pieces(budget, block, "$")
        with budget.holding() as hold:
            context.stdout.write(_REFERENCE.sub(value, block))
    return 0
