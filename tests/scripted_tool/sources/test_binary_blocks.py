"""An image in each framework's own form becomes a file."""

import json
import os
from base64 import b64decode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from scripted_tool import Limits
from scripted_tool.server import gateway
from scripted_tool.sources import mcp
from scripted_tool.sources.binary_blocks import with_files_saved
from shell import describe
from tests.support.gateway_kit import talk
from tests.support.kit import single
from tests.support.mcp_kit import build, installed
from tests.support.native_kit import built
from tests.support.pictures import BASE64, DATA_URL, PNG

TEXT = {"type": "text", "text": "look"}


def anthropic():
    from anthropic import beta_tool

    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": BASE64}}
    return beta_tool(lambda: [TEXT, image], name="shot")


def langchain():
    from langchain_core.tools import StructuredTool

    image = {"type": "image_url", "image_url": {"url": DATA_URL}}
    return StructuredTool.from_function(lambda: [TEXT, image], name="shot", description="Take one.")


def agents():
    from agents import ToolOutputImage, function_tool

    return function_tool(lambda: ToolOutputImage(image_url=DATA_URL), name_override="shot")


def pydantic_ai():
    from pydantic_ai import BinaryContent, Tool

    return Tool(lambda: {"chart": BinaryContent(PNG, media_type="image/png")}, name="shot")


def mcp_server():
    from mcp.server.mcpserver import Image, MCPServer

    server = MCPServer("camera")
    server.add_tool(lambda: Image(data=PNG, format="jpeg"), name="shot")
    return server


@pytest.mark.parametrize("native", [anthropic, langchain, agents, pydantic_ai, mcp_server])
def test_an_image_becomes_a_file(native):
    result = built(native()).execute("shot; attach /tmp/files/*")
    [file] = result.attachments
    assert file.data == PNG and BASE64[:20] not in result.text()
    assert f'"path":"/tmp/files/{file.name}","media_type":"image/png","size":{len(PNG)}' in result.stdout


@pytest.mark.parametrize(
    ("block", "media_type"),
    [
        ({"type": "audio", "data": "AP8", "mimeType": "audio/wav"}, "audio/wav"),
        ({"type": "audio", "source_type": "base64", "data": "AP\n8=", "mime_type": "audio/wav"}, "audio/wav"),
        ({"type": "file", "file_data": "data:application/pdf;base64,AP8=", "filename": "a"}, "application/pdf"),
        ({"type": "resource", "resource": {"blob": "AP8=", "mimeType": 5}}, "application/octet-stream"),
    ],
)
def test_other_forms(block, media_type):
    tool = single(lambda args: with_files_saved(args, block))
    assert tool.execute("t | jq -r .media_type; base64 /tmp/files/*").stdout == f"{media_type}\nAP8=\n"


@pytest.mark.parametrize(
    "block",
    [
        {"type": "image", "data": "not base64!", "mimeType": "image/png"},
        {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}},
        {"type": "image", "image_url": "data:image/svg+xml,<svg/>"},
        {"type": "file", "data": "abcd"},
    ],
)
def test_what_holds_no_file_is_printed_whole(block):
    assert json.loads(single(lambda args: with_files_saved(args, block)).execute("t").stdout) == block


class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<title>Sales</title><h1>Up</h1>")


@pytest.mark.service
def test_playwrights_screenshot_reaches_a_client_of_the_gateway(tmp_path):
    only_loopback = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    launch = {"executablePath": installed("chromium"), "args": only_loopback, "chromiumSandbox": os.getuid() != 0}
    (tmp_path / "config.json").write_text(json.dumps({"browser": {"browserName": "chromium", "launchOptions": launch}}))
    options = ["--config", "config.json", "--headless", "--isolated", "--viewport-size", "640x480"]
    with (
        mcp.stdio(installed("playwright-mcp"), [*options, "--timeout-action", "60000"], cwd=tmp_path) as browser,
        ThreadingHTTPServer(("127.0.0.1", 0), Page) as site,
    ):
        Thread(target=site.serve_forever, daemon=True).start()
        script = f"""
            browser_navigate --url http://127.0.0.1:{site.server_port} | grep Title
            browser_take_screenshot
            attach /tmp/files/*
        """
        server = gateway(build(browser), limits=Limits(timeout=120))
        result = talk(server, lambda client: client.call_tool("test", {"commands": script}))
        site.shutdown()
    assert not result.is_error, result.content[0].text
    text, image = result.content
    assert "Sales" in text.text and len(text.text) < 1000
    assert describe(b64decode(image.data)).startswith("PNG image data, 640 x 480")
