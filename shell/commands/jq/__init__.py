"""`jq`: the command line is ours, and the engine is libjq, kept at arm's length in pooled worker processes."""

from shell.commands.jq.check import check_invocations
from shell.commands.jq.command import run_jq

__all__ = ["check_invocations", "run_jq"]
