"""One operation of an API: its flags, where each goes in a request, and what it prints."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from scripted_tool.params.schema import UNSENT_KEYS, Shape
from scripted_tool.sources.documents import DocumentError
from scripted_tool.sources.keywords import is_on
from scripted_tool.sources.marks import Patterns
from scripted_tool.sources.naming import command_name
from scripted_tool.sources.openapi import bodies, media, parameters, swagger
from scripted_tool.sources.openapi.document import Document, listed, part
from scripted_tool.sources.openapi.parameters import BODY_LOCATIONS, HOST_HEADERS, Parameter, Style
from scripted_tool.sources.openapi.paths import PathTemplate
from scripted_tool.sources.openapi.schemas import Schemas, described

# In a large API every type leads to every other. A result's schema only informs, so the distant ones are left out.
_RESULT_TYPES = 30
_KEYS = (
    *("consumes", "deprecated", "description", "operationId", "parameters", "produces", "requestBody"),
    *("responses", "servers", "summary", "tags"),
)


@dataclass(frozen=True)
class Setting:
    """What all the operations of an API share."""

    document: Document
    requests: Schemas
    responses: Schemas
    #: The location and lower-case name of each parameter that comes from the host.
    supplied: Collection[tuple[str, str]]
    #: The path parameters that the host lets hold a slash, by how the slash is sent.
    slashes: dict[str, Patterns]


class Operation:
    def __init__(self, setting: Setting, method: str, key: str, node: object, item: dict[str, Any]) -> None:
        self.method = method
        self.template = PathTemplate(key)
        self.route = f"{method} {key}"
        self._setting = setting
        self._document = document = setting.document
        self._entry = entry = document.spelt(document.followed(node, "an operation"), _KEYS)
        self.id = str(entry.get("operationId") or "")
        # FastAPI ends each id with the path and the method: `read_item_items__id__get` is `read_item`.
        self.name = self.id.removesuffix(re.sub(r"\W", "_", key) + f"_{method.lower()}") or f"{method.lower()} {key}"
        self.tags = [str(tag) for tag in listed(entry, "tags")]
        self.servers = listed(entry, "servers") or listed(item, "servers")
        self._flags: dict[str, Any] = {}
        self._schema: dict[str, Any] = {"type": "object", "properties": self._flags, "required": []}
        self.parameters: dict[str, Parameter] = {}
        #: What is sent for each required flag that is left out.
        self.defaults: dict[str, Any] = {}
        self.forms: list[bodies.Form] = []
        self.needs_body = False
        #: The flags that are no parameter and no property: the whole body, its media type, and so on.
        self.body_flag: str | None = None
        self.content_type_flag: str | None = None
        self.accept_flag: str | None = None
        self.include_flag = ""
        self.accept = "*/*"
        #: The document says that the response is a file.
        self.is_download = False
        #: The redirects that the document gives as the only answers to a call that worked.
        self.done_statuses: set[int] = set()
        self.output_schema: dict[str, Any] | None = None

        entries = parameters.declared(document, listed(item, "parameters") + listed(entry, "parameters"), self.template)
        for each in entries:
            if each["in"] not in BODY_LOCATIONS and not self._is_the_hosts(each["in"], each["name"].lower()):
                self._add_parameter(each)
        if entry.get("requestBody") is not None:
            self._add_body(document.followed(entry["requestBody"], "`requestBody`"))
        elif body := swagger.request_body(document, entry, [each for each in entries if each["in"] in BODY_LOCATIONS]):
            self._add_body(body)
        self._add_response()
        self.input_schema = setting.requests.standalone(self._schema)

    @property
    def description(self) -> str:
        summary, detail = (str(self._entry.get(key) or "").strip() for key in ("summary", "description"))
        # A summary that only repeats the name, or that the description starts with, adds nothing.
        repeats = command_name(summary).lower() == self.name.lower() or detail.startswith(summary)
        text = detail if detail and repeats else "\n".join(filter(None, (summary, detail)))
        return "Deprecated. " * is_on(self._entry, "deprecated") + (text or self.route)

    def _is_the_hosts(self, location: str, name: str) -> bool:
        return (location, name) in self._setting.supplied or bool(location == "header" and HOST_HEADERS.fullmatch(name))

    def _add_flag(self, name: str, prefix: str, schema: dict[str, Any]) -> str:
        """Under its own name if that is free."""
        if name in self._flags:
            return self._add_flag(f"{prefix}_{name}", prefix, schema)
        self._flags[name] = schema
        return name

    def _require(self, flag: str, shape: Shape) -> None:
        only = shape.enum[0] if shape.enum and len(shape.enum) == 1 else None
        # A default in the path of a write is as likely to be an example, and would choose what to change.
        is_target = flag in self.parameters and self.parameters[flag].location == "path" and self.method != "GET"
        default = only if is_target or only is not None else shape.keyword("default")
        if default in (None, ""):
            self._schema["required"].append(flag)
        else:
            self.defaults[flag] = default
            self._flags[flag] = self._flags[flag] | {"default": default}

    def _add_parameter(self, entry: dict[str, Any]) -> None:
        name, location, requests = entry["name"], entry["in"], self._setting.requests
        media_type, holder = next(iter(media.offers(self._document, part(entry, "content")).items()), ("", entry))
        schema = described(requests.convert(holder.get("schema")), entry)
        wanted = parameters.flag_name(name, location)
        if not name.isascii() or (wanted in self.parameters and self.parameters[wanted].location == location):
            schema["description"] = f"Sent as {name}. {schema.get('description', '')}".rstrip()
        flag, shape, slash = self._add_flag(wanted, location, schema), requests.shape(schema), None
        if location == "path":
            names = (name, flag, f"{command_name(self.name)}.{flag}")
            allowed = [form for form, patterns in self._setting.slashes.items() if patterns.fit(*names)]
            ways = [*allowed, parameters.documented_slash(entry, shape, self.template)]
            slash = "/" if "/" in ways else ways[0]
        self.parameters[flag] = Parameter(name, location, Style.of(entry, location), media.is_json(media_type), slash)
        if is_on(entry, "required"):
            self._require(flag, shape)

    def _add_body(self, entry: dict[str, Any]) -> None:
        self.forms = bodies.forms(self._document, self._setting.requests, entry)
        self.needs_body = is_on(entry, "required")
        first, whole = self.forms[0], self.forms
        if first.is_one_object and not self.parameters.keys() & first.shape.properties.keys():
            whole = [each for each in self.forms if each.shape.properties.keys() != first.shape.properties.keys()]
            self._add_properties(first.shape, is_needed=self.needs_body and not whole)
        if whole:
            schemas = [each.schema for each in whole]
            distinct = [each for index, each in enumerate(schemas) if each not in schemas[:index]]
            schema = distinct[0] if len(distinct) == 1 else {"anyOf": distinct}
            if whole is not self.forms:
                entry = {"description": f"The whole body, as {' or '.join(each.media_type for each in whole)}"}
            self.body_flag = self._add_flag("body", "request", described(schema, entry))
            if self.needs_body and whole is self.forms:
                self._schema["required"].append(self.body_flag)
            elif self.needs_body and first.shape.required:
                self._schema["anyOf"] = [{"required": list(first.shape.required)}, {"required": [self.body_flag]}]
        if len(choices := [each.media_type for each in self.forms if "*" not in each.media_type]) > 1:
            schema = {"enum": choices, "description": "By default, the first that suits the body"}
            self.content_type_flag = self._add_flag("content_type", "http", schema)

    def _add_properties(self, shape: Shape, *, is_needed: bool) -> None:
        for name, each in shape.properties.items():
            self._flags[name] = each.schema if isinstance(each.schema, dict) else {}
        if shape.unsent:
            self._schema[UNSENT_KEYS] = sorted(shape.unsent)
        if shape.extra is not None:
            self._schema["additionalProperties"] = shape.extra.schema
        if is_needed:
            for name in shape.required:
                self._require(name, shape.properties[name])
        # A body with required properties is often not marked required itself, and then may be left out whole.
        elif shape.required:
            self._schema["dependentRequired"] = {name: list(shape.required) for name in shape.properties}
            for name in shape.required:
                note = f"{shape.properties[name].description} (needed if any of the body is sent)".lstrip()
                self._flags[name] = self._flags[name] | {"description": note}

    def _add_response(self) -> None:
        headers: list[str] = []
        try:
            responses = part(self._entry, "responses")
            successes = sorted(status for status in responses if status.startswith("2"))
            self.done_statuses = {int(each) for each in responses.keys() & {"302", "303"} if not successes}
            for status in successes or responses.keys() & {"default"}:
                entry = self._document.followed(responses[status], "a response")
                entry = swagger.response(self._document, self._entry, entry) if self._document.is_swagger else entry
                headers += map(str.lower, part(entry, "headers"))
                if entry.get("content") and self.accept == "*/*" and self.output_schema is None:
                    self._add_content(media.offers(self._document, part(entry, "content")))
        except DocumentError as error:
            self._document.warn(f"{self.route} has no output schema: {error}")
        named = f" ({', '.join(list(dict.fromkeys(headers))[:8])})" if headers else ""
        schema = {"type": "boolean", "description": f"Print {{status, headers{named}, body}}"}
        self.include_flag = self._add_flag("include", "http", schema)

    def _add_content(self, offers: dict[str, dict[str, Any]]) -> None:
        schemas = self._setting.responses
        self.accept, entry = next(iter(offers.items()))
        schema = schemas.convert(entry.get("schema"))
        self.is_download = schemas.shape(schema).is_binary
        if not self.is_download and (media.is_json(self.accept) or self.accept == "*/*"):
            self.output_schema = schemas.standalone(schema, _RESULT_TYPES) or None
        else:
            advice = "; redirect it to a file" * (self.is_download or not media.is_text(self.accept))
            self.output_schema = {"type": "string", "description": self.accept + advice}
        if len(offers) > 1:
            self.accept_flag = self._add_flag("accept", "http", {"enum": list(offers), "default": self.accept})
