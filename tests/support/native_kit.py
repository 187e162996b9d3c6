"""What the tests of frameworks' own tools share."""

from scripted_tool import ScriptedTool


def built(*tools):
    return ScriptedTool.builder("shop").tools(tools).build()


def only_call(tool, script, **keywords):
    """Its status, effect and output."""
    [call] = tool.execute(script, **keywords).calls
    return call.status, call.effect, call.output


def answered(tool, result, answer, **keywords):
    assert result.paused, result.text()
    return tool.resume(result.run_id, {call.id: answer for call in result.pending}, **keywords)
