"""diff and cmp."""

from shell.commands.compare.cmp import run_cmp
from shell.commands.compare.diff import run_diff

__all__ = ["run_cmp", "run_diff"]
