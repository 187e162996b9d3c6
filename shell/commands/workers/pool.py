"""Shares workers among every run in the process: one a core for anyone, and a few more for runs that have none.

A worker is held for one request only. A quick answer is awaited inline; past that, a thread completes the
request and frees the worker. So no worker ever waits on a script, however that script's thread is blocked.
"""

import atexit
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

from shell.clock import monotonic
from shell.commands.workers.process import Process, Worker, WorkerDied
from shell.platform.host import processor_count
from shell.scheduler import Scheduler
from shell.sharing import threads
from shell.sharing.promise import Promise
from shell.sharing.shares import Claim, Shares, Tenant

_SPARE_WORKERS = 8
_INLINE_SECONDS = 0.002
_TICK_SECONDS = 0.05
_FIRST_TURN_SECONDS = 0.5
_STALL_SECONDS = 0.2
_tickets = count()


class _Preempted(Exception):
    """The request was stopped so that others could run."""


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
                return self.pool.exchange(_Request(self, verb, body, turn, resumes))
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

    def send(self, process: Process, verb: int, body: object) -> None:
        if process is not self.process:
            self.leave()
            self.process = process
        process.tickets.add(self.ticket)
        process.send(verb, body)


class _Request(Claim[Any]):
    """It is done when it has its reply."""

    __slots__ = ("_fate", "body", "client", "deadline", "process", "resumes", "since", "turn", "verb")
    shares: "Pool"
    #: When it began to wait.
    since: float

    def __init__(self, client: Client, verb: int, body: object, turn: float, resumes: bool) -> None:
        super().__init__(client.pool)
        self.client = client
        self.verb = verb
        self.body = body
        #: How long it may run while others wait.
        self.turn = turn
        self.resumes = resumes
        self.deadline = monotonic() + client.scheduler.budget.time_left()
        #: The worker that it holds.
        self.process: Process | None = None
        #: As for an `Errand`: the first item says whether a thread has taken it over.
        self._fate: list[object] = []

    def grant(self) -> None:
        self.shares.moved_at = monotonic()
        threads.pool.submit(self)

    def cancel(self) -> None:
        Promise.cancel(self)
        self._fate.append(None)
        if self._fate[0] is None:  # After Ctrl-C, say, there is no knowing how far the worker has got.
            self.shares.discard(self)
            return
        with self.shares.lock:
            if self.process is not None:
                self.process.kill()

    def perform(self) -> Callable[[], object] | None:
        self._fate.append(token := object())
        if self._fate[0] is not token:
            return None
        try:
            reply = self._complete()
            self.shares.give_back(self)
            return partial(self.set_result, reply)
        except BaseException as error:
            death = self.shares.discard(self)
            return partial(self.set_exception, death if death and isinstance(error, EOFError) else error)
        finally:
            if self.cancelled():
                self.client.leave()

    def _complete(self) -> Any:
        if self.process is None and not self.shares.assign(self):
            return None
        process = self.process or self.shares.start_worker(self)
        budget, started = self.client.scheduler.budget, monotonic()
        while not process.advance(_TICK_SECONDS):
            # The run applies its own deadline, unless a callback or an approval hook is blocking its thread.
            if self.cancelled() or monotonic() > self.deadline:
                raise budget.timed_out()
            elapsed = monotonic() - started
            if self.shares.should_preempt(self, elapsed):
                self.tenant.overruns += 1
                raise _Preempted
            is_long = self.tenant.overruns or elapsed > _FIRST_TURN_SECONDS
            if is_long and not process.is_demoted and self.shares.is_crowded():
                self.tenant.overruns += 1
                process.demote()
        return process.reply()


