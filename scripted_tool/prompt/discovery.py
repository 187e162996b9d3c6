"""The `help` and `discover` commands, for finding a tool among many from inside a script."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import fields
from functools import cached_property

from scripted_tool.definition import Tool, ToolDef
from scripted_tool.prompt.notation import category_of, one_liner, usage
from scripted_tool.prompt.remarks import instructions
from scripted_tool.prompt.search import Index
from scripted_tool.prompt.tool_help import flag_help, full_help, result_help, tool_help
from scripted_tool.support.spelling import command_key, nearest
from scripted_tool.support.text import clipped, shown
from shell import BUILTIN_NAMES, PROGRAM_NAMES, Command, CommandError, Context, Options, Parsed

_HELP_OPTIONS = Options("json flag= result=? full", status=2)
_DISCOVER_OPTIONS = Options("json tag= category= categories limit|n= all", status=2)
_DISCOVER_LIMIT = 20
_HELP_LIMIT = 100


def commands(
    definitions: Iterable[ToolDef], tools: Sequence[Tool] = (), notices: Sequence[str] = ()
) -> dict[str, Command]:
    """`help` also shows the instructions of `tools`, and the `notices`."""
    catalog = _Catalog(tuple(definitions), tools, notices)
    return {"help": catalog.run_help, "discover": catalog.run_discover}


class _Catalog:
    def __init__(self, definitions: Sequence[ToolDef], tools: Sequence[Tool], notices: Sequence[str]) -> None:
        self.definitions = definitions
        self.tools = tools
        self.notices = notices
        self.index = Index(definitions)

    @cached_property
    def by_name(self) -> dict[str, ToolDef]:
        return {command_key(tool.name): tool for tool in self.definitions}

    def run_help(self, context: Context, args: list[str]) -> int:
        options = _HELP_OPTIONS.parse(args)
        if not options.operands:
            self.show(context, self.definitions, options, _HELP_LIMIT)
        for name in options.operands:
            context.budget.checkpoint()
            tool = self.named(name)
            context.stdout.write(_help(tool, options).rstrip("\n") + "\n")
        if "json" not in options:
            named = set(map(command_key, options.operands))
            tools = [tool for tool in self.tools if not named or command_key(tool.definition.name) in named]
            context.stdout.write(
                "".join(f"{line}\n" for line in (*instructions(tools), *(() if named else self.notices)))
            )
        return 0

    def run_discover(self, context: Context, args: list[str]) -> int:
        options = _DISCOVER_OPTIONS.parse(args)
        query = " ".join(options.operands)
        tools = self.index.ranked(query, context.budget.checkpoint) if query and self.definitions else self.definitions
        for tag in options.all("tag"):
            self.require("tag", tag, {each for tool in self.definitions for each in tool.tags})
            tools = [tool for tool in tools if tag.lower() in map(str.lower, tool.tags)]
            context.budget.checkpoint()
        if categories := {category.lower() for category in options.all("category")}:
            known = set(map(category_of, self.definitions))
            for category in sorted(categories):
                self.require("category", category, known)
            tools = [tool for tool in tools if category_of(tool).lower() in categories]
        if "categories" in options:
            _show_categories(context, tools, options)
        else:
            self.show(context, tools, options, _DISCOVER_LIMIT)
        return 0

    def named(self, name: str) -> ToolDef:
        if tool := self.by_name.get(command_key(name)):
            return tool
        if name in BUILTIN_NAMES:
            raise CommandError(f"{name} is not a tool; it works as in bash on Linux")
        if name in PROGRAM_NAMES or name in ("help", "discover", "attach"):
            raise CommandError(f"{name} is not a tool; see {name} --help")
        guess = self.index.guess(name)
        advice = f"did you mean {guess}?" if guess else "search with: discover WORDS"
        raise CommandError(f"no tool is named {shown(name)}; {advice}")

    def require(self, kind: str, wanted: str, known: set[str]) -> None:
        if wanted.lower() not in map(str.lower, known):
            guess = nearest(wanted, known)
            advice = (
                f"did you mean {guess}?" if guess else f"there are: {clipped(', '.join(sorted(known)), 500) or 'none'}"
            )
            raise CommandError(f"no tool has the {kind} {shown(wanted)}; {advice}")

    def show(self, context: Context, tools: Sequence[ToolDef], options: Parsed, usual_limit: int) -> None:
        as_json = "json" in options
        # JSON goes to a filter, which must not get a part for the whole.
        listed = tools[: _limit(options, None if as_json else usual_limit)]
        count = f"{len(listed)} of {len(self.definitions)} tools"
        if len(listed) < len(tools):
            count += f" ({len(tools)} match; narrow with discover WORDS, --category or --tag, or add --all to discover)"
        elif not tools:
            count += " (try other words, or discover --categories)"
        if as_json:
            entries = []
            for tool in listed:
                context.budget.checkpoint()
                entries.append(_in_brief(tool))
            context.stdout.write(json.dumps(entries, ensure_ascii=False) + "\n")
            context.inform(f"{count}\n")
        else:
            context.stdout.write("".join(f"{one_liner(tool)}\n" for tool in listed) + f"{count}\n")


def _help(tool: ToolDef, options: Parsed) -> str:
    if "json" in options:
        return json.dumps(_in_full(tool), ensure_ascii=False)
    parts = [flag_help(tool, name) for name in options.all("flag")]
    parts += [result_help(tool, path or "") for path in options.all("result")]
    return "".join(parts) or (full_help(tool) if "full" in options else tool_help(tool))


def _limit(options: Parsed, usual: int | None) -> int | None:
    text = options.get("limit")
    if text is None:
        return None if "all" in options else usual
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise CommandError(f"--limit: {shown(text)} is not a count", 2)
    return int(text)


def _show_categories(context: Context, tools: Sequence[ToolDef], options: Parsed) -> None:
    counts = dict(sorted(Counter(map(category_of, tools)).items()))
    if "json" in options:
        context.stdout.write(json.dumps(counts, ensure_ascii=False) + "\n")
    else:
        context.stdout.write("".join(f"{category} ({count})\n" for category, count in counts.items()))


def _in_brief(tool: ToolDef) -> dict[str, object]:
    return {
        "name": tool.name,
        "description": tool.description,
        "read_only": tool.read_only,
        "category": category_of(tool),
        "tags": tool.tags,
    }


def _in_full(tool: ToolDef) -> dict[str, object]:
    return {field.name: getattr(tool, field.name) for field in fields(tool)} | {"usage": usage(tool)}
