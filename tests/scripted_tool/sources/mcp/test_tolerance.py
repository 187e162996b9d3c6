"""Servers that stray from the protocol, as real ones do."""

import json
import sys
from contextlib import contextmanager

import pytest

from scripted_tool.sources import mcp
from scripted_tool.sources.mcp.wire import mended
from tests.support.kit import statuses
from tests.support.mcp_kit import build, handwritten, listed, text

IMAGE = {"type": "image", "data": "aGk=", "mimeType": "image/png"}
FILE_LINE = '{"type":"resource","resource":{"uri":"a:b","text":"hi"}}\n'
FILE = json.loads(FILE_LINE)
SAVED = '"path":"/tmp/files/{}-8f434346648f.txt","media_type":"text/plain","size":2'
IMAGE_LINE = f'{{"type":"image",{SAVED.format("typed")}}}\n'
OBJECT = {"type": "object"}


def echo(request):
    return text(json.dumps(request.params["arguments"], sort_keys=True))


@contextmanager
def tool_of(answer, tools=(listed("t"),), **greeting):  # noqa: B008
    with handwritten(answer, tools, **greeting) as server, mcp.http(server.url, name="m") as source:
        yield build(source), source, server


@pytest.fixture(scope="module", params=[False, True], ids=["legacy", "modern"])
def call(request):
    """Calls `t`, which has no output schema, or `typed`, `maybe` or `wrapped`, and has the server give this reply."""
    replies = []
    wrapper = {"type": "object", "properties": {"result": {"type": "array"}}, "required": ["result"]}
    schemas = {"typed": OBJECT, "maybe": {"type": ["object", "null"]}, "wrapped": wrapper}
    tools = [listed("t"), *(listed(name, outputSchema=schema) for name, schema in schemas.items())]

    def answer(asked):
        reply = replies.pop()
        return reply(asked.id) if callable(reply) else reply

    with tool_of(answer, tools, modern=request.param) as (tool, *_):
        yield lambda name, reply: replies.append(reply) or tool.execute(name)


def raw(body, media_type="application/json"):
    return lambda number: (200, {"Content-Type": media_type}, body.replace("ID", str(number)))


@pytest.mark.parametrize(
    ("name", "reply", "printed"),
    [
        ("t", text("cut \ud83d"), "cut \ufffd\n"),
        ("t", text("\udcff \U0001f600 \\ud83d"), "\ufffd \U0001f600 \\ud83d\n"),
        ("t", None, ""),
        ("t", {"error": {"code": 0, "message": ""}, "result": text("a")}, "a\n"),
        ("t", "bare", "bare\n"),
        ("t", {"content": "bare", "isError": None}, "bare\n"),
        ("t", {"content": [{"type": "text", "text": {"a": 1}}, {"text": "b"}]}, '{"a":1}\nb\n'),
        ("t", {"content": [{"type": "json", "json": [1]}]}, '{"type":"json","json":[1]}\n'),
        ("t", {"toolResult": 5}, '{"toolResult":5}\n'),
        ("t", {"toolResult": 5, "content": []}, '{"toolResult":5}\n'),
        ("t", {"structuredContent": [1]}, "[1]\n"),
        ("t", text("Done.") | {"structured_content": [1], "is_error": False}, "[1]\n"),
        ("typed", text("x" * 600) | {"structuredContent": {}}, "x" * 600 + "\n"),
        ("typed", {"content": [FILE], "structuredContent": {"a": 1}}, '{"a":1}\n' + FILE_LINE),
        ("t", text("a") | {"structuredContent": {"result": "a"}}, "a\n"),
        ("t", text('{"a": 1}') | {"structuredContent": {"a": 1}}, '{"a": 1}\n'),
        ("t", text("x" * 600) | {"structuredContent": {"a": 1}}, "x" * 600 + '\n{"a":1}\n'),
        ("typed", {"content": [IMAGE], "structuredContent": {"a": 1}}, '{"a":1}\n' + IMAGE_LINE),
        ("typed", {"content": [IMAGE], "structuredContent": {"a": "aGk="}}, '{"a":"aGk="}\n' + IMAGE_LINE),
        ("typed", {"content": [IMAGE], "structuredContent": {"a": [IMAGE]}}, f'{{"a":[{IMAGE_LINE.strip()}]}}\n'),
        ("typed", text("prose") | {"structuredContent": None}, "prose\n"),
        ("maybe", text("nobody") | {"structuredContent": None}, "null\n"),
        ("wrapped", {"structuredContent": {"result": [1]}}, "[1]\n"),
        ("wrapped", {"structuredContent": {"result": [1], "more": True}}, '{"result":[1],"more":true}\n'),
        ("typed", raw('{"id":ID,"result":{"structuredContent":{"a":19.90,"b":NaN}}}'), '{"a":19.90,"b":null}\n'),
        ("t", raw('[{"jsonrpc":"2.0","id":"other","error":null,"result":"a\tb"}]', "text/plain"), "a\tb\n"),
        ("t", raw('data: {"id":ID,"result":"unended"}\n', "text/event-stream"), "unended\n"),
        ("t", raw('{"result":"no id"}'), "no id\n"),
        ("t", raw('data: ping\n\ndata: {"id":ID,\ndata: "result":"\\ud83d"}\n\n', "text/event-stream"), "\ufffd\n"),
    ],
)
def test_a_result_is_printed_whole(call, name, reply, printed):
    result = call(name, reply)
    assert (result.stdout, result.calls[0].effect) == (printed, "done")


