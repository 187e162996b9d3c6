"""The `help` and `discover` commands, for finding a tool among many from inside a script."""

from __future__ import annotations

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import fields
from functools import cached_property
from typing import NamedTuple

from scripted_tool.definition import Tool, ToolDef
from scripted_tool.prompt.notation import category_of, one_liner, tool_help, usage
from scripted_tool.prompt.remarks import instructions
from scripted_tool.support.spelling import command_key, nearest
from scripted_tool.support.text import clipped, shown
from shell import BUILTIN_NAMES, PROGRAM_NAMES, Budget, Command, CommandError, Context, Options, Parsed

_HELP_OPTIONS = Options("json", status=2)
_DISCOVER_OPTIONS = Options("json tag= category= categories limit|n= all", status=2)
_DISCOVER_LIMIT = 20
_HELP_LIMIT = 100
_QUERY_LENGTH = 2000

_HUMP = re.compile(r"[A-Z](?<=[a-z0-9][A-Z])")
_ENDING = re.compile(rb"(?<=...)(?:ies|ing|ed|es|(?<!s)s|y)$")
_PUNCTUATION = bytes(code for code in range(1, 128) if not chr(code).isalnum())
_TO_SPACES = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))
_FILLERS = frozenset((b"a", b"an", b"and", b"by", b"for", b"in", b"of", b"on", b"or", b"the", b"to", b"with"))


def commands(
    definitions: Iterable[ToolDef], tools: Sequence[Tool] = (), notices: Sequence[str] = ()
) -> dict[str, Command]:
    """`help` also shows the instructions of `tools`, and the `notices`."""
    catalog = _Catalog(tuple(definitions), tools, notices)
    return {"help": catalog.run_help, "discover": catalog.run_discover}


class _Field(NamedTuple):
    """One searchable part of every tool."""

    weight: float
    texts: list[bytes]


def _searchable(texts: Iterable[str], *, identifiers: bool) -> list[bytes]:
    """Each text in lower case, with a space around every word. Joining them makes this a few C calls in all."""
    joined = " \0 ".join([text.replace("\0", " ") for text in texts])
    if identifiers:
        joined = _HUMP.sub(lambda hump: f" {hump[0]}", joined)
    return f" {joined} ".lower().encode(errors="replace").translate(_TO_SPACES).split(b"\0")


def _needle(word: bytes) -> bytes:
    """What finds a word in any of its forms: `orders` finds `order` and `ordering`."""
    if not word.isascii():
        return word  # Its script may not put spaces between words.
    return b" %b " % word if len(word) < 3 else b" " + _ENDING.sub(b"", word)


class _Catalog:
    def __init__(self, definitions: Sequence[ToolDef], tools: Sequence[Tool], notices: Sequence[str]) -> None:
        self.definitions = definitions
        self.tools = tools
        self.notices = notices

    @cached_property
    def by_name(self) -> dict[str, ToolDef]:
        return {command_key(tool.name): tool for tool in self.definitions}

    @cached_property
    def index(self) -> list[_Field]:
        """Heaviest first. The first holds the names."""
        tools = self.definitions
        labels = (" ".join((tool.category or "", *tool.tags)) for tool in tools)
        flags = (" ".join(tool.input_schema.get("properties", ())) for tool in tools)
        return [
            _Field(4, _searchable((tool.name for tool in tools), identifiers=True)),
            _Field(2, _searchable(labels, identifiers=False)),
            _Field(1.5, _searchable((tool.description for tool in tools), identifiers=False)),
            _Field(0.5, _searchable(flags, identifiers=True)),
        ]

    def run_help(self, context: Context, args: list[str]) -> int:
        options = _HELP_OPTIONS.parse(args)
        if not options.operands:
            self.show(context, self.definitions, options, _HELP_LIMIT)
        for name in options.operands:
            context.budget.checkpoint()
            tool = self.named(name)
            text = json.dumps(_in_full(tool), ensure_ascii=False) if "json" in options else tool_help(tool)
            context.stdout.write(text.rstrip("\n") + "\n")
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
        tools = self.ranked(query, context.budget) if query and self.definitions else self.definitions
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
        if name in BUILTIN_NAMES or name in PROGRAM_NAMES:
            raise CommandError(f"{name} is not a tool; it works as in bash on Linux")
        if name in ("help", "discover"):
            raise CommandError(f"{name} is not a tool; see {name} --help")
        guess = nearest(name, (tool.name for tool in self.definitions))
        advice = f"did you mean {guess}?" if guess else "search with: discover WORDS"
        raise CommandError(f"no tool is named {shown(name)}; {advice}")

    def require(self, kind: str, wanted: str, known: set[str]) -> None:
        if wanted.lower() not in map(str.lower, known):
            guess = nearest(wanted, known)
            advice = (
                f"did you mean {guess}?" if guess else f"there are: {clipped(', '.join(sorted(known)), 500) or 'none'}"
            )
            raise CommandError(f"no tool has the {kind} {shown(wanted)}; {advice}")

    def ranked(self, query: str, budget: Budget) -> list[ToolDef]:
        """The tools that match any word. A word counts for more the rarer it is, and most in a name."""
        words = dict.fromkeys(_searchable([query[:_QUERY_LENGTH]], identifiers=True)[0].split())
        scores: dict[int, float] = {}
        for word in [word for word in words if word not in _FILLERS] or words:
            weights = self.matches(word)
            rarity = math.log(2 + len(self.definitions) / (len(weights) or 1))
            for position, weight in weights.items():
                scores[position] = scores.get(position, 0) + weight * rarity
            budget.checkpoint()
        # Of equal matches, the shorter name has less in it that was not asked for.
        order = sorted(scores, key=lambda position: (-scores[position], len(self.index[0].texts[position]), position))
        return [self.definitions[position] for position in order]

    def matches(self, word: bytes) -> dict[int, float]:
        """From the position of each tool that has the word to the weight of its best match."""
        needle, whole = _needle(word), b" %b " % word
        weights: dict[int, float] = {}
        for weight, texts in reversed(self.index):
            found = [position for position, text in enumerate(texts) if text.find(needle) >= 0]
            weights.update({at: weight * 1.25 if texts[at].find(whole) >= 0 else weight for at in found})
        return weights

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
            context.complain(f"{count}\n")
        else:
            context.stdout.write("".join(f"{one_liner(tool)}\n" for tool in listed) + f"{count}\n")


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
