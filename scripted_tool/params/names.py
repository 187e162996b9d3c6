"""Which parameter a flag's name stands for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from scripted_tool.params.schema import Shape
from scripted_tool.params.validation import Validation, unknown_name
from scripted_tool.params.values import MAX_JSON_DEPTH, expected
from scripted_tool.support.spelling import folded
from scripted_tool.support.text import clipped

Path: TypeAlias = tuple[str, ...]

TEXT = Shape({"type": "string"})


@dataclass(frozen=True, slots=True)
class Flag:
    path: Path
    shape: Shape
    negated: bool = False
    #: The schema does not name it, so nothing says whether it needs a value.
    undeclared: bool = False
    #: It is `--NAME-file`, so each word is the path of a value.
    from_file: bool = False

    @property
    def name(self) -> str:
        return f"--{clipped('.'.join(self.path), 100)}{'-file' * self.from_file}"

    @property
    def needs_value(self) -> bool:
        is_switch = self is HELP or self is DRY_RUN or "boolean" in self.shape.types
        return not is_switch and not (self.undeclared and self.shape is TEXT)

    @property
    def text_shape(self) -> Shape:
        """The shape of what one word gives."""
        return self.shape.items if "array" in self.shape.types else self.shape


HELP, DRY_RUN, JSON = (Flag((name,), TEXT) for name in ("help", "dry-run", "json"))
_COMMON_FLAGS = {"help": HELP, "dryrun": DRY_RUN, "json": JSON}


class Names:
    """The names of one tool's flags."""

    def __init__(self, schema: Mapping[str, Any]) -> None:
        self.validation = Validation(schema)
        self.shape = self.validation.shape
        #: Each parameter's flag as the schema spells it, and with hyphens where that can mean no other.
        self.known = {f"--{name}": Flag((name,), shape) for name, shape in self.shape.properties.items()}
        for name in [name.replace("_", "-") for name in self.shape.properties if "_" in name]:
            if isinstance(flag := self.find(name), Flag):
                self.known[f"--{name}"] = flag
        #: Those that take one string or number, each with that type.
        self.plain = {name: (flag, kind) for name, flag in self.known.items() if (kind := _plain_type(flag))}
        self.required = frozenset(self.shape.required)

    def find(self, name: str) -> Flag | str:
        """The flag that `--name` stands for, or what is wrong with it."""
        own = self._locate(name, self.shape, ())
        if isinstance(own, Flag) and not own.undeclared:
            return own
        if flag := self._from_file(name) or own:
            return flag
        if flag := _COMMON_FLAGS.get(folded(name)):
            return flag
        if name.startswith(("no-", "no_")) and isinstance(flag := self._locate(name[3:], self.shape, ()), Flag):
            if "boolean" in flag.shape.types:
                return Flag(flag.path, flag.shape, negated=True)
            return f"--{name}: {flag.name} is not true or false"
        if self.validation.extra is not None:
            return _undeclared((name,), self.validation.extra)
        return unknown_name("flag --", name, self.shape.properties)

    def _from_file(self, name: str) -> Flag | str | None:
        """`--NAME-file`, where the schema names NAME. In a tool that takes any flag, `--log-file` is one of its own."""
        flag = self._locate(name[:-5], self.shape, ()) if name.endswith(("-file", "_file")) else None
        if not isinstance(flag, Flag) or flag.undeclared:
            return None
        if not flag.text_shape.allows("string"):
            return f'--{name}: {flag.name} is {expected(flag.shape)}, not a string; write {flag.name} "$(cat PATH)"'
        return Flag(flag.path, flag.shape, from_file=True)

    def _locate(self, name: str, shape: Shape, path: Path) -> Flag | str | None:
        """Follow a name, which may be dotted, through an object's properties."""
        if len(path) >= MAX_JSON_DEPTH:
            return f"--{clipped('.'.join(path), 60)}: nested more than {MAX_JSON_DEPTH} deep"
        head, dot, rest = name.partition(".")
        for key, remainder in ((name, ""), (head, rest)) if dot and rest else ((name, ""),):
            matches = [key] if key in shape.properties else [n for n in shape.properties if folded(n) == folded(key)]
            if len(matches) > 1:
                return f"--{'.'.join((*path, key))} could be {' or '.join(matches)}; spell it as one of those"
            if matches:
                return self._descend(remainder, shape.properties[matches[0]], (*path, matches[0]))
        return None

    def _descend(self, name: str, shape: Shape, path: Path) -> Flag | str:
        if not name:
            return Flag(path, shape)
        place = f"--{'.'.join(path)}"
        if not shape.allows("object"):
            return f"{place}.{clipped(name, 60)}: {place} is {expected(shape)}, and has no parts"
        if flag := self._locate(name, shape, path):
            return flag
        if shape.extra is None and not shape.free_form:
            return unknown_name(f"flag {place}.", name, shape.properties)
        key, _, rest = name.partition(".")
        if rest and shape.extra is not None and "object" in shape.extra.types:
            return self._descend(rest, shape.extra, (*path, key))
        return _undeclared((*path, name), shape.extra or TEXT)


def _plain_type(flag: Flag) -> str | None:
    kind = flag.shape.sole_type
    return kind if kind in ("string", "integer", "number") and not flag.shape.is_binary else None


def _undeclared(path: Path, shape: Shape) -> Flag:
    return Flag(path, shape, undeclared=True) if shape.types and shape is not TEXT else Flag(path, TEXT, False, True)