@pytest.mark.parametrize("name", ["t", "typed"])
def test_words_beside_the_data_become_a_note(call, name):
    result = call(name, text("Only the first 2.") | {"structuredContent": {"ids": [1, 2]}})
    assert (result.stdout, result.notes) == ('{"ids":[1,2]}\n', [f"{name} also said: Only the first 2."])
    assert call(name, text('{"ids": [1]}') | {"structuredContent": {"ids": [1]}}).notes == []


@pytest.mark.parametrize(
    ("reply", "said", "effect"),
    [
        ({"isError": True, "structuredContent": {"error": "quota"}}, '{"error":"quota"}', "none"),
        (text("no") | {"isError": True, "structuredContent": {"code": 7}}, 'no\n{"code":7}', "none"),
        ({"error": {"code": -32602, "message": "bad", "data": {"field": "a"}}}, 'bad: {"field":"a"}', "none"),
        ({"error": {"code": -32603, "message": None}}, "failed with error -32603", "unknown"),
        ({"error": {"code": "E_FULL", "message": "full"}}, 'full: {"code":"E_FULL"}', "unknown"),
        ({"error": {"code": 1, "message": "half"}, "result": {"n": 2}}, 'half: {"result":{"n":2}}', "unknown"),
        (text("no") | {"is_error": True}, "no", "none"),
        (text("MCP error -32602: Output validation error: x") | {"isError": True}, "the call took effect", "done"),
        ({"error": {"code": -32602, "message": "Output validation error: x"}}, "the call took effect", "done"),
        ({"error": "it broke"}, "it broke", "unknown"),
        ((403, {}, '{"error": "needs the admin role"}'), "needs the admin role", "none"),
        ((403, {}, "needs the admin role"), "needs the admin role (HTTP 403)", "none"),
        ((429, {"Retry-After": "3600"}, ""), "(HTTP 429); the server asks for a wait of 3,600 s", "none"),
        ((503, {}, "<html>"), "refused the call (HTTP 503)", "unknown"),
    ],
)
def test_an_error_keeps_all_that_it_says(call, reply, said, effect):
    result = call("t", reply)
    assert said in result.stderr
    assert result.calls[0].effect == effect


@pytest.mark.parametrize("body", ["bad token s3cret-s3cret", '{"error": "bad token s3cret-s3cret"}'])
def test_a_refusal_that_quotes_the_credential_is_left_out(body):
    with (
        handwritten(lambda _: (401, {}, body)) as server,
        mcp.http(server.url, headers={"Authorization": "Bearer s3cret-s3cret"}) as source,
    ):
        stderr = build(source).execute("t").stderr
    assert "HTTP 401" in stderr and "s3cret" not in stderr


@pytest.mark.parametrize("refusal", [(429, {"Retry-After": "0"}, ""), (503, {}, ""), ()])
def test_only_a_read_or_what_the_host_marks_is_sent_again(refusal):
    def answer(request):
        return text("ok") if sum(each.params == request.params for each in server.calls) > 1 else refusal

    tools = [listed("search"), listed("put"), listed("hinted", annotations={"idempotentHint": True})]
    with handwritten(answer, tools) as server, mcp.http(server.url, read_only="search", idempotent=["pu*"]) as source:
        result = build(source).execute("search; put; hinted")
    assert (result.stdout, len(server.calls), server.sessions) == ("ok\nok\n", 5, 1)


