"""Tells whether some text was built from one of a script's strings, however it then travelled."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from shell.budget import Budget

#: Where a value goes: an expansion, printf's `%s`, jq's `\(…)`, or the usual placeholder of xargs and find.
_SLOT = r"""\$\w++|\$\{[^{}\n]{0,200}+\}|[$\\]\((?:[^()"'\n]{0,200}+\))?|%[-\d.]{0,9}+s|\{\}"""
_STRING_END = r"""\\?["']|\n|\\n"""
_PLACEHOLDER = re.compile(r"""\s-I ?["']?([^\s"']{1,20})""")
_ENDS = ("", "\n", '"', "'")


class _Template(NamedTuple):
    """A slot with the literal text on either side, each of which reaches the next slot or the string's end."""

    starts_string: bool
    before: str
    slot: str
    after: str
    ends_string: bool


def has_template(source: str, text: str, value: str, value_of: Callable[[str], str | None], budget: Budget) -> bool:
    """For `"Dear $name,"`, `printf 'Dear %s,'` or jq's `"Dear \\(.name),"`: whether `text` has a line `Dear VALUE,`.

    `value_of` gives a variable's present value. A line that the script spells out, or that a variable's value explains
    otherwise, does not count.
    """
    text = "\n".join({line for line in text.split("\n") if value in line})
    for template in set(_templates(source)):
        budget.checkpoint()
        around, filled = template.before + template.after, template.before + value + template.after
        present = value_of(template.slot.strip("${}"))
        if present is not None and present != value and filled not in present:
            continue
        # Punctuation, as in "$a: $b", is in too much prose to tell anything alone.
        is_telling = any(map(str.isalpha, around)) or (around and present == value)
        if is_telling and _occurs(template, filled, text, budget) and not _occurs(template, filled, source, budget):
            return True
    return False


def _occurs(template: _Template, filled: str, text: str, budget: Budget) -> bool:
    at = -1
    while (at := text.find(filled, at + 1)) >= 0:
        budget.checkpoint()
        previous, following = text[max(at - 1, 0) : at], text[at + len(filled) : at + len(filled) + 1]
        if (previous in _ENDS or not template.starts_string) and (following in _ENDS or not template.ends_string):
            return True
    return False


def _templates(source: str) -> Iterator[_Template]:
    placeholders = "".join(f"|{re.escape(each)}" for each in sorted(set(_PLACEHOLDER.findall(source)))[:10])
    parts = re.split(f"({_SLOT}{placeholders})|{_STRING_END}", f"\n{source}\n")
    # Between each two texts stands a slot, or None for the end of a string.
    texts, slots = parts[::2], parts[1::2]
    for at, slot in enumerate(slots):
        if slot is not None:
            starts_string = slots[at - 1] is None and not texts[at - 1].endswith("+=")
            if slot.endswith("("):  # Its end is not in sight, and "Bug: null pointer" must not match.
                yield _Template(starts_string, texts[at], slot, "", True)
            else:
                yield _Template(starts_string, texts[at], slot, texts[at + 1], slots[at + 1] is None)
