"""The variables in a config file's values, in each client's notation."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from scripted_tool.sources.documents import DocumentError, expect

_BRACED = r"\$\{(?P<braced>[^}]*)\}|\{env:(?P<plain>\w+)\}"
_BARE = r"\$(?P<bare>[A-Z_][A-Z0-9_]*)\b"
#: A bare `$NAME` counts only where a word starts, so `pa$SW0RD` is text.
_IN_VALUE = re.compile(rf"{_BRACED}|(?<![^ =:]){_BARE}")
#: An argument may be a script, whose variables are its own.
_IN_ARGUMENT = re.compile(rf"{_BRACED}|^{_BARE}(?=/\S*$|$)")
_VARIABLE = re.compile(r"(?:env:)?(\w+)(?::-(.*))?", re.DOTALL)


class Unset(DocumentError):
    """The entry is sound, but this machine lacks something that it needs."""


class Variables:
    def __init__(self, folder: Path, inputs: Sequence[Any]) -> None:
        self.folder = folder
        self._editors = {"workspaceFolder": str(folder), "workspaceRoot": str(folder), "userHome": str(Path.home())}
        self._editors |= {"workspaceFolderBasename": folder.name, "pathSeparator": os.sep, "/": os.sep}
        declared = [each for held in inputs if isinstance(held, list) for each in held if isinstance(each, dict)]
        self._input_defaults = {each.get("id"): str(each["default"]) for each in declared if "default" in each}

    def text(self, value: object, what: str, own: Mapping[str, str], *, is_argument: bool = False) -> str:
        """`own` is the entry's `env`, which comes before the host's."""
        if isinstance(value, bool | int | float):
            return str(value).lower()
        pattern = _IN_ARGUMENT if is_argument else _IN_VALUE
        return pattern.sub(lambda found: self._value(found, own), expect(value, str, what))

    def _value(self, found: re.Match[str], own: Mapping[str, str]) -> str:
        reference = found[found.lastgroup or 0]
        if reference in self._editors:
            return self._editors[reference]
        if reference.startswith("input:"):
            return self._input(reference.removeprefix("input:"))
        if (variable := _VARIABLE.fullmatch(reference)) is None:
            raise Unset(f"{found[0]} is not supported; use ${{NAME}} for an environment variable")
        name, default = variable.groups()
        value = own.get(name, os.environ.get(name))
        if default is not None:
            return value or default
        if value is None:
            raise Unset(f"the environment variable {name} is not set")
        return value

    def _input(self, key: str) -> str:
        """VS Code would ask the user."""
        name = re.sub(r"\W", "_", key).upper()
        if (value := os.environ.get(name, self._input_defaults.get(key))) is None:
            raise Unset(f"for ${{input:{key}}}, set the environment variable {name}")
        return value
