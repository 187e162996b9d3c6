"""Reading the JSON documents that a host points us at, so that a mistake in one is named and never guessed at."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

T = TypeVar("T")
_KIND_NAMES = {dict: "an object", list: "a list", str: "a string", bool: "true or false"}


class DocumentError(ValueError):
    """A config file or an API description cannot be used as it is."""


def parse_json(content: bytes, **options: Any) -> Any:
    """In any Unicode encoding, with or without a byte order mark."""
    try:
        return json.loads(content, **{"object_pairs_hook": _without_repeats, **options})
    except json.JSONDecodeError as error:
        near = error.doc[error.pos : error.pos + 20]
        if near.startswith(("//", "/*", "#")):
            cause = "JSON has no comments"
        elif near.startswith("```"):
            cause = "remove the Markdown fence"
        elif not error.doc.strip():
            cause = "it is empty"
        # Python 3.13 points at the comma, and earlier versions at the bracket.
        elif "trailing comma" in error.msg or (
            near[:1] in ("]", "}") and error.doc[: error.pos].rstrip().endswith(",")
        ):
            cause = "JSON allows no comma after the last item"
        else:
            cause = error.msg + (f" (found {near[0]!r})" if near else "")
        raise DocumentError(f"not valid JSON: line {error.lineno}, column {error.colno}: {cause}") from None
    except UnicodeDecodeError as error:
        raise DocumentError(f"not UTF-8 at byte {error.start}; save it as UTF-8") from None
    except RecursionError:
        raise DocumentError("nested too deeply") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise DocumentError(f"the key {key!r} appears twice in one object")
    return members


def expect(value: object, kind: type[T], what: str) -> T:
    """The value is left out of the message: it may be a secret."""
    if not isinstance(value, kind):
        raise DocumentError(f"{what} must be {_KIND_NAMES[kind]}")
    return value


def member(owner: Mapping[str, Any], key: str, default: T) -> T:
    """An optional member, of the same type as its default."""
    value = owner.get(key)
    return default if value is None else expect(value, type(default), f"`{key}`")


def refuse_unknown_keys(owner: Mapping[str, Any], known: Collection[str]) -> None:
    """A misspelt key would otherwise be a setting that silently does nothing."""
    for key in owner:
        if key not in known and not key.startswith("x-"):
            spellings = {name.lower(): name for name in known}
            nearest = get_close_matches(key.lower(), spellings, 1, cutoff=0.75)
            raise DocumentError(f"unsupported key {key!r}" + "".join(f"; is it {spellings[n]!r}?" for n in nearest))
