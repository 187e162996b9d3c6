"""Tools for `--tools ledger:tools`. Each write adds a line to the file that `LEDGER` names, from any process."""

import os
import signal
from pathlib import Path


def _write(line):
    with Path(os.environ["LEDGER"]).open("a") as file:
        file.write(f"{line}\n")


def note(text: str) -> None:
    """Make a note."""
    _write(f"note {text}")


def order(item: str) -> str:
    """Place an order, and give its number."""
    _write(f"order {item}")
    return "A17"


def pay(order: str) -> str:
    """Pay for an order."""
    _write(f"pay {order}")
    return "paid"


def ship() -> None:
    """Take effect, and die before saying so."""
    _write("ship")
    os.kill(os.getpid(), signal.SIGKILL)


tools = [note, order, pay, ship]