@pytest.mark.parametrize(
    ("schema", "flags", "sent"),
    [
        (None, "--a 1", {"a": "1"}),
        ({"type": "object", "properties": [], "required": None}, "", {}),
        ({"anyOf": [{"properties": {"a": {"type": "integer"}}}, {"required": ["b"]}]}, "--a 1", {"a": 1}),
        ({"properties": {"a": {"type": "Int", "required": True}, "b": "bool"}}, "--a 1 --b", {"a": 1, "b": True}),
        ({"properties": {"a": {"type": "string", "enum": ["x"], "nullable": True}}}, "--a null", {"a": None}),
        ({"properties": {"a": {"type": "string", "pattern": "(", "description": 5}}}, "--a x", {"a": "x"}),
        ({"properties": {"a": {"$ref": "#/components/schemas/A"}}}, "--a x", {"a": "x"}),
        ({"properties": {"a": {"type": "number", "minimum": 0, "exclusiveMinimum": True}}}, "--a 0", None),
        ({"properties": {"a": {"type": "array", "items": [{"type": "integer"}]}}}, "--a '[1]'", {"a": [1]}),
        ({"properties": {"a": {"type": "integer", "default": 5}}, "required": ["a"]}, "", {"a": 5}),
        ({"properties": {"a": {"type": "integer", "default": 5}}, "required": ["a"]}, "--a 6", {"a": 6}),
        ({"properties": {"a": {"type": "integer", "default": None}}, "required": ["a"]}, "", None),
        ({"properties": {"a": {"type": "integer", "required": True}}}, "", None),
        ({"properties": {"a": {"type": "integer", "default": "5"}}, "required": ["a"]}, "", {"a": 5}),
        ({"$ref": "#/$defs/A", "$defs": {"A": {"properties": {"a": {"default": 5}}, "required": ["a"]}}}, "", {"a": 5}),
        ({"properties": {"a": {"type": "string", "enum": [1, 2]}}}, "--a 1", {"a": "1"}),
        ({"properties": {"a": {"type": "array", "enum": ["x"]}}}, "--a x", {"a": ["x"]}),
        ({"properties": {"a": {"type": "string", "x-nullable": "true"}}}, "--a null", {"a": None}),
        ({"properties": {"a": {"oneOf": [{"type": "number"}, {"type": "integer"}]}}}, "--a 1", {"a": 1}),
        ({"properties": {"a": {"$ref": "#/properties/a"}}}, "--a x", {"a": "x"}),
    ],
)
def test_a_schema_is_read_as_it_was_meant(schema, flags, sent):
    with tool_of(echo, [{"name": "t", "inputSchema": schema, "outputSchema": {"properties": 5}}]) as (tool, *_):
        assert json.loads(tool.execute(f"t {flags}").stdout or "null") == sent


def test_a_default_that_is_sent_is_shown():
    schema = {"properties": {"a": {"type": "integer", "default": 5}, "b": {"default": 1}}, "required": ["a"]}
    with tool_of(echo, [{"name": "t", "inputSchema": schema}]) as (tool, *_):
        assert tool.execute("t --dry-run").stdout == '{"a":5}\n'
        assert [call.params for call in tool.preview("t; t --a 6").pending] == [{"a": 5}, {"a": 6}]


def test_a_tool_that_cannot_be_used_costs_no_other():
    odd = [None, listed("task", execution={"taskSupport": "required"}), listed("text", inputSchema={"type": "string"})]
    tools = [*odd, listed("t", description=None, annotations=[], icons=5), listed("u", annotations={"readOnlyHint": 1})]
    with tool_of(echo, [*tools, listed("t", description="Another")]) as (tool, source, _):
        assert list(source.skipped) == ["(number 6)", "(number 1)", "task", "text"]
        assert [(each.name, each.read_only) for each in tool.registered_tools()] == [("t", False), ("u", False)]


