"""How the running command's arguments were written: which of their text is the script's own, and which is data.

It is worked out when asked, by laying the command's words over its arguments. What does not fit counts as data.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, cast

from shell.context import Context
from shell.survey.arguments import Unknown, argument_of
from shell.survey.launchers import FIND_ACTIONS, xargs_placeholder
from shell.survey.reach import program_name
from shell.survey.templates import has_template
from shell.syntax import nodes

if TYPE_CHECKING:
    from shell.interp.processes import Process


class Expansion(NamedTuple):
    """A part of an argument that came from data."""

    #: As the script has it: `$name`, `$(…)`, or xargs's `{}`. Empty where that is not known.
    source: str = ""
    #: What it gave, where that can be told.
    value: str | None = None


Piece: TypeAlias = str | Expansion


class WrittenArgument(NamedTuple):
    """An argument, with how the script spelled it."""

    #: Its value, once expanded.
    text: str
    #: What makes up `text`, in order: the script's literal text, and expansions.
    pieces: tuple[Piece, ...]
    #: Whether its word starts with a quote.
    is_quoted: bool = False

    @property
    def is_literal(self) -> bool:
        """Whether no part of it came from an expansion."""
        return all(isinstance(piece, str) for piece in self.pieces)


class _Word(NamedTuple):
    pieces: tuple[Piece, ...]
    #: Whether it may give any number of arguments.
    splits: bool = False
    is_quoted: bool = False


def written_arguments(context: Context) -> list[WrittenArgument]:
    """One for each of the running command's arguments, after its name."""
    process = cast("Process", context)
    texts = process.argv[1:]
    words = _own_words(process, process.command.words) if isinstance(process.command, nodes.Simple) else []
    return [
        WrittenArgument(text, _fitted(word, text), word is not None and word.is_quoted)
        for word, text in zip(_aligned(words, texts), texts, strict=True)
    ]


def fills_template(context: Context, text: str, value: str) -> bool:
    """Whether `text` reads like one of the script's own strings, with `value` in the place of an expansion."""
    process = cast("Process", context)
    return has_template(process.session.script.source, text, value, partial(_plain_value, process), process.budget)


def _own_words(process: Process, written: list[nodes.Word | nodes.Assignment]) -> list[_Word]:
    """The words after the command's name, which may follow those of `xargs`, `timeout` and the like."""
    known = [argument_of(word) for word in written]
    names = [program_name(word) if isinstance(word, str) else None for word in known]
    name = program_name(process.argv[0])
    # The name is computed, if it is nowhere to be seen.
    start = names.index(name) if name in names else names.index(None) if None in names else len(names)
    end, placeholder, appended = len(written), None, []
    if "xargs" in names[:start]:
        placeholder = xargs_placeholder(known[names.index("xargs") + 1 :])
        appended = [] if placeholder else [_Word((Expansion("xargs's input"),), splits=True)]
    elif any(action in names[:start] for action in FIND_ACTIONS):
        end, placeholder = next((at for at in range(start, end) if known[at] in (";", "+")), end), "{}"
    script = _flattened(process.session.script.source) if process.depth else None
    words = []
    for index in range(start + 1, end):
        process.budget.checkpoint()
        word, argument = written[index], known[index]
        if isinstance(word, nodes.Assignment):
            pieces: list[Piece] = [Expansion(word.source)]
        elif isinstance(argument, Unknown):
            pieces = list(_pieces(process, word.parts))
        elif script is None or _is_in_script(script, written[index - 1].source, word.source):
            pieces = [argument]
        else:
            pieces = [Expansion(value=argument)]
        if placeholder is not None:
            pieces = [each for piece in pieces for each in _around(placeholder, piece)]
        words.append(_Word(tuple(pieces), isinstance(argument, Unknown) and argument.splits, word.source[:1] in "'\""))
    return words + appended


def _flattened(source: str) -> str:
    """Without what a layer of quoting or a continued line adds."""
    return " ".join(source.replace("\\", "").split())


def _is_in_script(script: str, previous: str, word: str) -> bool:
    """Whether the script holds this word. In `eval "note --text '$x'"`, the word that runs looks literal but is not."""
    text = _flattened(word if word.startswith("--") else f"{previous} {word}")
    return re.search(rf"{re.escape(text)}(?![\w$`{{=-])", script) is not None


