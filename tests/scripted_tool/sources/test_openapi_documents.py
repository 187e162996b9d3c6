"""OpenAPI documents as people write them, and the requests that they lead to."""

import json
import re

import pytest
from fastapi import Request
from fastapi.responses import JSONResponse

from scripted_tool import ScriptedTool
from scripted_tool.sources import openapi
from scripted_tool.sources.openapi.routes import Routes
from tests.support.kit import INTEGER, STRING, array, record
from tests.support.serving import served

STORE = """\
openapi: 3.0.3
info: {title: Store, version: 1.0}
servers:
  - url: "{root}/v1/"
    variables: {root: {default: ROOT}}
paths:
  /orders/{id}:
    parameters:
      - $ref: '#/components/parameters/Id'
    put:
      operationId: orders/replace one
      summary: Replace an order, café style
      parameters:
        - {name: country, in: query, schema: {type: string, enum: [no, se, on]}}
        - {name: since, in: query, schema: {type: string, default: 2024-01-31}}
      requestBody:
        required: true
        content:
          application/json; charset=utf-8:
            schema: {$ref: '#/components/schemas/Order'}
      responses:
        200:
          description: The order
          content: {application/json: {schema: {$ref: '#/components/schemas/Order'}}}
components:
  parameters:
    Id: {name: id, in: path, required: true, schema: {type: integer}}
  schemas:
    Entity:
      type: object
      required: [id]
      properties:
        id: {type: integer, readOnly: true}
    Order:
      allOf:
        - $ref: '#/components/schemas/Entity'
        - type: object
          required: [total, id]
          properties:
            total: &amount {type: number, minimum: 0, exclusiveMinimum: true}
            tip: {<<: *amount, nullable: true}
            pin: {type: string, writeOnly: true}
            parent: {$ref: '#/components/schemas/Order'}
"""


async def mirror(scope, receive, send):
    request = Request(scope, receive)
    target = scope["raw_path"].decode() + "?" * bool(scope["query_string"]) + scope["query_string"].decode()
    seen = [request.method, target, request.headers.get("content-type"), (await request.body()).decode()]
    await JSONResponse(seen)(scope, receive, send)


@pytest.fixture(scope="module")
def url():
    with served(mirror) as address:
        yield address


def document(**operation):
    return {"openapi": "3.1.0", "paths": {"/t": {"post": {"operationId": "t", **operation}}}}


def execute(api, script):
    with api:
        return ScriptedTool.builder("test").tools(api).build().execute(script)


def sent(api, script):
    result = execute(api, script)
    assert result.success, result.stderr
    return json.loads(result.stdout)


@pytest.fixture
def store(tmp_path, url):
    def load(text=STORE, **options):
        (tmp_path / "store.yaml").write_text(text.replace("ROOT", url), **{"encoding": "utf-8"} | options)
        return openapi.load(tmp_path / "store.yaml")

    return load


@pytest.mark.parametrize("saved", [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}, {"encoding": "utf-16"}])
def test_a_yaml_document_in_version_3_0(store, saved):
    script = "orders_replace_one --id 7 --country no --total 5 --tip null --parent.total 1"
    assert sent(store(**saved), script) == [
        *("PUT", "/v1/orders/7?country=no", "application/json; charset=utf-8"),
        '{"total":5,"tip":null,"parent":{"total":1}}',
    ]


def test_the_3_0_keywords_are_converted(store):
    assert "0 is less than or equal to the minimum" in execute(store(), "orders_replace_one --id 7 --total 0").stderr
    flags, _, result = execute(store(), "help orders_replace_one").stdout.partition("Prints:")
    assert '--since string = "2024-01-31"' in flags
    assert "--pin" in flags
    assert "--body" not in flags
    assert result.startswith(" Order{total: number, tip?: number|null, parent?: Order, id: integer}")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("3.0.3", "4.0.0", "`openapi` is 4.0.0"),
        ("{root}/v1/", "/v1", "pass base_url"),
        ("default: ROOT", "enum: [a]", "server variable 'root' has no default"),
        ("#/components/parameters/Id", "other.yaml#/Id", "is not a file"),
        ("#/components/parameters/Id", "#/components/parameters/ID", "leads nowhere"),
        ("openapi: 3.0.3", "```yaml\nopenapi: 3.0.3", "remove the Markdown fence"),
        ("      summary:", "\tsummary:", "not valid YAML: line 12"),
        ("version: 1.0", "version: &a [*a]", "Circular reference"),
    ],
)
def test_a_mistake_is_named(store, old, new, message):
    with pytest.raises(ValueError, match=f"store.yaml: .*{message}"):
        store(STORE.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [
        ("3.0.3", "3.2.0", None),
        ("servers:", "Servers:", None),
        ("    put:", "    PUT:", None),
        ("requestBody:", "requestbody:", None),
        ("        required: true", "        required: 'true'", None),
        ("  /orders/{id}", "  orders/{id}#replace", None),
        ("required: [total", "Required: [total", None),
        ("type: number", "type: Double", None),
        ("in: path,", "in: Path, style: form, tooltip: x,", None),
        ("required: true, schema: {type: integer}", "type: integer", None),
        ("    Entity:\n", "    Entity:\n      $recursiveAnchor: true\n      $id: urn:entity\n", None),
        ("      responses:", "      responces:", "the key 'responces' is ignored; is it 'responses'?"),
        ("      summary:", "      summary: x\n      summary:", "the key 'summary' appears twice"),
        ("pin: {", "pin: {pattern: '(', ", "a schema's `pattern` is ignored"),
        ("pin: {", "pin: {$ref: '#/none', ", "$ref '#/none' leads nowhere; any value is taken"),
        ("    Id: {name: id", "    Id: {name: key", "has no place for its parameter 'key'"),
    ],
)
def test_a_flaw_that_leaves_the_meaning_clear_is_worked_around(store, old, new, warning):
    assert old in STORE
    api = store(STORE.replace(old, new))
    assert [warning in each for each in api.warnings] == [True] * bool(warning)
    assert sent(api, "orders_replace_one --id 7 --total 5")[1::2] == ["/v1/orders/7", '{"total":5}']
    assert "missing --total" in execute(store(STORE.replace(old, new)), "orders_replace_one --id 7").stderr


