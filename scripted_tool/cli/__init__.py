"""The `scripted-tool` command."""

from scripted_tool.cli.commands import cli
from scripted_tool.cli.process import run_to_the_end

__all__ = ["main"]


def main() -> None:
    run_to_the_end(cli)
