"""od and xxd."""

from shell.commands.dumps.od import run_od
from shell.commands.dumps.xxd import run_xxd

__all__ = ["run_od", "run_xxd"]
