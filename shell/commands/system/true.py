"""true: succeeds."""

from shell.context import Context


def run_true(context: Context, args: list[str]) -> int:
    return 0
