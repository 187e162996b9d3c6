"""Words, compiled to closures that give their text, their pattern or their fields."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias, TypeVar

from shell.costs import SLOT_COST, STRING_COST, code_size, text_size
from shell.errors import ArithmeticFailure, ExpansionError, ParseError
from shell.expand import arithmetic, braces, parameters
from shell.expand.locales import starts_within_character
from shell.expand.splitting import MAY_GLOB, Kind, Piece, add_fields, add_split
from shell.expand.tildes import argument_with_tildes, with_tildes
from shell.scheduler import Scheduler
from shell.sharing.pacing import keep_pace, paced
from shell.state.shell import State, words_size
from shell.state.special import DEFAULT_IFS
from shell.syntax import nodes
from shell.syntax.nodes import DoubleQuoted, Literal, Parameter, Part, Quoted, Word
from shell.text.single_bytes import join_characters

T = TypeVar("T")
Text: TypeAlias = Callable[[State], str]
#: Adds a word's fields to a list.
Fields: TypeAlias = Callable[[State, list[str]], object]
#: Adds a part's pieces to a list, and says whether the part was a `"$@"`, which can come to no field at all.
Pieces: TypeAlias = Callable[[State, list[Piece]], bool | None]

#: A tilde, a glob, or a sequence that runs through the punctuation between the two alphabets.
_MORE_THAN_BRACES = re.compile(rf"~|{MAY_GLOB.pattern}|[A-Z]\.\.[a-z]|[a-z]\.\.[A-Z]")
_LIVE = re.compile(rf"[{{~]|{MAY_GLOB.pattern}")
_SUBSTITUTES = re.compile(r"`|\$\((?!\()").search
_LARGE_TEXT = 16 * 1024
_MOST_BRACE_WORDS_KEPT = 256
#: So few words can only come to a small multiple of what is already charged for.
_MOST_UNCHARGED_WORDS = 3


def constant_text(parts: Sequence[Part]) -> str | None:
    """The text of parts that hold no expansion."""
    text = ""
    for part in parts:
        if type(part) is not Literal and type(part) is not Quoted:
            return None
        text += part.text
    return text


def constant_field(word: Word) -> str | None:
    """The one field that a word always gives, if it does."""
    text = ""
    for part in word.parts:
        if type(part) is Literal:
            if _LIVE.search(part.text) and word.source not in ("[", "{}"):
                return None
        elif type(part) is not Quoted:
            return None
        text += part.text
    return text


def may_run_commands(word: Word | nodes.Subscript | nodes.Assignment) -> bool:
    return _SUBSTITUTES(word.source) is not None


def texts_in_turn(state: State, texts: Sequence[Text]) -> list[str]:
    """Each counts while the later ones are expanded, as it must if they may run commands."""
    expanded = []
    with state.budget.holding() as hold:
        for text in texts:
            expanded.append(text(state))
            hold(text_size(expanded[-1]))
    return expanded


def compile_text(word: Word, *, assignment: bool = False) -> Text:
    """For where nothing is split or globbed: assignments, `case`, `[[ ]]`, here-documents."""
    return compile_parts(with_tildes(word.parts, assignment=assignment) if "~" in word.source else word.parts)


def compile_parts(parts: Sequence[Part], *, quoted: bool = False) -> Text:
    if len(parts) == 1:
        return compile_part(parts[0], quoted=quoted)
    return _concatenate([_constant_or_text(part, quoted) for part in parts])


def _constant_or_text(part: Part, quoted: bool) -> str | Text:
    return part.text if type(part) is Literal or type(part) is Quoted else compile_part(part, quoted=quoted)


def _concatenate(items: list[str | Text]) -> Text:
    literals, texts = [""], []
    for item in items:
        if isinstance(item, str):
            literals[-1] += item
        else:
            texts.append(item)
            literals.append("")
    head, tail = literals[0], literals[-1]
    if not texts:
        return lambda _: head
    if len(texts) == 1 and head.isascii() and tail.isascii():
        only = texts[0]
        return lambda state: f"{head}{only(state)}{tail}"
    steps = list(zip(texts, literals[1:], strict=True))

    def join(state: State) -> str:
        pieces, size, held = [head], 0, 0
        try:
            for text, literal in steps:
                piece = text(state)
                pieces += (piece, literal)
                size += piece.__sizeof__()
                if size > _LARGE_TEXT:
                    held = state.budget.hold_up_to(size, held)
            if held:
                state.budget.charge_join(pieces)
        finally:
            if held:
                state.budget.held -= held
        whole = "".join(pieces)
        return whole if whole.isascii() or not any(map(starts_within_character, pieces)) else join_characters(whole)

    return join


def compile_part(part: Part, *, quoted: bool) -> Text:
    keep_pace()
    if type(part) is Parameter:
        return parameters.compile_text(part, quoted)
    if type(part) is DoubleQuoted:
        return compile_parts(part.parts, quoted=True)
    if isinstance(part, Literal | Quoted):
        text = part.text
        return lambda _: text
    if isinstance(part, nodes.ArithmeticExpansion):
        return _digits(arithmetic.compile_arithmetic(part.text))
    if isinstance(part, nodes.BadSubstitution):
        return failing(f"{part.source}: bad substitution")
    assert isinstance(part, nodes.CommandSubstitution | nodes.ProcessSubstitution)
    return _substitution(part)


def _digits(number: arithmetic.Number) -> Text:
    def text(state: State) -> str:
        try:
            return f"{number(state)}"
        except ArithmeticFailure as error:  # `(( ))` and `[[ ]]` survive their own failures only.
            raise ExpansionError(error.message) from None

    return text


def failing(message: str) -> Text:
    def fail(_: State) -> str:
        raise ExpansionError(message)

    return fail


def _substitution(node: nodes.CommandSubstitution | nodes.ProcessSubstitution) -> Text:
    compiled: Text | None = None

    def run(state: State) -> str:
        nonlocal compiled
        if compiled is None:
            compiled = state.compile_substitution(node)
        return compiled(state)

    return run


def parse_at_run_time(state: State, parser: Callable[[str, Scheduler], T], source: str) -> T:
    state.budget.charge(code_size(source))
    try:
        return parser(source, state.scheduler)
    except ParseError as error:
        raise ExpansionError(f"{source[:80]}: {error.message}") from None


def expand_deeper(state: State, word: Word) -> str:
    """The text of a word that came from a variable, and so may lead back to itself: `x='${x@P}'`."""
    return arithmetic.one_variable_deeper(state, compile_parts(word.parts), word.source)


def compile_escaped(word: Word, escape: Callable[[str], str]) -> str | Text:
    """For patterns, in which `escape` makes the quoted parts stand for themselves. A constant comes as text."""
    items: list[str | Text] = []
    for part in with_tildes(word.parts) if "~" in word.source else word.parts:
        if isinstance(part, Literal | Quoted):
            items.append(part.text if isinstance(part, Literal) else escape(part.text))
        else:
            items.append(_escaped_part(part, escape))
    constants = [item for item in items if isinstance(item, str)]
    return "".join(constants) if len(constants) == len(items) else _concatenate(items)


def _escaped_part(part: Part, escape: Callable[[str], str]) -> Text:
    if isinstance(part, DoubleQuoted):
        text = compile_part(part, quoted=True)
        return lambda state: escape(text(state))
    if _is_one_string(part, quoted=False):
        return compile_part(part, quoted=False)
    add_pieces = compile_pieces([part], quoted=False)

    def run(state: State) -> str:
        pieces: list[Piece] = []
        add_pieces(state, pieces)
        return "".join(escape(text) if kind is Kind.QUOTED else text for kind, text in pieces)

    return run


def _is_one_string(part: Part, *, quoted: bool) -> bool:
    """Whether a part's result is always a single string, quoted throughout or not at all."""
    if type(part) is Parameter:
        if parameters.may_be_many(part):
            return False
        if part.operator not in parameters.GIVES_OPERAND:
            return True
        return all(
            _is_one_string(inner, quoted=quoted) and (quoted or not isinstance(inner, Quoted | DoubleQuoted))
            for inner in parameters.operand_parts(part, quoted)
        )
    if type(part) is DoubleQuoted:
        return all(_is_one_string(inner, quoted=True) for inner in part.parts)
    return True


