"""At the end of a run: which suspects were mistakes, and a note on each. Input is traced to a call by its content."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate, islice
from typing import TYPE_CHECKING, Any, NamedTuple

from scripted_tool.result import ToolCall
from scripted_tool.run.catalog import Catalog
from scripted_tool.run.jq_notes.outline import Outline
from scripted_tool.run.jq_notes.watch import SAMPLE_SIZE, Site
from scripted_tool.support.json_data import compact_json
from scripted_tool.support.spelling import nearest
from scripted_tool.support.text import clipped, shown
from shell import Failures

if TYPE_CHECKING:
    from scripted_tool.workspace.session import WorkspaceSession

_MOST_NOTES = 3
_MOST_SUSPECTS = 20
_MOST_KEYS = 5
_SHAPE_WIDTH = 600
_QUOTE_WIDTH = 120
#: Of one tool's results, so many are parsed: the one that jq read, and others while they are small. All are searched.
_MOST_PARSED, _LARGEST_PARSED, _SIZE_OF_OTHERS = 20, 8 * 1024**2, 256 * 1024
_PAGING = re.compile(r"next|cursor|continuation|has_?more|page_?token", re.IGNORECASE)
_NOT_SPACE = re.compile(r"\S")
_SPACED = re.compile(r'": ')
_BACKWARDS = re.compile(r"prev|start|before", re.IGNORECASE)


class _Source(NamedTuple):
    #: What to call it.
    label: str
    #: The result that jq was given, and then the same tool's others.
    texts: list[str]
    #: The tool's output schema.
    schema: Any = None
    #: If jq was given only a part of the result: that part.
    part: Any = None


class Diagnosis:
    def __init__(
        self, script: str, calls: list[ToolCall], catalog: Catalog, failures: Failures, session: WorkspaceSession | None
    ) -> None:
        self._words = set(re.findall(r"\w+", script))
        self._calls = calls
        self._catalog = catalog
        self._failures = failures
        self._session = session
        self._outlines: dict[tuple[str, ...], Outline] = {}
        self._compacted: dict[str, str] = {}

    def notes(self, suspects: list[Site]) -> list[str]:
        """One for each line, failures first."""
        notes: dict[int, str] = {}
        for site in sorted(suspects, key=lambda site: site.failure is None)[:_MOST_SUSPECTS]:
            if site.line not in notes and len(notes) < _MOST_NOTES and (note := self._note(site)):
                notes[site.line] = f"line {site.line}: {note}"
        return [notes[line] for line in sorted(notes)]

    def _note(self, site: Site) -> str | None:
        failure, sample = site.failure, site.sample.decode("utf-8", "replace").strip()
        if failure is not None and not failure.is_shown and self._failures.is_tested(failure):
            return None
        source = self._source(site, sample)
        if site.is_parse_error:
            origin = f", {source.label}," if source else ""
            return f"jq's input{origin} is not JSON; it begins {shown(clipped(sample, _QUOTE_WIDTH), 2 * _QUOTE_WIDTH)}"
        if source is None:
            return None
        is_alone = failure is not None and source.texts[0].strip().startswith(sample)
        whole = self._outline(source.texts[: 1 if is_alone else _MOST_PARSED])
        if not whole.kinds:
            return None
        if failure is not None:
            given = whole if source.part is None else Outline.of([source.part])
            part = "" if source.part is None else "a part of "
            return f"jq failed on {part}{source.label}, which has the shape {given.text(_SHAPE_WIDTH)}"
        if mistake := self._missing(site, source, whole) or _misplaced(site, source, whole):
            return f"{mistake}. The result's shape is {whole.text(_SHAPE_WIDTH)}"
        return None

    def _missing(self, site: Site, source: _Source, outline: Outline) -> str | None:
        places = list(outline.places())
        hollow = {key for key, _, value in places if value.is_hollow()} - {
            key for key, _, value in places if not value.is_hollow()
        }
        known = {*(key for key, _, _ in places), *_declared(source.schema)}
        unused = {key: path for key, path, value in reversed(places) if value.is_set and key not in self._words}
        missing = []
        is_reached = not outline.is_hollow()
        for name, is_optional, is_conditional in site.filter.keys:
            is_reached &= name not in hollow  # `.items[].id` when there are no items
            if name not in site.unseen or name in known or any(f'"{name}":' in text for text in source.texts):
                continue
            meant = _meant(name, unused)
            if meant or (is_reached and not is_optional and (site.wrote_null or not is_conditional)):
                missing.append(shown(name) + (f" (there is {meant})" if meant else ""))
            is_reached &= not is_optional  # `.labels[]? | .name`
        return f"{source.label} has no key {' or '.join(missing[:_MOST_KEYS])}" if missing else None

    def _source(self, site: Site, sample: str) -> _Source | None:
        if self._session is not None and (kept := self._session.earlier_result(site.file)):
            return _Source(site.file, [kept])
        earlier = [call for call in reversed(self._calls[: site.calls_before]) if call.status == "ok" and call.output]
        earlier = [call for call in earlier if not call.is_output_cut]
        is_cut = len(site.sample) == SAMPLE_SIZE
        whole = (call for call in earlier if _is_start(sample, call.output, is_cut=is_cut))
        call, part = next(whole, None), None
        if call is None and not site.is_parse_error and (part := next(_values(sample), None)):
            call = self._holding(part, earlier[:_MOST_PARSED]) if isinstance(part, dict | list) else None
        if call is None or (entry := self._catalog.tool(call.name)) is None:
            return None
        alike = (each for each in self._calls if each.name == call.name and each.status == "ok")
        others = [each.output for each in alike if not each.is_output_cut]
        return _Source(f"the result of {call.name}", [call.output, *others], entry.definition.output_schema, part)

    def _holding(self, part: Any, calls: list[ToolCall]) -> ToolCall | None:
        text = compact_json(part)
        for call in calls:
            if call.id not in self._compacted:
                is_spaced = _SPACED.search(call.output, 0, _QUOTE_WIDTH) and len(call.output) <= _SIZE_OF_OTHERS
                self._compacted[call.id] = compact_json(list(_parsed([call.output]))) if is_spaced else call.output
            if text in self._compacted[call.id]:
                return call
        return None

    def _outline(self, texts: list[str]) -> Outline:
        if (key := tuple(dict.fromkeys(texts))) not in self._outlines:
            self._outlines[key] = Outline.of(list(_parsed(key)))
        return self._outlines[key]


def _is_start(sample: str, output: str, *, is_cut: bool) -> bool:
    """Whether the input began with this output. More may follow it, and a cut may be within a character."""
    start = output[: SAMPLE_SIZE + 1].strip()
    return f"{sample}\n".startswith(f"{start}\n") or (is_cut and start.startswith(sample[:-1]))


def _misplaced(site: Site, source: _Source, outline: Outline) -> str | None:
    """`.next` found nothing, and there is a `.page.next`."""
    name = site.filter.top_key
    if site.wrote_value or source.part is not None or name in outline.members:
        return None
    if source.schema and name in source.schema.get("properties", ()):
        return None
    paths = (path for key, path, value in outline.places() if key == name and value.is_set)
    is_optional = any(key.is_optional for key in site.filter.keys)
    path = next((path for path in paths if not (is_optional and "[]" in path)), None)
    return path and f"{source.label} has {shown(name)} only at {path}"


def _meant(name: str, unused: dict[str, str]) -> str | None:
    """The path of a key that has a value, that the script never names, and that `name` looks like a guess at."""
    if key := nearest(name, unused, cutoff=0.85):
        return unused[key]
    paging = (path for key, path in reversed(unused.items()) if _PAGING.search(key) and not _BACKWARDS.search(key))
    return next((path for path in paging if "[]" not in path), None) if _PAGING.search(name) else None


def _declared(schema: Any) -> Iterator[str]:
    pending = [schema]
    for part in pending:
        if isinstance(part, dict):
            if isinstance(properties := part.get("properties"), dict):
                yield from properties
            pending += part.values()
        elif isinstance(part, list):
            pending += part


def _parsed(texts: Iterable[str]) -> Iterator[Any]:
    first, *others = texts
    sizes = accumulate(map(len, others))
    small = [text for text, size in zip(others, sizes, strict=True) if size <= _SIZE_OF_OTHERS]
    for text in [first, *small] if len(first) <= _LARGEST_PARSED else ():
        yield from islice(_values(text), _MOST_PARSED)


def _values(text: str) -> Iterator[Any]:
    """Those that it begins with."""
    decoder, end = json.JSONDecoder(), 0
    with suppress(ValueError, RecursionError):
        while start := _NOT_SPACE.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            yield value
