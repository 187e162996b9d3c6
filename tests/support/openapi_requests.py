"""Calls every operation of some API documents, and has an independent validator judge each request that arrives.

    pip install '.[api-check]'
    python -m tests.support.openapi_requests api.json other.yaml.gz

Each operation gets two generated calls, one with only the required flags and one with every flag. It passes if both
reach a loopback server and are valid to openapi-core, or for Swagger 2.0 to bravado-core. Neither reads nested
brackets, as in `items[0][price]=1`, so qs-codec reads those requests and jsonschema judges them.
"""

import argparse
import gzip
import json
import logging
import random
import re
import shlex
import sys
import warnings
from collections import Counter
from pathlib import Path
from urllib.parse import unquote

from jsonschema import Draft202012Validator
from jsonschema.validators import extend
from rstr import Xeger
from ruamel.yaml import YAML
from werkzeug import Request
from werkzeug.test import EnvironBuilder

from scripted_tool import ScriptedTool
from scripted_tool.params.schema import Shape
from scripted_tool.sources import openapi
from tests.support.serving import recording

TEXTS = {
    "date": "2024-03-31",
    "date-time": "2024-03-31T09:30:00Z",
    "uri": "https://example.com/a?b=c",
    "email": "a@example.com",
    "uuid": "123e4567-e89b-42d3-a456-426614174000",
    "byte": "YWJj",
    "ipv4": "192.0.2.1",
}
#: These choose what is printed, or among media types. They are no part of the document's own parameters.
OWN_FLAGS = ("include_flag", "accept_flag", "content_type_flag")
TRIES = 30


def is_telling(branch):
    # Kubernetes calls every patch an object, so to its document a real JSON Patch is not valid.
    return branch.types != ("null",) and branch.enum != [""] and "JSON Patch" not in branch.description


