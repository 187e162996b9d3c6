"""What a run's calls have to tell the model beside their results."""

from collections.abc import Sequence

from scripted_tool.definition import Note
from scripted_tool.result import ToolCall
from scripted_tool.support.text import clipped, shown

_MOST_NOTES = 10
_LONGEST_NOTE = 1000
_PARAMS_WIDTH = 200


def standing(notes: Sequence[Note]) -> list[str]:
    """Those that no call has withdrawn, each once."""
    withdrawn = {key for text, keys in notes if text is None for key in keys}
    texts = list(dict.fromkeys(text for text, keys in notes if text is not None and withdrawn.isdisjoint(keys)))
    more = [f"and {len(texts) - _MOST_NOTES} more notes from tools"] * (len(texts) > _MOST_NOTES)
    return [clipped(text, _LONGEST_NOTE) for text in texts[:_MOST_NOTES]] + more


def progress_at_timeout(calls: Sequence[ToolCall]) -> list[str]:
    """So that the model can tell a slow call from too many, and knows where to go on from."""
    if not calls:
        return []
    finished = [call for call in calls if call.status not in ("unknown", "stopped")]
    note = f"{len(finished)} call{'s' * (len(finished) != 1)} finished before the timeout"
    if finished:
        note += f"; the last was {finished[-1].name} {shown(finished[-1].params, _PARAMS_WIDTH)}"
    return [note]
