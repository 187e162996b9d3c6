"""Long JSON texts made short, keeping the places where they differ from one another."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

_ENOUGH_DIFFERENCES = 3


def excerpts(texts: Iterable[str], width: int) -> dict[str, str]:
    """An excerpt of each text, and never the same for two. A text of up to `width` characters stays whole."""
    spans = _differences(list(dict.fromkeys(texts)), width)
    short = {text: _excerpt(text, found, width) for text, found in spans.items()}
    uses = Counter(short.values())
    # Texts can differ only in where something stands.
    return {
        text: excerpt if uses[excerpt] == 1 else _excerpt(text, spans[text], width, gap="…({} chars)…")
        for text, excerpt in short.items()
    }


def is_telling(shown_already: int, alike: int, among: int) -> bool:
    """Whether to show a difference. Where each of many strays in a place of its own, only the one that strays does."""
    return shown_already < _ENOUGH_DIFFERENCES or 2 * alike <= among


def _differences(texts: list[str], width: int) -> dict[str, list[tuple[int, int]]]:
    """Walk the texts as a trie: wherever a group parts, each member gets the span of the words that it has there."""
    words = re.compile(rf".{{0,{width // 4}}}\w{{0,{width // 2}}}", re.DOTALL)
    spans: dict[str, list[tuple[int, int]]] = {text: [] for text in texts}
    groups = [(texts, 0)] if len(texts) > 1 else []
    while groups:
        group, start = groups.pop()
        start = _first_difference(group, start)
        branches = defaultdict(list)
        for text in group:
            branches[next(words.finditer(text, start))[0]].append(text)
        for piece, branch in branches.items():
            end = start + len(piece)
            for text in branch:
                if is_telling(len(spans[text]), len(branch), len(group)):
                    spans[text].append((start, end))
            if len(branch) > 1:
                groups.append((branch, end))
    return spans


def _first_difference(texts: list[str], start: int) -> int:
    step = 1
    while step:
        piece = texts[0][start : start + step]
        if len(piece) == step and all(text.startswith(piece, start) for text in texts):
            start, step = start + step, step * 2
        else:
            step //= 2
    return start


def _excerpt(text: str, spans: list[tuple[int, int]], width: int, gap: str = "…") -> str:
    if len(text) <= width:
        return text
    kept = width // 3 if spans else width - 2
    pieces = [text[:kept]]
    for difference, end in spans:
        start = max(0, difference - width // 4)
        while start > max(kept, difference - width) and text[start - 1].isalnum():
            start -= 1
        pieces += [gap.format(start - kept), text[start:end]] if start > kept else [text[kept:end]]
        kept = max(kept, end)
    rest = text[kept : kept + 4]
    closer = text[-1] if text[-1] in '"]}' else ""
    return "".join(pieces) + (rest if len(rest) < 4 else f"…{closer}")
