"""Shares a worker a core among every run in the process.

A worker is held for one request only. A quick answer is awaited inline; past that, a thread completes the
request and frees the worker. So no worker ever waits on a script, however that script's thread is blocked.
"""

import atexit
import threading
from collections import deque
from concurrent.futures import Future, InvalidStateError
from functools import partial
from itertools import count
from typing import Any

from shell.clock import monotonic
from shell.commands.workers.process import Process, Worker, WorkerDied
from shell.platform.host import after_fork, processor_count
from shell.scheduler import Scheduler

_INLINE_SECONDS = 0.002
_TICK_SECONDS = 0.05
_FIRST_TURN_SECONDS = 0.5
_STALL_SECONDS = 0.2
_tickets = count()


class _Preempted(Exception):
    """The request was stopped so that others could run."""


class _Slot:
    """A place for one worker, which is started when first needed and again after it dies."""

    __slots__ = ("call", "holder", "process")

    def __init__(self) -> None:
        self.process: Process | None = None
        #: The call that a thread is completing.
        self.call: _Call | None = None
        #: The client that is using it inline. Ctrl-C can land anywhere, and the slot must still be found.
        self.holder: Client | None = None

    def reap(self) -> WorkerDied | None:
        process, self.process = self.process, None
        return process.reap() if process else None


class _Call:
    """A request that has gone on to wait."""

    def __init__(self, client: "Client", verb: int, body: object, turn: float) -> None:
        self.client = client
        self.verb = verb
        self.body = body
        #: How long it may run while others wait.
        self.turn = turn
        self.future: Future[Any] = Future()


class Client:
    """One command's dealings with the pool. `leave` must follow them."""

    __slots__ = ("pool", "process", "scheduler", "ticket")

    def __init__(self, scheduler: Scheduler, pool: "Pool") -> None:
        self.pool = pool
        self.scheduler = scheduler
        self.ticket = next(_tickets)
        #: The worker that had the last request.
        self.process: Process | None = None

    def ask(self, verb: int, body: object, *, resumes: bool = False) -> Any:
        """A worker's reply. One that `resumes` a job gives None if its worker is busy. Raises `WorkerDied`."""
        turn, retried = _FIRST_TURN_SECONDS, False
        while True:
            try:
                return self.pool.exchange(self, verb, body, turn, resumes)
            except _Preempted:
                self.scheduler.sleep(turn)
                turn *= 4
            except WorkerDied as death:
                # Other jobs that were paused in the worker may have taken up its memory.
                shared = death.out_of_memory and self.process is not None and len(self.process.tickets) > 1
                if retried or (death.crashed and not shared):
                    raise
                retried = True

    def leave(self) -> None:
        """Let the last worker drop this command's job."""
        process, self.process = self.process, None
        if process is not None:
            process.tickets.discard(self.ticket)

    def send(self, slot: _Slot, verb: int, body: object) -> Process:
        process = slot.process = slot.process or Process(self.pool.worker)
        if process is not self.process:
            self.leave()
            self.process = process
        process.tickets.add(self.ticket)
        process.send(verb, body)
        return process


