"""find."""

from shell.commands.find.expression import parse_expression
from shell.commands.find.search import Quit, Search
from shell.commands.helpers.trees import Follow, walk
from shell.context import Context
from shell.errors import HelpRequested
from shell.fs import Directory
from shell.options import VERSION


def run_find(context: Context, args: list[str]) -> int:
    if args[:1] == ["--help"]:
        raise HelpRequested("[-H] [-L] [-P] [PATH ...] [EXPRESSION], with the tests and actions of GNU find")
    if args[:1] in (["--version"], ["-version"]):
        raise HelpRequested(VERSION)
    follow, start = Follow.NEVER, 0
    while start < len(args) and args[start] in ("-H", "-L", "-P"):
        follow = Follow(args[start][1])
        start += 1
    start += args[start : start + 1] == ["--"]
    end = start
    while end < len(args) and args[end] not in ("!", "(") and (args[end] == "-" or not args[end].startswith("-")):
        end += 1
    search = Search(context, follow, args[end:])
    with search.report as report, search.files:
        evaluate = parse_expression(search)
        try:
            for top in report.each(args[start:end] or ["."]):
                search.top = top
                for entry in walk(report, top, search.follow, ""):
                    entry.pruned = entry.depth >= search.max_depth
                    is_turn = entry.done == search.contents_first or not isinstance(entry.node, Directory)
                    if is_turn and entry.depth >= search.min_depth:
                        evaluate(entry)
        except Quit:
            pass
        for finish in search.finishers:
            finish()
    return report.status