class Generator:
    """Values for a tool's flags, as a model would make them from its schema."""

    def __init__(self, schema, seed):
        self.random = random.Random(seed)
        self.root = Shape(schema)
        self.validator = Draft202012Validator(schema)

    def valid(self, shape, depth, is_plain):
        validator = self.validator.evolve(schema=shape.schema)
        for attempt in range(TRIES):
            if validator.is_valid(value := self.value(shape, depth + attempt // 10, is_plain)):
                break
        return value

    def value(self, shape, depth, is_plain):
        if shape.enum:
            return self.random.choice([each for each in shape.enum if each not in (None, "")] or shape.enum)
        if shape.choices:
            combiners = ("$ref", "allOf", "anyOf", "oneOf")
            own = [{key: value for key, value in part.items() if key not in combiners} for part in shape.parts]
            chosen = [self.random.choice(list(filter(is_telling, group)) or group).schema for group in shape.choices]
            return self.value(Shape({"allOf": own + chosen}, shape.root), depth, is_plain)
        kind = next((each for each in shape.types if each != "null"), "string")
        if kind == "object":
            names = [name for name in shape.properties if name in shape.required or depth < 2]
            names = names or list(shape.properties)[: depth < 8]
            members = {name: self.valid(shape.properties[name], depth + 1, is_plain) for name in names}
            return members or ({} if shape.properties else {"k": self.valid(shape.extra or Shape(True), 9, is_plain)})
        if kind == "array":
            count = min(max(shape.keyword("minItems", 0), 2 if depth < 2 else 1), shape.keyword("maxItems", 99))
            items = [self.valid(shape.item(index), depth + 1, is_plain) for index in range(count if depth < 12 else 0)]
            return [each for at, each in enumerate(items) if each not in items[:at]]
        if kind in ("integer", "number"):
            low = shape.keyword("minimum", shape.keyword("exclusiveMinimum", 0) + 1)
            return min(max(low, self.random.randrange(1, 99)), shape.keyword("maximum", low + 99))
        return self.random.random() < 0.5 if kind == "boolean" else self.text(shape, is_plain)

    def text(self, shape, is_plain):
        if shape.is_binary:
            return "@file.png"
        if pattern := shape.keyword("pattern"):
            endings = ("", "example.com") * 100
            texts = (Xeger(self.random).xeger(pattern) + each for each in endings if not each or pattern[-1] != "$")
            return next((each for each in texts if each.isprintable() and each.strip("./ ") == each != ""), "a")
        text = TEXTS.get(shape.keyword("format")) or f"v{self.random.randrange(99)}{'' if is_plain else ' é&=+%#'}"
        return text.ljust(shape.keyword("minLength", 0), "x")[: shape.keyword("maxLength")]

    def flags(self, operation, *, everything):
        left_out = [getattr(operation, each) for each in OWN_FLAGS]
        names = [name for name in self.root.properties if name not in left_out and everything] or self.root.required
        if not everything:
            names = [*names, *next((group[0].required for group in self.root.choices), ())]
        if operation.body_flag and set(self.root.properties) - {*left_out, *operation.parameters, operation.body_flag}:
            names = [name for name in names if name != operation.body_flag]
        headers = [flag for flag, each in operation.parameters.items() if each.location == "header"]
        return {name: self.valid(self.root.properties[name], 0, name in headers) for name in names}


def judge_of(document, url):
    """A function that raises if a request is not valid for the operation at this method and path."""
    return swagger_judge(document) if "swagger" in document else openapi_judge(document, url)


def without_discriminator(node):
    return {key: value for key, value in node.items() if key != "discriminator" or "propertyName" not in value}


def openapi_judge(document, url):
    from jsonschema_path import SchemaPath
    from openapi_core.contrib.werkzeug import WerkzeugOpenAPIRequest
    from openapi_core.validation import request as validators

    validator = getattr(validators, f"V3{document['openapi'][2]}RequestValidator")

    # A discriminator changes nothing of what is valid, and the validator fails on one that has no mapping.
    document = json.loads(json.dumps(document), object_hook=without_discriminator)

    def judge(method, path, request):
        # Only this operation, served here, and open to all.
        item = document["paths"][path]
        if "deepObject" in json.dumps(item[method]) and request.mimetype != "multipart/form-data":
            return judge_brackets(document, item[method], request)
        only = {"parameters": item.get("parameters", []), method: item[method] | {"security": []}}
        only[method].pop("servers", None)
        spec = SchemaPath.from_dict(document | {"servers": [{"url": url}], "paths": {path.partition("?")[0]: only}})
        readers = dict.fromkeys(["*/*", request.mimetype] if request.is_json else [], json.loads)
        return validator(spec, extra_media_type_deserializers=readers).validate(WerkzeugOpenAPIRequest(request))

    return judge


def judge_brackets(document, operation, request):
    from qs_codec import DecodeOptions, decode

    def reads_as(kind):
        def check(_, text):
            return isinstance(text, str) and bool(re.fullmatch(kind, text))

        return check

    kinds = {"integer": r"-?\d+", "number": r"-?[\d.]+", "boolean": "true|false"}
    types = Draft202012Validator.TYPE_CHECKER.redefine_many({name: reads_as(kind) for name, kind in kinds.items()})
    validator = extend(Draft202012Validator, type_checker=types)(document)
    query = [each for each in operation.get("parameters", ()) if each["in"] == "query"]
    schema = {
        "properties": {each["name"]: each["schema"] for each in query},
        "required": [each["name"] for each in query if each.get("required")],
        "additionalProperties": False,
    }
    options = DecodeOptions(depth=20, parameter_limit=10**5)
    validator.evolve(schema=schema).validate(decode(request.query_string.decode(), options))
    if request.content_length or operation.get("requestBody", {}).get("required"):
        schema = operation["requestBody"]["content"][request.mimetype]["schema"]
        validator.evolve(schema=schema).validate(decode(request.get_data(as_text=True), options))


def swagger_judge(document):
    from bravado_core.operation import Operation
    from bravado_core.request import IncomingRequest, unmarshal_request
    from bravado_core.spec import Spec

    spec = Spec(document | {"securityDefinitions": {}})  # `from_dict` would fetch metaschemas.

    def judge(method, path, request):
        incoming = IncomingRequest()
        steps = zip(path.split("/"), request.environ["RAW_URI"].partition("?")[0].split("/"), strict=True)
        incoming.path = {name.strip("{}"): unquote(value) for name, value in steps}
        incoming.query, incoming.form, incoming.files = request.args, request.form, request.files
        incoming.headers, incoming.json = request.headers, request.get_json
        entry = document["paths"][path][method] | {"security": []}
        unmarshal_request(incoming, Operation.from_spec(spec, path, method, entry))

    return judge


def as_request(seen, url):
    path, _, query = seen.target.partition("?")
    builder = EnvironBuilder(path, url, query, seen.method, data=seen.body, headers=seen.headers.items())
    return Request(builder.get_environ() | {"RAW_URI": seen.target, "CONTENT_TYPE": seen.headers["Content-Type"] or ""})


def problems(path, server):
    """For each operation, its name and what went wrong, if anything."""
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    document = json.loads(content) if ".json" in path.suffixes else YAML(typ="safe").load(content)
    judge = judge_of(document, server.url)
    with openapi.load(document, base_url=server.url, allow_slashes=True) as api:
        yield from api.skipped.items()
        shell = ScriptedTool.builder("api").tools(api).build()
        for tool in shell.tools:
            operation, problem = tool.callback.args[1], None
            method, route = operation.route.split(" ", 1)
            generator = Generator(tool.definition.input_schema, operation.route)
            for everything in (False, True):
                flags = shlex.quote(json.dumps(generator.flags(operation, everything=everything)))
                server.seen.clear()
                result = shell.execute(f"printf 'png\\0' > file.png; {tool.definition.name} --json {flags}")
                try:
                    if not result.success:
                        raise ValueError(f"not sent: {result.stderr}")
                    judge(method.lower(), route, as_request(server.seen[0], server.url))
                except Exception as error:
                    problem = (
                        problem or f"{type(error).__name__}: {getattr(error.__cause__, 'schema_errors', '') or error}"
                    )
            yield operation.route, problem


def stay_on_loopback(event, args):
    if event == "socket.getaddrinfo" and args[0] not in ("127.0.0.1", b"127.0.0.1"):
        sys.exit(f"something looked up {args[0]}")


def main():
    sys.addaudithook(stay_on_loopback)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("documents", type=Path, nargs="+")
    parser.add_argument("--min", type=float, default=100, help="exit 1 under this share, in percent")
    parser.add_argument("--verbose", action="store_true", help="show each failure")
    options = parser.parse_args()
    logging.disable()
    warnings.simplefilter("ignore")
    total = Counter()
    with recording() as server:
        for path in options.documents:
            counts = Counter()
            for route, problem in problems(path, server):
                counts[problem is None] += 1
                if problem and options.verbose:
                    print(f"  {route}: {' '.join(problem.split())[:400]}")
            print(f"{path.name}: {counts[True]:,} of {counts.total():,}", flush=True)
            total += counts
    print(f"{total[True]:,} of {total.total():,} operations are accepted ({total[True] / total.total():.2%})")
    return 100 * total[True] / total.total() < options.min


if __name__ == "__main__":
    sys.exit(main())
