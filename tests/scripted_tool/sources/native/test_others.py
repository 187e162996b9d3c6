"""Anthropic's tools, and MCP server objects."""

import subprocess
import sys
from contextlib import asynccontextmanager
from typing import Annotated

import pytest
from anthropic import beta_async_tool, beta_tool
from anthropic.lib.tools import ToolError
from mcp.server.mcpserver import Context, MCPServer
from pydantic import AfterValidator

from scripted_tool import ScriptedTool
from scripted_tool.sources import mcp
from tests.support.native_kit import built, only_call


def positive(n):
    if n <= 0:
        raise ValueError("not positive")
    return n


def test_anthropics_tools():
    @beta_tool
    def reserve(count: Annotated[int, AfterValidator(positive)]) -> str:
        """Hold some."""
        if count > 5:
            raise ToolError([{"type": "text", "text": "no stock"}])
        return "held"

    @beta_async_tool
    async def photo():
        """Take one."""
        return [{"type": "text", "text": "look"}, {"type": "image", "source": {"data": "AA=="}}]

    tool = built(reserve, photo)
    assert [each.description for each in tool.registered_tools()] == ["Hold some.", "Take one."]
    assert tool.execute("reserve --count 1; photo").text() == 'held\nlook\n{"type":"image","source":{"data":"AA=="}}\n'
    assert only_call(tool, "reserve --count 6") == ("error", "none", "no stock")
    assert only_call(tool, "reserve --count 0") == ("error", "none", "--count: Value error, not positive")


def test_an_mcp_server_object():
    @asynccontextmanager
    async def lifespan(_):
        yield {"stock": 7}

    server = MCPServer("depot", lifespan=lifespan)

    @server.tool(annotations={"readOnlyHint": True})
    def stock(context: Context, extra: int = 0) -> int:
        """How many."""
        return context.request_context.lifespan_context["stock"] + extra

    tool = ScriptedTool.builder("shop").tools(server).build()
    [definition] = tool.registered_tools()
    assert (definition.description, definition.read_only, definition.category) == ("How many.", True, "depot")
    assert tool.execute("stock --extra 1").text() == "8\n"


@pytest.mark.slow
def test_a_fastmcp_server_object():
    import fastmcp
    from fastmcp.exceptions import ToolError

    events = []

    @asynccontextmanager
    async def lifespan(_):
        yield {"stock": 7}
        events.append("closed")

    server = fastmcp.FastMCP("depot", lifespan=lifespan)

    @server.tool
    def take(count: int, context: fastmcp.Context) -> list[int]:
        if count > context.lifespan_context["stock"]:
            raise ToolError("no stock")
        return list(range(count))

    with mcp.in_process(server) as source:
        assert built(*source).execute("take --count 2").text() == "[0,1]\n"
    assert events == ["closed"]
    assert only_call(built(server), "take --count 8") == ("error", "none", "no stock")


@pytest.mark.slow
def test_no_other_framework_is_imported():
    program = """if True:
        import sys
        from langchain_core.tools import Tool
        from scripted_tool import ScriptedTool
        tool = ScriptedTool.builder("t").tools([Tool("same", lambda text: text, "")]).build()
        print(tool.execute("same --tool-input a").text(), end="")
        print(*sys.modules.keys() & {"agents", "anthropic", "fastmcp", "langgraph", "mcp", "pydantic_ai"})"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ended.stdout == "a\n\n", ended.stderr
