"""Which call a server's question is about. Under 2025-11-25, only streamable HTTP says so."""

from __future__ import annotations

import asyncio
from collections.abc import Collection
from typing import Any

from mcp import types

from scripted_tool.sources.mcp.exchange import Exchange, Question, current_exchange

_UNCLEAR = {"code": types.INVALID_REQUEST, "message": "cannot tell which call is asking; make such calls one at a time"}


class Questions:
    """A question waits until only one call can have asked it. A person must never see it beside another."""

    def __init__(self, exchanges: Collection[Exchange]) -> None:
        self._exchanges = exchanges
        self._unclaimed: list[tuple[Question, Exchange | None]] = []

    async def ask(self, context: Any, params: types.ElicitRequestParams) -> types.ElicitResult | types.ErrorData:
        asked = params.model_dump(mode="json", by_alias=True, exclude_none=True)
        question, caller = Question(asked, asyncio.get_running_loop().create_future()), current_exchange.get(None)
        self._unclaimed.append((question, caller if caller in self._exchanges else None))
        self.hand_out()
        answer = await question.answer
        return types.ErrorData(**answer) if answer is _UNCLEAR else types.ElicitResult.model_construct(**answer)

    def hand_out(self) -> None:
        self._unclaimed = [(question, caller) for question, caller in self._unclaimed if not question.answer.done()]
        if not self._unclaimed:
            return
        callers = [exchange for exchange in self._exchanges if exchange.question is not None]
        running = [exchange for exchange in callers if exchange.question is not None and not exchange.question.done()]
        for entry in list(self._unclaimed):
            question, caller = entry
            caller = caller or (running[0] if len(running) == 1 else None)
            if caller in running and caller.question is not None:
                running.remove(caller)
                self._unclaimed.remove(entry)
                caller.question.set_result(question)
        if not callers:
            self.refuse_unclaimed()
        elif 1 < len(running) <= len(self._unclaimed):
            # Every call waits. The others end when they are refused, and leave the one that asked first.
            self.refuse_unclaimed(keep=1)

    def refuse_unclaimed(self, keep: int = 0) -> None:
        for question, caller in self._unclaimed[keep:]:
            if caller not in self._exchanges and not question.answer.done():
                question.answer.set_result(_UNCLEAR)