def test_values_under_type_string_are_as_written(store):
    api = store(STORE.replace("[no, se, on]", "[1.10, 007, True]"))
    script = "for c in 1.10 007 True; do orders_replace_one --id 7 --total 5 --country $c | jq -r '.[1]'; done"
    assert re.findall("=(.*)", execute(api, script).stdout) == ["1.10", "007", "True"]


def test_aliases_cannot_multiply_without_bound(store):
    levels = "".join(f"x-{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(12))
    with pytest.raises(ValueError, match="too large with its aliases"):
        store(f"{STORE}x-0: &a0 [1]\n{levels}")


def test_an_unusable_operation_is_skipped_with_its_reason(url, caplog):
    spec = document()
    spec["paths"]["/u/{id}"] = {"get": {"parameters": [{"name": "id", "in": "path"}]}, "delete": {"parameters": [{}]}}
    api = openapi.load(spec, base_url=url)
    assert [tool.definition.name for tool in api] == ["t", "get_u_id"]
    assert list(api.skipped) == ["DELETE /u/{id}"]
    assert "skipped DELETE /u/{id}: a parameter's `in` must be a string" in caplog.text


def test_names_that_would_be_typed_alike_are_numbered(url):
    paths = {f"/{n}": {"get": {"operationId": name}} for n, name in enumerate(["a b", "a-b", "a_b_2", "一覧"])}
    api = openapi.load({"openapi": "3.1.0", "paths": paths}, base_url=url)
    assert [tool.definition.name for tool in api] == ["a_b", "a-b_3", "a_b_2", "tool"]


def test_an_object_cannot_smuggle_in_the_hosts_query_key(url):
    spec = document(parameters=[{"name": "p", "in": "query", "schema": {"type": "object"}}])
    result = execute(openapi.load(spec, base_url=url, query={"tenant": "a"}), "t --p.tenant b")
    assert (result.exit_code, result.stdout) == (2, "")


@pytest.mark.parametrize(
    ("media_type", "media", "flags", "body"),
    [
        ("application/json", {"schema": array(INTEGER)}, "--body 1 2", "[1,2]"),
        (
            "application/json",
            {"schema": {"oneOf": [record("a", a=STRING), record("b", b=STRING)]}},
            "--body.b x",
            '{"b":"x"}',
        ),
        ("application/merge-patch+json", {"schema": record(a={"type": "null"})}, "--a null", '{"a":null}'),
        ("text/csv", {}, "--body a,é", "a,é"),
        (
            "application/x-www-form-urlencoded",
            {"schema": record(a=INTEGER, m=record(k=STRING)), "encoding": {"m": {"style": "deepObject"}}},
            "--a 1 --m.k v",
            "a=1&m%5Bk%5D=v",
        ),
    ],
)
def test_bodies(url, media_type, media, flags, body):
    spec = document(requestBody={"content": {media_type: media}})
    assert sent(openapi.load(spec, base_url=url), f"t {flags}")[2:] == [media_type, body]


def test_an_optional_body_is_whole_or_absent(url):
    spec = document(requestBody={"content": {"application/json": {"schema": record("a", a=STRING, b=STRING)}}})
    assert sent(openapi.load(spec, base_url=url), "t")[2:] == [None, ""]
    assert execute(openapi.load(spec, base_url=url), "t --b x").exit_code == 2


@pytest.mark.parametrize(
    ("template", "path", "elsewhere"),
    [
        ("/jobs/{id}", "/jobs/7", False),
        ("/jobs/{id}", "/jobs/all", True),
        ("/jobs/{id}", "/jobs/7:cancel", True),
        ("/jobs/{id}:cancel", "/jobs/7:cancel", False),
        ("/jobs/all", "/jobs/all", False),
        ("/{owner}/{repo}", "/jobs/7", True),
        ("/{owner}/{repo}", "/ann/jobs", False),
        ("/jobs/{id}", "/jobs/a/b", False),
        ("/jobs/{id}", "/jobs/a/b:cancel", True),
    ],
)
def test_a_value_cannot_spell_a_narrower_route(template, path, elsewhere):
    routes = Routes()
    for each in ("/jobs/{id}", "/jobs/all", "/jobs/{id}:cancel", "/{owner}/{repo}"):
        routes.add("POST", each)
    assert routes.leads_elsewhere("POST", template, path) == elsewhere