class Pool:
    def __init__(self, size: int, worker: Worker) -> None:
        self.worker = worker
        self._empty(size)

    def _empty(self, size: int) -> None:
        self._lock = threading.Lock()
        self._slots = [_Slot() for _ in range(size)]
        #: The slot that was used last comes last. None is free while any call is queued.
        self._free = deque(self._slots)
        self._queue: deque[_Call] = deque()
        #: When the queue formed or last moved.
        self._moved_at = 0.0

    def exchange(self, client: Client, verb: int, body: object, turn: float, resumes: bool) -> Any:
        try:
            slot = self._take(client, client.process if resumes else None)
            if slot is None:
                return None if resumes else self._wait(_Call(client, verb, body, turn), None)
            process = client.send(slot, verb, body)
            try:
                answered = process.advance(_INLINE_SECONDS)
            except EOFError:
                answered = False
            if not answered:
                return self._wait(_Call(client, verb, body, turn), slot)
            reply = process.reply()
            self._release(slot, client.scheduler)
        except BaseException:
            with self._lock:
                held = [slot for slot in self._slots if slot.holder is client and slot not in self._free]
            for slot in held:
                self._recover(slot, client.scheduler)
            raise
        return reply

    def close(self) -> None:
        """End every worker. Those that are busy are reaped by their threads."""
        with self._lock:
            for slot in self._slots:
                if slot in self._free:
                    slot.reap()
                elif process := slot.process:
                    process.kill()

    def disown(self) -> None:
        """In a forked copy of the host: leave the workers to the original, and start afresh."""
        for slot in self._slots:
            if slot.process is not None:
                slot.process.disown()
        self._empty(processor_count())

    def _take(self, client: Client, wanted: Process | None) -> _Slot | None:
        with self._lock:
            for slot in reversed(self._free):
                if wanted is None or slot.process is wanted:
                    slot.holder = client
                    self._free.remove(slot)
                    return slot
            return None

    def _release(self, slot: _Slot, scheduler: Scheduler) -> None:
        if call := self._next_call(slot):
            scheduler.in_thread(lambda: self._serve(slot, call, sent=False))

    def _next_call(self, slot: _Slot) -> _Call | None:
        """Give the slot to the call that has waited longest, or else free it."""
        with self._lock:
            while self._queue:
                call = slot.call = self._queue.popleft()
                if not call.future.cancelled():
                    self._moved_at, slot.holder = monotonic(), None
                    return call
            slot.call = None
            if slot.process is None:
                self._free.appendleft(slot)
            else:
                self._free.append(slot)
            slot.holder = None
            return None

    def _wait(self, call: _Call, sent_to: _Slot | None) -> Any:
        scheduler = call.client.scheduler
        if slot := self._slot_or_queue(call, sent_to):
            try:
                scheduler.in_thread(lambda: self._serve(slot, call, sent=sent_to is not None))
            except BaseException:
                self._recover(slot, scheduler)
                raise
        try:
            scheduler.wait(call.future)
        except BaseException:
            self._abandon(call)
            raise
        return call.future.result()

    def _slot_or_queue(self, call: _Call, slot: _Slot | None) -> _Slot | None:
        with self._lock:
            slot = slot or (self._free.pop() if self._free else None)
            if slot is not None:
                slot.call, slot.holder = call, None
            else:
                self._moved_at = self._moved_at if self._queue else monotonic()
                self._queue.append(call)
            return slot

    def _recover(self, slot: _Slot, scheduler: Scheduler) -> None:
        """After Ctrl-C, say, there is no knowing how far the worker's request has got."""
        slot.reap()
        self._release(slot, scheduler)

    def _abandon(self, call: _Call) -> None:
        if call.future.cancel():
            with self._lock:
                for slot in self._slots:
                    if slot.call is call and (process := slot.process):
                        process.kill()

    def _serve(self, slot: _Slot, first: _Call, *, sent: bool) -> None:
        """On a thread: complete a call, and then as many from the queue as there are."""
        call: _Call | None = first
        while call is not None:
            try:
                settle = partial(call.future.set_result, self._complete(slot, call, sent))
            except BaseException as error:
                death = slot.reap()
                settle = partial(call.future.set_exception, death if isinstance(error, EOFError) else error)
            client, call, sent = call.client, self._next_call(slot), False
            try:
                settle()
            except InvalidStateError:
                client.leave()  # It was abandoned, perhaps before it was even sent.

    def _complete(self, slot: _Slot, call: _Call, sent: bool) -> Any:
        process = slot.process if sent and slot.process else call.client.send(slot, call.verb, call.body)
        budget, started = call.client.scheduler.budget, monotonic()
        while not process.advance(_TICK_SECONDS):
            # The run applies its own deadline, unless a tool's callback is blocking its thread.
            if call.future.cancelled() or budget.time_left() < 0:
                raise budget.timed_out()
            if self._should_preempt(call, monotonic() - started):
                raise _Preempted
        return process.reply()

    def _should_preempt(self, call: _Call, elapsed: float) -> bool:
        """When long jobs hold every worker, one of them starts over later, with a longer turn."""
        with self._lock:
            turns = [waiting.turn for waiting in self._queue if not waiting.future.cancelled()]
            if not turns or elapsed < max(call.turn, min(turns)) or monotonic() - self._moved_at < _STALL_SECONDS:
                return False
            self._moved_at = monotonic()
            return True


def shared_pool(worker: Worker) -> Pool:
    """A pool that lasts as long as the host."""
    shared = Pool(processor_count(), worker)
    after_fork(shared.disown)
    atexit.register(shared.close)
    return shared
