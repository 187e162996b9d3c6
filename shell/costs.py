"""What things take in memory, in bytes, for `Budget.charge` and the gauges.

These are estimates for 64-bit CPython, and leave out any text, which callers add with `text_size`. They need only be
close enough that a run which passes `max_memory` is stopped before the host is short of it.
"""

from collections.abc import Iterable, Sequence
from types import FrameType
from typing import Final

# Python's own objects.

#: A reference in a list.
SLOT_COST: Final = 8
#: A number in a list.
NUMBER_COST: Final = 40
#: A string in a list: a line, word, field, argument or piece of output.
STRING_COST: Final = 60
#: An entry in a dictionary, or a value with its index: a variable, an array's element, a sort key.
ENTRY_COST: Final = 100
#: A small object with its attributes: a file, a row of `ls`, a translated pattern, a node of a syntax tree.
OBJECT_COST: Final = 400

# The shell.

#: The syntax tree and closures that each of these characters of a script stands for: a command, an expansion, a word.
_TOKEN_COSTS: Final = {";|&\n(`": 1000, "$<>=": 700, " \t'\"\\": 200}
#: The same for an average character.
SCRIPT_CHARACTER_COST: Final = 100
#: A greenlet that waits, without its frames.
STACK_COST: Final = 16 * 1024
#: One Python call on such a stack.
FRAME_COST: Final = 600
#: A function's definition, without its code.
FUNCTION_COST: Final = 1000
#: A job's entry in its parent's table.
JOB_COST: Final = 250
#: A background process, without its variables.
PROCESS_COST: Final = 4096
#: An open descriptor, without its buffer.
DESCRIPTOR_COST: Final = 200

# Text.

#: A line in the batch that a filter is working on, with what is made of it.
LINE_COST: Final = 3 * STRING_COST
#: One backslash escape, while its text is taken apart.
ESCAPE_COST: Final = 160
#: One `%` of a printf or strftime format, once it is parsed.
CONVERSION_COST: Final = 1000
#: What backtracking keeps for each turn of a repeated group.
BACKTRACK_COST: Final = 40
#: A character of a pattern, once its repeats are unrolled and it is compiled.
PATTERN_CHARACTER_COST: Final = 160
#: A character of a format, an expression or a program, once it is parsed.
PARSED_CHARACTER_COST: Final = 200
#: The Python objects that one character of JSON becomes.
JSON_CHARACTER_COST: Final = 8

# awk and bc.

#: The syntax tree and code that one character of a program becomes.
AWK_CHARACTER_COST: Final = 200
#: An array's element: its key, its value and its entry.
AWK_ELEMENT_COST: Final = 2 * STRING_COST + 40
#: An open file or pipe, without its buffer.
AWK_CHANNEL_COST: Final = 1000
#: The code that one token becomes.
BC_TOKEN_COST: Final = 70
#: A variable or an array's element that holds a small number.
BC_CELL_COST: Final = 250

# The host's commands.

#: The record of one call, kept until the run ends, without its arguments and output.
RECORD_COST: Final = 500

# Measuring. CPython gives each character of a string the room that its widest needs: one, two or four bytes.

#: The bytes that a string takes.
text_size: Final = str.__sizeof__
_WIDE_HEADER: Final = text_size("\u0100" * 9) - 2 * 10


def texts_size(texts: Iterable[str]) -> int:
    return sum(map(text_size, texts))


def character_size(*texts: str) -> int:
    """The bytes that each character takes in a text that is made of these."""
    widths = [(text_size(text) - _WIDE_HEADER) // (len(text) + 1) for text in texts if not text.isascii()]
    return min(4, max(widths)) if widths else 1


def joined_size(pieces: Sequence[str]) -> int:
    length = sum(map(len, pieces))
    return length if all(map(str.isascii, pieces)) else length * character_size(*pieces)


def appended_size(text: str, tail: str) -> int:
    """How much `text` grows by."""
    if tail.isascii() and text.isascii():
        return len(tail)
    return joined_size((text, tail)) - len(text) * character_size(text)


def code_size(script: str) -> int:
    """The syntax tree and closures that it may become."""
    tokens = sum(cost * sum(map(script.count, marks)) for marks, cost in _TOKEN_COSTS.items())
    return 4 * text_size(script) + tokens


def stack_size(frame: FrameType | None) -> int:
    """Of the greenlet whose innermost frame this is."""
    size = 0 if frame is None else STACK_COST
    while frame is not None:
        size, frame = size + FRAME_COST, frame.f_back
    return size


def json_size(text: str) -> int:
    """About how many bytes this JSON text takes once it is parsed."""
    return JSON_CHARACTER_COST * len(text) + ENTRY_COST * (text.count("{") + text.count("["))
