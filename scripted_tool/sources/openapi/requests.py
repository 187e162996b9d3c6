"""A call's parameters as the parts of a request. Each value stays a value: none can change where the request goes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import quote, urlencode

from scripted_tool.definition import ToolError
from scripted_tool.sources.openapi.operations import FORM, MULTIPART, PLACEHOLDER, Body, Operation, Parameter, is_json
from scripted_tool.sources.outgoing import as_utf8_json, fits_a_header
from scripted_tool.support.upload import Upload

_SEPARATORS = {"spaceDelimited": " ", "pipeDelimited": "|"}


@dataclass
class Parts:
    path: str
    headers: dict[str, str]
    query: list[tuple[str, str]] = field(default_factory=list)
    cookies: list[str] = field(default_factory=list)
    content: bytes | None = None
    files: list[tuple[str, tuple[str | None, bytes, str | None]]] | None = None


def request_parts(operation: Operation, params: dict[str, Any], *, allow_slashes: bool) -> Parts:
    parts = Parts(operation.path, {"Accept": operation.accept})
    in_path = {}
    for flag, parameter in operation.parameters.items():
        value = params.get(flag)
        if parameter.as_json and flag in params:
            value = _json(value)
        if parameter.location == "path":
            in_path[parameter.name] = _segment(flag, "" if value is None else _joined(parameter, value), allow_slashes)
        elif value is None:
            continue
        elif parameter.location == "query":
            parts.query += _pairs(parameter, value)
        elif parameter.location == "cookie":
            parts.cookies.append(f"{parameter.name}={quote(_bytes(_joined(parameter, value)), safe=',/+=:@')}")
        else:
            parts.headers[parameter.name] = _header(flag, _joined(parameter, value))
    parts.path = PLACEHOLDER.sub(lambda placeholder: in_path[placeholder[1]], operation.path)
    if (body := operation.body) is not None:
        members = {name: value for name, value in params.items() if name not in operation.parameters}
        if members or body.required:
            _add_body(parts, body, members if body.flag is None else members[body.flag])
    return parts


def query_string(pairs: list[tuple[str, str]]) -> str:
    return urlencode(pairs, quote_via=quote, safe=",", errors="surrogateescape")


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _json(value: Any) -> str:
    return as_utf8_json(value).decode()


def _text(value: Any) -> str:
    if isinstance(value, Upload):
        return value.decode(errors="surrogateescape")
    return value if isinstance(value, str) else _json(value)


def _joined(parameter: Parameter, value: Any) -> str:
    """A value of any type as one text."""
    if isinstance(value, dict):
        between = "=" if parameter.explode else _SEPARATORS.get(parameter.style, ",")
        value = [f"{key}{between}{_text(each)}" for key, each in value.items()]
    return _SEPARATORS.get(parameter.style, ",").join(map(_text, value)) if isinstance(value, list) else _text(value)


def _pairs(parameter: Parameter, value: Any) -> Iterator[tuple[str, str]]:
    if parameter.style == "deepObject":
        return _bracketed(parameter.name, value)
    if not parameter.explode:
        return iter([(parameter.name, _joined(parameter, value))])
    return _repeated(value if isinstance(value, dict) else {parameter.name: value})


def _repeated(members: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """A list repeats its name: `tag=a&tag=b`."""
    for name, value in members.items():
        yield from ((name, _text(each)) for each in (value if isinstance(value, list) else [value]) if each is not None)


def _bracketed(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """`filter[size][min]=1`"""
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _bracketed(f"{name}[{key}]", each)
    elif value is not None:
        yield name, _text(value)


def _segment(flag: str, text: str, allow_slashes: bool) -> str:
    """Escaping is not enough: many servers undo it before they route."""
    pieces = text.replace("\\", "/").split("/")
    if len(pieces) > 1 and not allow_slashes:
        raise ToolError(f"--{flag} is one part of a URL's path, and cannot hold a slash", 2)
    if any(not piece.partition(";")[0].strip(". ") for piece in pieces) or not text.isprintable():
        raise ToolError(f"--{flag} is part of a URL's path, and cannot be {text[:80]!r}", 2)
    return quote(text, safe=",")


def _header(flag: str, text: str) -> str:
    if not fits_a_header(text):
        raise ToolError(f"--{flag} is sent as a header, and can hold only printable ASCII", 2)
    return text.strip()


def _add_body(parts: Parts, body: Body, value: Any) -> None:
    if body.media_type in (FORM, MULTIPART) and not isinstance(value, dict):
        raise ToolError(f"--{body.flag} is sent as a form, and must be a JSON object", 2)
    if body.media_type == MULTIPART:
        parts.files = [part for name, member in value.items() for part in _multipart(body, name, member)]
        return
    if isinstance(value, Upload):
        parts.headers["Content-Type"], parts.content = _media_type(value, body.offered), bytes(value)
        return
    parts.headers["Content-Type"] = body.media_type
    if body.media_type == FORM:
        fields = (_bracketed(k, v) if k in body.bracketed else _repeated({k: v}) for k, v in value.items())
        parts.content = query_string([pair for pairs in fields for pair in pairs]).encode()
    else:
        parts.content = _bytes(_json(value) if is_json(body.media_type) else value)


def _multipart(body: Body, name: str, value: Any) -> Iterator[tuple[str, tuple[str | None, bytes, str | None]]]:
    """The parts for one member of a form: each has a name, and a file name, content and type."""
    if name in body.bracketed:
        yield from ((key, (None, _bytes(text), None)) for key, text in _bracketed(name, value))
        return
    for each in value if isinstance(value, list) else [value]:
        if isinstance(each, Upload):
            yield name, (each.name, bytes(each), _media_type(each, body.part_types.get(name, ())))
        elif each is not None:
            media_type = "application/json" if isinstance(each, dict | list) else None
            yield name, (name if name in body.files else None, _bytes(_text(each)), media_type)


def _media_type(upload: Upload, offered: Sequence[str]) -> str:
    """The file's own type, unless the document names the types that it takes, and that is none of them."""
    if any(fnmatchcase(upload.media_type, pattern) for pattern in offered):
        return upload.media_type
    return next((each for each in offered if "*" not in each), upload.media_type)
