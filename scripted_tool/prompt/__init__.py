"""The text that tells a model how to use a set of tools. The same tools give the same text, in whatever order."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby

from scripted_tool.definition import FILES, ToolDef
from scripted_tool.limits import Limits
from scripted_tool.prompt.notation import category_of, entry, on_one_line, one_liner, usage
from scripted_tool.prompt.tool_help import full_help, tool_help
from scripted_tool.support.text import clipped
from shell import BUILTIN_NAMES, PROGRAM_NAMES

__all__ = ["DEFAULT_MAX_CHARS", "description", "manual", "system_prompt", "tool_help", "usage"]

#: About 8,000 tokens.
DEFAULT_MAX_CHARS = 32_000
_LEAST_CHARS = 200
#: Past so many tools a model does better to search than to read, so by default it gets only a short overview.
_MOST_TOOLS_LISTED, _OVERVIEW_CHARS = 300, 8_000

_NOTHING_LASTS = "Nothing lasts between scripts: no variables, no files."
_OTHER_NAMES = ("egrep", "fgrep", "gawk", "mawk")
_FIND_TOOLS = (
    "Before calling a tool, read its flags with `help TOOL`. "
    "Search with `discover WORDS [--category NAME] [--tag NAME]`."
)
_RULES = """\
- Flags: `--id 42`, `--on`, `--no-on`, `--list a b`, `--object '{"k":1}'`, or all as `--json '{"id":42}'`. \
`--NAME-file PATH` reads a string. `--dry-run` only validates.
- A result is text or one line of JSON (shape after `->`). You see only what the script prints: filter with jq.
- A failed call or command prints to stderr and fails its pipeline. Unless you test it, the next write stops the script.
- To go on, test it: `x=$(tool | jq …) || x=default`, `if tool; then …`, `tool || true`."""
_SIDE_BY_SIDE = "Run calls side by side with `&` and `wait`, or `xargs -P 8`."
_READS_AHEAD = "A plain loop that only reads overlaps its calls by itself. For others, use `&` and `wait`."
_BRIEF_RULES = """\
Flags: `--id 42`, `--list a b`, or `--json '{"id":42}'`. Filter results with jq, awk, sed, grep and coreutils; \
no network, python or curl. Overlap calls with `&` and `wait`. An untested failure stops writes: use `|| true`."""


def system_prompt(
    name: str,
    short_description: str,
    definitions: Iterable[ToolDef],
    env_names: Iterable[str],
    limits: Limits,
    max_chars: int | None = None,
    notes: Sequence[str] = (),
    reads_ahead: bool = False,
) -> str:
    """Enough to write a right first script. Past `max_chars` it shrinks to one-liners, then to categories."""
    opening = f'# {name}\nCall `{name}` with {{"commands": "<bash script>"}}.'
    return _Prompt(opening, short_description, definitions, env_names, limits, notes, reads_ahead).within(max_chars)


def description(
    name: str,
    short_description: str,
    definitions: Iterable[ToolDef],
    env_names: Iterable[str],
    limits: Limits,
    max_chars: int | None = None,
    notes: Sequence[str] = (),
    reads_ahead: bool = False,
) -> str:
    """The system prompt as a tool's description, which is all that most frameworks show a model."""
    prompt = _Prompt("Runs a bash script.", short_description, definitions, env_names, limits, notes, reads_ahead)
    return prompt.within(max_chars)


def manual(
    name: str,
    short_description: str,
    definitions: Iterable[ToolDef],
    env_names: Iterable[str],
    limits: Limits,
    max_chars: int | None = None,
    notes: Sequence[str] = (),
    reads_ahead: bool = False,
) -> str:
    """Markdown with the help of every tool, however many, unless that passes a given `max_chars`."""
    opening = f"# {name}\nRuns a bash script."
    prompt = _Prompt(opening, short_description, definitions, env_names, limits, notes, reads_ahead)
    pages = "\n\n".join(f"### {tool.name}\n```text\n{full_help(tool)}```" for tool in prompt.tools)
    text = prompt.around(prompt.guide, pages)
    return text if max_chars is None or len(text) <= max_chars else prompt.within(max_chars)


