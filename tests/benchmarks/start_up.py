"""From starting a new process to its first result."""

import os
import subprocess
import sys
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from tests.benchmarks.timing import cpu_of_ended_children, milliseconds, print_table, rounds
from tests.benchmarks.workloads import schema_of

# Each leaves `execute` defined, with one tool behind it.
OURS = f"""
from scripted_tool import ScriptedTool, ToolDef
tool = ScriptedTool.builder("b").tool(ToolDef("t", "t", {schema_of("id")}), lambda args: args.params["id"]).build()
execute = lambda script: tool.execute(script).stdout
"""
TYPED = """
from scripted_tool import ScriptedTool
def t(id: int) -> int:
    return id
tool = ScriptedTool.builder("b").tool(t).build()
execute = lambda script: tool.execute(script).stdout
"""
BASHKIT = f"""
from bashkit.scripted import ScriptedTool
tool = ScriptedTool("b")
tool.add_tool("t", "t", lambda params, stdin=None: str(params["id"]), {schema_of("id")})
execute = lambda script: tool.execute_sync(script).stdout
"""
MONTY = """
import atexit
from pydantic_monty import Monty
pool = Monty().__enter__()
atexit.register(pool.__exit__, None, None, None)
def execute(code):
    with pool.checkout() as session:
        return session.feed_run(code, external_lookup={"t": lambda id: str(id)})
"""
PROGRAMS = {
    "Python alone": ("execute = str", "7"),
    "ours: one call": (OURS, "t --id 7"),
    "ours: a call piped to jq, for a look-up": (OURS, "t --id 7 | jq ."),
    "ours: a call piped to jq, in its worker": (OURS, "t --id 6 | jq '. + 1'"),
    "ours: one call to a typed function": (TYPED, "t --id 7"),
    "bashkit: a call piped to jq": (BASHKIT, "t --id 6 | jq '. + 1'"),
    "Monty: a call, parsed": (MONTY, "import json\nstr(json.loads(t(id=7)))"),
}
REPORT = """
print(execute({!r}).strip(), flush=True)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def with_bytecode(folder):
    """An environment in which the first run compiles the bytecode that an installed package would have."""
    return os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}


def sample(setup, script, environment):
    """The time to the first result, the CPU time of the process and its workers, and its peak memory."""
    command = [sys.executable, "-c", setup + REPORT.format(script)]
    cpu, started = cpu_of_ended_children(), perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "7\n", script
        wall = perf_counter() - started
        kilobytes = int(process.stdout.read())
    return wall, cpu_of_ended_children() - cpu, kilobytes


def main():
    with TemporaryDirectory() as folder:
        samples = [[sample(*each, with_bytecode(folder)) for each in PROGRAMS.values()] for _ in rounds(10, least=6)]
    medians = [list(map(median, zip(*each[1:], strict=True))) for each in zip(*samples, strict=True)]
    print_table(
        ["new process", "first result, ms", "times Python alone", "CPU until exit, ms", "peak resident, MB"],
        (
            [name, milliseconds(wall), f"{wall / medians[0][0]:.1f}", milliseconds(cpu), f"{kilobytes / 1024:.0f}"]
            for name, (wall, cpu, kilobytes) in zip(PROGRAMS, medians, strict=True)
        ),
    )
