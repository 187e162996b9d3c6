"""What each source records of a write that fails, against servers on loopback that fail on demand."""

import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from mcp import types

from scripted_tool import ScriptedTool, Workspace
from scripted_tool.sources import mcp, openapi
from scripted_tool.sources.openapi import client
from tests.support.deno_kit import code_tool

NONE, DONE, UNKNOWN = ("error", "none"), ("error", "done"), ("unknown", "unknown")
JSON = {"Content-Type": "application/json"}
STREAM = {"Content-Type": "text/event-stream"}


@contextmanager
def answering(answer):
    """`answer(path, body)` gives a status, headers and a body, or None to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            if reply := answer(self.path, self.rfile.read(int(self.headers.get("Content-Length", 0)))):
                status, headers, body = reply
                self.send_response_only(status)
                for name, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body.encode())

        do_GET = do_POST

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        server.url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield server
        finally:
            server.shutdown()


def stop_listening(server):
    """The port stays ours, and refuses connections."""
    server.shutdown()
    server.socket.shutdown(socket.SHUT_RDWR)


def ending(tool, script="t", **options):
    [call] = tool.execute(script, **options).calls
    assert ("may have taken effect" in call.output) == (call.effect == "unknown"), call.output
    return call.status, call.effect


def build(source):
    return ScriptedTool.builder("test").tools(source).build()


def api_at(server):
    paths = {"/": {"post": {"operationId": "t"}, "get": {"operationId": "look"}}}
    return openapi.load({"openapi": "3.1.0", "paths": paths}, base_url=server.url)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (None, UNKNOWN),
        *(((status, {"Location": "/other"}, ""), UNKNOWN) for status in (302, 303, 500, 502, 503, 504)),
        *(((status, {"Location": "/other"}, ""), NONE) for status in (301, 307, 308, 400, 409, 429, 501)),
        ((201, {}, "x" * 101), DONE),
        ((200, {"Content-Length": 9}, "x"), DONE),
        ((200, {"Content-Encoding": "gzip"}, "not that"), DONE),
        ((422, {"Content-Length": 9}, "x"), NONE),
        ((500, {}, "x" * 101), UNKNOWN),
    ],
)
def test_an_apis_answer(reply, expected, monkeypatch):
    monkeypatch.setattr(client, "_MAX_RESPONSE_SIZE", 100)
    with answering(lambda *_: reply) as server, api_at(server) as api:
        assert ending(build(api)) == expected
        assert ending(build(api), "look") == NONE


@pytest.mark.linux
def test_an_api_that_cannot_be_reached():
    with answering(lambda *_: None) as server, api_at(server) as api:
        stop_listening(server)
        assert ending(build(api)) == NONE


@contextmanager
def mcp_answering(reply):
    """A server with the tool `t`. `reply` is an HTTP answer, or the rest of a JSON-RPC one."""
    results = {
        "initialize": {
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "s", "version": "1"},
        },
        "tools/list": {
            "tools": [
                {"name": "t", "inputSchema": {"type": "object"}, "outputSchema": {"type": "object", "required": ["a"]}}
            ]
        },
    }

    def answer(path, body):
        request = json.loads(body or "{}")
        if path == "/hangs-up":
            return None
        if "id" not in request:
            return 202 if request else 405, {}, ""
        rest = reply if request["method"] == "tools/call" else {"result": results[request["method"]]}
        if isinstance(rest, dict):
            return 200, JSON, json.dumps({"jsonrpc": "2.0", "id": request["id"], **rest})
        return rest

    with answering(answer) as server, mcp.http(server.url, protocol="legacy") as source:
        yield build(source), server


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (None, UNKNOWN),
        ((307, {"Location": "/hangs-up"}, ""), UNKNOWN),
        *(((status, {}, ""), UNKNOWN) for status in (202, 500, 502, 504)),
        *(((status, {}, ""), NONE) for status in (400, 401, 403, 413, 429)),
        *(((200, headers, "{"), UNKNOWN) for headers in (JSON, STREAM, {"Content-Type": "text/html"})),
        ({"error": {"code": types.INVALID_PARAMS, "message": "no"}}, NONE),
        ({"error": {"code": types.INTERNAL_ERROR, "message": "no"}}, UNKNOWN),
        ({"error": {"code": types.REQUEST_TIMEOUT, "message": "no"}}, UNKNOWN),
        ({"result": {"content": 5}}, ("ok", "done")),
        ({"result": {"content": [], "isError": True}}, NONE),
        ({"result": {"content": [], "structuredContent": {"b": 1}}}, ("ok", "done")),
    ],
)
def test_an_mcp_servers_answer(reply, expected):
    with mcp_answering(reply) as (tool, _):
        assert ending(tool) == expected


@pytest.mark.linux
def test_an_mcp_server_that_can_no_longer_be_reached():
    with mcp_answering(None) as (tool, server):
        stop_listening(server)
        assert [ending(tool), ending(tool)] == [NONE, NONE]


@pytest.mark.parametrize("has_network", [False, True])
@pytest.mark.parametrize(
    ("rest", "options"),
    [("throw new Error('no')", {}), ("Deno.exit(3)", {}), ("for (;;);", {"timeout": 0.5})],
)
def test_a_code_tool_that_fails_can_have_changed_only_what_it_could_reach(rest, options, has_network):
    workspace = Workspace()
    with answering(lambda *_: (204, {}, "")) as server:
        sends = f"await fetch('{server.url}', {{method: 'POST'}});" * has_network
        hosts = [server.url.removeprefix("http://")] * has_network
        tool = code_tool(f"Deno.writeTextFileSync('f', 'x'); {sends} {rest}", allow_net=hosts, **options)
        assert ending(tool, workspace=workspace) == (UNKNOWN if has_network else NONE)
    assert tool.execute("ls", workspace=workspace).stdout == ""


def test_a_code_tool_that_does_not_load_never_started():
    assert ending(code_tool("return (", allow_net=["127.0.0.1"])) == NONE


def test_a_code_tool_whose_files_were_saved_in_part():
    tool = code_tool("for (const name of 'ab') { Deno.chmodSync(name, 0o644); Deno.writeTextFileSync(name, 'new') }")
    result = tool.execute("echo old | tee a > b; chmod 444 b; t || cat a b")
    assert (result.stdout, result.calls[0].effect) == ("newold\n", "unknown")


@pytest.mark.parametrize(("hosts", "expected"), [([], NONE), (["127.0.0.1"], DONE)])
def test_a_code_tool_whose_files_do_not_fit(hosts, expected, monkeypatch):
    # Otherwise it may be killed for them first.
    monkeypatch.setattr("scripted_tool.sources.deno.call._Call._watchdog", lambda *_: None)
    tool = code_tool("Deno.writeTextFileSync('f', 'x'.repeat(9000))", allow_net=hosts)
    assert ending(tool, workspace=Workspace(quota=5000)) == expected
