"""Under `aexecute`, the host's event loop runs on through all that can take long."""

import asyncio
import gc
import os
import threading
import time
from itertools import pairwise

import pytest

from scripted_tool import Workspace
from shell import lock_file
from shell.fs import disk
from tests.support.kit import single


def beside(each_turn, script, **options):
    async def main():
        run = asyncio.create_task(single().aexecute(script, **options))
        while not run.done():
            each_turn()
            await asyncio.sleep(0)
        return run.result()

    return asyncio.run(main())


@pytest.mark.posix
@pytest.mark.parametrize("path", ["home", "mount"])
def test_while_another_process_has_a_lock(tmp_path, path):
    (tmp_path / "mount").mkdir()
    workspace = Workspace(storage=tmp_path / "all", id="ann", mounts=tmp_path / "mount")
    workspace.write("f", "")
    locked, file = (tmp_path / "all/ann/staging", "f") if path == "home" else (tmp_path / "mount", "/mnt/mount/f")

    async def main():
        lock_file(descriptor := os.open(locked, os.O_RDONLY))
        run = asyncio.create_task(single().aexecute(f"echo 1 > {file}; cat {file}", workspace=workspace))
        _, waiting = await asyncio.wait([run], timeout=0.1)
        os.close(descriptor)
        return bool(waiting), (await run).stdout

    assert asyncio.run(main()) == (True, "1\n")


@pytest.mark.posix
def test_while_a_home_is_measured(tmp_path, monkeypatch):
    workspace = Workspace(storage=tmp_path, id="ann", files={"a": "1"})
    measure, has_turned, turns_within = disk.measure, threading.Event(), []

    def measure_slowly(root):
        has_turned.clear()
        has_turned.wait(1)
        usage = measure(root)
        turns_within.append(has_turned.is_set())
        return usage

    monkeypatch.setattr(disk, "measure", measure_slowly)
    assert beside(has_turned.set, "echo 1 > f", workspace=workspace).exit_code == 0
    assert set(turns_within) == {True}


@pytest.mark.linux
def test_while_a_large_eval_is_compiled():
    """By its share of the processor's time, which no other load changes."""
    turns = []
    gc.disable()
    try:
        result = beside(
            lambda: turns.append(time.thread_time()), """eval "$(printf 'true&&%.0s' {1..30000}) echo 1" """
        )
    finally:
        gc.enable()
    turns.append(time.thread_time())
    assert result.stdout == "1\n"
    assert max(after - before for before, after in pairwise(turns)) < (turns[-1] - turns[0]) / 10