def _pieces(process: Process, parts: Sequence[nodes.Part]) -> Iterator[Piece]:
    for part in parts:
        if isinstance(part, nodes.Literal | nodes.Quoted):
            yield part.text
        elif isinstance(part, nodes.DoubleQuoted):
            yield from _pieces(process, part.parts)
        elif not isinstance(part, nodes.Parameter):
            yield Expansion("$((…))" if isinstance(part, nodes.ArithmeticExpansion) else "$(…)")
        elif part.subscript or part.prefix or part.operator:
            subscript = f"[{part.subscript.source}]" if part.subscript else ""
            operands = (part.operator[:1] or "/").join(operand.source for operand in part.operands)
            yield Expansion(f"${{{part.prefix}{part.name}{subscript}{part.operator}{operands}}}")
        else:
            yield Expansion(f"${part.name}", _plain_value(process, part.name))


def _plain_value(process: Process, name: str) -> str | None:
    """Namerefs and computed variables are left unread, since reading them may change something."""
    if name.isdecimal():
        return process.positional[int(name) - 1] if len(name) < 9 and 0 < int(name) <= len(process.positional) else None
    value = process.variables.values.get(name)
    return str(value) if isinstance(value, str | int) else None


def _around(placeholder: str, piece: Piece) -> Iterator[Piece]:
    if not isinstance(piece, str):
        yield piece
        return
    for index, text in enumerate(piece.split(placeholder)):
        if index:
            yield Expansion(placeholder)
        if text:
            yield text


def _aligned(words: list[_Word], texts: list[str]) -> list[_Word | None]:
    """For each argument, the word that gave it."""
    if len(words) == len(texts) and all(map(_may_give, words, texts)):
        return list(words)
    found: list[_Word | None] = [None] * len(texts)
    position = 0
    splitting: list[_Word] = []
    # Each run of words that do not split is placed as early as it fits, and the last one at the end.
    for run, following in _runs(words):
        latest = len(texts) - len(run)
        starts = range(position, latest + 1) if following else range(max(position, latest), latest + 1)
        start = next((at for at in starts if all(map(_may_give, run, texts[at : at + len(run)]))), None)
        if start is None:
            break
        if len(splitting) == 1:
            found[position:start] = splitting * (start - position)
        position = start + len(run)
        found[start:position] = run
        splitting = following
    return found


def _runs(words: list[_Word]) -> list[tuple[list[_Word], list[_Word]]]:
    """Words that give one argument each, and the splitting words after them. The last run has none after it."""
    runs: list[tuple[list[_Word], list[_Word]]] = [([], [])]
    for word in words:
        if runs[-1][1] and not word.splits:
            runs.append(([], []))
        runs[-1][word.splits].append(word)
    return [*runs, ([], [])] if runs[-1][1] else runs


def _may_give(word: _Word, text: str) -> bool:
    first, last = (word.pieces or ("",))[0], (word.pieces or ("",))[-1]
    if all(isinstance(piece, str) for piece in word.pieces):
        return "".join(map(str, word.pieces)) == text
    return text.startswith(first if isinstance(first, str) else "") and text.endswith(
        last if isinstance(last, str) else ""
    )


def _fitted(word: _Word | None, text: str) -> tuple[Piece, ...]:
    """The word's pieces, with no value that the argument contradicts."""
    if word is None:
        return (Expansion(value=text),)
    expansions = [piece for piece in word.pieces if isinstance(piece, Expansion)]
    if not _may_give(word, text):
        return (Expansion(expansions[0].source if expansions else "", text),)
    if len(expansions) == 1:
        at = word.pieces.index(expansions[0])
        before, after = ("".join(map(str, side)) for side in (word.pieces[:at], word.pieces[at + 1 :]))
        value = text[len(before) : len(text) - len(after)]
        return tuple(filter(None, (before, Expansion(expansions[0].source, value), after)))
    if all(each.value is None or each.value in text for each in expansions):
        return word.pieces
    return tuple(piece if isinstance(piece, str) else Expansion(piece.source) for piece in word.pieces)
