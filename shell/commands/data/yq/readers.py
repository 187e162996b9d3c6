"""From a file's text to documents, in each format."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from io import StringIO
from typing import Any

from shell.commands.data.yq.documents import MAX_DEPTH, Document
from shell.commands.data.yq.values import Number, resolve
from shell.context import Context
from shell.costs import ENTRY_COST, JSON_CHARACTER_COST, OBJECT_COST
from shell.errors import CommandError
from shell.streams import CHUNK_SIZE, to_bytes

_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_SPACE = re.compile(r"\s*")
_CODE = re.compile(r"[-+]?0[\dxo]|\+|.*[_eE]").match
#: tomllib cannot be interrupted, and takes quadratic time over the parts of a key.
_LARGEST_TOML = 1024 * 1024
_LONG_TOML_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?>[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_DEPTH}}}""")


class Reader:
    def __init__(self, context: Context, hold: Callable[[int], None], separator: str) -> None:
        self.context = context
        self.budget = context.budget
        self.hold = hold
        self.separator = separator

    def read_file(self, name: str, format: str) -> list[Document]:
        return self.read(self.context.read_file(name), format, f"bad file '{name}'")

    def read(self, text: str, format: str, complaint: str) -> list[Document]:
        self.hold(len(text) * JSON_CHARACTER_COST)
        try:
            if format != "xml" and (stray := _NOT_UTF8.search(text)):
                line = text.count("\n", 0, stray.start()) + 1
                raise ValueError(f"line {line}: not UTF-8; convert it with iconv -f UTF-16 or -f WINDOWS-1252")
            return list(getattr(self, f"_{format}")(text.removeprefix("\ufeff")))
        except ValueError as error:
            raise CommandError(f"{complaint}: {error}") from None

    def _yaml(self, text: str) -> list[Document]:
        if text.lstrip().startswith(("{", "[")):
            try:
                return [Document(_JSON.decode(text), is_json=True)]
            except ValueError:
                pass  # YAML has more ways to write these.
        from shell.commands.data.yq.yaml_reader import read_yaml

        return read_yaml(text, self.budget, self.hold)

    def _json(self, text: str) -> Iterator[Document]:
        end = 0
        while (space := _SPACE.match(text, end)) and space.end() < len(text):
            value, end = _JSON.raw_decode(text, space.end())
            self.hold(OBJECT_COST)
            self.budget.checkpoint()
            yield Document(value)

    def _tsv(self, text: str) -> list[Document]:
        return self._csv(text, "\t")

    def _csv(self, text: str, separator: str = "") -> list[Document]:
        reader = csv.reader(StringIO(text, newline=None), delimiter=separator or self.separator, strict=True)
        rows, records = filter(None, reader), []
        try:
            names = next(rows, [])
            if len(set(names)) < len(names):
                raise csv.Error("two columns have the same name")
            size = sum(map(len, names)) + ENTRY_COST * len(names)
            for row in rows:
                if len(row) != len(names):
                    raise csv.Error(f"{len(row)} fields, where the first line has {len(names)}")
                self.hold(size)
                self.budget.checkpoint()
                records.append(dict(zip(names, map(self._cell, row), strict=True)))
        except csv.Error as error:
            raise ValueError(f"line {reader.line_num}: {error}") from None
        return [Document(records)] if names else []

    def _cell(self, text: str) -> Any:
        """A code such as `007` or `+47` is no number."""
        value = resolve(text)
        return text if isinstance(value, Number) and _CODE(text) else value

    def _toml(self, text: str) -> list[Document]:
        import tomllib

        if len(text) > _LARGEST_TOML or _LONG_TOML_KEY.search(text):
            raise ValueError(f"TOML is limited to 1 MB, and a key to {MAX_DEPTH} parts")
        data = self.context.scheduler.blocking(lambda: tomllib.loads(text, parse_float=resolve))
        return [Document(_with_dates_as_text(data))]

    def _xml(self, text: str) -> list[Document]:
        from xml.parsers import expat

        builder, parser, data = _XmlBuilder(self.hold), expat.ParserCreate(), to_bytes(text)
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
        parser.CharacterDataHandler, parser.XmlDeclHandler = builder.text, builder.declaration
        parser.EntityDeclHandler = parser.SkippedEntityHandler = builder.entity
        parser.specified_attributes = True
        try:
            for start in range(0, len(data), CHUNK_SIZE):
                self.budget.checkpoint()
                parser.Parse(data[start : start + CHUNK_SIZE])
            parser.Parse(b"", True)
        except (expat.ExpatError, LookupError) as error:
            raise ValueError(error) from None
        return [Document(builder.open[0][0])]


def _json_number(text: str) -> Number:
    if not isinstance(number := resolve(text), Number):
        raise ValueError(f"the number {text[:30]} is out of range")
    return number


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


_JSON = json.JSONDecoder(parse_float=_json_number, parse_constant=_refuse_constant)


def _with_dates_as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _with_dates_as_text(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_dates_as_text, value))
    return value.isoformat().replace("+00:00", "Z") if hasattr(value, "isoformat") else value


class _XmlBuilder:
    """An attribute is `+@name`, text beside other things is `+content`, and a repeated element is a list."""

    def __init__(self, hold: Callable[[int], None]) -> None:
        self.hold = hold
        #: The fields of each open element, and its runs of text, each in pieces.
        self.open: list[tuple[dict[str, Any], list[list[str]]]] = [({}, [[]])]

    def declaration(self, version: str, encoding: str | None, standalone: int) -> None:
        parts = {"version": version, "encoding": encoding, "standalone": {0: "no", 1: "yes"}.get(standalone)}
        self.open[0][0]["+p_xml"] = " ".join(f'{name}="{value}"' for name, value in parts.items() if value)

    def entity(self, name: str, *_: object) -> None:
        raise ValueError(f"the entity {name} is not supported: only XML's own five are")

    def start(self, name: str, attributes: dict[str, str]) -> None:
        if len(self.open) > MAX_DEPTH:
            raise ValueError(f"it nests more than {MAX_DEPTH} deep")
        self.hold(ENTRY_COST * (1 + len(attributes)))
        self.open.append(({f"+@{key}": value for key, value in attributes.items()}, [[]]))

    def text(self, piece: str) -> None:
        self.open[-1][1][-1].append(piece)

    def end(self, name: str) -> None:
        fields, runs = self.open.pop()
        texts = [text for run in runs if (text := "".join(run).strip())]
        content = texts if len(texts) > 1 else texts[0] if texts else None
        value = {"+content": content, **fields} if fields and texts else fields or content
        siblings, parent_runs = self.open[-1]
        parent_runs += [[]] * bool(parent_runs[-1])
        if name not in siblings:
            siblings[name] = value
        elif isinstance(siblings[name], list):
            siblings[name].append(value)
        else:
            siblings[name] = [siblings[name], value]
