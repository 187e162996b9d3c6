"""tsort: puts items in an order that keeps each given pair in order."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable

from shell.commands.helpers.filters import (
    at_most,
    batches,
    charge_pieces,
    map_batches,
    open_or_fail,
    terminated,
)
from shell.commands.sort.keys import whole_line
from shell.commands.sort.ordering import Ordering
from shell.context import Context
from shell.costs import STRING_COST, text_size
from shell.errors import CommandError
from shell.options import Options

_OPTIONS = Options("")
_ITEM = re.compile(r"[^ \t\n]+")


def run_tsort(context: Context, args: list[str]) -> int:
    (name,) = at_most(1, _OPTIONS.parse(args).operands) or ["-"]
    budget = context.budget
    with budget.holding() as hold:
        items = _read_items(context, name, hold)
        if len(items) % 2:
            raise CommandError(f"{name}: input contains an odd number of tokens")
        followers: defaultdict[str, list[str]] = defaultdict(list)
        blockers: Counter[str] = Counter()
        for batch in batches(budget, items):
            for first, second in zip(batch[::2], batch[1::2], strict=True):
                blockers[first] += 0
                if first != second:
                    followers[first].append(second)
                    blockers[second] += 1
        free = map_batches(budget, lambda batch: [item for item in batch if not blockers[item]], list(blockers))
        order = Ordering(budget, [whole_line("")], None, "\n").sorted(free)
        for item in order:  # It grows as items come free.
            budget.checkpoint()
            for follower in reversed(followers.pop(item, [])):
                blockers[follower] -= 1
                if not blockers[follower]:
                    order.append(follower)
        context.stdout.write(terminated(order))
    if len(order) < len(blockers):
        stuck = " ".join([item for item, count in blockers.items() if count][:20])
        raise CommandError(f"{name}: input contains a loop, among: {stuck}")
    return 0


def _read_items(context: Context, name: str, hold: Callable[[int], None]) -> list[str]:
    items: list[str] = []
    with open_or_fail(context, name) as stream:
        for block in stream.blocks(context.budget):
            charge_pieces(context.budget, block, " \t")
            found = _ITEM.findall(block)
            hold(text_size(block) + 4 * STRING_COST * len(found))
            items += found
    return items
