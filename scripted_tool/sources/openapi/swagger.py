"""Swagger 2.0's operations, servers and keys, as OpenAPI 3 writes them. Its schemas need no change."""

from __future__ import annotations

from typing import Any
from urllib.parse import urlsplit

from scripted_tool.sources.keywords import is_on
from scripted_tool.sources.openapi.document import Document, listed, part
from scripted_tool.sources.openapi.media import FORM, JSON, MULTIPART, bare

_STYLES = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}


def servers(top: dict[str, Any], document_url: str) -> list[dict[str, str]]:
    """What the document leaves out is as for the document itself."""
    own = urlsplit(document_url)
    schemes = [str(each).lower() for each in listed(top, "schemes")] or [own.scheme or "https"]
    host = str(top.get("host") or "").rpartition("://")[2].rstrip("/")
    is_same_server = own.scheme in schemes and host in ("", own.netloc)
    scheme = own.scheme if is_same_server else "https" if "https" in schemes else schemes[0]
    path = "/" + str(top.get("basePath") or "").lstrip("/")
    return [{"url": f"{scheme}://{host}{path}" if host else path}]


def parameter(entry: dict[str, Any]) -> dict[str, Any]:
    """Some documents in version 3 also have `type` beside `name`, so this is for both."""
    if "content" in entry or ("schema" in entry and "type" not in entry):
        return entry
    keys = ("type", "format", "items", "enum", "default", "pattern", "x-nullable", "uniqueItems", "multipleOf")
    own = {key: value for key, value in entry.items() if key in keys or key.startswith(("min", "max", "exclusive"))}
    converted = entry | {"schema": own | part(entry, "schema")}
    if entry.get("type") != "array" or "style" in entry or "explode" in entry:
        return converted
    layout = entry.get("collectionFormat")
    return converted | {"explode": layout == "multi", "style": _STYLES.get(str(layout))}


def request_body(document: Document, operation: dict[str, Any], entries: list[dict[str, Any]]) -> dict[str, Any] | None:
    """From the parameters that are `in: body` or `in: formData`."""
    consumes = _media_types(document, operation, "consumes")
    if body := next((entry for entry in entries if entry["in"] == "body"), None):
        return body | {"content": {each: {"schema": body.get("schema")} for each in consumes or [JSON]}}
    if not entries:
        return None
    has_file = any("file" in (entry.get("type"), part(entry, "items").get("type")) for entry in entries)
    forms = [each for each in consumes if bare(each) == MULTIPART or (bare(each) == FORM and not has_file)]
    schema = {
        "type": "object",
        "properties": {each["name"]: part(each, "schema") | _description(each) for each in entries},
        "required": [each["name"] for each in entries if is_on(each, "required")],
    }
    styled = [each for each in entries if each.get("explode") is False]
    encoding = {each["name"]: {"style": each.get("style") or "form", "explode": False} for each in styled}
    media = {"schema": schema, "encoding": encoding}
    content = dict.fromkeys(forms or [MULTIPART if has_file else FORM], media)
    return {"required": bool(schema["required"]), "content": content}


def response(document: Document, operation: dict[str, Any], entry: dict[str, Any]) -> dict[str, Any]:
    produces = _media_types(document, operation, "produces")
    if "content" in entry or not (entry.get("schema") or operation.get("produces")):
        return entry
    return entry | {"content": {each: {"schema": entry.get("schema")} for each in produces or ["*/*"]}}


def _media_types(document: Document, operation: dict[str, Any], key: str) -> list[str]:
    return [str(each) for each in listed(operation if key in operation else document.content, key)]


def _description(entry: dict[str, Any]) -> dict[str, Any]:
    return {"description": entry["description"]} if entry.get("description") else {}
