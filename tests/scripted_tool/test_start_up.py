"""A new process imports only what its first script needs."""

import subprocess
import sys

import pytest

HEAVY = {
    "asyncio",
    "bashlex",
    "httpx",
    "jsonschema",
    "mcp",
    "prompt_toolkit",
    "psycopg",
    "regex",
    "ruamel",
    "sqlite3",
    "yaml",
}
HEAVY |= {"click", "hashlib", "pydantic", "pydantic_core", "referencing"}

WITH_A_SCHEMA = """
from scripted_tool import ScriptedTool, ToolDef
properties = {"id": {"type": "integer", "minimum": 1}, "tags": {"type": "array", "items": {"enum": ["a", "b"]}}}
schema = {"type": "object", "properties": properties, "required": ["id"], "additionalProperties": False}
tool = ScriptedTool.builder("shop").tool(ToolDef("get", "Get.", schema), lambda args: args.params).build()
assert tool.execute("get --id 7 | jq .id").stdout == "7\\n"
"""
WITH_A_FUNCTION = """
from scripted_tool import ScriptedTool
def get(id: int, name: str = "") -> dict:
    return {"id": id}
assert ScriptedTool.builder("shop").tool(get).build().execute("get --id 7 | jq .id").stdout == "7\\n"
"""
FROM_THE_COMMAND_LINE = """
import sys
from scripted_tool.cli import main
sys.argv[1:] = "run", "-c", "echo hi"
main()
"""


@pytest.mark.parametrize(
    ("program", "needed"),
    [
        ("import scripted_tool", set()),
        (WITH_A_SCHEMA, set()),
        (WITH_A_FUNCTION, {"pydantic", "pydantic_core", "hashlib"}),
        (FROM_THE_COMMAND_LINE, {"click"}),
    ],
    ids=["import", "schema", "function", "command line"],
)
def test_heavy_modules_stay_unimported(program, needed):
    command = [sys.executable, "-X", "importtime", "-c", program]
    ended = subprocess.run(command, input="", capture_output=True, text=True, check=True)
    loaded = {line.rpartition(" ")[2] for line in ended.stderr.splitlines()}
    assert "scripted_tool" in loaded
    assert loaded & HEAVY <= needed
