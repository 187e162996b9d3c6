"""An MCP server that is an object in this process."""

from scripted_tool.definition import Tool
from scripted_tool.sources.mcp import in_process


def adopted(server: object) -> list[Tool]:
    return list(in_process(server))
