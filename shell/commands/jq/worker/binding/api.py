"""All that is used of the `jq` package."""

from collections.abc import Iterable, Iterator
from typing import Any

import jq


class _Encoded(str):
    """The binding takes text and encodes it strictly. libjq has its own way with bytes that are not UTF-8."""

    data: bytes

    def encode(self, encoding: str = "", errors: str = "") -> bytes:
        return self.data


def _text(data: bytes) -> str:
    text = _Encoded()
    text.data = data
    return text


class Filter:
    """Raises ValueError, with jq's message, for a program or an input that is not valid."""

    def __init__(self, program: bytes, variables: tuple[str, ...] = ()) -> None:
        self._program = jq.compile(_text(program), dict.fromkeys(variables))

    def results(self, data: bytes, *, slurp: bool = False) -> Iterator[Any]:
        results: Iterable[Any] = self._program.input_text(_text(data), slurp=slurp)
        return iter(results)
