"""What is put before a program, in both engines. It hands out the task's data, and then hides where that came from.

`get_prog_origin` gives an array: the program's entry, the environment, the time, the named values and the positional
values. `get_jq_origin` gives the input's name and line.
"""

import os
from functools import cache
from typing import Final

from .protocol import Source

_NO_MODULES: Final = "modules are not available; define the functions in the program"
MODULES_REFUSED: Final = f"jq: error: {_NO_MODULES}\njq: 1 compile error\n".encode()
_FIRST_VALUE: Final = 3

# Each is put before any program whose text holds its key. The order matters.
_PREAMBLES: Final = {
    "$ENV": "get_prog_origin[1] as $ENV |",
    "$JQ_BUILD_CONFIGURATION": '"libjq" as $JQ_BUILD_CONFIGURATION |',
    "env": "def env: get_prog_origin[1];",
    "now": "def now: get_prog_origin[2];",
    "input_filename": "def input_filename: get_jq_origin[0];",
    "input_line_number": "def input_line_number: get_jq_origin[1];",
    "modulemeta": f'def modulemeta: error("{_NO_MODULES}");',
    "get_search_list": "def get_search_list: [];",
    "get_jq_origin": 'def get_jq_origin: ".";',
    "get_prog_origin": 'def get_prog_origin: ".";',
}


def preamble(source: Source) -> str:
    """One line, so that `$__loc__` is right."""
    text, names = source
    values = {name: f"get_prog_origin[{place}]" for place, name in enumerate(names, _FIRST_VALUE)}
    parts = [f"{value} as ${name} |" for name, value in values.items() if _is_variable(name) and f"${name}" in text]
    if "$ARGS" in text:
        named = ",".join(f"{_quoted(name)}: {value}" for name, value in values.items())
        parts.append(f"{{positional: get_prog_origin[{_FIRST_VALUE + len(names)}:], named: {{{named}}}}} as $ARGS |")
    return "".join(parts + [each for key, each in _PREAMBLES.items() if key in text])


@cache
def code_of(file: str) -> str:
    """A file's code on one line, so that `$__loc__` is right."""
    with open(os.path.join(os.path.dirname(__file__), file), encoding="utf-8") as lines:
        return " ".join(line.strip() for line in lines if not line.startswith("#"))


def sees_position(source: Source) -> bool:
    return "input_filename" in source.text or "input_line_number" in source.text


def _is_variable(name: str) -> bool:
    return name != "__loc__" and all(part.isascii() and part.isidentifier() for part in name.split("::"))


def _quoted(name: str) -> str:
    return '"{}"'.format("".join(f"\\u{ord(each):04x}" if each < " " or each in '"\\' else each for each in name))
