"""Hosts in processes of their own, and their workers as seen from outside."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.paths import ROOT


def is_alive(pid):
    try:
        return "(zombie)" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def workers(host=None, kind="jq"):
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            is_child = f"PPid:\t{host or os.getpid()}\n" in (folder / "status").read_text()
            if is_child and f"/{kind}\0".encode() in (folder / "cmdline").read_bytes():
                found.append(int(folder.name))
        except OSError:
            pass
    return found


def eventually(condition):
    for _ in range(1000):
        if result := condition():
            return result
        time.sleep(0.01)
    pytest.fail("it never happened")


def is_spinning(pid):
    user_ticks = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11])
    return user_ticks > 15


def start_host(code, env=None):
    command = [sys.executable, "-X", "dev", "-c", f"from shell import Shell\n{code}"]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, cwd=ROOT, env=env, stdout=pipe, stderr=pipe, text=True, start_new_session=True)


def python(*arguments):
    """Runs one to its end, which must be a success."""
    ended = subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended
