"""What is kept of a run's jq commands as they go. Once a filter's keys have all been seen, it costs a look-up."""

from __future__ import annotations

from scripted_tool.run.jq_notes.filters import read_filter
from scripted_tool.run.record import Record
from shell import Failure, JqObserver

_MOST_SITES = 200
_LONGEST_FILTER = 10_000
SAMPLE_SIZE = 16 * 1024


class Site:
    """One filter on one line, however often it runs."""

    def __init__(self, line: int, program: str, is_test: bool, record: Record) -> None:
        self.line = line
        self.filter = read_filter(program if len(program) <= _LONGEST_FILTER else "", is_test)
        #: The keys that no input has had, each as it would stand in JSON.
        self.unseen = {key.name: f'"{key.name}":'.encode(errors="replace") for key in self.filter.keys}
        #: The start of its first input, or of the one that it failed on, and that input's file name.
        self.sample, self.file = b"", ""
        #: How many calls had started by then.
        self.calls_before = 0
        self.wrote_null = self.wrote_value = False
        self.failure: Failure | None = None
        self.is_parse_error = False
        self._record = record

    def given(self, data: bytes) -> None:
        if self.unseen:
            self.unseen = {name: text for name, text in self.unseen.items() if text not in data}

    def read(self, file: str, data: bytes) -> None:
        self.given(data)
        if not self.sample and self.failure is None:
            self._keep(file, data)

    def wrote(self, data: bytes) -> None:
        self.wrote_value = self.wrote_value or data not in (b"null\n", b"\n", b'""\n')
        if self.unseen and not self.wrote_null:
            self.wrote_null = b"null" in data

    def failed(self, failure: Failure, file: str, data: bytes) -> None:
        if self.failure is None:
            self.failure, self.is_parse_error = failure, failure.message.startswith("jq: parse error")
            self._keep(file, data)

    def _keep(self, file: str, data: bytes) -> None:
        self.sample, self.file, self.calls_before = data[:SAMPLE_SIZE], file, self._record.entry_count()


class JqWatch:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._sites: dict[tuple[int, int], Site] = {}

    def observer(self, line: int, program: str, is_test: bool) -> JqObserver:
        site = self._sites.get(key := (line, hash(program)))
        if site is None:
            if len(self._sites) >= _MOST_SITES:
                # A loop that writes values into its filter makes a site of each turn.
                del self._sites[next(reversed(self._sites))]
            site = self._sites[key] = Site(line, program, is_test, self._record)
        return site

    def suspects(self) -> list[Site]:
        return [
            site
            for site in self._sites.values()
            if site.sample and (site.failure or site.unseen or (site.filter.top_key and not site.wrote_value))
        ]
