"""A missing optional dependency."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(("extra", "missing"), [("mcp", "mcp"), ("openapi", "httpx")])
def test_it_gives_the_install_command(extra, missing):
    program = f"import sys; sys.modules[{missing!r}] = None; from scripted_tool.sources import {extra}"
    failure = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert failure.endswith(f"is not installed; install it with: pip install 'scripted-tool[{extra}]'\n")
