"""A request's body as bytes, in the media type that the script chose or that suits its value."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, TypeAlias

import httpx

from scripted_tool.definition import ToolError
from scripted_tool.params.schema import kind_of
from scripted_tool.sources.openapi import media
from scripted_tool.sources.openapi.bodies import Field, Form
from scripted_tool.sources.openapi.omissions import unwritable
from scripted_tool.sources.openapi.parameters import Style
from scripted_tool.sources.openapi.styles import as_json, as_text, in_query, pairs
from scripted_tool.support.media import UNKNOWN_TYPE
from scripted_tool.support.upload import Upload

#: A name, and a file name, content and media type.
_Part: TypeAlias = tuple[str, tuple[str | None, bytes, str | None]]


def file_payload(forms: list[Form], chosen: str | None, upload: Upload) -> tuple[str, bytes]:
    offered = [each for each in forms if chosen in (None, each.media_type)]
    offered = [each for each in offered if each.kind == "file"] or offered
    return _file_type(upload, [each.media_type for each in offered]), bytes(upload)


def form_for(forms: list[Form], chosen: str | None, value: Any) -> Form:
    offered = [each for each in forms if chosen in (None, each.media_type)]
    if (form := min(offered, key=lambda each: _misfit(each, value))) and _misfit(form, value)[0]:
        raise ToolError(f"a body that is a JSON {kind_of(value)} cannot be sent as {form.media_type}", 2)
    return form


def empty_fields(form: Form, value: Any) -> Iterator[str]:
    """The places of what a form has no way to say."""
    for name, each in value.items() if form.kind in ("form", "multipart") else ():
        field = form.fields.get(name, Field())
        if field.style is not None and each is not None:
            yield from unwritable(name, field.style, each)
        elif not any(_form_pairs(name, field, each) if form.kind == "form" else _parts(name, field, each)):
            yield name


def payload(form: Form, value: Any) -> tuple[str, bytes]:
    """The `Content-Type` and the content."""
    if form.kind == "multipart":
        return _multipart(form, value)
    if form.kind == "form":
        fields = (pair for name, each in value.items() for pair in _form_pairs(name, form.fields.get(name), each))
        return form.media_type, "&".join(map("=".join, fields)).encode()
    is_json = form.kind == "json"
    media_type = form.media_type if "*" not in form.media_type else media.JSON if is_json else "text/plain"
    return media_type, _bytes(as_json(value)) if is_json else _in_charset(value, media_type)


def _in_charset(text: str, media_type: str) -> bytes:
    charset = httpx.Response(200, headers={"Content-Type": media_type}).encoding or "utf-8"
    try:
        return text.encode(charset, errors="surrogateescape")
    except UnicodeEncodeError as error:
        raise ToolError(f"the body is sent as {charset}, which has no {text[error.start]!r}", 2) from None


def _misfit(form: Form, value: Any) -> tuple[bool, ...]:
    """Whether the form cannot carry the value, and then ever slighter reasons to prefer another."""
    kind, shape = kind_of(value), form.shape
    carries = {"json": kind, "form": "object", "multipart": "object"}.get(form.kind, "string")
    is_allowed = shape.allows(kind) or (kind == "integer" and shape.allows("number"))
    members = value if isinstance(value, dict) else {}
    has_file = any(isinstance(each, Upload) for each in members.values())
    return (
        carries != kind or (not is_allowed and media.bare(form.media_type) == media.JSON_PATCH),
        not is_allowed,
        has_file and form.kind != "multipart",
        bool(members.keys() - shape.properties.keys() - shape.unsent) and not shape.free_form and shape.extra is None,
    )


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _form_pairs(name: str, field: Field | None, value: Any) -> list[tuple[str, str]]:
    if field is not None and field.style is not None:
        return in_query(name, field.style, value) if value is not None else []
    is_json = field is not None and any(map(media.is_json, field.media_types)) and isinstance(value, list)
    return in_query(name, Style(), {name: as_json(value) if is_json else value})


def _multipart(form: Form, members: dict[str, Any]) -> tuple[str, bytes]:
    parts = [each for name, value in members.items() for each in _parts(name, form.fields.get(name, Field()), value)]
    if not parts:
        return f"{media.bare(form.media_type)}; boundary=none", b"--none--\r\n"
    request = httpx.Request("POST", "/", files=parts)
    return request.headers["Content-Type"].replace(media.MULTIPART, media.bare(form.media_type)), request.read()


def _parts(name: str, field: Field, value: Any) -> Iterator[_Part]:
    if field.style is not None and not field.is_file and value is not None:
        yield from ((key, (None, _bytes(text), None)) for key, text in pairs(name, field.style, value, str))
        return
    named = next((each for each in field.media_types if "*" not in each), None)
    for each in value if isinstance(value, list) else [value]:
        if isinstance(each, Upload):
            yield name, (each.name or name, bytes(each), _file_type(each, field.media_types))
        elif each is not None:
            media_type = named or (media.JSON if isinstance(each, dict | list) else None)
            yield name, (name if field.is_file else None, _bytes(as_text(each)), media_type)


def _file_type(upload: Upload, offered: Sequence[str]) -> str:
    """The file's own type, unless the document names the types that it takes, and that is none of them."""
    if fitting := next((each for each in offered if fnmatchcase(upload.media_type, media.bare(each))), None):
        return upload.media_type if "*" in fitting else fitting
    named = [each for each in offered if "*" not in each]
    return UNKNOWN_TYPE if UNKNOWN_TYPE in named else next(iter(named), upload.media_type)
