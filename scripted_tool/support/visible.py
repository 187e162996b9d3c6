"""Text for a person who must be able to trust what they see."""

import json
import re

#: Characters that count as printable, and that are drawn as nothing.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")


def visible(text: str) -> str:
    """With a JSON escape for each character that a terminal or a form would obey or hide."""
    if text.isprintable() and not _BLANK.search(text):
        return text
    return "".join(each if each.isprintable() and not _BLANK.match(each) else _escaped(each) for each in text)


def _escaped(character: str) -> str:
    return json.dumps(character)[1:-1]
