"""Values that are not known yet. A *scout* is a script that runs on past a command which has not really been run.

That command prints `UNKNOWN`, which variables and files carry like any text. A program that is given it prints it in
turn, and a branch that hangs on it is skipped. So what the scout does is what the script will do, whatever the result.
"""

from dataclasses import dataclass

#: Stands for the output of a command that has not really been run.
UNKNOWN = "\ufdd0unknown\ufdd1"  # Between two of Unicode's noncharacters.


@dataclass(slots=True)
class Scouting:
    """What a scout has passed over so far."""

    #: Whether it has passed over a command that is essential to the host, or ended early.
    has_skipped_work: bool = False
    #: How many `sleep` commands it has not waited for.
    skipped_sleeps: int = 0


class UnknownInput(BaseException):
    """The running command has read `UNKNOWN`."""


class UnknownBranch(BaseException):
    """What the script does next hangs on `UNKNOWN`."""


class Unforeseeable(BaseException):
    """A scout that reads ahead has come to something which it does not know, or must not do."""


class UnknownStatus(int):
    """A 0 that stands for an answer which is not known."""
