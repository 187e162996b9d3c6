"""What a run's calls have to tell the model beside their results."""

from collections.abc import Sequence

from scripted_tool.definition import Note
from scripted_tool.support.text import clipped

_MOST_NOTES = 10
_LONGEST_NOTE = 1000


def standing(notes: Sequence[Note]) -> list[str]:
    """Those that no call has withdrawn, each once."""
    withdrawn = {key for text, keys in notes if text is None for key in keys}
    texts = list(dict.fromkeys(text for text, keys in notes if text is not None and withdrawn.isdisjoint(keys)))
    more = [f"and {len(texts) - _MOST_NOTES} more notes from tools"] * (len(texts) > _MOST_NOTES)
    return [clipped(text, _LONGEST_NOTE) for text in texts[:_MOST_NOTES]] + more
