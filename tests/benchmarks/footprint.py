"""Start-up time and memory."""

import gc
import os
import subprocess
import sys
import tracemalloc
from statistics import median

from tests.benchmarks import engines, workloads
from tests.benchmarks.timing import milliseconds, print_table, race

# Each leaves `execute` defined, with one tool behind it.
SETUPS = {
    "ours": (
        "from scripted_tool import ScriptedTool, ToolDef",
        "execute = ScriptedTool.builder('b').tool(ToolDef('t', 't', SCHEMA), lambda args: args.params).build().execute",
    ),
    "bashkit": (
        "from bashkit.scripted import ScriptedTool",
        "import json; tool = ScriptedTool('b'); execute = tool.execute_sync\n"
        "tool.add_tool('t', 't', lambda params, stdin=None: json.dumps(params), SCHEMA)",
    ),
}
FIRST_RUN = """
import time
SCHEMA = {schema}
started = time.perf_counter()
{imports}
imported = time.perf_counter()
{build}
assert execute('t --id 7 | jq .id').stdout == '7\\n'
ended = time.perf_counter()
kilobytes = open('/proc/self/status').read().split('VmHWM:')[1].split()[0]
print(imported - started, ended - imported, ended - started, kilobytes)
"""


def cold_starts():
    # With bytecode cached, as it is after an install.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    for name, (imports, build) in SETUPS.items():
        command = [
            sys.executable,
            "-c",
            FIRST_RUN.format(schema=workloads.schema_of("id"), imports=imports, build=build),
        ]
        samples = [map(float, subprocess.check_output(command, env=environment).split()) for _ in range(8)]
        *times, kilobytes = map(median, zip(*samples[1:], strict=True))
        yield [name, *map(milliseconds, times), f"{kilobytes / 1024:.0f}"]


def peak_kilobytes(run, script):
    run(workloads.varied(script, 1))
    tracemalloc.start()
    run(workloads.varied(script, 2))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1024:,.0f}"


def resident_megabytes():
    gc.collect()
    with open("/proc/self/statm") as file:
        return f"{int(file.read().split()[1]) * os.sysconf('SC_PAGE_SIZE') / 2**20:.1f}"


def growth(run):
    for number in range(1, 100_001):
        run(f"x{number}=$(get_user --id {number} | jq '.id + {number % 5000}'); echo $((x{number} + {number}))")
        if number in (10_000, 50_000, 100_000):
            yield [f"{number:,}", resident_megabytes()]


def many_tools():
    user = workloads.TOOLS["get_user"]
    runs = {}
    for count in (5, 5000):
        tool = engines.our_tool(
            {"get_user": user} | {f"tool_{n}": (user[0], workloads.schema_of(f"p{n}")) for n in range(1, count)}
        )
        runs[f"{count:,}"] = lambda script, tool=tool: tool.execute(script).stdout
    return ([name, milliseconds(seconds)] for name, seconds in race(runs, workloads.AGENT["one call"]).items())


def main():
    heading = ["new process", "import, ms", "build and first script with jq, ms", "both, ms", "peak resident, MB"]
    print_table(heading, cold_starts())
    run = engines.agent_engines()["ours"]
    scripts = {name: workloads.AGENT[name] for name in ("one call", "a call piped to jq", "filter 10,000 records")}
    scripts |= {
        "arithmetic": workloads.SHELL["arithmetic"],
        "a million lines through sed": "seq 1000000 | sed s/1/x/ | wc -l",
    }
    print_table(
        ["one run", "peak allocated, KB"], ([name, peak_kilobytes(run, script)] for name, script in scripts.items())
    )
    print_table(["runs so far", "resident, MB"], growth(run))
    print_table(["tools registered", "one call, ms"], many_tools())
