"""How every remote source sends a call: in its turn, and again where that is safe and there is time."""

from __future__ import annotations

import asyncio
import math
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Mapping
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext, suppress
from email.utils import mktime_tz, parsedate_tz
from typing import TypeVar

from scripted_tool.definition import ToolArgs, ToolError
from scripted_tool.sources.effects import failure
from shell import Claim, Shares, monotonic, random_id, system_time

T = TypeVar("T")

#: The statuses with which a server says "not now".
BUSY_STATUSES = (429, 503)
_FIRST_WAIT, _LONGEST_WAIT = 0.2, 2.0
#: The tries that a call gets: after a 503 or a dropped connection, after a 429, and after a 429 while others succeed.
_TRIES, _TRIES_WHEN_LIMITED, _TRIES_IN_A_CROWD = 4, 6, 20
#: A wait must leave this many seconds for the answer.
_TIME_TO_ANSWER = 0.1
#: Of one source over HTTP.
_CONNECTIONS = 192


class TryAgain(Exception):
    """Raised by an attempt that got one of `BUSY_STATUSES`, or (with no `status`) whose connection was dropped.

    `error` is what the call fails with if this is its last try. `headers` are those of the response.
    """

    def __init__(self, error: ToolError, status: int | None = None, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(error.message)
        self.error = error
        self.is_rate_limit = status == 429
        self.retry_after = _retry_after(headers or {})


class Sender:
    """One for each source. It is used only on the background loop, so it holds across runs and threads."""

    def __init__(self, rate_limit: float | None = None, *, is_http: bool = True) -> None:
        if rate_limit is not None and not rate_limit > 0:
            raise ValueError(f"rate_limit is in calls a second, and must be above 0, not {rate_limit!r}")
        self._interval = 1 / rate_limit if rate_limit else 0.0
        self._next_turn = 0.0
        self._connections = Shares(_CONNECTIONS, setting="connections") if is_http else None
        #: A run starts one call at a time, so that a burst of them does not fill the background loop's queue.
        self._starts = Shares(sys.maxsize, 0)
        #: A run books one turn at a time, so a busy one does not push the others to the back.
        self._bookings = Shares(sys.maxsize, 0) if rate_limit else None
        #: For each user who has had a 429, when their calls may go on.
        self._held_until: dict[Hashable, float] = {}
        self._successes = 0

    async def send(self, args: ToolArgs, attempt: Callable[[], Awaitable[T]], user: Hashable = None) -> T:
        """Await `attempt()`, and again if it raises `TryAgain` and the call is a read or `idempotent`.

        A 429 holds back the other calls of the same `user`, which is anything that tells credentials apart.
        """
        async with _place_in(self._connections, args.unsent):
            with args.unsent():
                async with _place_in(self._starts):
                    await asyncio.sleep(0)
            return await self._send(args, attempt, user)

    async def _send(self, args: ToolArgs, attempt: Callable[[], Awaitable[T]], user: Hashable) -> T:
        may_repeat = args.definition is not None and (args.definition.read_only or args.definition.idempotent)
        last: ToolError | None = None
        tries, ready, in_doubt, successes_before = 0, 0.0, False, self._successes
        while True:
            try:
                with nullcontext() if in_doubt else args.unsent():
                    has_turn = await self._wait_for_turn(ready, args.deadline - _TIME_TO_ANSWER, user)
                if not has_turn:
                    raise last or ToolError("the rate limit leaves no turn before the deadline; the call was not made")
                tries += 1
                try:
                    result = await attempt()
                except TryAgain as refusal:
                    last = _with_wait(refusal)
                    ready = self._ready_after(refusal, tries, args.deadline, user)
                    if not may_repeat or tries >= _most_tries(refusal, self._successes > successes_before):
                        raise last from refusal.__cause__
                    in_doubt = in_doubt or last.effect == "unknown"
                    continue
            except ToolError as error:
                if in_doubt and error.effect == "none":
                    reason = error.message.removesuffix("; the call was not made")
                    raise failure(args, f"{reason} (on a repeat)", "unknown", error.exit_code) from error
                raise
            self._successes += 1
            return result

    def _ready_after(self, refusal: TryAgain, tries: int, deadline: float, user: Hashable) -> float:
        now = monotonic()
        backoff = min(_FIRST_WAIT * 2 ** (tries - 1), _LONGEST_WAIT)
        ready = now + max(refusal.retry_after, backoff / 2)
        # A wait that nobody sits out is a spent quota, perhaps of one operation, and must not stall the others.
        if refusal.is_rate_limit and ready < deadline:
            self._held_until = {each: until for each, until in self._held_until.items() if until > now}
            self._held_until[user] = max(ready, self._held_until.get(user, 0))
        return ready + backoff / 2 * int(random_id(1), 16) / 256

    async def _wait_for_turn(self, ready: float, latest: float, user: Hashable) -> bool:
        """False, at once, if the turn would come after `latest`."""
        while True:
            now, held = monotonic(), self._held_until.get(user, 0)
            ready = max(ready, held if held < latest else 0)
            if max(ready, self._next_turn) > max(now, latest):
                return False
            if ready > now:
                await asyncio.sleep(ready - now)
                continue
            async with _place_in(self._bookings):
                now = monotonic()
                if (turn := max(now, self._next_turn)) > max(now, latest):
                    return False
                self._next_turn = turn + self._interval
                if turn > now:
                    await asyncio.sleep(turn - now)
            if self._held_until.get(user, 0) <= held:
                return True


@asynccontextmanager
async def _place_in(
    shares: Shares | None, waiting: Callable[[], AbstractContextManager[None]] = nullcontext
) -> AsyncIterator[None]:
    if shares is None:
        yield
        return
    claim = Claim[None](shares)
    try:
        with waiting():
            shares.request(claim)
            await claim.settled()
        yield
    finally:
        claim.cancel()


def _most_tries(refusal: TryAgain, others_succeed: bool) -> int:
    return _TRIES if not refusal.is_rate_limit else _TRIES_IN_A_CROWD if others_succeed else _TRIES_WHEN_LIMITED


def _with_wait(refusal: TryAgain) -> ToolError:
    error = refusal.error
    if not refusal.retry_after:
        return error
    message = f"{error.message}; the server asks for a wait of {math.ceil(refusal.retry_after):,} s"
    return ToolError(message, error.exit_code, effect=error.effect)


def _retry_after(headers: Mapping[str, str]) -> float:
    """Seconds, from a number or a date. A date is read by the server's own clock, where it sends that."""
    named = {name.lower(): value for name, value in headers.items()}
    text = named.get("retry-after", "")
    with suppress(ValueError):
        return seconds if 0 < (seconds := float(text)) < math.inf else 0
    with suppress(ValueError, OverflowError):
        if then := parsedate_tz(text):
            now = parsedate_tz(named.get("date", ""))
            return max(0, mktime_tz(then) - (mktime_tz(now) if now else system_time()))
    return 0
