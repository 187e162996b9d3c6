"""One process's go at a run: it holds the run's lease, and keeps its journal in the store."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from functools import partial
from math import inf
from operator import length_hint
from threading import Lock
from typing import Any

from scripted_tool.durable.journal import Journal, diverged
from scripted_tool.durable.store import Lease, RunKey, RunStore, StoreError
from scripted_tool.limits import Limits
from scripted_tool.result import ScriptResult
from scripted_tool.support.log import log
from shell import UNKNOWN, Abort, Scheduler, Timeline, random_id, shielded


class Attempt:
    """Without a lease, the run is new and has a made-up id. It reaches the store only if it has to."""

    def __init__(self, store: RunStore, key: RunKey, script: str, lease: Lease | None = None) -> None:
        self.key = key
        self.script = script
        self.lease = lease
        self.journal = journal = lease.journal() if lease else Journal((), store.max_journal)
        self.timeline = Timeline(journal.recall_all("timeline"))
        #: What is fixed when the run begins.
        self._header: dict[str, Any] = journal.recall("header") or {}
        self.is_first = not self._header
        self.salt: str = self._header.get("salt") or random_id(12)
        self.seed: str = self._header.get("seed") or random_id(32)
        #: How far the earlier attempts came: `events`, `duration`, and whether a framework paused the last.
        self.earlier: dict[str, Any] = [{}, *journal.recall_all("progress")][-1]
        #: Gives the same for this attempt.
        self.progress: Callable[[], dict[str, Any]] = dict
        self._store = store
        self._input: list[str] = []
        self._is_broken = False
        #: Or has begun to.
        self.has_committed = False
        #: A commit may still be on its thread when the deadline ends the run.
        self._lease_lock = Lock()

    def label(self, labels: Mapping[str, object]) -> None:
        if self.is_first and labels:
            self._header["labels"] = labels

    def limits(self, given: Limits | None, default: Limits) -> Limits:
        """Those that the run began with, unless others are given. `max_concurrency` decides its order, and so stays."""
        if self.is_first:
            self._limits = given or default
            return self._limits
        values: dict[str, Any] = {name: inf if each is None else each for name, each in self._header["limits"].items()}
        stored = Limits(**values)
        return stored if given is None else replace(given, max_concurrency=stored.max_concurrency)

    def stdin(self, given: str | Iterable[str] | None) -> str | Iterable[str] | None:
        """The input that the run began with. Pieces that it has not read yet must be given again, from the start."""
        if self.is_first:
            self._header["stdin"] = given if given is None or isinstance(given, str) else []
            self.journal.size += len(given) if isinstance(given, str) else 0
        stored: str | list[str] | None = self._header["stdin"]
        return self._pieces(list(self.journal.recall_all("stdin")), given) if isinstance(stored, list) else stored

    def read(self, kind: str, system_ns: int) -> int:
        """It is the run's `Clock`."""
        return self.journal.observe("clock", lambda: system_ns)

    def open(self, scheduler: Scheduler) -> None:
        self.journal.is_detached = lambda: scheduler.current.is_detached
        if self._store.is_lasting:
            self.journal.commit = lambda: self._commit(scheduler)

    def freeze(self) -> None:
        """The run has come as far as this attempt will take it. What it does from now on is thrown away."""
        self._note_frontier()
        self.journal.is_frozen = self.timeline.is_closed = True

    def store(self, result: ScriptResult, *, always: bool = False) -> ScriptResult:
        """Keep the result of a run that has paused or ended. It blocks."""
        if not (result.pending or always) and self.lease is None:
            return result
        result = replace(result, run_id=self.key.run_id)
        if self._is_broken:
            return result
        self.has_committed = True
        try:
            with self._lease_lock:
                if result.pending:
                    self._leased().pause(self.journal.take_segment()(), result)
                else:
                    self._leased().end(result)
        except StoreError as error:
            log.error("cannot store the run %s", self.key.run_id, exc_info=error)
            if result.pending:
                raise
        finally:
            self._is_broken = True
        return result

    def close(self) -> None:
        """Let go of the run. If it has no result, as after Ctrl-C, another attempt can take it up. It blocks."""
        with self._lease_lock:
            if self.lease is None:
                return
            try:
                if not self._is_broken and self.timeline.tick and not self.timeline.is_replaying():
                    self._note_frontier()
                    self.lease.append(self.journal.take_segment()())
            except StoreError as error:
                log.error("cannot store the run %s", self.key.run_id, exc_info=error)
            finally:
                self._is_broken = True
                self.lease.release()
                self.lease = None

    def leave_as_it_was(self) -> None:
        """This attempt failed for a reason that may pass, and the next is to start from the same place."""
        self._is_broken = True

    def _commit(self, scheduler: Scheduler) -> None:
        if self.journal.is_frozen:
            return
        if self.timeline.is_replaying():
            raise diverged("the script makes a change that it did not make before")
        self._note_frontier()
        pack = self.journal.take_segment()

        def append() -> None:
            with self._lease_lock:
                if self._is_broken:
                    raise StoreError("an earlier commit failed")
                try:
                    self._leased().append(pack())
                except BaseException:
                    self._is_broken = True  # The segment is lost, and no later one would make sense without it.
                    raise

        try:
            self.has_committed = True
            scheduler.blocking(partial(shielded, append))
        except StoreError as error:
            log.error("cannot store the run %s", self.key.run_id, exc_info=error)
            raise Abort("internal", "the run's journal could not be saved, so it makes no further write", 70) from None

    def _leased(self) -> Lease:
        if self.lease is None:
            self.lease = self._store.claim(self.key, self.script)
        return self.lease

    def _note_frontier(self) -> None:
        journal = self.journal
        if journal.is_frozen:
            return
        is_whole = not journal.is_full
        if "salt" not in self._header:
            limits = {name: None if value == inf else value for name, value in asdict(self._limits).items()}
            self._header |= {"salt": self.salt, "seed": self.seed, "limits": limits}
            journal.note("header", self._header | ({} if is_whole else {"stdin": None}), essential=True)
        while self._input:
            journal.note("stdin", self._input.pop(0), essential=is_whole)
        part = self.timeline.take_part()
        journal.note("timeline", part, 16 * (len(part["deliveries"]) + len(part["preemptions"])), essential=is_whole)
        journal.note("progress", self.progress(), essential=True)

    def _pieces(self, recorded: list[str], given: str | Iterable[str] | None) -> Iterator[str]:
        """This runs on a thread. An empty piece marks the end."""
        yield from recorded
        if recorded and not recorded[-1]:
            return
        seen, rest = sum(map(len, recorded)), iter([given] if isinstance(given, str) else given or ())
        while not self.timeline.is_closed:
            if given is None:
                raise diverged("it reads more input, and none was given with stdin=")
            if (piece := next(rest, None)) is None:
                self._input.append("")
                return
            piece, seen = piece[seen:], max(0, seen - len(piece))
            if piece:
                self.journal.size += len(piece)
                # Where the end is known it is noted at once, so that a resumed run needs no input.
                self._input += [piece] if length_hint(rest, 1) else [piece, ""]
                yield piece
        yield UNKNOWN
