"""Tools whose writes are recorded in the file `$LEDGER`, for runs that pass between processes."""

import os
import signal
from dataclasses import replace

from scripted_tool import NeedsInput, Pause, ScriptedTool, Tool, ToolDef


def record(text):
    with open(os.environ["LEDGER"], "a") as ledger:
        ledger.write(f"{text}\n")
    return text


def pay(amount: int, note: str = "") -> str:
    """Pay money out."""
    return record(f"paid {amount}")


def wipe() -> str:
    """Erase an account."""
    return record("wiped")


def pay_and_die() -> None:
    """Make a write, and be killed before it returns."""
    record("paid at last")
    os.kill(os.getpid(), signal.SIGKILL)


def book(args):
    if not args.inputs:
        fields = {"seats": {"type": "integer"}, "name": {"type": "string"}}
        raise NeedsInput("For whom?", {"type": "object", "properties": fields, "required": ["seats"]})
    return record(f"booked {args.inputs[0].content}")


def judge(request):
    amount = request.params.get("amount", 0)
    return "too much" if amount > 1000 else amount <= 100 or Pause("needs a manager")


async def judge_slowly(request):
    return judge(request)


tools = [pay, wipe, pay_and_die, Tool(ToolDef("book", "Book seats."), book, asks_for_input=True)]
bank = ScriptedTool.builder("bank").tools(tools).approve(judge).build()
marked = [replace(bank.tools[0], approve=judge)]
marked_async = [replace(bank.tools[0], approve=judge_slowly)]
