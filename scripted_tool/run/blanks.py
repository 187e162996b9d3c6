"""Refuses a write whose flag is empty or null by accident, as after `jq -r .nmae`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from scripted_tool.support.spelling import folded
from scripted_tool.support.text import clipped, shown
from shell import Context, Expansion, WrittenArgument, fills_template, written_arguments

if TYPE_CHECKING:
    from scripted_tool.params.names import Flag
    from scripted_tool.params.request import Request

_NULL = "null"
_NULL_WORD = re.compile(r"(?<![^\W_])null(?![^\W_])").search


def blank_value_problems(request: Request, context: Context) -> list[str]:
    """One for each flag whose value, or a part of it, is empty or null without the script's having spelled that out."""
    suspects: dict[str, list[Flag]] = {}
    problems: dict[str, str] = {}
    for flag, words in request.given.values():
        if flag.from_file:
            texts = (text.strip("\ufeff\r\n") for text in _strings(_value(request, flag)))
            if (blank := next((text for text in texts if text in ("", _NULL)), None)) is not None:
                advice = _advice(flag, context.argv[0])
                problems[flag.name] = f"{flag.name}: the content is {blank or 'empty'}. {advice}"
            continue
        for word in words:
            if type(word) is str and (not word or _NULL in word):
                suspects.setdefault(word, []).append(flag)
    if not suspects:
        return list(problems.values())
    typed = ""
    for argument in written_arguments(context):
        word = argument.text
        if word.startswith("--") and word not in suspects:
            typed, equals, word = word.partition("=")
            if not equals:
                continue
        if word not in suspects or argument.is_literal:
            continue
        context.budget.checkpoint()
        flag = next((flag for flag in suspects[word] if folded(flag.name) == folded(typed)), suspects[word][0])
        if flag.name not in problems and (cause := _cause(word, argument, _value(request, flag), context)):
            problems[flag.name] = f"{flag.name}: {cause}. {_advice(flag, context.argv[0])}"
    return list(problems.values())


def _cause(word: str, argument: WrittenArgument, value: Any, context: Context) -> str | None:
    """`word` is the flag's part of `argument`, and `value` what the tool would get for the flag."""
    expansions = [piece for piece in argument.pieces if isinstance(piece, Expansion)]
    source = clipped("".join(each.source for each in expansions), 60) or "an expansion"
    if not word or word.strip() == _NULL:
        return f"{source} gave {'null' if word else 'an empty value'}"
    is_list = isinstance(value, list) and not word.lstrip().startswith(("[", "{"))
    if is_list and _NULL in map(str.strip, word.split(",")) and (_NULL in value or None in value):
        return f"{source} gave null as an item of {shown(word)}"
    # JSON's own null is no accident: --address "{\"flat\": $flat}"
    if not any(_NULL in text for text in _strings(value)):
        return None
    if (culprit := _null_expansion(argument, context)) is not None:
        return f"{clipped(culprit.source, 60) or 'an expansion'} gave null in {shown(word)}"
    texts = {word, *(each.value for each in expansions if each.value)}
    if any(_NULL_WORD(text) and fills_template(context, text, _NULL) for text in texts):
        return f"an earlier expansion gave null in {shown(word)}"
    return None


def _null_expansion(argument: WrittenArgument, context: Context) -> Expansion | None:
    """An expansion that gave exactly null, or may have, going by the text around it."""
    unknown, between = [], [""]
    for piece in argument.pieces:
        if isinstance(piece, str):
            between[-1] += piece
        elif piece.value is None:
            unknown.append(piece)
            between.append("")
        elif piece.value.strip() == _NULL:
            return piece
        else:
            between[-1] += piece.value
    for at, expansion in enumerate(unknown):
        context.budget.checkpoint()
        if _fits([*between[:at], between[at] + _NULL + between[at + 1], *between[at + 2 :]], argument.text):
            return expansion
    return None


def _fits(fragments: list[str], text: str) -> bool:
    """Whether `text` is these fragments, with anything between them."""
    if len(fragments) == 1:
        return text == fragments[0]
    position, end = len(fragments[0]), len(text) - len(fragments[-1])
    for fragment in fragments[1:-1]:
        if (position := text.find(fragment, position, end)) < 0:
            return False
        position += len(fragment)
    return position <= end and text.startswith(fragments[0]) and text.endswith(fragments[-1])


def _value(request: Request, flag: Flag) -> Any:
    value: Any = request.params
    for key in flag.path:
        value = value[key]
    return value


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _advice(flag: Flag, tool: str) -> str:
    template = ".field"
    for key in reversed(flag.path):
        template = f"{{{key if key.isidentifier() else shown(key)}: {template}}}"
    return f"Check the field's name. If that is meant, pass it as JSON: … | jq '{template}' | {tool} --json -"
