"""Fills the small disk at the path that it is given, and checks what becomes of a workspace there."""

import sys
from contextlib import suppress
from pathlib import Path

from scripted_tool import Workspace
from tests.support.deno_kit import code_tool

TOOL = code_tool("Deno.writeTextFileSync('f', 'new')")
WRITES = [
    *("echo new > f", "echo new >> f", "seq 99999 >> f", "cp large f", "sed -i s/g/b/ f", "sort -o f f", "t"),
    *("echo new > g && mv g f", "echo new > /mnt/m/f", "mv large /mnt/m/f", "echo new > /tmp/g; mv /tmp/g f"),
]


def fill(disk):
    with suppress(OSError), open(disk / "filler", "ab", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))


def main(disk):
    (disk / "m").mkdir()
    files = {"f": "good\n", "large": "x" * 9000, "/mnt/m/f": "good\n"}
    workspace = Workspace(files, storage=disk / "s", id="a", mounts=[disk / "m"])
    never_written = Workspace(storage=disk / "s", id="b")
    (disk / "s/b/home/large").write_text("x" * 9000)
    for script in WRITES:
        fill(disk)
        result = TOOL.execute(script, workspace=workspace)
        assert not result.success and "No space left" in result.stderr, (script, result)
        assert {path: workspace.read(path) for path in workspace.list() + workspace.list("/mnt")} == files, script
    for each in (workspace, never_written):
        fill(disk)
        assert TOOL.execute("rm large && echo room > f && cat f", workspace=each).text() == "room\n"


if __name__ == "__main__":
    main(Path(sys.argv[1]))
