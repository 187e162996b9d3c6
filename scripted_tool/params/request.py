"""One command line, read: from its words to validated parameters."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from scripted_tool.params.names import DRY_RUN, HELP, JSON, TEXT, Flag, Names, Path
from scripted_tool.params.schema import Shape
from scripted_tool.params.values import expected, read_json, read_value
from scripted_tool.support.spelling import nearest
from scripted_tool.support.text import clipped, shown
from shell import JSON_CHARACTER_COST, Argument, Budget, Unknown

_FLAG = re.compile(r"--[^\W\d][\w.-]*")
_ASSIGNMENT = re.compile(r"([^\W\d][\w.-]*)[=:](.*)", re.DOTALL)
_MOST_PROBLEMS = 10


class Request:
    """One command line, read. It may be called if it has no `problems` and asks for neither help nor a dry run."""

    __slots__ = (
        *("_flags", "_json", "_open", "_unsure"),
        *("budget", "dry_run", "given", "params", "problems", "size", "took_stdin", "wants_help"),
    )

    def __init__(self, flags: Names, budget: Budget) -> None:
        self.params: dict[str, Any] = {}
        self.problems: list[str] = []
        self.wants_help = self.dry_run = self.took_stdin = False
        #: About how many bytes the parameters take beyond the arguments' text.
        self.size = 0
        self._flags = flags
        self.budget = budget
        #: Each flag's words. A boolean without one has its value instead.
        self.given: dict[Path, tuple[Flag, list[Any]]] = {}
        self._json: Argument | None = None
        #: Whether an unknown argument may hold further flags.
        self._open = False
        #: Parameters that are given, but whose whole value is not known.
        self._unsure: set[str] = set()

    def read(self, arguments: Sequence[Argument], stdin: Callable[[], str] | None) -> None:
        """Split the arguments into flags, each with the words up to the next."""
        known = self._flags.known
        flag: Flag | str | None = None
        attached = False
        words: list[Argument] = []
        for argument in arguments:
            found: tuple[Flag | str, list[Argument]] | None = None
            text = argument if isinstance(argument, str) else argument.prefix
            if text is argument and text in known:
                found = known[text], []
            elif text[:2] == "--":
                found = self._as_flag(argument)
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
            self._assemble(stdin)
            self._validate()

    @property
    def is_complete(self) -> bool:
        """Whether every parameter is known."""
        return not self._open and not self._unsure

    def accepts(self, shape: Shape, value: Any) -> bool:
        return self._flags.validation.rules[shape].accepts(value, self.budget)

    def _as_flag(self, argument: Argument) -> tuple[Flag | str, list[Argument]] | None:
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
        else:
            self._lacks_value(flag, following)
            return
        if taken < len(words):
            self._take_rest(words[taken:], flag)

    def _refuse_flag(self, problem: str) -> None:
        self.problems.append(problem)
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
        if flag.undeclared and flag.shape is TEXT:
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
            elif text == "-h":
                self.wants_help = True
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

    def _assemble(self, stdin: Callable[[], str] | None) -> None:
        if self._json is not None:
            self._read_json(self._json, stdin)
        given = self.given
        # Whole objects first, so that `--address.city` overrides `--address` wherever it stands.
        for path in sorted(given, key=len) if len(given) > 1 else given:
            flag, words = given[path]
            if self._unsure and any(isinstance(word, Unknown) for word in words):
                continue
            try:
                if len(words) > 1:
                    words = [str(word).lower() if isinstance(word, bool) else word for word in words]
                value = words[0] if type(words[0]) is bool else read_value(words, flag.shape, self)
            except ValueError as error:
                self.problems.append(f"{flag.name}: {error}")
                self._unsure.add(path[0])
            else:
                _place(self.params, path, value)

    def _read_json(self, word: Argument, stdin: Callable[[], str] | None) -> None:
        if isinstance(word, Unknown) or (word == "-" and stdin is None):
            self._open = True
            return
        if word == "-" and stdin is not None:
            word, self.took_stdin = stdin(), True
        self.size = len(word) * JSON_CHARACTER_COST
        self.budget.charge(self.size)
        try:
            params = read_json(word)
            if isinstance(params, dict):
                self.params = {name: self._as_declared(name, value) for name, value in params.items()}
                return
            reason = f"{shown(params)} is not a JSON object"
        except ValueError as error:
            reason = f"{shown(word)} is not valid JSON: {error}" if word.strip() else "the input is empty"
        self.problems.append(f"--json: {reason}")
        self._open = True

    def _as_declared(self, name: str, value: Any) -> Any:
        """To JSON Schema 5.0 is an integer, but a callback that asked for one expects an `int`."""
        if type(value) is float and value.is_integer() and name in (properties := self._flags.shape.properties):
            return int(value) if properties[name].sole_type == "integer" else value
        return value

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
