"""false: fails."""

from shell.context import Context


def run_false(context: Context, args: list[str]) -> int:
    return 1
