"""Puts a program inside `turns.jq`, compiles it and keeps it."""

import re
from time import process_time
from typing import Final, NamedTuple

from ..preamble import MODULES_REFUSED, code_of, preamble, sees_position
from ..progress import CompileError, error_in
from ..protocol import Source, encode
from .api import Filter

MOST_INPUT_CALLS: Final = 16
#: A clock that ticks every 16 ms may say that compiling took no time.
_LEAST_SECONDS: Final = 0.002
_CACHE_SECONDS: Final = 0.5
_OF_TIME: Final = re.compile("(?:strf|strp|mk|gm|local)time|(?:to|from)date")
#: The first two write in mid-program, and the C library of Windows lacks the rest.
_REFUSED: Final = (
    "debug",
    "debug(f)",
    "stderr",
    "drem(a; b)",
    "exp10",
    "gamma",
    "lgamma_r",
    "scalb(a; b)",
    "significand",
)
_REFUSED_USE: Final = re.compile(r"\$__refused_(\w+) is not defined")
_DIRECTIVE: Final = re.compile(r"jq: error: syntax error, unexpected (?:import|include|module)\b")


class Program(NamedTuple):
    filter: Filter
    seconds: float
    reads_input: bool
    sees_position: bool
    sees_zone: bool


def refusal(what: str) -> bytes:
    return encode(f"jq: error: {what} is not supported on this host\n")


class Compiler:
    def __init__(self) -> None:
        self._programs: dict[Source, Program] = {}

    def program(self, source: Source) -> Program:
        if source not in self._programs:
            self._programs[source] = _compiled(source)
        return self._programs[source]

    def check(self, sources: list[Source]) -> list[bytes | None]:
        return [error_in(self.program, source) for source in sources]

    def trim(self) -> None:
        while sum(program.seconds for program in self._programs.values()) > _CACHE_SECONDS:
            del self._programs[next(iter(self._programs))]


def _compiled(source: Source) -> Program:
    started, text = process_time(), source.text
    _check_as_written(source)
    reads_input, sees_zone = "input" in text, bool(_OF_TIME.search(text))
    parts = {
        "INPUT": code_of("binding/input.jq").replace("COUNTER", _counter()) if reads_input else "",
        "TIME": code_of("time.jq") if sees_zone else "",
        # jq drops a definition that nothing calls before it looks for undefined variables.
        "REFUSED": "".join(f"def {head}: $__refused_{head.partition('(')[0]};" for head in _REFUSED),
        # A comment that ends in a backslash takes in one more line.
        "PROGRAM": f"({preamble(source)}{text}\n\n)",
    }
    try:
        compiled = Filter(encode(re.sub("|".join(parts), lambda slot: parts[slot[0]], code_of("binding/turns.jq"))))
    except ValueError as error:
        refused = _REFUSED_USE.search(str(error))
        raise CompileError(refusal(refused[1]) if refused else encode(f"{error}\n")) from None
    seconds = max(process_time() - started, _LEAST_SECONDS)
    return Program(compiled, seconds, reads_input, sees_position(source), sees_zone)


def _check_as_written(source: Source) -> None:
    """A program must be safe to put in brackets, as `.a) | (.` is not. An error is told in terms of its own text."""
    variables = (*source.names, "ARGS", "JQ_BUILD_CONFIGURATION")
    # After a definition, `import` is an error, and so loads no file.
    for text in (f"def __first: .; {source.text}", source.text):
        try:
            Filter(encode(text), variables)
            return
        except ValueError as error:
            message = str(error)
        if _DIRECTIVE.match(message):
            raise CompileError(MODULES_REFUSED)
    raise CompileError(encode(f"{message}\n"))


def _counter() -> str:
    names = [f"$__call{number}" for number in range(MOST_INPUT_CALLS)]
    tests = " el".join(f"if {name} then {number}" for number, name in enumerate(names))
    return (
        "".join(f"true as {name} | " for name in names)
        + f"def __count_one: {' or '.join(f'$$${name}' for name in names)};"
        + f"def __counted: {tests} else {MOST_INPUT_CALLS} end;"
    )
