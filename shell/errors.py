"""The ways a command, a shell or a whole run can fail."""

from typing import Literal

#: Why a run was refused or cut short.
ErrorKind = Literal["syntax", "check", "guard", "limit", "timeout", "cancelled", "diverged", "expired", "internal"]


class Abort(BaseException):
    """Ends the whole run. No script can catch it, and neither does `except Exception`."""

    def __init__(self, kind: ErrorKind, message: str, exit_code: int) -> None:
        super().__init__(message)
        self.kind: ErrorKind = kind
        self.message = message
        self.exit_code = exit_code


class LimitExceeded(Abort):
    """The run passed the limit whose `Limits` field is named."""

    def __init__(self, field: str, limit: float, advice: str = "") -> None:
        super().__init__("limit", f"limit exceeded: {field} ({limit:,}){advice and '; '}{advice}", 125)


class Signalled(BaseException):
    """Ends simulated processes, as a fatal signal would.

    It unwinds as far as the process whose pid is `target`. Without one, SIGPIPE ends the process that wrote, and any
    other signal ends the whole task.
    """

    def __init__(self, number: int, target: int | None = None) -> None:
        super().__init__(number)
        self.number = number
        self.target = target

    @property
    def status(self) -> int:
        """The exit status of a process that this ends."""
        return 128 + self.number

    def ends(self, pid: int) -> bool:
        """Whether the unwinding stops at this process."""
        return self.target == pid or (self.target is None and self.number == SIGPIPE)


SIGKILL, SIGTERM = 9, 15
#: The number of the signal that ends a writer to a closed pipe, on every platform.
SIGPIPE = 13


class CommandError(Exception):
    """Ends one command. The shell prints `name: message` and carries on with the status."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.message = message
        self.status = status


class HelpRequested(Exception):
    """`--help` was given: the shell prints `name` and this text on stdout, and the command succeeds."""


class ParseError(Exception):
    """The script is not valid bash. Lines and columns count from 1."""

    def __init__(self, message: str, line: int, column: int, source_line: str) -> None:
        super().__init__(message)
        self.message = message
        self.line = line
        self.column = column
        self.source_line = source_line

    def __str__(self) -> str:
        start = max(0, self.column - 80)
        shown = self.source_line[start : start + 160].replace("\t", " ")
        place = f"line {self.line}, column {self.column}"
        return f"{place}: syntax error: {self.message}\n  {shown}\n  {'^':>{max(1, self.column - start)}}"


class ExpansionError(Exception):
    """An expansion or assignment failed, as in `$((1/0))`.

    bash drops the rest of the current top-level command and goes on; with `fatal`, as for `${x?}`, the shell exits.
    """

    def __init__(self, message: str, *, fatal: bool = False) -> None:
        super().__init__(message)
        self.message = message
        self.fatal = fatal


class ArithmeticFailure(ExpansionError):
    """An arithmetic expression is malformed or cannot be evaluated."""


def describe(error: OSError) -> str:
    """As the real programs put it: `name: No such file or directory`."""
    return f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror)
