"""One operation of an API: its flags, where each goes in a request, and what it prints."""

from __future__ import annotations

import logging
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from scripted_tool.params.schema import Shape
from scripted_tool.sources.documents import DocumentError, expect, member, refuse_unknown_keys
from scripted_tool.sources.naming import command_name
from scripted_tool.sources.openapi.document import Document
from scripted_tool.support.upload import UNKNOWN_TYPE

PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"

# In a large API every type leads to every other. A result's schema only informs, so the distant ones are left out.
_RESULT_TYPES = 30
_OPERATION_KEYS = (
    *("callbacks", "deprecated", "description", "externalDocs", "operationId", "parameters", "requestBody"),
    *("responses", "security", "servers", "summary", "tags"),
)
_PARAMETER_KEYS = (
    *("allowEmptyValue", "allowReserved", "content", "deprecated", "description", "example", "examples"),
    *("explode", "in", "name", "required", "schema", "style"),
)
#: The first is the default.
_STYLES = {
    "path": ("simple",),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "header": ("simple",),
    "cookie": ("form",),
}
# These frame a request, or can send it elsewhere; they are never a script's to set.
_HOST_HEADERS = re.compile(
    r"accept|(proxy-)?authorization|connection|content-(type|length)|cookie|forwarded|host|transfer-encoding|upgrade"
    r"|x-(forwarded-.*|(original|rewrite)-ur[il]|(http-)?method(-override)?)"
)
_log = logging.getLogger("scripted_tool")


def is_json(media_type: str) -> bool:
    return media_type.endswith(("/json", "+json"))


def is_text(media_type: str) -> bool:
    textual = ("json", "xml", "yaml", "javascript", "urlencoded", "jsonl", "json-seq")
    return media_type.startswith("text/") or media_type.endswith(textual) or media_type in ("", "*/*")


def bare_media_type(text: str) -> str:
    return text.partition(";")[0].strip().lower()


@dataclass(frozen=True)
class Parameter:
    name: str
    location: str
    style: str
    explode: bool
    #: Sent as JSON text, whatever the style.
    as_json: bool


@dataclass(frozen=True)
class Body:
    media_type: str
    required: bool
    #: The flag that holds all of it, or None if its properties are flags themselves.
    flag: str | None
    #: The properties that are sent as files, even where they are text.
    files: frozenset[str]
    #: Every media type that the document offers, where the body is one file.
    offered: tuple[str, ...]
    #: The media types that the document gives to parts of a multipart body.
    part_types: dict[str, list[str]]
    #: The properties of a form that are sent in the style `deepObject`.
    bracketed: frozenset[str]


