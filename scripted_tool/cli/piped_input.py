"""This process's stdin, as the input of a script that may pause and be replayed."""

import codecs
import os
import stat
from collections.abc import Iterator
from functools import partial
from itertools import count, takewhile
from threading import Lock

from scripted_tool.durable.store import RunStore

_CHUNK = 64 * 1024


class PipedInput:
    """Each attempt of a run iterates over it from the start, on a thread, once the script first reads."""

    def __init__(self, store: RunStore) -> None:
        self._arriving = codecs.iterdecode(iter(partial(os.read, 0, _CHUNK), b""), "utf-8", "surrogateescape")
        self._kept: list[str] = []
        #: A run that has read more than its journal holds is never replayed, so no more is kept.
        self._room = store.max_journal
        self._is_stored = store.is_lasting
        self._lock = Lock()

    def __iter__(self) -> Iterator[str]:
        if self._is_stored:  # Another process may go on with the run, so all of the input goes into the journal.
            while self._room > 0:
                if not self._piece(len(self._kept)):
                    return iter(["".join(self._kept)])
        return takewhile(bool, map(self._piece, count()))

    def _piece(self, number: int) -> str:
        with self._lock:
            if number < len(self._kept):
                return self._kept[number]
            piece = next(self._arriving, "")
            if piece and self._room > 0:
                self._kept.append(piece)
                self._room -= len(piece)
            return piece


class InputMissing(BaseException):
    """Being no `Exception`, it interrupts the run, which can then be taken up again."""


class MissingInput:
    """Stands for input that a stored run was given and had not read. To pass it off as empty would be wrong."""

    def __iter__(self) -> Iterator[str]:
        raise InputMissing


def piped_input(store: RunStore) -> PipedInput | None:
    is_absent = os.isatty(0) or _is_null_device(os.fstat(0))
    return None if is_absent else PipedInput(store)


def _is_null_device(status: os.stat_result) -> bool:
    """On Windows a pipe has the same numbers."""
    return stat.S_ISCHR(status.st_mode) and os.path.samestat(status, os.stat(os.devnull))
