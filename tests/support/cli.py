"""The real command line, in a process of its own."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).parent
COMMAND = [sys.executable, "-m", "scripted_tool"]
TILL = ["--tools", "host:till"]


def command(*args):
    return [*COMMAND, *map(str, args)]


def run_cli(*args, stdin="", cwd=HERE, **env):
    options = {"capture_output": True, "text": True, "timeout": 120}
    return subprocess.run(command(*args), input=stdin, cwd=cwd, env=os.environ | env, **options)


@contextmanager
def started(*args, **env):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command(*args), cwd=HERE, env=os.environ | env, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def http_gateway(*args, **env):
    """Gives its URL."""
    with started("serve", "--http", "--port", 0, *args, **env) as process:
        said = ""
        while not (url := re.search(r"http://127\.0\.0\.1:\d+/mcp", said)):
            line = process.stderr.readline()
            assert line, said
            said += line
        yield url[0]


def mcp_config(folder, **servers):
    """Each server is a command line, or a whole entry."""
    entries = {
        name: server if isinstance(server, dict) else {"command": str(server[0]), "args": list(map(str, server[1:]))}
        for name, server in servers.items()
    }
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": entries}))
    return ["--mcp-config", folder / "mcp.json"]