class Operation:
    """`supplied` has the location and lower-case name of each parameter that comes from the host."""

    def __init__(
        self, document: Document, method: str, path: str, item: dict[str, Any], supplied: Collection[tuple[str, str]]
    ) -> None:
        self.method = method.upper()
        self.path = path
        self._document = document
        self._entry = entry = expect(item[method], dict, "an operation")
        refuse_unknown_keys(entry, _OPERATION_KEYS)
        self.id = str(entry.get("operationId") or "")
        self.tags = [str(tag) for tag in member(entry, "tags", list[object]())]
        self.servers = member(entry, "servers", list[Any]()) or member(item, "servers", list[Any]())
        self.parameters: dict[str, Parameter] = {}
        self.body: Body | None = None
        self.input_schema = self._with_body(self._parameters_schema(item, supplied))
        self.output_schema: dict[str, Any] | None = None
        self.accept = "*/*"
        try:
            self.accept, self.output_schema = self._response()
        except DocumentError as error:
            _log.warning("%s %s has no output schema: %s", self.method, path, error)

    @property
    def name(self) -> str:
        """FastAPI ends each id with the path and the method: `read_item_items__id__get` is `read_item`."""
        generated = re.sub(r"\W", "_", self.path) + f"_{self.method.lower()}"
        return self.id.removesuffix(generated) or f"{self.method.lower()} {self.path}"

    @property
    def description(self) -> str:
        summary, detail = (str(self._entry.get(key) or "").strip() for key in ("summary", "description"))
        # A summary that only repeats the name, or that the description starts with, adds nothing.
        repeats = command_name(summary).lower() == self.name.lower() or detail.startswith(summary)
        text = detail if detail and repeats else "\n".join(filter(None, (summary, detail)))
        return "Deprecated. " * member(self._entry, "deprecated", False) + (text or f"{self.method} {self.path}")

    def _parameters_schema(self, item: dict[str, Any], supplied: Collection[tuple[str, str]]) -> dict[str, Any]:
        declared = {}
        for node in member(item, "parameters", list[Any]()) + member(self._entry, "parameters", list[Any]()):
            entry = self._document.followed(node, "a parameter")
            refuse_unknown_keys(entry, _PARAMETER_KEYS)
            location = expect(entry.get("in"), str, "a parameter's `in`").lower()
            declared[location, expect(entry.get("name"), str, "a parameter's `name`")] = entry
        in_path = {name for location, name in declared if location == "path"}
        if odd := in_path.symmetric_difference(PLACEHOLDER.findall(self.path)):
            raise DocumentError(f"the path and its parameters disagree about {min(odd)!r}")
        properties, required = {}, []
        for (location, name), entry in sorted(declared.items(), key=lambda each: each[0][0] != "path"):
            if (location, name.lower()) in supplied or (location == "header" and _HOST_HEADERS.fullmatch(name.lower())):
                continue
            # `$top` and `filter[id]` would mean something else to the shell.
            flag = self._free_flag(command_name(name, location), location)
            self.parameters[flag] = _parameter(name, location, entry)
            properties[flag] = _described(_media(entry)[1] if "content" in entry else entry.get("schema", {}), entry)
            if member(entry, "required", False) or location == "path":
                required.append(flag)
        return {"type": "object", "properties": properties, "required": required}

    def _free_flag(self, flag: str, prefix: str) -> str:
        return self._free_flag(f"{prefix}_{flag}", prefix) if flag in self.parameters else flag

    def _with_body(self, schema: dict[str, Any]) -> dict[str, Any]:
        requests = self._document.requests
        if self._entry.get("requestBody") is None:
            return requests.standalone(schema)
        entry = self._document.followed(self._entry["requestBody"], "`requestBody`")
        refuse_unknown_keys(entry, ("content", "description", "required"))
        media_type, content = _media(entry)
        is_form, says_file = media_type in (FORM, MULTIPART), self._says_file(content)
        if not is_form and (says_file or not is_text(media_type)):
            content = {"type": "string", "format": "binary", "description": f"The request's body, as {media_type}"}
        elif media_type in ("*/*", "application/*+json"):
            media_type = "application/json"
        elif not is_form and not is_json(media_type):
            content = {"type": "string", "description": f"The request's body, as {media_type}"}
        flag, required = self._free_flag("body", "request"), member(entry, "required", False)
        schema["properties"][flag] = _described(content, entry)
        schema = requests.standalone(schema)
        shape = Shape(schema["properties"][flag], schema)
        files = _files(shape) if media_type == MULTIPART else {}
        spread = _is_one_object(shape) and not self.parameters.keys() & shape.properties.keys()
        encodings = _encodings(entry, media_type)
        self.body = Body(
            media_type,
            required,
            flag=None if spread else flag,
            files=frozenset(files),
            offered=tuple(map(bare_media_type, entry["content"])),
            part_types={name: _part_types(part, encodings.get(name, {})) for name, part in shape.properties.items()},
            bracketed=frozenset(name for name, how in encodings.items() if how.get("style") == "deepObject"),
        )
        if not spread:
            if files:
                schema["properties"][flag] = {"allOf": [shape.schema], "properties": files}
            schema["required"] += [flag] * required
            return schema
        del schema["properties"][flag]
        schema["properties"] |= {name: part.schema for name, part in shape.properties.items()} | files
        if shape.extra is not None:
            schema["additionalProperties"] = shape.extra.schema
        # A body with required properties is often not marked required itself, and then may be left out whole.
        if required:
            schema["required"] += shape.required
        elif shape.required:
            schema["dependentRequired"] = {name: list(shape.required) for name in shape.properties}
            for name in shape.required:
                note = f"{shape.properties[name].description} (needed if any of the body is sent)".lstrip()
                schema["properties"][name] = _described(schema["properties"][name], {"description": note})
        return schema

    def _says_file(self, schema: Any) -> bool:
        if not isinstance(schema, dict):
            return False
        whole = self._document.requests.standalone({"properties": {"body": schema}})
        return Shape(whole).properties["body"].is_binary

    def _response(self) -> tuple[str, dict[str, Any] | None]:
        responses = member(self._entry, "responses", dict[str, Any]())
        for status in sorted(status for status in responses if status.startswith("2")):
            entry = self._document.followed(responses[status] or {}, "a response")
            if entry.get("content"):
                media_type, schema = _media(entry)
                if is_json(media_type) or media_type == "*/*":
                    return media_type, self._document.responses.standalone(schema, _RESULT_TYPES) or None
                return media_type, {
                    "type": "string",
                    "description": media_type if is_text(media_type) else f"{media_type}; redirect it to a file",
                }
        return "*/*", None


def _parameter(name: str, location: str, entry: dict[str, Any]) -> Parameter:
    if location not in _STYLES:
        raise DocumentError(f"parameter {name!r} is in {location!r}, not in one of {', '.join(_STYLES)}")
    style = member(entry, "style", _STYLES[location][0])
    if style not in _STYLES[location]:
        raise DocumentError(f"parameter {name!r} has the style {style!r}, which is not supported in a {location}")
    as_json = "content" in entry and is_json(_media(entry)[0])
    return Parameter(name, location, style, member(entry, "explode", style == "form"), as_json)


def _media(entry: dict[str, Any]) -> tuple[str, Any]:
    """The media type that suits a script best, and its schema."""
    offered = {bare_media_type(key): value for key, value in member(entry, "content", dict[str, Any]()).items()}
    if not offered:
        raise DocumentError("`content` names no media type")
    best = min(offered, key=lambda key: (key != "application/json", not is_json(key), key != FORM, key != MULTIPART))
    return best, expect(offered[best] or {}, dict, f"`{best}`").get("schema") or {}


def _encodings(body: dict[str, Any], media_type: str) -> dict[str, dict[str, Any]]:
    form = next((value for key, value in body["content"].items() if bare_media_type(key) == media_type), None)
    encodings = member(form or {}, "encoding", dict[str, Any]())
    return {name: expect(how, dict, "an encoding") for name, how in encodings.items()}


def _part_types(part: Shape, encoding: dict[str, Any]) -> list[str]:
    named = encoding.get("contentType") or part.keyword("contentMediaType") or part.items.keyword("contentMediaType")
    # Generators give every file the type that says nothing.
    return [bare_media_type(each) for each in str(named).split(",")] if named and named != UNKNOWN_TYPE else []


def _described(schema: object, entry: dict[str, Any]) -> dict[str, Any]:
    notes = {key: entry[key] for key in ("description", "example") if entry.get(key)}
    return ({} if schema is True else expect(schema, dict, "a schema")) | notes


def _is_one_object(shape: Shape) -> bool:
    alternatives = [branch for group in shape.choices for branch in group if branch.types != ("null",)]
    return set(shape.types) - {"null"} == {"object"} and bool(shape.properties) and len(alternatives) < 2


def _files(form: Shape) -> dict[str, Any]:
    """The schemas of a form's files. OpenAPI 3.1 marks one by `contentMediaType`, where 3.0 has `format: binary`."""
    files: dict[str, Any] = {}
    for name, part in form.properties.items():
        if _is_file(part):
            files[name] = {"allOf": [part.schema], "format": "binary"}
        elif _is_file(part.items):
            files[name] = {"allOf": [part.schema], "items": {"allOf": [part.items.schema], "format": "binary"}}
    return files


def _is_file(shape: Shape) -> bool:
    says_file = shape.keyword("format") == "binary" or shape.keyword("contentMediaType") is not None
    return says_file and shape.keyword("contentSchema") is None