def compile_pieces(parts: Sequence[Part], *, quoted: bool, literal: Kind = Kind.LITERAL) -> Pieces:
    emitters = [_part_pieces(part, quoted, literal) for part in paced(parts)]
    if len(emitters) == 1:
        return emitters[0]

    def add(state: State, pieces: list[Piece]) -> bool:
        start, size, held, vanishes = len(pieces), 0, 0, False
        try:
            for emit in emitters:
                vanishes = emit(state, pieces) or vanishes
                if len(pieces) > start:
                    size += sum([text_size(text) + STRING_COST for _, text in pieces[start:]])
                    start = len(pieces)
                    if size > _LARGE_TEXT:
                        held = state.budget.hold_up_to(size, held)
        finally:
            state.budget.held -= held
        return vanishes

    return add


def _part_pieces(part: Part, quoted: bool, literal: Kind) -> Pieces:
    if isinstance(part, Literal | Quoted):
        piece = (Kind.QUOTED if quoted or isinstance(part, Quoted) else literal, part.text)
        return lambda _, pieces: pieces.append(piece)
    if not _is_one_string(part, quoted=quoted):
        if isinstance(part, Parameter):
            return parameters.compile_pieces(part, quoted)
        assert isinstance(part, DoubleQuoted)
        return _double_quoted_pieces(part)
    text = compile_part(part, quoted=quoted)
    if quoted:
        return lambda state, pieces: pieces.append((Kind.QUOTED, value)) if (value := text(state)) else None
    kind = Kind.QUOTED if isinstance(part, DoubleQuoted | nodes.ProcessSubstitution) else Kind.SPLIT
    return lambda state, pieces: pieces.append((kind, text(state)))


def _double_quoted_pieces(part: DoubleQuoted) -> Pieces:
    add_inner = compile_pieces(part.parts, quoted=True)

    def add(state: State, pieces: list[Piece]) -> bool:
        vanishes = add_inner(state, pieces)
        if not vanishes:
            pieces.append((Kind.QUOTED, ""))
        return bool(vanishes)

    return add


