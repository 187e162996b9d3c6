"""An agent framework's own tools. A framework's module here is imported only once one of its objects is seen."""

from importlib import import_module

from scripted_tool.definition import Tool
from scripted_tool.support.lineage import is_a

#: For each module, the classes that its `adopted` takes.
_CLASSES = {
    "anthropic": (
        "anthropic.BaseFunctionTool",
        "anthropic.BetaBuiltinFunctionTool",
        "anthropic.BetaAsyncBuiltinFunctionTool",
    ),
    "langchain": ("langchain_core.BaseTool", "langchain_core.BaseToolkit"),
    "mcp": ("mcp.MCPServer", "mcp.Server", "fastmcp.FastMCP"),
    "openai_agents": ("agents.FunctionTool",),
    "pydantic_ai": ("pydantic_ai.Tool", "pydantic_ai.AbstractToolset"),
}
_ALL = [name for names in _CLASSES.values() for name in names]


def is_native(given: object) -> bool:
    return not isinstance(given, Tool) and is_a(given, *_ALL)


def adopted(given: object) -> list[Tool]:
    """The tools of what `is_native`. Raises `TypeError`, with its name, for one that no script can call."""
    [module] = (module for module, names in _CLASSES.items() if is_a(given, *names))
    tools: list[Tool] = import_module(f"{__name__}.{module}").adopted(given)
    return tools
