"""What the tests of the tool layer share."""

import asyncio
import json

import pytest

from scripted_tool import ScriptedTool, ToolDef
from tests.support.paths import SHARED

INTEGER, STRING, NUMBER, BOOLEAN = ({"type": kind} for kind in ("integer", "string", "number", "boolean"))

both_entries = pytest.mark.parametrize("entry", ["execute", "aexecute"])


def record(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def array(items, **rules):
    return {"type": "array", "items": items, **rules}


def echo(args):
    return args.params


def raising(error):
    def callback(_):
        raise error

    return callback


def as_async(function):
    async def callback(argument):
        await asyncio.sleep(0)
        return function(argument)

    return callback


def as_lambda(function):
    return lambda argument: as_async(function)(argument)


every_kind = pytest.mark.parametrize("kind", [lambda function: function, as_async, as_lambda])


def single(callback=echo, schema=None, **fields):
    """A ScriptedTool whose one tool is `t`."""
    return ScriptedTool.builder("test").tool(ToolDef("t", "A tool.", schema or {}, **fields), callback).build()


def run(entry, tool, script, **options):
    if entry == "execute":
        return tool.execute(script, **options)
    return asyncio.run(tool.aexecute(script, **options))


def statuses(result):
    return [call.status for call in result.calls]


def shared_lines(pattern):
    """The records of the JSON Lines files beside the checkout. Skips the test where there are none."""
    paths = sorted(SHARED.glob(pattern))
    if not paths:
        pytest.skip("no shared folder beside the checkout")
    return [json.loads(line) for path in paths for line in path.read_text().split("\n") if line]
