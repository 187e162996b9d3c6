"""Brace expansion: `a{b,c}` and `{1..10..2}`."""

import re
from collections.abc import Callable

from shell.budget import Budget
from shell.costs import STRING_COST, character_size
from shell.errors import ExpansionError
from shell.lazy_patterns import lazy_pattern
from shell.syntax import nodes

_TOKEN = lazy_pattern(r"[{},]|[^{},]+")
_NUMBER = r"[-+]?[0-9]{1,19}"
_SEQUENCE = lazy_pattern(rf"(?:({_NUMBER})\.\.({_NUMBER})|([A-Za-z])\.\.([A-Za-z]))(?:\.\.({_NUMBER}))?")
_PADDED = lazy_pattern(r"-?0[0-9]")
_NAME_TAIL = lazy_pattern(r"\w*", re.A)
_MARK = "\0"


def _flatten(parts: list[nodes.Part]) -> str:
    """The word as text, with a numbered mark for each part that braces cannot see into."""
    return "".join(
        part.text if isinstance(part, nodes.Literal) else f"{_MARK}{index}{_MARK}" for index, part in enumerate(parts)
    )


def restore(text: str, original: list[nodes.Part]) -> list[nodes.Part]:
    """The parts of one word that came out of `expand`."""
    parts: list[nodes.Part] = []
    for position, piece in enumerate(text.split(_MARK)):
        if position % 2:
            parts.append(original[int(piece)] if piece else nodes.Quoted(""))
            continue
        last = parts[-1] if parts else None
        if isinstance(last, nodes.Parameter) and not last.braced and last.name.isidentifier():
            tail = _NAME_TAIL.findall(piece)[0]  # $x{a,b} reads $xa and $xb
            parts[-1], piece = nodes.Parameter(last.name + tail), piece[len(tail) :]
        if piece:
            parts.append(nodes.Literal(piece))
    return parts


def active_tokens(parts: list[nodes.Part]) -> list[str] | None:
    """The word's text in pieces, where each `{`, `,` or `}` alone is live; None if no brace is."""
    if not any(type(part) is nodes.Literal and "{" in part.text for part in parts):
        return None
    tokens = _TOKEN.findall(_flatten(parts))
    live: set[int] = set()
    opened: list[list[int]] = []
    for index, token in enumerate(tokens):
        if token == "{":
            opened.append([index])
        elif opened and token == ",":
            opened[-1].append(index)
        elif opened and token == "}":
            group = opened.pop()
            if len(group) > 1 or (group[0] == index - 2 and _SEQUENCE.fullmatch(tokens[index - 1])):
                live.update(group, (index,))
    if not live:
        return None
    pieces = [""]
    for index, token in enumerate(tokens):
        if index in live:
            pieces += [token, ""]
        else:
            pieces[-1] += token
    return pieces


def expand(pieces: list[str], budget: Budget) -> list[str]:
    """The words for what `active_tokens` gave: text and live tokens in turn."""
    with budget.holding() as hold:
        words = [pieces[0]]
        enclosing: list[tuple[list[str], list[str]]] = []
        for index in range(1, len(pieces), 2):
            token, text = pieces[index], pieces[index + 1]
            if token == "{":
                enclosing.append((words, []))
                words = [text]
            elif token == ",":
                enclosing[-1][1].extend(words)
                words = [text]
            else:
                prefixes, choices = enclosing.pop()
                choices = choices + words if choices else _sequence(words[0], budget)
                if text and "`" in choices:  # `{A..z}x` starts a command substitution that never ends.
                    raise ExpansionError('bad substitution: no closing "`"')
                words = _product(prefixes, choices, text, hold)
            budget.checkpoint()
        return words


def _product(prefixes: list[str], choices: list[str], suffix: str, hold: Callable[[int], None]) -> list[str]:
    characters = sum(map(len, prefixes)) * len(choices) + sum(map(len, choices)) * len(prefixes)
    count = len(prefixes) * len(choices)
    hold((characters + count * len(suffix)) * character_size(*prefixes, *choices, suffix) + count * STRING_COST)
    if prefixes == [""] and not suffix:
        return choices
    return [f"{prefix}{choice}{suffix}" for prefix in prefixes for choice in choices]


def _sequence(text: str, budget: Budget) -> list[str]:
    match = _SEQUENCE.fullmatch(text)
    assert match is not None
    first, last = (ord(match[3]), ord(match[4])) if match[3] else (int(match[1]), int(match[2]))
    step = abs(int(match[5] or 1)) or 1
    numbers = range(first, last + 1, step) if first <= last else range(first, last - 1, -step)
    budget.charge((abs(last - first) // step + 1) * STRING_COST)
    if match[3]:
        # A backslash quotes nothing, which still makes a word.
        return [chr(code).replace("\\", _MARK * 2) for code in numbers]
    width = max(len(match[1]), len(match[2])) if _PADDED.match(match[1]) or _PADDED.match(match[2]) else 0
    words: list[str] = []
    for start in range(0, len(numbers), 8192):
        words += map(f"{{:0{width}d}}".format if width else str, numbers[start : start + 8192])
        budget.checkpoint()
    return words
