"""A tool may have the name of one of the later commands, and then wins."""

import re

import pytest

from scripted_tool import ScriptedTool, ToolDef
from shell import PROGRAM_NAMES

NAMES = "attach file gunzip gzip patch sqlite3 tar tree unzip uuidgen yq zcat zip"
SCHEMA = {"type": "object", "properties": {"id": {"type": "integer"}}}


def with_tool(name):
    definition = ToolDef(name, "Answers", input_schema=SCHEMA, read_only=True)
    return ScriptedTool.builder("shop").tool(definition, lambda args: f"tool {args.params['id']}").build()


def listed_commands(tool):
    return re.findall(r"\w+", re.search(r"builtins: (.*)", tool.system_prompt())[1])


@pytest.mark.parametrize("name", NAMES.split())
def test_the_tool_wins_however_it_is_started(name):
    tool = with_tool(name)
    script = f"""{name} --id 1; echo 2 | xargs {name} --id; env {name} --id 3; bash -c '{name} --id 4'
        "$(which {name})" --id 5; timeout 5 {name} --id 6"""
    assert tool.execute(script).stdout.splitlines() == [f"tool {number}" for number in range(1, 7)]
    assert tool.execute(f"echo started; {name} --wrong 1").error.kind == "check"
    assert name not in listed_commands(tool)
    assert name not in PROGRAM_NAMES or name in listed_commands(with_tool("other"))


def test_the_other_commands_cannot_be_hidden():
    with pytest.raises(ValueError, match="would hide"):
        with_tool("awk")