class Pool(Shares):
    """Workers are started when first needed. Ctrl-C lands only at a call, so none is between a list and a request."""

    def __init__(self, size: int, worker: Worker, spare: int = 0) -> None:
        self.worker = worker
        super().__init__(size + spare, size, setting="workers")

    def resize(self, size: int) -> None:
        """Workers beyond the new size end now, or when their request does."""
        with self.lock:
            super().resize(size)
            while self.idle and self._has_too_many():
                self.idle.pop(0).reap()

    def _has_too_many(self) -> bool:
        return len(self.idle) + len(self._busy()) > self.size

    def _common_of(self, size: int) -> int:
        return min(processor_count(), super()._common_of(size))

    def reset(self) -> None:
        super().reset()
        #: The one that was used last comes last.
        self.idle: list[Process] = []
        #: When the queue last moved.
        self.moved_at = 0.0

    def exchange(self, request: _Request) -> Any:
        scheduler = request.client.scheduler
        scheduler.outstanding.add(request)
        try:
            if not self.take(request):
                request.since = monotonic()
                self.request(request)
            elif self.assign(request) and not _answers_at_once(request):
                threads.pool.submit(request)
            else:
                reply = request.process and request.process.reply()
                self.give_back(request)
                scheduler.outstanding.discard(request)
                return reply
        except BaseException:
            scheduler.finished_with(request)
            raise
        scheduler.wait(request)
        return request.result()

    def assign(self, request: _Request) -> bool:
        """Send a request that has its place to an idle worker, if one suits. False if its own is busy or gone."""
        client, idle = request.client, self.idle
        with self.lock:
            if request.resumes and client.process not in idle:
                return False
            if (process := client.process if request.resumes else self._idle_for(request.tenant)) is None:
                return True
            place = idle.index(process)
            request.process = process
            del idle[place]
        client.send(process, request.verb, request.body)
        return True

    def _idle_for(self, tenant: Tenant) -> Process | None:
        """A run with long jobs leaves the last warm worker to others, who cannot use one that it has had demoted."""
        if not tenant.overruns:
            return next((each for each in reversed(self.idle) if not each.is_demoted), None)
        if len(self.idle) == 1 and not self.idle[0].is_demoted and self.common < len(self.held) < self.size:
            return None
        return max(reversed(self.idle), key=lambda each: each.is_demoted, default=None)

    def start_worker(self, request: _Request) -> Process:
        """It blocks, so it is for a thread. The new worker takes the place of a demoted one."""
        with self.lock:
            if demoted := next((each for each in self.idle if each.is_demoted), None):
                self.idle.remove(demoted)
        if demoted:
            demoted.reap()
        process = request.process = Process(self.worker)
        request.client.send(process, request.verb, request.body)
        return process

    def is_crowded(self) -> bool:
        """Whether more workers are at work than there are cores."""
        return len(self.held) > self.common

    def give_back(self, request: _Request) -> None:
        with self.lock:
            if request.process is not None and not request.cancelled() and not self._has_too_many():
                process, request.process = request.process, None
                self.idle.append(process)
        self.discard(request)

    def discard(self, request: _Request) -> WorkerDied | None:
        """Free its place, and end any worker that it still holds."""
        process, request.process = request.process, None
        try:
            return process.reap() if process else None
        finally:
            self.release(request)

    def should_preempt(self, request: _Request, elapsed: float) -> bool:
        """When long jobs hold every worker, one of them starts over later, with a longer turn.

        It gives way to its own run, and to one that would still hold no more workers than its own.
        """
        if elapsed < request.turn:
            return False
        with self.lock:
            holdings, stalled = Counter(self.held.values()), monotonic() - _STALL_SECONDS
            waiting: list[Any] = [*self.waiting]
            fewer = max(1, holdings[request.tenant] - 1)
            rivals = [each for each in waiting if each.tenant is request.tenant or holdings[each.tenant] < fewer]
            if self.moved_at > stalled or not any(each.turn <= elapsed and each.since < stalled for each in rivals):
                return False
            self.moved_at = monotonic()
            return True

    def close(self) -> None:
        """End every worker. Those that are busy are reaped by their threads."""
        with self.lock:
            while self.idle:
                self.idle.pop().reap()
            for process in self._busy():
                process.kill()

    def disown(self) -> None:
        """The workers are left to the original."""
        for process in (*self.idle, *self._busy()):
            process.disown()
        self.reset()

    def _busy(self) -> list[Process]:
        return [process for each in self.held if isinstance(each, _Request) and (process := each.process)]


def _answers_at_once(request: _Request) -> bool:
    try:
        return request.process is not None and request.process.advance(_INLINE_SECONDS)
    except EOFError:
        return False


def shared_pool(worker: Worker) -> Pool:
    """A pool that lasts as long as the host."""
    shared = Pool(processor_count(), worker, _SPARE_WORKERS)
    atexit.register(shared.close)
    return shared
