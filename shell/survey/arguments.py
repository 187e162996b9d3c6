"""What is certain about a word before it is expanded."""

import re
from typing import NamedTuple, TypeAlias

from shell.syntax import nodes
from shell.syntax.nodes import Assignment, DoubleQuoted, Literal, Parameter, Quoted, Word

#: Stands for data within the text of a program.
HOLE = "${_}"
_LIVE = re.compile(r"[*?\[({~]|[+@!](?=\()")
_PLAIN = re.compile(r"[\w./=:,-]+|\[").fullmatch


class Unknown(NamedTuple):
    """An argument that is not known until it is expanded."""

    #: The text that it certainly starts with.
    prefix: str = ""
    #: Whether it may come to no words, or to several.
    splits: bool = False
    #: Its text, if all that is unknown is what xargs or find will put there, with `HOLE` in those places.
    template: str | None = None
    #: The word as the script has it.
    word: Word | None = None

    def __hash__(self) -> int:
        return hash(self.prefix)

    @property
    def outline(self) -> str | None:
        """Its text, with `HOLE` for each expansion."""
        return None if self.word is None else outline_of(self.word.parts)

    @property
    def may_be_list(self) -> bool:
        """Whether it is `"$@"` or an array's elements."""
        return self.splits and (self.word is None or "@" in self.word.source)


#: An argument's value, where the script's text shows it.
Argument: TypeAlias = str | Unknown


def argument_of(word: Word | Assignment) -> Argument:
    if isinstance(word, Assignment):
        return Unknown(word.name)
    if _PLAIN(word.source):
        return word.source
    prefix = ""
    for part in word.parts:
        if isinstance(part, Quoted) or (isinstance(part, Literal) and not _is_live(part, word)):
            prefix += part.text
            continue
        if isinstance(part, DoubleQuoted) and isinstance(part.parts[0], Quoted):
            prefix += part.parts[0].text
        elif isinstance(part, Literal):
            prefix += _LIVE.split(part.text, 1)[0]
        return Unknown(prefix, _may_split(word), word=word)
    return prefix


def outline_of(parts: list[nodes.Part]) -> str:
    """The text, with `HOLE` for each expansion."""
    return "".join(
        part.text
        if isinstance(part, Literal | Quoted)
        else outline_of(part.parts)
        if isinstance(part, DoubleQuoted)
        else HOLE
        for part in parts
    )


def _is_live(part: Literal, word: Word) -> bool:
    """Whether unquoted text may be a pattern, a tilde or a brace list. `{}` is none of those."""
    if not _LIVE.search(part.text):
        return False
    return "," in word.source or ".." in word.source or _LIVE.search(part.text.replace("{", "")) is not None


def _may_split(word: Word) -> bool:
    # "$@", "${a[@]}", and "${!name}" where name is a[@]
    lists = "@" in word.source or "${!" in word.source
    for part in word.parts:
        if isinstance(part, DoubleQuoted):
            if lists and any(isinstance(inner, Parameter) for inner in part.parts):
                return True
        elif isinstance(part, Literal):
            if _LIVE.search(part.text.replace("~", "")):
                return True
        elif not isinstance(part, Quoted | nodes.ArithmeticExpansion | nodes.ProcessSubstitution):
            return True
    return False
