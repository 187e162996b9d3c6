"""Numbers and files on their way to an API, an MCP server and a code tool, and back."""

import json
import sys
from email import message_from_bytes

import pytest
from fastapi import FastAPI, Request, Response

from scripted_tool import ScriptedTool
from scripted_tool.sources import mcp, openapi
from tests.support.deno_kit import code_tool
from tests.support.kit import NUMBER, STRING, array, record
from tests.support.paths import ROOT
from tests.support.serving import served

LONG = "1.000000000000000001"
BINARY = {"type": "string", "format": "binary"}
PICTURE = b"\x89PNG\x00\xff\r\n"
SAVE = r"printf '\x89PNG\0\xff\r\n' | tee a.png > blob; printf 'é\r\n' > t.txt; "
NEW_FILE = {"type": "string", "contentMediaType": "application/octet-stream"}
BODIES = {
    "json": {"application/json": {"schema": record(n=NUMBER, deep=array({}), text=BINARY)}},
    "form": {"application/x-www-form-urlencoded": {"schema": record(n=NUMBER)}},
    "octets": {"application/octet-stream": {}},
    "image": {"image/jpeg": {"schema": BINARY}, "image/png": {"schema": BINARY}},
    "anything": {"*/*": {"schema": {"$ref": "#/components/schemas/File"}}},
    "csv": {"text/csv": {"schema": STRING}},
    "parts": {
        "multipart/form-data": {
            "schema": record(n=NUMBER, meta={"type": "object"}, one=BINARY, many=array(NEW_FILE)),
            "encoding": {"one": {"contentType": "image/gif, image/png"}},
        }
    },
}
SERVER = f"""
from mcp import types
from mcp.server import Server
from tests.support.mcp_server import anyio, stdio_server

async def tools(context, params):
    schema = {record(n=NUMBER, text=BINARY)}
    return types.ListToolsResult(tools=[types.Tool(name="t", input_schema=schema, output_schema={{"type": "object"}})])

async def call(context, params):
    text = [types.TextContent(text='{{"n": {LONG}}}')]
    return types.CallToolResult(content=text, structured_content=params.arguments or {{"n": 1.0}})

async def main():
    server = Server("exact", on_list_tools=tools, on_call_tool=call)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())

anyio.run(main)
"""


@pytest.fixture(scope="module")
def send():
    """Runs a script, and gives the URL, type and body of its last request."""
    app, seen = FastAPI(), []

    @app.api_route("/{path:path}", methods=["GET", "POST"])
    async def keep(request: Request):
        seen.append(
            (f"{request.url.path}?{request.url.query}", request.headers.get("content-type"), await request.body())
        )
        return Response(f'{{"n": {LONG}, "deep": [{{"k": 19.90}}]}}', media_type="application/json")

    paths = {
        f"/{name}": {"post": {"operationId": name, "requestBody": {"content": each}}} for name, each in BODIES.items()
    }
    numbers = [{"name": name, "in": name, "schema": NUMBER} for name in ("path", "query")]
    paths["/at/{path}"] = {"get": {"operationId": "fetch", "parameters": numbers}}
    clash = {"parameters": [{"name": "n", "in": "query"}], "requestBody": {"content": BODIES["parts"]}}
    paths["/nested"] = {"post": {"operationId": "nested", **clash}}
    document = {"openapi": "3.1.0", "paths": paths, "components": {"schemas": {"File": BINARY}}}
    with served(app) as url, openapi.load(document, base_url=url) as api:
        tool = ScriptedTool.builder("test").tools(api).build()

        def run(script):
            result = tool.execute(SAVE + script)
            assert result.success, result.stderr
            return seen[-1]

        yield run


def test_an_api_gets_numbers_as_written(send):
    assert send(f"fetch --path {LONG} --query 19.90")[0] == f"/at/{LONG}?query=19.90"
    assert send(f"form --n {LONG}")[2] == f"n={LONG}".encode()
    assert send("fetch --path 1 | json --json -")[2] == f'{{"n":{LONG},"deep":[{{"k":19.90}}]}}'.encode()


@pytest.mark.parametrize(
    ("script", "media_type", "body"),
    [
        ("octets --body a.png", "application/octet-stream", PICTURE),
        ("octets --body - < a.png", "application/octet-stream", PICTURE),
        ("image --body @a.png", "image/png", PICTURE),
        ("image --body blob", "image/jpeg", PICTURE),
        ("anything --body a.png", "image/png", PICTURE),
        ("csv --body-file t.txt", "text/csv", "é\r\n".encode()),
        ("json --text t.txt", "application/json", '{"text":"é\\r\\n"}'.encode()),
    ],
)
def test_a_body_from_a_file(send, script, media_type, body):
    assert send(script)[1:] == (media_type, body)


@pytest.mark.parametrize("command", ["parts --", "nested --body."])
def test_a_multipart_body(send, command):
    name, lead = command.split()
    _, media_type, body = send(
        f"""{name} {lead}n {LONG} {lead}meta '{{"k":1}}' {lead}one a.png {lead}many blob t.txt"""
    )
    parts = message_from_bytes(f"Content-Type: {media_type}\r\n\r\n".encode() + body).get_payload()
    assert [(part.get_filename(), part["Content-Type"], part.get_payload(decode=True)) for part in parts] == [
        (None, None, LONG.encode()),
        (None, "application/json", b'{"k":1}'),
        ("a.png", "image/png", PICTURE),
        ("blob", "application/octet-stream", PICTURE),
        ("t.txt", "text/plain", "é\r\n".encode()),
    ]


def check_doubles(tool):
    assert tool.execute("t --n 19.90; t --n 9007199254740993.0").stdout == '{"n":19.9}\n{"n":9007199254740993}\n'
    refused = tool.execute(f"t --n {LONG}")
    assert (refused.exit_code, refused.calls[0].effect) == (2, "none")
    assert f"{LONG} would arrive as 1.0" in refused.stderr


def test_an_mcp_server():
    with mcp.stdio(sys.executable, ["-c", SERVER], cwd=ROOT) as server:
        tool = ScriptedTool.builder("test").tools(server).build()
        check_doubles(tool)
        assert tool.execute("t").stdout == f'{{"n":{LONG}}}\n'
        assert json.loads(tool.execute(SAVE + "t --text t.txt").stdout) == {"text": "é\r\n"}
        assert "a.png is not UTF-8 text" in tool.execute(SAVE + "t --text a.png").stderr


def test_a_code_tool():
    code = "return inputs.files?.map((file) => [file.name, file.type, [...file]]) ?? inputs"
    tool = code_tool(code, parameters=record(n=NUMBER, files=array(BINARY)))
    check_doubles(tool)
    assert json.loads(tool.execute(SAVE + "t --files a.png").stdout) == [["a.png", "image/png", list(PICTURE)]]
