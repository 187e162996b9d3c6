"""Each contender as a function from a script to its stdout. Ours keeps its default limits, checks and validation."""

import atexit
from contextlib import ExitStack
from functools import cache
from inspect import iscoroutine

import bashkit
import bashkit.scripted
import just_bash
import pydantic_monty

from scripted_tool import ScriptedTool, ToolDef
from shell import Shell
from shell.fs import File
from tests.benchmarks.workloads import LOG, LOG_PATH, TOOLS

#: The peers' default limits stop these workloads part of the way.
PLENTY = 10**9


def our_tool(tools=TOOLS, *, asynchronous=False):
    builder = ScriptedTool.builder("bench")
    for name, (function, schema) in tools.items():
        builder.tool(ToolDef(name, name, schema, read_only=True), _our_callback(function, asynchronous))
    return builder.build()


def _our_callback(function, asynchronous):
    async def call_async(args):
        result = function(args.params)
        return await result if iscoroutine(result) else result

    return call_async if asynchronous else lambda args: function(args.params)


def bashkit_tool(tools=TOOLS):
    tool = bashkit.scripted.ScriptedTool("bench", max_commands=PLENTY, max_loop_iterations=PLENTY)
    for name, (function, schema) in tools.items():
        tool.add_tool(name, name, lambda params, stdin=None, function=function: function(params), schema)
    return tool


@cache
def _monty_pool():
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(pydantic_monty.Monty())


def with_monty(engines, tools=TOOLS):
    """Monty runs Python. Each script gets a new session in a worker that is already running."""
    functions = {name: lambda call=function, **params: call(params) for name, (function, _) in tools.items()}
    functions["read_log"] = lambda: LOG

    def in_monty(code):
        printed = pydantic_monty.CollectString()
        with _monty_pool().checkout() as session:
            session.feed_run(code, external_lookup=functions, print_callback=printed)
        return printed.output

    return engines | {"Monty": in_monty}


def agent_engines(tools=TOOLS):
    ours, theirs = our_tool(tools), bashkit_tool(tools)
    return {
        "ours": lambda script: ours.execute(script).stdout,
        "bashkit": lambda script: theirs.execute_sync(script).stdout,
    }


def shell_engines():
    """bashkit's tool mode has no files, so this is each one's plain shell. A script that names the log has it."""

    def files(script):
        return {LOG_PATH: LOG} if LOG_PATH in script else {}

    def ours(script):
        def prepare(fs):
            for path, text in files(script).items():
                fs.attach(path, File(text))

        return Shell().run(script, prepare_files=prepare).stdout

    def in_bashkit(script):
        return (
            bashkit.Bash(max_commands=PLENTY, max_loop_iterations=PLENTY, files=files(script))
            .execute_sync(script)
            .stdout
        )

    def in_just_bash(script):
        limits = just_bash.ExecutionLimits(100, PLENTY, PLENTY, PLENTY, PLENTY)
        return just_bash.Bash(limits=limits, files=files(script)).run(script).stdout

    return {"ours": ours, "bashkit": in_bashkit, "just-bash": in_just_bash}
