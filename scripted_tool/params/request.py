"""One command line, read: from its words to validated parameters."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, TypeAlias

from scripted_tool.params.caller import Caller
from scripted_tool.params.names import DRY_RUN, HELP, JSON, Flag, Names, Path
from scripted_tool.params.schema import Shape
from scripted_tool.params.values import as_declared, expected, read_json, read_scalar, read_value
from scripted_tool.support.spelling import nearest
from scripted_tool.support.text import clipped, shown
from scripted_tool.support.upload import Upload
from shell import Argument, Budget, Unknown, json_size

#: A flag or what is wrong with it, and any value that is attached with `=`.
_Found: TypeAlias = tuple[Flag | str, list[Argument]]

_FLAG = re.compile(r"--[^\W\d][\w.-]*")
_ASSIGNMENT = re.compile(r"([^\W\d][\w.-]*)[=:](.*)", re.DOTALL)
_MOST_PROBLEMS = 10


class _Unread(Exception):
    """The value is in a file or on stdin, which the check cannot read."""


class Request:
    """One command line, read. It may be called if it has no `problems` and asks for neither help nor a dry run."""

    __slots__ = (
        *("_caller", "_flags", "_json", "_open", "_unsure"),
        *("budget", "dry_run", "given", "params", "problems", "size", "wants_help"),
    )

    def __init__(self, flags: Names, budget: Budget, caller: Caller | None) -> None:
        self.params: dict[str, Any] = {}
        self.problems: list[str] = []
        self.wants_help = self.dry_run = False
        #: About how many bytes the parameters take beyond the arguments' text, without uploads.
        self.size = 0
        self._flags = flags
        self._caller = caller
        self.budget = budget
        #: Each flag's words. A boolean without one has its value instead.
        self.given: dict[Path, tuple[Flag, list[Any]]] = {}
        self._json: Argument | None = None
        #: Whether an unknown argument may hold further flags.
        self._open = False
        #: Parameters that are given, but whose whole value is not known.
        self._unsure: set[str] = set()

    def read_plain(self, arguments: Sequence[Argument]) -> bool:
        """A shortcut for the usual call, as in `--id 7 --name Ada`. It gives up, with no trace, on anything else."""
        flags, words = self._flags, iter(arguments)
        params, given = {}, {}
        for name in words:
            plain, word = flags.plain.get(name) if type(name) is str else None, next(words, "")
            if plain is None or type(word) is not str or word[:1] in "-@" or word == "null":
                return False
            flag, kind = plain
            try:
                value = params[flag.path[0]] = word if kind == "string" else read_scalar(word, kind)
            except ValueError:
                return False
            if not flags.validation.rules[flag.shape].accepts(value, self.budget):
                return False
            given[flag.path] = flag, [word]
        if 2 * len(given) != len(arguments) or not params.keys() >= flags.required:
            return False
        self.params, self.given = params, given
        self.problems += flags.validation.joint_problems(params, self.budget)
        return True

    def read(self, arguments: Sequence[Argument]) -> None:
        """Split the arguments into flags, each with the words up to the next."""
        known = self._flags.known
        flag: Flag | str | None = None
        attached = False
        words: list[Argument] = []
        for index, argument in enumerate(arguments):
            found: _Found | None = None
            text = argument if isinstance(argument, str) else argument.prefix
            if text is argument and text in known:
                found = known[text], []
            elif text[:2] == "--":
                found = self._as_flag(argument)
                if found is not None and (found[0] is HELP or found[0] is DRY_RUN):
                    found = self._switch(found, text, index, flag, words)
            elif argument == "-h" and not _awaits_word(flag, words):
                found = self._switch((HELP, []), text, index, flag, words)
            if found is None:
                words.append(argument)
                continue
            if flag is not None or words:
                self._take(flag, words, attached, text)
                self.budget.checkpoint()
                if len(self.problems) >= _MOST_PROBLEMS:
                    return
            flag, words = found
            attached = bool(words)
        self._take(flag, words, attached, None)
        if not self.wants_help:
            self._assemble()
            self._validate()

    @property
    def is_complete(self) -> bool:
        """Whether every parameter is known."""
        return not self._open and not self._unsure

    def accepts(self, shape: Shape, value: Any) -> bool:
        return self._flags.validation.rules[shape].accepts(value, self.budget)

    def upload(self, word: str) -> Upload:
        return self._running().upload(word.removeprefix("@"))

    def _running(self) -> Caller:
        if self._caller is None:
            raise _Unread
        return self._caller

    def _switch(self, found: _Found, text: str, index: int, before: Flag | str | None, words: list[Argument]) -> _Found:
        """`--help` and `--dry-run` succeed without a call, so a value that reads like one must not be taken for it."""
        if isinstance(before, Flag) and not words and before.needs_value:
            return "", []  # That the flag before it has no value says it all.
        caller, may_be_value = self._caller, _awaits_word(before, words)
        if caller is None or not (caller.writes or may_be_value) or caller.spelled_out(index, bare=may_be_value):
            return found
        name = before.name if isinstance(before, Flag) else "--NAME"
        return (
            f"{shown(text)} is quoted or comes from an expansion, so it may be data; as a value, write"
            f" {name}={clipped(text, 40)}; as a flag, write it out bare, or as ${{x:+{clipped(text, 40)}}}"
        ), []

    def _as_flag(self, argument: Argument) -> _Found | None:
        """The flag, and any value attached with `=`. None for text such as `--- hi ---`."""
        name, equals, value = (argument if isinstance(argument, str) else argument.prefix).partition("=")
        if name not in self._flags.known and (len(name) > 1000 or not _FLAG.fullmatch(name)):
            return None
        if isinstance(argument, Unknown):
            return (self._flags.find(name[2:]), [Unknown(value, argument.splits)]) if equals else None
        flag = self._flags.find(name[2:])
        # `--force=yes is risky` is prose, unless the tool has such a flag.
        return None if isinstance(flag, str) and " " in value else (flag, [value] if equals else [])

    def _take(self, flag: Flag | str | None, words: list[Argument], attached: bool, following: str | None) -> None:
        """Give a flag as many of its words as it takes. `following` is the next flag, as typed."""
        if isinstance(flag, str):
            self._refuse_flag(flag)
            return
        if flag is None:
            taken = 0
        elif flag is HELP or flag is DRY_RUN:
            taken = self._take_switch(flag, words, attached)
        elif flag.negated or ("boolean" in flag.shape.types and not attached and not _is_value(words, flag.shape)):
            taken = self._take_boolean(flag, words, attached)
        elif words:
            taken = len(words) if "array" in flag.shape.types else 1
            self._give(flag, words[:taken])
            if self._caller is not None and self._caller.writes:
                self._refuse_file_habits(self._caller, flag, words[attached:taken])
        else:
            self._lacks_value(flag, following)
            return
        if taken < len(words):
            self._take_rest(words[taken:], flag)

    def _refuse_file_habits(self, caller: Caller, flag: Flag, words: list[Argument]) -> None:
        """To curl and gh, `-` is stdin and `@f` a file. A write must not store those words in place of the content."""
        for word in words:
            if not isinstance(word, str):
                continue
            names_input = caller.is_piped if word == "-" else word[:1] == "@" and caller.has_file(word[1:])
            if not names_input or flag is JSON or flag.from_file:
                continue
            if flag.text_shape.is_binary or not flag.text_shape.allows("string"):
                continue
            word = clipped(word, 80)
            path = word.removeprefix("@")
            content = f'{flag.name} "$(cat {path})"' if flag.undeclared else f"{flag.name}-file {path}"
            self.problems.append(
                f"{flag.name} {word} would send the text {shown(word)}; for {'stdin' if word == '-' else 'the file'},"
                f" write {content}; for the text, write {flag.name}={word}"
            )

    def _refuse_flag(self, problem: str) -> None:
        self.problems += filter(None, [problem])
        # Having said that --ammount is unknown, do not add that --amount is missing.
        self._unsure.update(name for name in self._flags.shape.required if problem.endswith(f"mean --{name}?"))

    def _take_switch(self, flag: Flag, words: list[Argument], attached: bool) -> int:
        if flag is HELP:
            self.wants_help = True
            return len(words)
        # `--dry-run false` is refused, not obeyed: a slip must never turn a dry run into a call.
        self.dry_run = True
        if words and isinstance(words[0], str) and words[0].lower() == "true":
            return 1
        if attached and isinstance(words[0], str):
            self.problems.append("--dry-run takes no value; leave it out to make the call")
        return int(attached)

    def _take_boolean(self, flag: Flag, words: list[Argument], attached: bool) -> int:
        if attached:
            self.problems.append(f"--no-{flag.name[2:]} takes no value")
        self._give(flag, [not flag.negated])
        return int(attached)

    def _lacks_value(self, flag: Flag, following: str | None) -> None:
        if not flag.needs_value:
            self._give(flag, [True])
            return
        self._unsure.add(flag.path[0])
        self._open |= flag is JSON
        if following is None:
            self.problems.append(f"{flag.name} needs a value; is an unquoted variable empty?")
        else:
            after = clipped(following, 60)
            self.problems.append(
                f"{flag.name} needs a value, but the flag {after} follows; is an unquoted variable empty?"
                f" If that is the value, write {flag.name}={after}"
            )

    def _give(self, flag: Flag, words: list[Any]) -> None:
        for word in words:
            if type(word) is Unknown:
                self._unsure.add(flag.path[0])
                self._open |= word.splits or len(words) > 1 or flag.undeclared or "boolean" in flag.shape.types
        if flag is JSON:
            self._give_json(words[0])
        elif flag.path not in self.given:
            self.given[flag.path] = flag, words
        elif flag.from_file != self.given[flag.path][0].from_file:
            self.problems.append(f"{self.given[flag.path][0].name} and {flag.name} are both given; use one")
        elif "array" in flag.shape.types:
            self.given[flag.path][1].extend(words)
        else:
            self.problems.append(f"{flag.name} is given more than once, and takes one value")

    def _give_json(self, word: Argument) -> None:
        if self._json is not None:
            self.problems.append("the parameters are given as JSON more than once")
        self._json = word

    def _take_rest(self, words: list[Argument], after: Flag | None) -> None:
        """Words that are no flag's value. Only a JSON object of parameters may stand there."""
        if after is not None and after.path[0] in self._unsure and self._open:
            return  # An unknown value may have been empty, or have ended in a flag.
        for word in words:
            if isinstance(word, Unknown) and (word.splits or not _ASSIGNMENT.match(word.prefix)):
                self._open = True
                return
            text = word if isinstance(word, str) else f"{word.prefix}…"
            if text.lstrip().startswith("{"):
                self._give_json(word)
            else:
                self.problems.append(f"unexpected argument {shown(text)}; {self._habit(text, after)}")
                self._open = True
                return

    def _habit(self, text: str, after: Flag | None) -> str:
        """What to write in place of a stray word."""
        shape = self._flags.shape
        if assignment := _ASSIGNMENT.match(text.lstrip("-")):
            name = nearest(assignment[1], shape.properties) if shape.properties else assignment[1]
            if name is not None:
                return f"write --{clipped(name, 60)} {clipped(assignment[2].strip(), 40) or 'VALUE'}"
        if text.startswith("-") and (name := nearest(text, shape.properties)):
            return f"did you mean --{name}?"
        if after is not None:
            if after is DRY_RUN or after.negated:
                return "the flag before it takes no value"
            return f"{after.name} takes one value, so quote one that has spaces"
        if wanted := shape.required or list(shape.properties):
            return f"each value needs its flag, as in --{wanted[0]} {clipped(text, 40)}"
        return "each value needs a flag" if self._flags.validation.extra else "this tool takes no parameters"

    def _assemble(self) -> None:
        if self._json is not None:
            self._read_json(self._json)
        given = self.given
        # Whole objects first, so that `--address.city` overrides `--address` wherever it stands.
        for path in sorted(given, key=len) if len(given) > 1 else given:
            flag, words = given[path]
            if self._unsure and any(isinstance(word, Unknown) for word in words):
                continue
            try:
                if len(words) > 1:
                    words = [str(word).lower() if isinstance(word, bool) else word for word in words]
                if flag.from_file:
                    value = self._read_files(flag, words)
                else:
                    value = words[0] if type(words[0]) is bool else read_value(words, flag.shape, self)
            except _Unread:
                self._unsure.add(path[0])
            except ValueError as error:
                self.problems.append(f"{flag.name}: {error}")
                self._unsure.add(path[0])
            else:
                _place(self.params, path, value)

    def _read_files(self, flag: Flag, paths: list[str]) -> Any:
        caller, values = self._running(), list[Any]()
        for path in paths:
            if flag.text_shape.is_binary:
                values.append(caller.upload(path))
            else:
                values.append(text := caller.text(path))
                self.size += text.__sizeof__()
                self.budget.charge(self.size)  # The earlier files are in no gauge yet.
        return values if "array" in flag.shape.types else values[0]

    def _read_json(self, word: Argument) -> None:
        if isinstance(word, Unknown) or (word == "-" and self._caller is None):
            self._open = True
            return
        try:
            word = self._running().text(word) if word == "-" else word
        except ValueError as error:
            self._refuse_json(str(error))
            return
        self.size = json_size(word)
        self.budget.charge(self.size)
        try:
            params = read_json(word)
        except ValueError as error:
            reason = f"{shown(word)} is not valid JSON: {error}" if word.strip() else "the input is empty"
        else:
            if isinstance(params, dict):
                self._take_members(params)
                return
            reason = f"{shown(params)} is not a JSON object"
        self._refuse_json(reason)

    def _refuse_json(self, reason: str) -> None:
        self.problems.append(f"--json: {reason}")
        self._open = True

    def _take_members(self, params: dict[str, Any]) -> None:
        for name, value in params.items():
            shape = self._flags.shape.properties.get(name, self._flags.validation.extra)
            try:
                # A flag overrides it, as when `get | put --json - --logo new.png` replaces a file.
                self.params[name] = value if shape is None or (name,) in self.given else as_declared(value, shape, self)
            except _Unread:
                self._unsure.add(name)
            except ValueError as error:
                self.problems.append(f"--{clipped(name, 60)}: {error}")
                self._unsure.add(name)

    def _validate(self) -> None:
        validation, params = self._flags.validation, self.params
        complete = self.is_complete
        certain = params if complete else {name: params[name] for name in params if self._is_final(name)}
        self.problems += validation.value_problems(certain, self.budget)
        if not self._open:
            for name in validation.shape.required:
                if name not in params and name not in self._unsure:
                    self.problems.append(f"missing --{name} ({expected(validation.shape.properties[name])})")
        if complete and not self.problems:
            self.problems += validation.joint_problems(params, self.budget)

    def _is_final(self, name: str) -> bool:
        """Whether no unknown argument can add to a parameter, or override it."""
        if name in self._unsure:
            return False
        if not self._open or name not in self._flags.shape.properties:
            return True
        flag, _ = self.given.get((name,), (None, None))
        return flag is not None and not flag.shape.allows("array") and not flag.shape.allows("object")


def _awaits_word(flag: Flag | str | None, words: list[Argument]) -> bool:
    """Whether one more word would be a value of the flag."""
    if not isinstance(flag, Flag) or flag is HELP or flag is DRY_RUN or flag.negated:
        return False
    return not words or "array" in flag.shape.types


def _is_value(words: list[Argument], shape: Shape) -> bool:
    """Whether the word after a flag that may be a boolean is its value, rather than JSON with the other parameters."""
    if not words:
        return False
    if isinstance(words[0], Unknown) or "object" in shape.types:
        return True
    return not words[0].lstrip().startswith("{")


def _place(params: dict[str, Any], path: Path, value: Any) -> None:
    for key in path[:-1]:
        if not isinstance(params.get(key), dict):
            params[key] = {}
        params = params[key]
    params[path[-1]] = value
