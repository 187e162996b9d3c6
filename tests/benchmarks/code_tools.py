"""A code tool's call against a bare `deno run` of the same code. The goal is at most 1.5 times."""

import subprocess
import tempfile
from pathlib import Path
from statistics import median

from tests.benchmarks.timing import milliseconds, print_table, rounds, timed

CODE = "export async function run(config: object, inputs: { n: number }) { return { twice: 2 * inputs.n }; }\n"


def bare_deno(folder):
    from deno import find_deno_bin

    (folder / "bare.ts").write_text(CODE + "console.log(JSON.stringify(await run({}, { n: 21 })));\n")
    command = [find_deno_bin(), "run", "--no-prompt", "--no-config", str(folder / "bare.ts")]
    environment = {"DENO_DIR": str(folder / "cache"), "DENO_NO_UPDATE_CHECK": "1"}
    return lambda: subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout


def calls(folder):
    from scripted_tool import ScriptedTool, Workspace
    from scripted_tool.sources import deno

    parameters = {"type": "object", "properties": {"n": {"type": "integer"}}}
    tool = ScriptedTool.builder("bench").tool(deno.inline("twice", CODE, parameters=parameters)).build()
    (folder / "large.bin").write_bytes(bytes(100 * 1024**2))
    workspaces = {
        "no workspace": None,
        "in memory": Workspace({"a.txt": "a\n"}),
        "on disk, with its log": Workspace({"a.txt": "a\n"}, storage=folder / "storage"),
        "on disk, 100 files": Workspace({f"{n}.txt": "a\n" for n in range(100)}, storage=folder / "storage"),
        "a 100 MB asset": Workspace(assets=[folder / "large.bin"]),
    }
    return {
        name: lambda workspace=workspace: tool.execute("twice --n 21", workspace=workspace).stdout
        for name, workspace in workspaces.items()
    }


def main():
    with tempfile.TemporaryDirectory() as folder:
        runs = {"bare `deno run`": bare_deno(Path(folder)), **calls(Path(folder))}
        times = {name: [] for name in runs}
        for _ in rounds(8, least=10):
            for name, run in runs.items():
                taken, output = timed(run)
                times[name].append(taken)
                assert output == '{"twice":42}\n', (name, output)
    bare = median(next(iter(times.values()))[1:])
    print_table(
        ["a code tool's call", "first, ms", "median after, ms", "against bare"],
        (
            [name, milliseconds(first), milliseconds(median(rest)), f"{median(rest) / bare:.2f}x"]
            for name, (first, *rest) in times.items()
        ),
    )
