"""MCP servers for the tests: the SDK's own, and one whose every answer a test writes."""

import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from scripted_tool import ScriptedTool
from scripted_tool.sources import mcp
from tests.support.paths import SUPPORT

SERVER = str(SUPPORT / "mcp_server.py")
VERSIONS = {"legacy": "2025-11-25", "auto": "2026-07-28"}
WAYS = [(transport, protocol) for transport in ("stdio", "http") for protocol in VERSIONS] + [("sse", "legacy")]


def build(*sources):
    builder = ScriptedTool.builder("test")
    for source in sources:
        builder.tools(source)
    return builder.build()


def demo(**options):
    return mcp.stdio(sys.executable, [SERVER], **options)


def connected(way, url, **options):
    """The demo server, which is served at `url` too. The SSE transport is left to be found."""
    transport, protocol = way
    if transport == "stdio":
        return demo(env={"TOKEN": "t0ken"}, protocol=protocol, **options)
    address = url.replace("/mcp", "/sse") if transport == "sse" else url
    return mcp.http(address, headers={"Authorization": "t0ken"}, protocol=protocol, **options)


def about(tool):
    result = tool.execute("about")
    assert result.success, result.stderr
    return json.loads(result.stdout)


def is_running(pid):
    if sys.platform == "win32":  # There, signal 0 is Ctrl-C.
        import _winapi

        try:
            process = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid)
        except OSError:
            return False
        has_ended = _winapi.WaitForSingleObject(process, 0) == _winapi.WAIT_OBJECT_0
        _winapi.CloseHandle(process)
        return not has_ended
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


@contextmanager
def http_process(listener):
    if sys.platform == "win32":
        process = subprocess.Popen([sys.executable, SERVER, "-"], stdin=subprocess.PIPE)
        with process.stdin:
            process.stdin.write(listener.share(process.pid))
    else:
        process = subprocess.Popen([sys.executable, SERVER, str(listener.fileno())], pass_fds=[listener.fileno()])
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def installed(program):
    search = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return shutil.which(program, path=search) or pytest.skip(f"{program} is not installed")


def text(content):
    return {"content": [{"type": "text", "text": content}]}


def listed(name, **fields):
    return {"name": name, "inputSchema": {"type": "object"}} | fields


@contextmanager
def handwritten(answer, tools=(listed("t"),), *, modern=False, **greeting):  # noqa: B008
    """A server over HTTP. `answer(request)` gives a result, `{"error": ...}`, or a status, headers and a body.

    `tools` is the list, or a function like `answer`. The server's `calls` are the requests that `answer` got.
    """
    state = SimpleNamespace(calls=[], sessions=0, ended=[])
    greeting = {"capabilities": {"tools": {}}} | greeting

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def reply(self, status, headers, body):
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body.encode())}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

        def do_GET(self):
            if "oauth-protected-resource" in self.path:
                self.reply(200, {"Content-Type": "application/json"}, json.dumps(state.metadata))
            else:
                self.reply(405, {}, "")

        def do_DELETE(self):
            state.ended.append(self.headers["Mcp-Session-Id"])
            self.reply(200, {}, "")

        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = SimpleNamespace(**{"id": None, "params": {}} | message, headers=self.headers)
            request.session = self.headers["Mcp-Session-Id"]
            headers = {"Content-Type": "application/json"}
            if request.id is None:
                return self.reply(202, {}, "")
            if request.method == "server/discover":
                result = {"supportedVersions": ["2026-07-28"], **greeting} if modern else {"error": {"code": -32601}}
            elif request.method == "initialize":
                state.sessions += 1
                headers["Mcp-Session-Id"] = f"s{state.sessions}"
                result = {"protocolVersion": "2025-11-25", **greeting}
            elif request.method == "tools/list":
                result = tools(request) if callable(tools) else {"tools": list(tools)}
            else:
                state.calls.append(request)
                result = answer(request)
            if isinstance(result, tuple):
                return self.reply(*result) if result else None
            rest = result if isinstance(result, dict) and "error" in result else {"result": result}
            return self.reply(200, headers, json.dumps({"jsonrpc": "2.0", "id": request.id, **rest}))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}/mcp"
        try:
            yield state
        finally:
            server.shutdown()
