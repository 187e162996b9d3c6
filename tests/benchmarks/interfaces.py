"""What the command line and the MCP gateway add to a script."""

import asyncio
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import mcp

from tests.benchmarks.start_up import with_bytecode
from tests.benchmarks.timing import milliseconds, print_table, rounds
from tests.support.cli import command, http_gateway, mcp_config
from tests.support.paths import ROOT

SERVER = [sys.executable, str(ROOT / "tests" / "support" / "mcp_server.py")]
SHOP = ["--tools", "examples.ecommerce:shop"]
LARGE = "".join(f'n=$((n + {line})); [[ $n == *0 ]] && echo "line {line}: $n"\n' for line in range(10_000)) + "echo $n"
#: Each command, with its stdin and how its output ends.
COMMANDS = {
    "Python alone": ([sys.executable, "-c", "print('hi')"], "", "hi\n"),
    "`echo hi`": (command("run"), "echo hi", "hi\n"),
    "a tool call piped to jq": (command("run", *SHOP), "get_user --id 1 | jq -r .tier", "premium\n"),
    "1,000 tool calls": (command("run", *SHOP), "for i in {1..1000}; do get_user --id 1; done | wc -l", "1000\n"),
    "a script of 10,000 lines": (command("run"), LARGE, "49995000\n"),
    "100,000 lines echoed one by one": (command("run"), "for i in {1..100000}; do echo $i; done", "100000\n"),
}


def wall_time(line, stdin, ending, env):
    times = []
    for _ in rounds(2.5, least=3):
        started = perf_counter()
        output = subprocess.run(line, input=stdin, cwd=ROOT, env=env, capture_output=True, text=True).stdout
        times.append(perf_counter() - started)
        assert output.endswith(ending), output[-200:]
    return median(times[1:])


async def call_directly(client, count):
    return [(await client.call_tool("echo", {"text": "hi"})).content[0].text for _ in range(count)]


async def call_by_script(client, count):
    script = f"for i in {{1..{count}}}; do demo_echo --text hi; done"
    return (await client.call_tool("run_script", {"commands": script})).content[0].text.split()


def over_stdio(line):
    return mcp.Client(mcp.StdioServerParameters(command=line[0], args=line[1:], cwd=ROOT))


async def gateway_rows(config, url):
    async with over_stdio(SERVER) as direct, over_stdio(command("serve", *config)) as stdio, mcp.Client(url) as http:
        ways = [(direct, call_directly), (stdio, call_by_script), (http, call_by_script)]
        rows = []
        for count in (1, 20):
            times = [[] for _ in ways]
            for _ in rounds(3, least=10):
                for taken, (client, call) in zip(times, ways, strict=True):
                    started = perf_counter()
                    answers = await call(client, count)
                    taken.append(perf_counter() - started)
                    assert answers == ["hi"] * count, answers
            bare, *through = map(median, times)
            cells = (cell for taken in through for cell in (milliseconds(taken), f"{(taken - bare) * 1000:+.1f}"))
            rows.append([count, milliseconds(bare), *cells])
        return rows


def main():
    heading = ["MCP calls", "direct, ms", "gateway on stdio, ms", "added", "gateway on HTTP, ms", "added"]
    with TemporaryDirectory() as folder:
        rows = ([name, milliseconds(wall_time(*case, with_bytecode(folder)))] for name, case in COMMANDS.items())
        print_table(["`scripted-tool run`", "wall time, ms"], rows)
        config = mcp_config(Path(folder), demo=SERVER)
        with http_gateway(*config, "--share-servers") as url:
            print_table(heading, asyncio.run(gateway_rows(config, url)))