def compile_fields(word: Word, *, in_array: bool = False) -> Fields:
    unquoted = sum(len(part.text) for part in word.parts if type(part) is Literal) if word.source[_LARGE_TEXT:] else 0
    if unquoted < _LARGE_TEXT:
        return _word_fields(word, in_array)

    def add(state: State, fields: list[str]) -> None:
        """Each unquoted character may be a brace, and take far more than the parser has counted."""
        state.budget.charge(STRING_COST * unquoted)
        _word_fields(word, in_array)(state, fields)

    return add


def _word_fields(word: Word, in_array: bool) -> Fields:
    keep_pace()
    if "{" in word.source and (tokens := braces.active_tokens(word.parts)):
        return _brace_fields(word, tokens)
    if "~" not in word.source:
        return _parts_fields(word.parts)
    return _parts_fields(with_tildes(word.parts) if in_array else argument_with_tildes(word.parts))


def _parts_fields(parts: list[Part]) -> Fields:
    if len(parts) == 1:
        part = parts[0]
        if type(part) is DoubleQuoted:
            inner = part.parts[0]
            if len(part.parts) == 1 and type(inner) is Parameter and parameters.is_whole_list(inner):
                return parameters.compile_quoted_list(inner)
        elif type(part) not in (Literal, Quoted, nodes.ProcessSubstitution) and _is_one_string(part, quoted=False):
            return _split_fields(compile_part(part, quoted=False))
    if parts and all(map(_is_never_split, parts)):
        return one_field(compile_parts(parts))
    add_pieces = compile_pieces(parts, quoted=False)

    def add(state: State, fields: list[str]) -> None:
        pieces: list[Piece] = []
        add_pieces(state, pieces)
        add_fields(state, pieces, fields)

    return add


def one_field(text: Text) -> Fields:
    return lambda state, fields: fields.append(text(state))


def _is_never_split(part: Part) -> bool:
    if type(part) is Literal:
        return MAY_GLOB.search(part.text) is None
    return type(part) is Quoted or (type(part) is DoubleQuoted and _is_one_string(part, quoted=True))


def _split_fields(text: Text) -> Fields:
    def add(state: State, fields: list[str]) -> None:
        value = text(state)
        if value.isalnum() and state.variables.values.get("IFS") == DEFAULT_IFS:
            fields.append(value)
        else:
            add_split(state, value, fields)

    return add


def _brace_fields(word: Word, tokens: list[str]) -> Fields:
    parts = word.parts
    plain = all(type(part) is Literal for part in parts) and not _MORE_THAN_BRACES.search(word.source)
    kept: list[Fields] = []

    def add(state: State, fields: list[str]) -> None:
        if "braceexpand" not in state.options:
            _parts_fields(parts)(state, fields)
        elif plain:
            fields += filter(None, braces.expand(tokens, state.budget))
        elif kept:
            add_each(state, kept, fields)
        else:
            texts = braces.expand(tokens, state.budget)
            each = (_parts_fields(with_tildes(braces.restore(text, parts))) for text in texts)
            if len(texts) <= _MOST_BRACE_WORDS_KEPT:
                kept[:] = each
            add_each(state, kept or each, fields)

    return add


def add_each(state: State, each: Iterable[Fields], fields: list[str]) -> None:
    """Add the fields of many words. The list counts as it grows, and while a later `$(…)` waits."""
    budget, size, held = state.budget, 0, 0
    try:
        for count, add in enumerate(each, 1):
            start = len(fields)
            add(state, fields)
            size += text_size(fields[-1]) + SLOT_COST if len(fields) == start + 1 else words_size(fields[start:])
            if size > _LARGE_TEXT:
                held = budget.hold_up_to(size, held)
            if not count % 64:
                budget.checkpoint()
    finally:
        budget.held -= held


def compile_list(words: Sequence[Word | Fields]) -> Callable[[State], list[str]]:
    """The fields of several words, some of which may be compiled already."""
    head: list[str] = []
    steps: list[tuple[Fields, list[str]]] = []
    may_wait = False
    for word in paced(words):
        constant = constant_field(word) if type(word) is Word else None
        if constant is None:
            may_wait = may_wait or (bool(steps) and isinstance(word, Word) and may_run_commands(word))
            steps.append((compile_fields(word) if isinstance(word, Word) else word, []))
        else:
            (steps[-1][1] if steps else head).append(constant)
    if may_wait or len(steps) > _MOST_UNCHARGED_WORDS:
        each = [_followed_by(add, tail) if tail else add for add, tail in steps]
        steps = [(lambda state, fields: add_each(state, each, fields), [])]

    def expand(state: State) -> list[str]:
        fields = head.copy()
        for add, tail in steps:
            add(state, fields)
            fields += tail
        return fields

    return expand


def _followed_by(add: Fields, tail: list[str]) -> Fields:
    def add_both(state: State, fields: list[str]) -> None:
        add(state, fields)
        fields += tail

    return add_both
