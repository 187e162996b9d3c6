"""One tool in words: a schema as a compact, TypeScript-like type, and a tool as a usage line or an entry."""

from __future__ import annotations

import json
import re
import shlex
from typing import Any

from scripted_tool.definition import ToolDef
from scripted_tool.params.schema import Shape
from scripted_tool.support.text import clipped

_INPUT_DEPTH = 12
_OUTPUT_DEPTH = 7
_SUMMARY_LENGTH = 100
_USAGE_TYPE_LENGTH = 60
_LONG_RESULT = 100
# Schema generators bound every integer by the range of its type, which tells the model nothing.
_NO_REAL_BOUND = 2**31 - 1
_SENTENCE_END = re.compile(r"(?<=[a-z0-9)]{2}\.)\s+(?=[A-Z])|\n\s*\n|\n(?=[A-Z>*\[])")
_HTML_TAG = re.compile(r"</?(?:p|code|em|strong|b|a|br)(?: [^>]*)?>")


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)


def on_one_line(text: str) -> str:
    return " ".join(text.split())


def flag(name: str) -> str:
    return shlex.quote(f"--{name}")


def category_of(tool: ToolDef) -> str:
    return tool.category or "other"


class Types:
    """Writes the types of one schema. A named type is spelled out once, as `User{...}`, and is `User` after that."""

    def __init__(self, *, for_input: bool, said: str = "", max_depth: int | None = None) -> None:
        self.for_input = for_input
        #: Text that the reader has just seen. A description in it is not given again.
        self.said = said
        self.max_depth = max_depth or (_INPUT_DEPTH if for_input else _OUTPUT_DEPTH)
        self.spelled: set[tuple[str, ...]] = set()

    def of(self, shape: Shape, depth: int = 0) -> str:
        if shape.enum is not None:
            return "|".join(map(as_json, shape.enum))
        if depth > self.max_depth:
            return "|".join(shape.types) or "any"
        reference: str | None = next((part["$ref"] for part in shape.parts if "$ref" in part), None)
        if reference is None or not (shape.allows("object") or shape.allows("array")):
            return self.spelled_out(shape, depth)
        name = reference.rpartition("/")[2].replace("#", "Self")
        key = (reference, *shape.properties)
        if key in self.spelled:
            return name
        self.spelled.add(key)
        text = self.spelled_out(shape, depth)
        return f"{name}{text}" if text.startswith("{") else f"{name}({text})"

    def spelled_out(self, shape: Shape, depth: int) -> str:
        says_more = any(key in part for part in shape.parts for key in ("type", "properties", "items"))
        if len(shape.choices) == 1 and not says_more:
            branches = shape.choices[0]
            # `Shape.description` already gives that of a lone branch beside null.
            write = self.described if sum(branch.types != ("null",) for branch in branches) > 1 else self.of
            return "|".join(dict.fromkeys(write(branch, depth + 1) for branch in branches))
        return "|".join(self.of_kind(kind, shape, depth + 1) for kind in shape.types) or "any"

    def of_kind(self, kind: str, shape: Shape, depth: int) -> str:
        if kind == "object":
            return self.of_object(shape, depth)
        if kind == "array" and shape.prefix_items:
            return f"[{', '.join(self.described(item, depth) for item in shape.prefix_items)}]"
        if kind == "string" and self.for_input and shape.is_binary:
            return "file path"
        text = f"[{self.described(shape.items, depth)}]" if kind == "array" else kind
        rules = _rules(kind, shape) if self.for_input else [shape.keyword("format")] * (kind == "string")
        return f"{text}({', '.join(filter(None, rules))})" if any(rules) else text

    def of_object(self, shape: Shape, depth: int) -> str:
        members = [
            f"{_key(name)}{'' if name in shape.required else '?'}: {self.described(member, depth)}"
            for name, member in shape.properties.items()
        ]
        if shape.extra is not None and shape.extra.types:
            members.append(f"*: {self.described(shape.extra, depth)}")
        return f"{{{', '.join(members)}}}" if members else "object"

    def described(self, shape: Shape, depth: int) -> str:
        text = self.of(shape, depth) + (_default(shape) if self.for_input else "")
        note = f" ({on_one_line(shape.description)})"
        return f"{text}{note}" if shape.description and note not in self.said else text


def _key(name: str) -> str:
    return name if name.isidentifier() else as_json(name)


def _default(shape: Shape) -> str:
    value = shape.keyword("default")
    return "" if value is None else f" = {as_json(value)}"


def _rules(kind: str, shape: Shape) -> list[str]:
    if kind in ("integer", "number"):
        signs = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<=", "exclusiveMaximum": "<"}
        return _bounds(shape, signs | {"multipleOf": "multiple of "})
    if kind == "array":
        return _bounds(shape, {"minItems": "length>=", "maxItems": "length<="})
    if kind == "string":
        pattern = shape.keyword("pattern")
        lengths = _bounds(shape, {"minLength": "length>=", "maxLength": "length<="})
        # A pattern beside a format is that format spelled out.
        return [shape.keyword("format") or (pattern and f"/{pattern}/"), *lengths]
    return []