class _Prompt:
    def __init__(
        self,
        opening: str,
        short_description: str,
        definitions: Iterable[ToolDef],
        env_names: Iterable[str],
        limits: Limits,
        notes: Sequence[str],
        reads_ahead: bool,
    ) -> None:
        self.opening = f"{opening} Its commands include the tools below: do the whole job in one script."
        self.about = (short_description or "").strip()
        self.tools = sorted(definitions, key=lambda tool: (category_of(tool), tool.name))
        self.categories = {category: list(tools) for category, tools in groupby(self.tools, category_of)}
        self.variables = " ".join(f"${name}" for name in sorted(env_names))
        self.limits = limits
        self.overlapping = _READS_AHEAD if reads_ahead and limits.max_concurrency > 1 else _SIDE_BY_SIDE
        self.attaching = "" if any(tool.name == "attach" for tool in self.tools) else "`attach FILE…` shows you images."
        self.notes = list(notes) or [_NOTHING_LASTS]

    @cached_property
    def guide(self) -> str:
        limits = self.limits
        hidden = (tool.name for tool in self.tools)
        programs = " ".join(sorted(set(PROGRAM_NAMES).difference(BUILTIN_NAMES, _OTHER_NAMES, hidden)))
        files = f"{limits.max_attachments} files, {limits.max_attached_size / 2**20:.3g} MB"
        facts = [
            self.overlapping,
            f"Commands besides bash's builtins: {programs}. No network, python or curl.",
            self.formats,
            "`help TOOL` and `discover WORDS` describe and find tools.",
            self.attaching and f"Images in results go to {FILES}/. {self.attaching} At most {files}.",
            *self.notes,
            self.variables and f"Variables set for you: {self.variables}",
            f"Limits: {limits.timeout:g} s, {limits.max_tool_calls} tool calls "
            f"({limits.max_write_calls} not read-only).",
        ]
        return _lines(self.opening, self.about, _RULES, *(f"- {fact}" for fact in facts if fact))

    @property
    def formats(self) -> str:
        uses = {"awk": "CSV: `awk --csv`", "yq": "YAML, XML, TOML: `yq -o json` (mikefarah's)"}
        return ". ".join(use for name, use in uses.items() if all(tool.name != name for tool in self.tools)) + "."

    def brief_guide(self, room: int) -> str:
        """What the host wrote is clipped, so that most of the room is left for tools."""
        return _lines(
            self.opening,
            clipped(on_one_line(self.about), room // 6),
            f"{_BRIEF_RULES} {self.attaching}".rstrip(),
            clipped(" ".join(self.notes), room // 5),
            self.variables and clipped(f"Variables: {self.variables}", room // 12),
        )

    @cached_property
    def example(self) -> str:
        # It may load the validator, which `help` and `discover` should not wait for.
        from scripted_tool.prompt.example import example

        script = example(self.tools)
        return script and f"\n\n## Example\n```bash\n{script}\n```"

    def around(self, guide: str, listing: str) -> str:
        return f"{guide}\n\n## Tools\n{listing}{self.example}"

    def within(self, max_chars: int | None) -> str:
        """The fullest form that fits. Detail about the tools is worth more than detail about the shell."""
        default = DEFAULT_MAX_CHARS if len(self.tools) <= _MOST_TOOLS_LISTED else _OVERVIEW_CHARS
        budget = default if max_chars is None else max_chars
        if budget < _LEAST_CHARS:
            raise ValueError(f"max_chars must be {_LEAST_CHARS} or more, not {budget!r}")
        guides = (self.guide, self.brief_guide(budget))
        for preface, write in (((), partial(entry, results={})), ((_FIND_TOOLS,), one_liner)):
            listing = _joined_within(budget, preface, self.listing(write))
            for guide in guides if listing is not None else ():
                if len(text := self.around(guide, listing or "None.")) <= budget:
                    return text
        guide = guides[0] if len(guides[0]) < budget // 3 else guides[1]
        head = f"{guide}\n\n## Tools\n{len(self.tools)} tools. {_FIND_TOOLS}"
        tail = self.example if len(self.example) < budget // 8 else ""
        text = _lines(head, self.overview(budget - len(head) - len(tail) - 1)) + tail
        if len(text) > budget:
            text = f"Runs a bash script, with {len(self.tools)} tools as commands. {_FIND_TOOLS}"
        return text

    def listing(self, write: Callable[[ToolDef], str]) -> Iterator[str]:
        for category, tools in self.categories.items():
            if len(self.categories) > 1:
                yield f"### {on_one_line(category)}"
            yield from map(write, tools)

    def overview(self, room: int) -> str:
        """Each category with its size and its most useful names; failing that, the largest categories."""
        labels = {name: f"{on_one_line(name)} ({len(tools)})" for name, tools in self.categories.items()}
        spare = room - sum(len(label) + 1 for label in labels.values())
        if spare < 0:
            largest = sorted(labels, key=lambda name: -len(self.categories[name]))
            return _as_many_as_fit("Categories (all: `discover --categories`)", [labels[n] for n in largest], room)
        from scripted_tool.prompt.search import usefulness

        lines, weights = {}, {name: len(tools) ** 0.5 for name, tools in self.categories.items()}
        # Smallest first, so that what one leaves of its share goes to the others.
        for name in sorted(labels, key=weights.__getitem__):
            label, share = labels[name], int(spare * weights[name] / sum(weights.values()))
            names = [tool.name for tool in sorted(self.categories[name], key=usefulness)]
            lines[name] = _as_many_as_fit(label, names, len(label) + share)
            spare -= len(lines[name]) - len(label)
            del weights[name]
        return "\n".join(lines[name] for name in labels)


def _lines(*lines: str) -> str:
    return "\n".join(filter(None, lines))


def _joined_within(room: int, *parts: Iterable[str]) -> str | None:
    """The lines as one text, or None as soon as that is too long: the rest are then never written."""
    kept = []
    for part in parts:
        for line in part:
            room -= len(line) + 1
            if room < 0:
                return None
            kept.append(line)
    return "\n".join(kept)


def _as_many_as_fit(label: str, items: Sequence[str], room: int) -> str:
    text = f"{label}: {', '.join(items)}"
    if len(text) <= room:
        return text
    kept = text[: max(0, room - 1)].rpartition(", ")[0]
    return f"{kept}, …" if len(kept) > len(label) else label
