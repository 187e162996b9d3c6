"""The forms that an operation's request body may take."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from scripted_tool.params.schema import UNSENT_KEYS, Shape
from scripted_tool.sources.openapi import media
from scripted_tool.sources.openapi.document import Document, part
from scripted_tool.sources.openapi.parameters import Style
from scripted_tool.sources.openapi.schemas import HAS_SUBTYPES, Schemas
from scripted_tool.support.media import UNKNOWN_TYPE

Kind: TypeAlias = Literal["json", "form", "multipart", "text", "file"]

_PATCH = {"type": "array", "items": {"type": "object"}, "description": "JSON Patch operations"}


@dataclass(frozen=True)
class Field:
    """How one property of a form is sent."""

    style: Style | None = None
    #: The media types that the document gives to its part.
    media_types: tuple[str, ...] = ()
    #: It is sent as a file, even where it is text.
    is_file: bool = False


@dataclass(frozen=True)
class Form:
    """A body in one media type."""

    #: As the document writes it, with any parameters.
    media_type: str
    kind: Kind
    schema: dict[str, Any]
    shape: Shape
    fields: dict[str, Field]

    @property
    def is_one_object(self) -> bool:
        """Whether its properties can be flags."""
        shape = self.shape
        alternatives = [branch for group in shape.choices for branch in group if branch.types != ("null",)]
        is_one = len(alternatives) < 2 or bool(shape.keyword(HAS_SUBTYPES))
        names_all = bool(shape.properties) or shape.keyword("additionalProperties") is False
        return set(shape.types) - {"null"} == {"object"} and names_all and is_one


def forms(document: Document, schemas: Schemas, body: dict[str, Any]) -> list[Form]:
    """The default is the first."""
    offers = media.offers(document, part(body, "content") or {media.JSON: {"schema": body.get("schema")}})
    found = [_form(schemas, media_type, entry, is_alone=len(offers) == 1) for media_type, entry in offers.items()]
    # Of the types for one schema, only multipart carries its files as they are.
    first = offers[found[0].media_type].get("schema")
    with_files = (each for each in found if any(field.is_file for field in each.fields.values()))
    best = next((each for each in with_files if offers[each.media_type].get("schema") == first), found[0])
    return [best, *(each for each in found if each is not best)]


def _form(schemas: Schemas, media_type: str, entry: dict[str, Any], *, is_alone: bool) -> Form:
    schema = schemas.convert(entry.get("schema"))
    shape = schemas.shape(schema)
    kind, fields = _kind(media.bare(media_type), shape), {}
    if kind in ("text", "file"):
        schema = {"type": "string", "format": "binary"} if kind == "file" else {"type": "string"}
        schema |= {"description": f"The request's body, as {media_type}"} if is_alone else {}
    elif media.bare(media_type) == media.JSON_PATCH and "array" not in shape.types:
        # Kubernetes gives every kind of patch one schema. Alone, the type may be a generator's name for plain JSON.
        schema = schema if is_alone and shape.properties else {"anyOf": [schema, _PATCH]} if is_alone else _PATCH
    elif media.bare(media_type) == media.MERGE_PATCH and shape.properties and not shape.choices:
        # Null removes a property, though documents give a patch the schema of the whole.
        nullable = {name: {"anyOf": [each.schema, {"type": "null"}]} for name, each in shape.properties.items()}
        schema = {"type": "object", "properties": nullable, UNSENT_KEYS: sorted(shape.unsent)}
        schema |= {} if shape.extra is None else {"additionalProperties": shape.extra.schema}
    elif kind != "json":
        encodings = part(entry, "encoding")
        fields = {name: _field(shape.properties.get(name, Shape(True)), part(encodings, name)) for name in encodings}
        fields = {name: _field(each, {}) for name, each in shape.properties.items()} | fields
        if kind == "form":
            fields = {name: Field(field.style, field.media_types) for name, field in fields.items()}
        elif files := {name: _as_file(each) for name, each in shape.properties.items() if fields[name].is_file}:
            schema = {"allOf": [schema], "properties": files}
    return Form(media_type, kind, schema, schemas.shape(schema), fields)


def _kind(name: str, shape: Shape) -> Kind:
    if name == media.FORM or media.is_multipart(name):
        if shape.allows("object"):
            return "form" if name == media.FORM else "multipart"
        return "file" if shape.is_binary else "text" if shape.allows("string") else "json"
    if shape.is_binary:
        return "file"
    # JSON is also YAML.
    if media.is_json(name) or name == "*/*" or (name.endswith("yaml") and shape.sole_type in ("object", "array")):
        return "json"
    return "text" if media.is_text(name) else "file"


def _field(shape: Shape, encoding: dict[str, Any]) -> Field:
    one = shape.items if shape.sole_type == "array" else shape
    named = encoding.get("contentType") or shape.keyword("contentMediaType") or one.keyword("contentMediaType")
    media_types = [each.strip() for each in str(named).split(",")] if named else []
    # OpenAPI 3.1 marks a file by its media type, where 3.0 has `format: binary`.
    says_file = one.keyword("format") == "binary" or one.keyword("contentMediaType") is not None
    says_file |= one.allows("string") and not one.keyword("format") and not all(map(media.is_text, media_types))
    return Field(
        Style.of(encoding, "query") if encoding.keys() & {"style", "explode", "allowReserved"} else None,
        # Generators give every file the type that says nothing.
        () if media_types == [UNKNOWN_TYPE] else tuple(media_types),
        says_file and one.keyword("contentSchema") is None,
    )


def _as_file(shape: Shape) -> dict[str, Any]:
    return {"items": {"format": "binary"}} if shape.sole_type == "array" else {"format": "binary"}
