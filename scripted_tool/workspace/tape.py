"""What a run asked about its lasting files, in order, and each answer: the files' channels of the journal."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from scripted_tool.durable.journal import Journal, diverged
from shell import Abort, Names

#: `[question, answer]`, or the number of an earlier pair that came up again. An answer that is a dict is an `OSError`.
_ANSWERS = "files"
#: These two are by a file's number, and are read at the start: a replay needs them sooner than they were noted.
_CONTENTS, _MOVES = "file contents", "file moves"
#: Files are kept as they are opened until this is spent. None may take over half of the rest, so small ones still fit.
_ALLOWANCE = 8 * 1024**2


class Tape:
    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        #: The first bytes of each file, as far as earlier attempts kept them.
        self.contents: defaultdict[int, bytearray] = defaultdict(bytearray)
        #: Where earlier attempts moved each file.
        self.moves: defaultdict[int, list[Names]] = defaultdict(list)
        for number, text in journal.recall_all(_CONTENTS):
            self.contents[number] += text.encode("utf-8", "surrogateescape")
        for number, path in journal.recall_all(_MOVES):
            self.moves[number].append(tuple(path))
        self.file_count = 0
        self._allowance = _ALLOWANCE - sum(map(len, self.contents.values()))
        self._pairs: list[list[Any]] = []
        #: The number of the latest pair for each question.
        self._latest: dict[str, int] = {}
        self._divergence: Abort | None = None
        self._is_stored_as_full = False

    @property
    def is_replaying(self) -> bool:
        return self.journal.has_more(_ANSWERS)

    @property
    def is_noting(self) -> bool:
        return not (self.journal.is_frozen or self.journal.is_full)

    def ask(self, question: str, take: Callable[[], Any]) -> Any:
        """The answer from an earlier attempt, or else what `take` gives now. An `OSError` is an answer too."""
        if self.is_replaying:
            answer = self._recall(question)
            if isinstance(answer, dict):
                raise OSError(*answer["error"])
            return answer
        try:
            answer = take()
        except OSError as error:
            name = error.filename if isinstance(error.filename, str) else None
            self._note(question, {"error": [error.errno, error.strerror, name]})
            raise
        self._note(question, answer)
        return answer

    def commit(self) -> None:
        """Call before each change. A full journal is committed once more, or its start would pass for all of it."""
        if self._divergence is not None:
            raise self._divergence
        if not self._is_stored_as_full:
            is_full = self.journal.is_full
            self.journal.commit()
            self._is_stored_as_full = is_full

    def diverged(self, reason: str) -> Abort:
        """No file changes after this, even while the run unwinds."""
        self._divergence = self._divergence or diverged(reason)
        return self._divergence

    def can_afford(self, size: int) -> bool:
        return self.is_noting and size <= min(self._allowance, self.journal.room() // 2) // 2

    def note_content(self, number: int, data: bytes) -> None:
        self._allowance -= len(data)
        self.journal.note(_CONTENTS, [number, data.decode("utf-8", "surrogateescape")], len(data))

    def note_move(self, number: int, path: Names) -> None:
        self.journal.note(_MOVES, [number, path], sum(map(len, path)))

    def _recall(self, question: str) -> Any:
        entry = self.journal.recall(_ANSWERS)
        asked, answer = self._pairs[entry] if isinstance(entry, int) else self._added(entry)
        if asked != question:
            raise self.diverged(f"its use of files has changed, from `{asked}` to `{question}`")
        return answer

    def _note(self, question: str, answer: Any) -> None:
        if not self.is_noting:
            return
        number = self._latest.get(question)
        if number is not None and self._pairs[number][1] == answer:
            self.journal.note(_ANSWERS, number)
        else:
            self.journal.note(_ANSWERS, self._added([question, answer]), len(question) + len(str(answer)))

    def _added(self, pair: list[Any]) -> list[Any]:
        self._latest[pair[0]] = len(self._pairs)
        self._pairs.append(pair)
        return pair