def _bounds(shape: Shape, signs: dict[str, str]) -> list[str]:
    values = ((sign, shape.keyword(keyword)) for keyword, sign in signs.items())
    return [
        f"{sign}{as_json(value).removesuffix('.0')}"
        for sign, value in values
        if type(value) in (int, float) and abs(value) < _NO_REAL_BOUND
    ]


def flag_lines(tool: ToolDef) -> list[str]:
    shape, types = Shape(tool.input_schema), Types(for_input=True)
    lines = []
    for name, member in shape.properties.items():
        line = f"{flag(name)} {types.of(member)}{_default(member)}{', required' * (name in shape.required)}"
        lines.append(f"{line}: {on_one_line(member.description)}" if member.description else line)
    return lines + rule_lines(tool, types)


def rule_lines(tool: ToolDef, types: Types) -> list[str]:
    """What a schema says beyond its named flags."""
    shape, lines = Shape(tool.input_schema), []
    if shape.extra is not None:
        lines.append(f"--ANY {types.described(shape.extra, 0)}")
    elif not tool.input_schema:
        lines.append("--ANY string")
    for group in shape.choices:
        needs = [[flag(name) for name in branch.required if name not in shape.required] for branch in group]
        if needs and all(needs):
            lines.append(f"needs {' or '.join(dict.fromkeys(' with '.join(names) for names in needs))}")
    return lines


def result_type(tool: ToolDef, said: str = "") -> str:
    """What the tool prints, or nothing if that is not known."""
    if not tool.output_schema:
        return ""
    shape = Shape(tool.output_schema)
    if set(shape.types) - {"null"} == {"string"} and shape.enum is None and not shape.keyword("format"):
        return f"text: {on_one_line(shape.description)}" if shape.description else "text"
    return Types(for_input=False, said=said).described(shape, 0)


def _marks(tool: ToolDef) -> str:
    marks = ["read-only"] * tool.read_only + ["reads stdin"] * tool.reads_stdin
    return f" ({', '.join(marks)})" if marks else ""


def entry(tool: ToolDef, results: dict[str, str]) -> str:
    """All that a model needs to call the tool. `results` has the first tool to have had each long result type."""
    first, *more = [line.rstrip() for line in tool.description.strip().splitlines() if line.strip()] or [""]
    details = [*more, *flag_lines(tool)]
    if result := result_type(tool, said="\n".join(details)):
        earlier = results.setdefault(result, tool.name) if len(result) > _LONG_RESULT else tool.name
        details.append(f"-> {result}" if earlier == tool.name else f"-> the same shape as {earlier}")
    return "\n ".join([f"{tool.name}{_marks(tool)}{first and ': '}{first}", *details])


def first_sentence(text: str, width: int) -> str:
    """Or its title, if it has one."""
    start = _HTML_TAG.sub("", text.lstrip()[: width * 3])
    return clipped(on_one_line(_SENTENCE_END.split(start, maxsplit=1)[0]), width)


def summary(tool: ToolDef) -> str:
    return first_sentence(tool.description, _SUMMARY_LENGTH)


def one_liner(tool: ToolDef) -> str:
    """The name, the required flags and the first sentence."""
    call, about = " ".join([tool.name, *map(flag, Shape(tool.input_schema).required)]), summary(tool)
    return f"{call}{_marks(tool)}{about and ': '}{about}"


def usage(tool: ToolDef) -> str:
    """One line, such as `list_orders --user_id <integer> [--status <open|paid>]`."""
    shape = Shape(tool.input_schema)
    words = [tool.name]
    for name in sorted(shape.properties, key=lambda name: name not in shape.required):
        word = f"{flag(name)}{_placeholder(shape.properties[name])}"
        words.append(word if name in shape.required else f"[{word}]")
    if shape.extra is not None or not tool.input_schema:
        words.append("[--NAME <value>]...")
    return on_one_line(" ".join(words))


def _placeholder(shape: Shape) -> str:
    kinds = [kind for kind in shape.types if kind != "null"]
    if kinds == ["boolean"]:
        return ""
    suffix = ""
    if kinds == ["array"] and not shape.prefix_items:
        shape, suffix = shape.items, "..."
    if shape.is_binary:
        return f" <path>{suffix}"
    choices = shape.types if shape.enum is None else shape.enum
    words = [value if isinstance(value, str) else as_json(value) for value in choices if value not in (None, "null")]
    return f" <{clipped('|'.join(words), _USAGE_TYPE_LENGTH) or 'value'}>{suffix}"
