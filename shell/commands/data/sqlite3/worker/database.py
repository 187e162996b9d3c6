"""A connection in memory, with the script's files loaded into it. SQLite itself is never given a file's name."""

import re
import sqlite3
from typing import Any

from . import functions
from .protocol import IN_MEMORY, JOURNALS, database_files
from .world import Mistake, World

_NAME = r"""('(?:[^']|'')*'|"(?:[^"]|"")*"|\w+)"""
_COMMENTS = r"(?>\s++|--[^\n]*+|/\*.*?\*/)*+"
_FILE_STATEMENT = re.compile(
    rf"{_COMMENTS}(?:attach\s+(?:database\s+)?{_NAME}\s+as\s+{_NAME}|detach\s+(?:database\s+)?{_NAME}"
    rf"|vacuum\s+into\s+{_NAME})\s*;?\s*",
    re.IGNORECASE | re.DOTALL,
)
_MAY_HAVE_COLUMNS = re.compile(rf"{_COMMENTS}(?!pragma|explain)", re.IGNORECASE | re.DOTALL)
_QUOTED = re.compile(r"""(?>"[^"]*+")++|'[^']*+'|`[^`]*+`|\[[^]]*+]|--[^\n]*+|/\*.*?(?:\*/|\Z)""", re.DOTALL)
#: They name a folder, or would outlast the task.
_REFUSED_PRAGMAS = ("temp_store_directory", "data_store_directory", "hard_heap_limit", "soft_heap_limit")
_IGNORED_PRAGMAS = ("temp_store", "threads")
_REFUSED_FUNCTIONS = ("load_extension", "fts3_tokenizer")
#: Where the header says whether there is a write-ahead log, which a database in memory cannot have.
_LOG_FORMAT, _NO_LOG, _WITH_LOG = slice(18, 20), b"\1\1", b"\2\2"


class Parameters(dict[str, Any]):
    def __missing__(self, name: str) -> None:
        return None


def quoted_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _unquoted(word: str) -> str:
    return word[1:-1].replace(word[0] * 2, word[0]) if word[0] in "'\"" else word


def _in_backticks(found: re.Match[str]) -> str:
    return "`" + _unquoted(found[0]).replace("`", "``") + "`" if found[0][0] == '"' else found[0]


class Database:
    def __init__(self, world: World, name: str, *, is_read_only: bool = False) -> None:
        self._world = world
        self._is_read_only = is_read_only
        #: The file of each schema that has one.
        self.files: dict[str, str] = {}
        self.parameters = Parameters()
        self.refusal = ""
        self.connection = connection = sqlite3.connect(":memory:", isolation_level=None)
        connection.execute("pragma temp_store = memory")
        connection.set_authorizer(self._authorize)
        functions.install(connection, world)
        self._load("main", name)
        connection.execute(f"pragma query_only = {is_read_only}")

    def execute(self, statement: str) -> sqlite3.Cursor:
        self.refusal = ""
        if not (found := _FILE_STATEMENT.fullmatch(statement)):
            self._check_names(statement)
            return self.connection.execute(statement, self.parameters)
        file, attached, detached, copy = (word and _unquoted(word) for word in found.groups())
        if copy is not None:
            if self._world.read(copy, missing=b""):
                raise Mistake(f"output file already exists: {copy}")
            self.connection.execute("vacuum")
            self._world.create(copy, self.content())
        elif detached is not None:
            content = self.content(detached) if detached.lower() in self.files else b""
            self.connection.execute("detach ?", [detached])
            self._save(detached.lower(), content)
        else:
            if file in self.files.values():
                raise Mistake(f"database {file} is already in use")
            self.connection.execute(f"attach ':memory:' as {quoted_name(attached)}")
            self._load(attached.lower(), file)
        return self.connection.cursor()

    def rows(self, query: str, *values: object) -> list[Any]:
        return self.connection.execute(query, values).fetchall()

    def columns(self, table: str) -> list[str]:
        """Those that take a value."""
        return [name for (name,) in self.rows("select name from pragma_table_info(?)", table)]

    def content(self, schema: str = "main") -> bytes:
        pages = self.rows(f"pragma {quoted_name(schema)}.page_count")[0][0]
        return self.connection.serialize(name=schema) if pages else b""

    def close(self) -> None:
        """Save what was committed."""
        self.connection.rollback()
        for schema in list(self.files):
            try:
                content = self.content(schema)
            except sqlite3.DatabaseError:
                continue  # It is no database, as each statement has said.
            self._save(schema, content)
        self.connection.close()

    def _check_names(self, statement: str) -> None:
        """The library takes an unknown "name" for a string, so that its sum is 0. A `name` it never does."""
        if '"' not in statement or not _MAY_HAVE_COLUMNS.match(statement):
            return
        try:
            self.connection.execute(f"explain {_QUOTED.sub(_in_backticks, statement)}", self.parameters).close()
        except sqlite3.Error as error:  # Any other is told when the statement runs.
            name = str(error).removeprefix("no such column: ")
            if quoted_name(name) in statement:
                raise Mistake(f"no such column: {quoted_name(name)}; a string takes single quotes") from None

    def _load(self, schema: str, name: str) -> None:
        if name in IN_MEMORY:
            return
        if name.startswith("file:"):
            raise Mistake(f"a URI ({name}) is not supported; give the file's name, and -readonly if need be")
        world = self._world
        world.require(database_files(name))
        content = world.read(name, missing=None if self._is_read_only else b"")
        for suffix in JOURNALS:
            if world.read(name + suffix, missing=b"")[:8].strip(b"\0"):
                raise Mistake(
                    f"{name} is in use elsewhere, or was not closed: {name}{suffix} has changes that it lacks"
                )
        if content:
            self.connection.set_authorizer(None)  # To SQLite this is an ATTACH.
            try:
                self.connection.deserialize(_with_log_format(content, _WITH_LOG, _NO_LOG), name=schema)
            finally:
                self.connection.set_authorizer(self._authorize)
        self.files[schema] = name

    def _save(self, schema: str, content: bytes) -> None:
        if (name := self.files.pop(schema, None)) is not None and not self._is_read_only:
            old = self._world.read(name, missing=b"")
            content = _with_log_format(content, _NO_LOG, old[_LOG_FORMAT] or _NO_LOG)
            if content != old:
                self._world.create(name, content)

    def _authorize(self, action: int, first: str | None, second: str | None, *_: object) -> int:
        if action == sqlite3.SQLITE_ATTACH and first not in IN_MEMORY:
            self.refusal = "ATTACH and VACUUM INTO take a file's name in quotes, and no expression"
        elif action == sqlite3.SQLITE_FUNCTION and second in _REFUSED_FUNCTIONS:
            self.refusal = f"{second}() is not supported"
        elif action == sqlite3.SQLITE_PRAGMA and str(first).lower() in _REFUSED_PRAGMAS:
            self.refusal = f"PRAGMA {first} is not supported"
        elif action == sqlite3.SQLITE_PRAGMA and str(first).lower() in _IGNORED_PRAGMAS and second is not None:
            return sqlite3.SQLITE_IGNORE
        else:
            return sqlite3.SQLITE_OK
        return sqlite3.SQLITE_DENY


def _with_log_format(content: bytes, old: bytes, new: bytes) -> bytes:
    if content[_LOG_FORMAT] != old or old == new:
        return content
    return content[: _LOG_FORMAT.start] + new + content[_LOG_FORMAT.stop :]
