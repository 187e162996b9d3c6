"""A call inside the host's `around` functions.

Neighbours of one mode call each other directly, so that `with transaction: return proceed(args)` stays on one thread.
Where the mode changes, `proceed` hands the rest to a task of the script's, which runs it where it belongs.
"""

from __future__ import annotations

import asyncio
import inspect
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from threading import Lock
from typing import Any

from scripted_tool.definition import Around, Callback, Effect, ToolArgs, ToolError
from scripted_tool.params.values import copied
from scripted_tool.run.call import Call
from scripted_tool.run.hostcall import HostCall, Mode, collected, effect_of, mode_of
from shell import LoopTask, Promise, Scheduler, Signalled

_SIGKILL = 9


class WrappedCall(HostCall):
    """Whatever the functions return or raise, its effect is that of the callback."""

    def __init__(
        self, arounds: Sequence[Around], callback: Callback, mode: Mode, args: ToolArgs, approved: Call | None
    ) -> None:
        self._arounds = arounds
        self._callback = callback
        self._modes = [*map(mode_of, arounds), mode]
        self._approved = approved
        self._lock = Lock()
        #: Of each time that the callback was started.
        self._effects: list[Effect] = []
        self._in_flight = 0
        self._closed = False
        self._requests: deque[Callable[[], None]] = deque()
        self._answers: list[Promise[Any]] = []
        super().__init__(partial(self._enter, 0), args)

    def run(self, scheduler: Scheduler, *, on_loop: bool, on_thread: bool, timeout: float | None = None) -> None:
        self._scheduler, self._on_thread = scheduler, on_thread
        relay = self._relay = scheduler.spawn(self._serve) if len(set(self._modes)) > 1 else None
        try:
            super().run(scheduler, **self._placement(0), timeout=timeout)
        finally:
            with self._lock:
                self._closed = True
            for answer in self._answers:
                answer.cancel()
            if relay is not None:
                scheduler.interrupt(relay, Signalled(_SIGKILL))

    def effect(self) -> Effect:
        if "done" in self._effects or (self.error is None and not self._effects):  # A fake stands for the write.
            return "done"
        return "unknown" if "unknown" in self._effects else "none"

    def abandon(self) -> bool:
        super().abandon()
        return bool(self._effects)

    def done(self) -> bool:
        return not self._in_flight

    def is_running(self) -> bool:
        return super().is_running() or (isinstance(self.pending, Promise) and not self.pending.done())

    def _placement(self, depth: int) -> dict[str, bool]:
        """A sync function that waits for the script's task must not be on its thread."""
        mode = self._modes[depth]
        waits = any(inner != mode for inner in self._modes[depth:])
        return {"on_loop": mode == "async", "on_thread": mode == "sync" and (self._on_thread or waits)}

    def _enter(self, depth: int, args: ToolArgs) -> Any:
        mode = self._modes[depth]
        if depth == len(self._arounds):
            return self._await_callback(args) if mode == "async" else self._call_callback(args)
        inner = self._enter if self._modes[depth + 1] == mode else self._await_relay if mode == "async" else self._wait

        def proceed(changed: ToolArgs = args) -> Any:
            return inner(depth + 1, changed)

        return self._arounds[depth](args, proceed)

    def _call_callback(self, args: ToolArgs) -> Any:
        with self._sending(args) as own:
            value = collected(self._callback(own))
            if inspect.isawaitable(value):  # From a lambda, or an async generator.
                value = LoopTask(_awaited(value), self._scheduler.loop).start().waited()
            return value

    async def _await_callback(self, args: ToolArgs) -> Any:
        with self._sending(args) as own:
            return await self._callback(own)

    @contextmanager
    def _sending(self, args: ToolArgs) -> Iterator[ToolArgs]:
        if (approved := self._approved) is not None:
            args = replace(args, params=copied(args.params))
            if (args.params, args.stdin) != (approved.params, approved.stdin):
                raise ToolError("an around function changed an approved write; the call was not made")
            args.params = copied(approved.params)  # To `==`, 1 is True and 1.0.
        with self._lock:
            if self._closed:
                raise ToolError("the call has ended, and proceed comes too late")
            if approved is not None and any(effect != "none" for effect in self._effects):
                raise ToolError("an around function repeated an approved write; it was made only once")
            attempt = len(self._effects)
            self._effects.append("unknown")
            self._in_flight += 1
        try:
            yield args
            self._effects[attempt] = "done"
        except Exception as error:
            self._effects[attempt] = effect_of(error)
            raise
        finally:
            with self._lock:
                self._in_flight -= 1

    def _wait(self, depth: int, args: ToolArgs) -> Any:
        if asyncio._get_running_loop() is not None:
            raise TypeError("an around function that awaits must be declared with async def")
        return self._request(depth, args).waited()

    async def _await_relay(self, depth: int, args: ToolArgs) -> Any:
        return await self._request(depth, args).awaited()

    def _request(self, depth: int, args: ToolArgs) -> Promise[Any]:
        """Ask the relay to run the functions from `depth` inward."""
        answer: Promise[Any] = Promise()
        with self._lock:
            if self._closed:
                raise ToolError("the call has ended, and proceed comes too late")
            self._answers.append(answer)
        self._requests.append(partial(copy_context().run, self._answer, answer, depth, args))
        assert self._relay is not None
        self._scheduler.wake_from_thread(self._relay)
        return answer

    def _serve(self) -> None:
        """The relay. Each request gets a task, since one may wait for another further in."""
        scheduler, tasks = self._scheduler, []
        try:
            while scheduler.wait_until(lambda: bool(self._requests), None):
                tasks.append(scheduler.spawn(self._requests.popleft()))
        except Signalled as signal:
            for task in tasks:
                scheduler.interrupt(task, signal)

    def _answer(self, answer: Promise[Any], depth: int, args: ToolArgs) -> None:
        work = HostCall(partial(self._enter, depth), args)
        with suppress(Signalled):
            self._scheduler.raise_if_interrupted()
            work.run(self._scheduler, **self._placement(depth))
        if work.ended:
            if work.error is None:
                answer.set_result(work.value)
            else:
                answer.set_exception(work.error)


async def _awaited(value: Awaitable[Any]) -> Any:
    return await value
