"""Media types: what kind each is, and which of several suits a script best."""

from __future__ import annotations

from typing import Any

from scripted_tool.sources.openapi.document import Document

JSON = "application/json"
JSON_PATCH = "application/json-patch+json"
MERGE_PATCH = "application/merge-patch+json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"

#: Generators list these beside JSON, for the same data.
_BESIDE_JSON = ("text/json", "application/*+json", "*/*", "application/xml", "text/xml", "text/plain", JSON_PATCH)
#: As kubectl has it. A plain merge patch would replace each list whole.
_STRATEGIC_MERGE = "application/strategic-merge-patch+json"


def bare(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


def is_json(media_type: str) -> bool:
    return bare(media_type).endswith(("/json", "+json", "/x-amz-json-1.0", "/x-amz-json-1.1"))


def is_text(media_type: str) -> bool:
    textual = ("json", "xml", "yaml", "javascript", "urlencoded", "jsonl", "json-seq", "graphql", "sql")
    return is_json(name := bare(media_type)) or name.startswith("text/") or name.endswith(textual) or name == "*/*"


def is_multipart(media_type: str) -> bool:
    return bare(media_type).startswith("multipart/")


def offers(document: Document, content: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The media types of a `content` that differ in what they carry, the best first, each with its entry."""
    entries = {key.strip() or "*/*": document.followed(value, f"`{key}`") for key, value in content.items()}
    ranked = sorted(entries, key=_rank)
    if ranked and bare(ranked[0]) == JSON:
        schema = entries[ranked[0]].get("schema")
        ranked = [key for key in ranked if bare(key) not in _BESIDE_JSON or entries[key].get("schema") != schema]
    return {key: entries[key] for key in ranked}


def _rank(media_type: str) -> tuple[bool, ...]:
    name = bare(media_type)
    is_plain_json = is_json(name) and name != JSON_PATCH and "*" not in name
    return name != JSON, name != _STRATEGIC_MERGE, not is_plain_json, not is_json(name), name != FORM, name != MULTIPART
