"""Tells whether some text was built from one of a script's strings, however it then travelled."""

import re

from shell.budget import Budget

#: Where a value goes: an expansion, printf's `%s`, jq's `\(…)`, or the usual placeholder of xargs and find.
_SLOT = r"""\$\w++|\$\{[^{}\n]{0,200}+\}|[$\\]\((?:[^()"'\n]{0,200}+\))?|%[-\d.]{0,9}+s|\{\}"""
_STRING_END = r"""\\?["']|\n|\\n"""
_PLACEHOLDER = re.compile(r"""\s-I ?["']?([^\s"']{1,20})""")
_ENDS = ("", "\n", '"', "'")


def has_template(source: str, text: str, value: str, budget: Budget) -> bool:
    """For `"Dear $name,"`, `printf 'Dear %s,'` or jq's `"Dear \\(.name),"`: whether `text` has a line `Dear VALUE,`."""
    placeholders = "".join(f"|{re.escape(each)}" for each in sorted(set(_PLACEHOLDER.findall(source)))[:10])
    # Literal text alternates with a slot, or with None for the end of a string.
    parts = [None, *re.split(f"({_SLOT}{placeholders})|{_STRING_END}", source), None]
    templates = {
        (parts[at - 2] is None, parts[at - 1], "", False)
        if slot.endswith("(")  # Its end is not in sight.
        else (parts[at - 2] is None, parts[at - 1], parts[at + 1], parts[at + 2] is None)
        for at in range(2, len(parts) - 1, 2)
        if (slot := parts[at]) is not None
    }
    for starts_string, before, after, ends_string in templates:
        # Punctuation alone, as in "$a: $b", is in too much prose to tell anything.
        if not any(map(str.isalpha, f"{before}{after}")):
            continue
        filled = f"{before}{value}{after}"
        at = -1
        budget.checkpoint()
        while (at := text.find(filled, at + 1)) >= 0:
            budget.checkpoint()
            end = at + len(filled)
            if (not starts_string or text[max(at - 1, 0) : at] in _ENDS) and (
                not ends_string or text[end : end + 1] in _ENDS
            ):
                return True
    return False
