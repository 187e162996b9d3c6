"""`read_only=` and `idempotent=`: what the host knows of a source's tools, and the source does not say."""

from collections.abc import Iterable
from dataclasses import replace

from scripted_tool.definition import ToolDef
from scripted_tool.support.spelling import fits_pattern


class Patterns:
    """Shell-style patterns for names. A lone string is one pattern."""

    def __init__(self, option: str, patterns: str | Iterable[str]) -> None:
        if isinstance(patterns, bool):
            raise TypeError(f'{option} takes patterns, such as ["search_*"], not {patterns}')
        self._option = option
        self._patterns = (patterns,) if isinstance(patterns, str) else tuple(patterns)
        self._used: set[str] = set()

    def fit(self, *names: str) -> bool:
        fitting = {pattern for pattern in self._patterns if any(fits_pattern(name, pattern) for name in names)}
        self._used |= fitting
        return bool(fitting)

    def unused(self) -> list[str]:
        """A complaint for each pattern that nothing has fitted so far."""
        unused = (each for each in self._patterns if each not in self._used and each != "*")
        return [f"{self._option} {each!r} matches nothing" for each in unused]


class Marks:
    def __init__(self, read_only: str | Iterable[str] = (), idempotent: str | Iterable[str] = ()) -> None:
        self._read_only = Patterns("read_only", read_only)
        self._idempotent = Patterns("idempotent", idempotent)

    def on(self, definition: ToolDef, *other_names: str) -> ToolDef:
        """With the marks whose patterns fit its name, or another that it goes by, such as `POST /search`."""
        names = (definition.name, *other_names)
        read_only = self._read_only.fit(*names) or definition.read_only
        return replace(
            definition, read_only=read_only, idempotent=self._idempotent.fit(*names) or definition.idempotent
        )

    def unused(self) -> list[str]:
        return self._read_only.unused() + self._idempotent.unused()
