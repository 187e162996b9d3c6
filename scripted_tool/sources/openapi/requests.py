"""A call's parameters as the parts of a request. Each value stays a value: none can change where the request goes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from scripted_tool.definition import ToolError
from scripted_tool.sources.openapi.omissions import unwritable, without_read_only
from scripted_tool.sources.openapi.operations import Operation
from scripted_tool.sources.openapi.parameters import Parameter
from scripted_tool.sources.openapi.paths import PLACEHOLDER
from scripted_tool.sources.openapi.payloads import empty_fields, file_payload, form_for, payload
from scripted_tool.sources.openapi.styles import as_json, as_text, escaped, in_path, in_query, joined, pairs
from scripted_tool.sources.outgoing import fits_a_header
from scripted_tool.support.upload import Upload


@dataclass
class Parts:
    """All are escaped."""

    path: str
    headers: dict[str, str]
    #: Each is `name=value`.
    query: list[str]
    cookies: list[str] = field(default_factory=list)
    content: bytes | None = None
    #: The places of what is left out: parameters and fields that have no text, and keys that are `readOnly`.
    empty_parameters: list[str] = field(default_factory=list)
    empty_fields: list[str] = field(default_factory=list)
    read_only_keys: list[str] = field(default_factory=list)


def request_parts(operation: Operation, given: dict[str, Any]) -> Parts:
    params: dict[Any, Any] = operation.defaults | given
    template = operation.template
    params.pop(operation.include_flag, None)
    accept = params.pop(operation.accept_flag, operation.accept)
    parts = Parts(template.path, {"Accept": accept}, list(template.fixed_query.values()))
    segments = {}
    for flag, parameter in operation.parameters.items():
        value = as_json(params.pop(flag)) if parameter.as_json and flag in params else params.pop(flag, None)
        if parameter.location == "path":
            segments[parameter.name] = _segment(flag, parameter, "" if value is None else value)
        elif value is not None:
            _add(parts, flag, parameter, value)
    parts.path = PLACEHOLDER.sub(lambda placeholder: segments[placeholder[1]], template.path)
    chosen = params.pop(operation.content_type_flag, None)
    if operation.body_flag in params and len(params) > 1:
        raise ToolError(f"--{operation.body_flag} is the whole body, and goes with no flag for a part of it", 2)
    if operation.forms and (params or operation.needs_body):
        value = params.get(operation.body_flag, params)
        _add_body(parts, operation, chosen, value)
    return parts


def _add_body(parts: Parts, operation: Operation, chosen: str | None, given: Any) -> None:
    if isinstance(given, Upload):
        parts.headers["Content-Type"], parts.content = file_payload(operation.forms, chosen, given)
        return
    form = form_for(operation.forms, chosen, given)
    value = without_read_only(given, form.shape, parts.read_only_keys)
    if parts.read_only_keys and not value:
        raise ToolError(f"the API does not let a request set {', '.join(parts.read_only_keys)}", 2)
    parts.empty_fields += empty_fields(form, value)
    parts.headers["Content-Type"], parts.content = payload(form, value)


def _add(parts: Parts, flag: str, parameter: Parameter, value: Any) -> None:
    name, style = parameter.name, parameter.style
    if parameter.location != "header":
        parts.empty_parameters += unwritable(flag, style, value)
    if parameter.location == "header":
        parts.headers[name] = _header(flag, joined(style, value, str))
    elif parameter.location == "cookie":
        parts.cookies += map("=".join, pairs(name, style, value, lambda text: escaped(text, "/+=:@$!*|")))
    elif parameter.location == "query" or isinstance(value, dict):
        parts.query += map("=".join, in_query(name, style, value))
    else:
        parts.query.append(escaped(as_text(value)))


def _segment(flag: str, parameter: Parameter, value: Any) -> str:
    """Escaping is not enough: many servers undo it before they route."""
    if parameter.slash == "/" and isinstance(value, str):
        value = value.removeprefix("/")
    segment = in_path(
        parameter.name, parameter.style, value, lambda text: escaped(text, "/" * (parameter.slash == "/"))
    )
    text = unquote(segment, errors="surrogateescape")
    pieces = text.replace("\\", "/").split("/")
    if len(pieces) > 1 and parameter.slash is None:
        raise ToolError(f"--{flag} is one part of a URL's path, and cannot hold a slash unless the host allows it", 2)
    if parameter.slash == "%2F" and len(pieces) > 1:
        pieces = list(filter(None, pieces)) or pieces  # As in `https://` or `/etc`.
    if parameter.style.name == "matrix":
        pieces = pieces[1:]
    if any(not piece.partition(";")[0].strip(". ") for piece in pieces) or not text.replace("\t", "").isprintable():
        raise ToolError(f"--{flag} is part of a URL's path, and cannot be {text[:80]!r}", 2)
    return segment


def _header(flag: str, text: str) -> str:
    if not fits_a_header(text.replace("\t", "")):
        raise ToolError(f"--{flag} is sent as a header, and can hold only printable ASCII", 2)
    return text.strip()