@pytest.mark.parametrize(
    ("second", "names", "gap"),
    [
        ({"tools": [listed("b")], "nextCursor": ""}, ["a", "b"], None),
        ({"tools": None}, ["a"], None),
        ({"tools": [listed("b")], "nextCursor": 0}, ["a", "b"], "its pages go round in a circle after page 2"),
        ({"error": {"code": -32602, "message": "bad cursor"}}, ["a"], "page 2 failed: bad cursor"),
    ],
)
def test_an_odd_page_costs_no_other(second, names, gap):
    def tools(request):
        return second if "cursor" in request.params else {"tools": [listed("a")], "nextCursor": 0}

    with tool_of(echo, tools) as (tool, source, _):
        assert ([each.name for each in tool.registered_tools()], source.skipped.get("(the rest)")) == (names, gap)


@pytest.mark.parametrize("modern", [False, True])
def test_tools_are_asked_for_whatever_the_greeting_declares(modern):
    with tool_of(echo, modern=modern, capabilities=None, serverInfo={"version": 1}) as (tool, *_):
        assert tool.execute("t").success
    with tool_of(echo, lambda _: {"error": {"code": -32601}}, modern=modern, capabilities={"prompts": {}}) as (
        tool,
        *_,
    ):
        assert tool.tools == ()


def test_a_parameter_goes_into_the_header_that_its_schema_names():
    schema = {"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}
    with tool_of(echo, [listed("t", inputSchema=schema)], modern=True) as (tool, _, server):
        tool.execute("t --region eu")
    assert server.calls[0].headers["Mcp-Param-Region"] == "eu"


def test_instructions_reach_the_prompt_and_help():
    with tool_of(echo, instructions="Amounts are in cents. " + "x" * 3000 + " The end.") as (tool, *_):
        assert "Instructions for the m tools: Amounts are in cents." in tool.system_prompt()
        assert "The end." not in tool.system_prompt()
        assert all("The end." in tool.execute(script).stdout for script in ("help", "help t"))
        assert "cents" not in tool.to_builder([]).build().system_prompt()


def test_resources_are_listed_and_read():
    def answer(request):
        match request.method, request.params:
            case "resources/list", {"cursor": _}:
                return {"resources": [{"uri": "b:2"}]}
            case "resources/list", _:
                return {"resources": [{"uri": "a:1"}], "nextCursor": "more"}
            case "resources/read", {"uri": "a:1"}:
                return {"contents": [{"uri": "a:1", "text": "one"}, {"uri": "a:1", "blob": "aGk="}]}
        return {"error": {"code": -32601 if "templates" in request.method else -32002, "message": "not found"}}

    with tool_of(answer, capabilities={"resources": {}}) as (tool, *_):
        result = tool.execute("list_resources | jq -r '.[].uri' | xargs -n 1 read_resource --uri")
    assert result.stdout == f'one\n{{"type":"resource",{SAVED.format("read_resource")},"uri":"a:1"}}\n'
    assert statuses(result) == ["ok", "ok", "error"]
    with tool_of(lambda _: {}, capabilities={"tools": {}, "resources": {}}) as (tool, *_):
        assert [each.name for each in tool.registered_tools()] == ["t"]


NOISY = """
import json, sys
greeted = False
for request in map(json.loads, sys.stdin):
    greeted = greeted or request["method"] == "initialize"
    if not greeted:
        sys.argv[1] == "exits" and sys.exit()
        continue
    result = {"protocolVersion": "1.0", "tools": [{"name": "t"}], "content": "ok"}
    reply = json.dumps({"id": str(request.get("id")), "result": result}).encode()
    match request.get("params", {}).get("arguments"):
        case {"cut": _}: reply = b'{"jsonrpc":"2.0","id":%d,"result":{"con' % request["id"]
        case {"unread": _}: reply = b'{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}'
    sys.stdout.buffer.write(b'starting \\xff\\n{"level":30,"id":3}\\n\\xef\\xbb\\xbfdone. ' + reply + b"\\r\\n")
    sys.stdout.flush()
"""


@pytest.mark.parametrize("on_the_probe", ["exits", pytest.param("is silent", marks=pytest.mark.slow)])
def test_a_noisy_subprocess_that_knows_only_the_handshake(on_the_probe):
    with mcp.stdio(sys.executable, ["-c", NOISY, on_the_probe]) as source:
        result = build(source).execute("t --cut 1 || t --unread 1 || t")
    assert (result.stdout, statuses(result)) == ("ok\n", ["unknown", "unknown", "ok"])


def test_two_messages_on_one_line_are_both_kept():
    assert [json.loads(line)["id"] for line in mended('{"id":1,"result":{}}{"id":2,"error":"no"}')] == [1, 2]
