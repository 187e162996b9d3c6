"""What `help TOOL` prints: everything if that is short, and otherwise an outline whose parts can be expanded."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from scripted_tool.definition import ToolDef
from scripted_tool.params.schema import Shape
from scripted_tool.prompt.notation import (
    Types,
    as_json,
    first_sentence,
    flag,
    flag_lines,
    on_one_line,
    result_type,
    rule_lines,
    usage,
)
from scripted_tool.support.spelling import folded, nearest
from scripted_tool.support.text import clipped
from shell import CommandError

_BRIEF_LENGTH = 3000
#: Of one part that is expanded. It leaves room within the text that a model is shown.
_EXPANDED_LENGTH = 12_000
_DESCRIPTION_LENGTH = 400
_CHOICES_LENGTH = 60
_DEPTHS = (12, 6, 4, 3, 2, 1)


def full_help(tool: ToolDef) -> str:
    return _page(tool, f"Usage: {usage(tool)}", tool.description.strip(), flag_lines(tool), result_type(tool))


def tool_help(tool: ToolDef) -> str:
    """It names every flag, however many there are."""
    return _first_within(_BRIEF_LENGTH, _pages(tool))


def flag_help(tool: ToolDef, path: str) -> str:
    """One flag in full. A dotted name leads into an object."""
    path = path.removeprefix("--")
    return f"{flag(path)} {_expanded(_part(Shape(tool.input_schema), path, 'flag'), for_input=True)}\n"


def result_help(tool: ToolDef, path: str) -> str:
    """The result's shape in full, or that of the member at a dotted path."""
    if not tool.output_schema:
        raise CommandError(f"{tool.name} does not say what it prints")
    return _expanded(_part(Shape(tool.output_schema), path.lstrip("."), "member"), for_input=False) + "\n"


def _pages(tool: ToolDef) -> Iterator[str]:
    """Each is briefer than the last."""
    yield full_help(tool)
    shape, result = Shape(tool.input_schema), Shape(tool.output_schema or {})
    opening = f"Usage: {tool.name} FLAGS"
    description = clipped(on_one_line(tool.description), _DESCRIPTION_LENGTH)
    more = f"\nThis is an outline. For more: help {tool.name} --flag NAME, --result[=MEMBER] or --full\n"
    for width, typed, room in ((80, True, None), (80, False, None), (40, False, None), (0, False, 1000)):
        flags = [_flag_line(name, member, name in shape.required, width) for name, member in shape.properties.items()]
        flags += rule_lines(tool, Types(for_input=True, max_depth=1))
        prints = _outline(result, typed=typed) if tool.output_schema else ""
        yield _page(tool, opening, description, flags, clipped(prints, room or len(prints))) + more


def _page(tool: ToolDef, opening: str, description: str, flags: list[str], prints: str) -> str:
    facts = {
        "Prints": prints,
        "Read-only": "yes" if tool.read_only else "no",
        "Reads stdin": "yes" * tool.reads_stdin,
        "Category": tool.category,
        "Tags": ", ".join(tool.tags),
    }
    listed = "\n  ".join(["Flags:", *flags]) if flags else ""
    paragraphs = opening, description, listed, "\n".join(f"{label}: {fact}" for label, fact in facts.items() if fact)
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _flag_line(name: str, shape: Shape, is_required: bool, width: int) -> str:
    about = first_sentence(shape.description or "", width) if width else ""
    return f"{flag(name)} {_kind(shape)}{', required' * is_required}{about and ': '}{about}"


def _kind(shape: Shape) -> str:
    """A type in a word or two."""
    if shape.enum is not None:
        return clipped("|".join(map(as_json, shape.enum)), _CHOICES_LENGTH)
    words = {"object": "{…}", "string": "file path" if shape.is_binary else "string"}
    if "array" in shape.types:
        words["array"] = "[{…}]" if "object" in shape.items.types else f"[{'|'.join(shape.items.types) or 'any'}]"
    return "|".join(words.get(kind, kind) for kind in shape.types) or "any"


def _outline(shape: Shape, *, typed: bool) -> str:
    """The members of an object, or of an array's items, and nothing of what is within them."""
    is_list = shape.sole_type == "array"
    members = (shape.items if is_list else shape).properties
    if not members:
        return _kind(shape)
    if typed:
        text = ", ".join(f"{name}: {_kind(member)}" for name, member in members.items())
    else:
        marks = {"object": "{…}", "array": "[…]"}
        text = ", ".join(name + marks.get(member.sole_type or "", "") for name, member in members.items())
    return f"[{{{text}}}]" if is_list else f"{{{text}}}"


def _expanded(shape: Shape, *, for_input: bool) -> str:
    def forms() -> Iterator[str]:
        for depth in _DEPTHS:
            note = "" if depth == _DEPTHS[0] else "\n(Not to its full depth: name a member, with dots, for more.)"
            yield Types(for_input=for_input, max_depth=depth).described(shape, 0) + note
        yield _outline(shape, typed=True) + "\n(An outline: name a member, with dots, for more.)"

    return _first_within(_EXPANDED_LENGTH, forms())


def _part(shape: Shape, path: str, noun: str) -> Shape:
    for key in filter(None, path.replace("[]", "").split(".")):
        members = shape.properties or (shape.items.properties if "array" in shape.types else {})
        name = key if key in members else next((each for each in members if folded(each) == folded(key)), None)
        if name is None:
            guess = nearest(key, members)
            advice = f"did you mean {guess}?" if guess else f"there are: {clipped(', '.join(members), 500) or 'none'}"
            raise CommandError(f"there is no {noun} {clipped(key, 60)}; {advice}")
        shape = members[name]
    return shape


def _first_within(length: int, texts: Iterable[str]) -> str:
    """Or else the last."""
    for text in texts:
        if len(text) <= length:
            break
    return text
