"""One `sqlite3` command: its options, then its SQL and dot commands."""

import sqlite3
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain

from . import protocol as wire
from . import schema, script
from .database import Database
from .importing import Import
from .modes import Style
from .world import Mistake, World, decoded, encoded

_MOST_NESTED = 25
_SWITCH = {"on": True, "yes": True, "true": True, "1": True, "off": False, "no": False, "false": False, "0": False}


class _Exit(Exception):
    def __init__(self, status: int) -> None:
        self.status = status


class Session:
    database: Database

    def __init__(self, world: World) -> None:
        self.world = world
        self.style = Style()
        self.bails = False
        self.status = self.depth = 0
        #: The file that output goes to, and whether it does so for one command only.
        self.output: bytearray | None = None
        self.is_output_once = False

    def run(self) -> int:
        options, operands = self.world.task.options, self.world.task.operands
        given = dict(options)
        if "version" in given:
            self.write([f"{sqlite3.sqlite_version}\n"])
            return 0
        try:
            self.database = Database(self.world, operands[0] if operands else "", is_read_only="readonly" in given)
        except (Mistake, sqlite3.Error, UnicodeError) as error:
            self.world.write(wire.ERROR, f"Error: {error}\n")
            return 1
        try:
            if "init" in given:
                self._attempt(partial(self.dot_read, given["init"]), None)
            for name, value in options:
                self._apply(name, value)
            texts = [value for name, value in options if name == "cmd"] + operands[1:]
            self._attempt(partial(self._run_arguments, texts), None)
            if len(operands) < 2:
                self._attempt(partial(self.dot_read, wire.STDIN), None)
        except _Exit as leaving:
            self.status = leaving.status or self.status
        except BaseException:
            self.database.connection.close()
            raise
        self.database.close()
        if self.status:
            self.world.drop_empty_files()
        return self.status

    def _apply(self, option: str, value: str) -> None:
        if option in wire.MODES:
            self.style.set_mode(option)
        elif option in ("header", "noheader"):
            self.style.headers = option == "header"
        elif option in ("separator", "newline", "nullvalue"):
            setattr(self.style, option.removesuffix("value"), value)
        self.bails |= option == "bail"

    def _run_arguments(self, texts: list[str]) -> None:
        for _, command in self._commands(texts):
            self._run_command(command)

    def _commands(self, texts: list[str]) -> list[tuple[int, str]]:
        """The files to import are asked for together, since the task starts again for each request."""
        if any("\0" in text for text in texts):
            raise Mistake("the input has a NUL byte, so it is not SQL")
        commands = [command for text in texts for command in script.commands(text)]
        imports = [script.words(text) for _, text in commands if text.startswith(".import ")]
        self.world.require(words[-2] for words in imports if len(words) > 2 and not words[-2].startswith("-"))
        return commands

    def _attempt(self, action: Callable[[], None], line: int | None) -> None:
        """An error in an argument, which has no `line`, ends the session."""
        try:
            action()
        except (Mistake, sqlite3.Error, ValueError) as error:
            self.world.raise_if_incomplete()
            place = "" if line is None else f" near line {line}"
            self.world.write(wire.ERROR, f"Error{place}: {self.database.refusal or error}\n")
            self.database.refusal, self.status = "", 1
            if line is None or self.bails:
                raise _Exit(getattr(error, "sqlite_errorcode", 1) & 255 if line is None else 1) from None

    def _run_command(self, command: str) -> None:
        ends_output = self.is_output_once
        if command.startswith("."):
            self._run_dot_command(*script.words(command))
        else:
            rows = self.database.execute(command)
            if (first := rows.fetchone()) is not None:
                self.write(self.style.render([column[0] for column in rows.description], chain([first], rows)))
        if ends_output:
            self.dot_output()

    def _run_dot_command(self, word: str, *arguments: str) -> None:
        names = [name for name in _DOT_COMMANDS if name.startswith(word[1:])]
        if len(names) != 1:
            raise Mistake(f"{word} is not supported; the dot commands are .{' .'.join(_DOT_COMMANDS)}")
        method = getattr(self, f"dot_{names[0]}")
        if names[0] not in _TAKE_DASHES and (option := next((each for each in arguments if each[:1] == "-"), None)):
            raise Mistake(f"{word} {option} is not supported")
        try:
            method(*arguments)
        except TypeError as error:
            if error.__traceback__ and error.__traceback__.tb_next:
                raise
            raise Mistake(f"wrong number of arguments to {word}") from None

    def write(self, pieces: Iterable[str]) -> None:
        for piece in pieces:
            if self.output is None:
                self.world.write(wire.OUTPUT, piece)
            else:
                self.output += encoded(piece)

    def dot_backup(self, file: str) -> None:
        self.world.create(file, self.database.content())

    def dot_bail(self, switch: str) -> None:
        self.bails = _is_on(switch)

    def dot_dump(self, *patterns: str) -> None:
        self.write(schema.dump(self.database, list(patterns)))

    def dot_exit(self, status: str = "0") -> None:
        raise _Exit(int(status) & 255)

    def dot_headers(self, switch: str) -> None:
        self.style.headers = _is_on(switch)

    def dot_import(self, *arguments: str) -> None:
        style, words, operands = self.style, iter(arguments), []
        separator, skip = style.separator, 0
        for word in words:
            if word in ("--csv", "-csv"):
                separator = ","
            elif word in ("--skip", "-skip"):
                skip = int(next(words, ""))
            elif word.startswith("-"):
                raise Mistake(
                    f".import {word} is not supported; it takes --csv and --skip N, and /dev/stdin for a pipe"
                )
            else:
                operands.append(word)
        if len(operands) != 2:
            raise Mistake("usage: .import [--csv] [--skip N] FILE TABLE")
        if style.newline == "\r\n" and "--csv" not in arguments:  # As in the real program.
            style.newline = "\n"
        Import(self.world, operands[0], separator).into(self.database, operands[1], skip)

    def dot_indexes(self, pattern: str = "%") -> None:
        self.write(schema.indexes(self.database, [pattern]))

    def dot_mode(self, word: str, table: str = "table") -> None:
        style = self.style
        modes = [mode for mode in (*wire.MODES, "insert") if mode.startswith(word) or f"{mode}s" == word]
        if not modes:
            raise Mistake(f".mode {word} is not supported; the modes are {' '.join(wire.MODES)} insert")
        style.set_mode("tabs" if word == "tab" else modes[0])
        style.table = table
        if style.mode == "csv":
            style.newline = "\r\n"
        elif style.mode == "column" and style.headers is None:
            style.headers = True

    def dot_nullvalue(self, text: str) -> None:
        self.style.null = text

    def dot_once(self, file: str) -> None:
        self.dot_output(file)
        self.is_output_once = True

    def dot_open(self, file: str = "") -> None:
        self.database.close()
        try:
            self.database = Database(self.world, file)
        except (Mistake, sqlite3.Error):
            self.database = Database(self.world, "")
            raise

    def dot_output(self, file: str = "stdout") -> None:
        self.output = None if file in ("stdout", "/dev/stdout") else self.world.create(file)
        self.is_output_once = False

    def dot_parameter(self, action: str, name: str = "", value: str = "") -> None:
        parameters = self.database.parameters
        if action == "set":
            try:
                parameters[name[1:]] = self.database.rows(f"select {value}")[0][0]
            except sqlite3.Error:
                self.world.raise_if_incomplete()
                parameters[name[1:]] = value
        elif action == "clear":
            parameters.clear()
        elif action != "init":
            raise Mistake(f".parameter {action} is not supported; it takes init, set and clear")

    def dot_print(self, *words: str) -> None:
        self.write([" ".join(words) + "\n"])

    def dot_quit(self) -> None:
        raise _Exit(0)

    def dot_read(self, file: str) -> None:
        if self.depth == _MOST_NESTED:
            self.bails = True
            raise Mistake(f".read nests more than {_MOST_NESTED} deep")
        commands = self._commands([decoded(self.world.read(file)).removeprefix("\ufeff").replace("\r\n", "\n")])
        self.depth += 1
        for line, command in commands:
            self._attempt(partial(self._run_command, command), line)
        self.depth -= 1

    def dot_schema(self, pattern: str = "%") -> None:
        self.write(schema.schema(self.database, [pattern]))

    def dot_separator(self, separator: str, newline: str | None = None) -> None:
        self.style.separator = separator
        self.style.newline = self.style.newline if newline is None else newline

    def dot_tables(self, pattern: str = "%") -> None:
        self.write(schema.tables(self.database, [pattern]))

    def dot_timeout(self, milliseconds: str) -> None:
        """A database is never busy."""

    def dot_width(self, *widths: str) -> None:
        self.style.widths = list(map(int, widths))

    dot_indices = dot_indexes
    dot_save = dot_backup


def _is_on(switch: str) -> bool:
    if switch.lower() not in _SWITCH:
        raise Mistake(f'not a boolean value: "{switch}"; write on or off')
    return _SWITCH[switch.lower()]


_DOT_COMMANDS = sorted(name.removeprefix("dot_") for name in vars(Session) if name.startswith("dot_"))
_TAKE_DASHES = ("import", "nullvalue", "parameter", "print", "separator", "width")
