"""What the tests of code tools share."""

from scripted_tool import ScriptedTool
from scripted_tool.sources import deno


def code_tool(body, head="", files=None, **options):
    """A ScriptedTool whose one tool is `t`, with this body for its `run`."""
    source = f"{head}\nexport async function run(config: any, inputs: any) {{ {body} }}"
    return ScriptedTool.builder("test").tool(deno.inline("t", {"tool.ts": source, **(files or {})}, **options)).build()
