"""POSIX basic and extended regular expressions, with the extensions of GNU's tools and of gawk."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from shell.sharing.pacing import keep_pace
from shell.text.cursor import Cursor
from shell.text.dialects.native import (
    MAX_NESTING,
    MAX_REPEAT,
    TOO_BIG,
    PatternError,
    Translation,
    escape_native,
    small_number,
)

_BLANK = r" \t\u1680\u2000-\u2006\u2008-\u200a\u205f\u3000"
_SPACE = rf"{_BLANK}\n\v\f\r\u2028\u2029"
_CLASSES = {name: f"[:{name}:]" for name in ("alpha", "alnum", "upper", "lower", "punct", "print", "graph", "cntrl")}
_CLASSES |= {"digit": "0-9", "xdigit": "0-9A-Fa-f", "blank": _BLANK, "space": _SPACE}
_WORD_ASSERTIONS = {"<": r"\m", ">": r"\M", "b": r"\b", "B": r"\B"}
_CONTROLS = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_NUMERIC_ESCAPE = re.compile(r"([0-7]{1,3})|x([0-9A-Fa-f]{1,2})")
_INTERVAL = re.compile(r"([0-9]*)(,?)([0-9]*)(\\?\})")
_BARE_CLASS = re.compile(r":++[^-\[]++(?<=:)")
_REPEATS: dict[str, tuple[int, int | None]] = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_UNMATCHED_BRACKET = "Unmatched [, [^, [:, [., or [="
_NOTHING_TO_REPEAT = "Invalid preceding regular expression"


class BareClassError(PatternError):
    """`[:space:]` was written for `[[:space:]]`."""


class Syntax(NamedTuple):
    """How one program reads its patterns."""

    extended: bool = False
    #: A stray `{`, or a repeat with nothing before it, is not an error.
    lenient: bool = False
    #: C escapes, in brackets too; `\y` for `\b`; no back-references.
    awk: bool = False
    #: A stray `)` is an error.
    balanced: bool = False
    #: `[:space:]` without outer brackets is an error.
    checks_classes: bool = False


class _Piece(NamedTuple):
    """A part of a pattern, already translated."""

    source: str
    literal: str | None = None
    nullable: bool = False
    #: Whether it is exactly one character wide.
    single: bool = False
    repeated: bool = False
    #: For a repeat of one character: the fewest that it accepts, as a pattern.
    shortest: str | None = None
    assertion: bool = False


@dataclass
class _Group:
    number: int
    branches: list[list[_Piece]] = field(default_factory=lambda: [[]])

    def source(self) -> str:
        return "|".join("".join(piece.source for piece in branch) for branch in self.branches)

    def nullable(self) -> bool:
        return any(all(piece.nullable for piece in branch) for branch in self.branches)

    def has_one_way(self) -> bool:
        """Whether at most one branch can match at any place."""
        if len(self.branches) == 1:
            return True
        texts = sorted((_literal_of(branch) or "").lower() for branch in self.branches)
        return not any(map(str.startswith, texts[1:], texts))


def translate(source: str, syntax: Syntax, *, multiline: bool = False, by_line: bool = False) -> Translation:
    """With `by_line`, the result treats each line of a text as if it were the whole text."""
    return _Translator(source, syntax, multiline or by_line, by_line).translate()


class _Translator(Cursor):
    def __init__(self, text: str, syntax: Syntax, multiline: bool, by_line: bool) -> None:
        super().__init__(text)
        self.syntax = syntax
        self.multiline = multiline
        self.by_line = by_line
        self.any_character = "." if multiline else "(?s:.)"
        self.open = [_Group(0)]
        self.group_count = 0
        self.ambiguous = False
        #: Whether a repeat of varying length has been read.
        self.varies = False

    @property
    def branch(self) -> list[_Piece]:
        return self.open[-1].branches[-1]

    def translate(self) -> Translation:
        while self.position < len(self.text):
            keep_pace()
            self._read_token()
        if len(self.open) > 1:
            raise PatternError("Unmatched ( or \\(")
        whole, pieces = self.open[0], self.branch
        core = "|".join(map(_core_of, whole.branches))
        ambiguous, anchored, literal = self.ambiguous or not whole.has_one_way(), False, None
        if len(whole.branches) == 1 and pieces:
            literal = _literal_of(pieces)
            start, end, anything = self._anchor("^"), self._anchor("$"), f"{self.any_character}*"
            if self.by_line and pieces[0].source == anything:
                pieces.insert(0, start)
            if self.by_line == self.multiline:
                anchored = pieces[0] == start or pieces[-1] == end
                # No match can be longer than one that reaches the end.
                ambiguous &= pieces[-1].source not in (end.source, anything)
        trailing = self.by_line and anchored and len(pieces) == 2 and pieces[0].shortest is not None
        return Translation(
            whole.source(), literal, ambiguous, whole.nullable(), core, anchored, self.by_line, trailing=trailing
        )

    def _read_token(self) -> None:
        char = self._take()
        escaped = char == "\\"
        if escaped and not (char := self._take()):
            raise PatternError("Trailing backslash")
        if char in "(){|+?" and escaped != self.syntax.extended:
            self._read_operator(char)
        elif escaped:
            self.branch.append(self._read_escape(char))
        elif char == "*":
            self._read_operator(char)
        elif char == "[":
            self.branch.append(self._read_bracket())
        elif char == ".":
            self.branch.append(_Piece(self.any_character, single=True))
        elif char in "^$" and self._is_anchor(char):
            self.branch.append(self._anchor(char))
        else:
            self.branch.append(self._character(char))

    def _is_anchor(self, char: str) -> bool:
        if self.syntax.extended:
            return True
        if char == "^":
            return not self.branch
        return self.position == len(self.text) or self.text.startswith(("\\)", "\\|"), self.position)

    def _anchor(self, char: str) -> _Piece:
        if self.multiline:
            return _assertion(f"(?m:{char})")
        return _assertion(r"\A" if char == "^" else r"\Z")

    def _character(self, char: str) -> _Piece:
        if char == "\n" and self.by_line:
            return _Piece("(?!)")
        return _Piece(escape_native(char), char, single=True)

    def _set(self, members: str, *, negated: bool = False, has_newline: bool = False) -> _Piece:
        if negated:
            return _Piece(f"[^{members}\\n]" if self.by_line else f"[^{members}]", single=True)
        if has_newline and self.by_line:
            return _Piece(f"(?:(?!\\n)[{members}])", single=True)
        return _Piece(f"[{members}]", single=True)

    def _read_operator(self, char: str) -> None:
        if char == "(":
            self.group_count += 1
            self.open.append(_Group(self.group_count))
            if len(self.open) > MAX_NESTING:
                raise PatternError(TOO_BIG)
        elif char == ")":
            self._close_group()
        elif char == "|":
            self.open[-1].branches.append([])
        elif bounds := self._read_interval() if char == "{" else _REPEATS[char]:
            self._repeat(char, *bounds)
        else:
            self.branch.append(self._character(char))

    def _close_group(self) -> None:
        if len(self.open) > 1:
            group = self.open.pop()
            self.ambiguous |= not group.has_one_way() or (self.varies and len(group.branches) > 1)
            self.branch.append(_Piece(f"({group.source()})", nullable=group.nullable()))
        elif self.syntax.balanced or not self.syntax.extended:
            raise PatternError("Unmatched ) or \\)")
        else:
            self.branch.append(self._character(")"))

    def _read_interval(self) -> tuple[int, int | None] | None:
        """The bounds after a `{`, or None where it stands for itself."""
        syntax = self.syntax
        closer = "}" if syntax.extended else "\\}"
        if syntax.lenient and (syntax.awk or not syntax.extended) and self._nothing_to_repeat():
            return None
        found = _INTERVAL.match(self.text, self.position)
        if not found or found[4] != closer:
            if syntax.lenient and syntax.extended:
                return None
            closed = self.text.find(closer, self.position) >= 0
            raise PatternError("Invalid content of \\{\\}" if closed else "Unmatched \\{")
        least = small_number(found[1] or "0")
        most = small_number(found[3]) if found[3] else None if found[2] else least
        if not (found[1] or found[2]) or (most is not None and most < least):
            if syntax.lenient and self._nothing_to_repeat():
                return None
            raise PatternError("Invalid content of \\{\\}")
        if max(least, most or 0) > MAX_REPEAT:
            raise PatternError(TOO_BIG)
        self.position = found.end()
        return least, most

    def _nothing_to_repeat(self) -> bool:
        return not self.branch or self.branch[-1].assertion

    def _repeat(self, operator: str, least: int, most: int | None) -> None:
        syntax = self.syntax
        if self._nothing_to_repeat():
            if operator != "{" and (syntax.awk or not syntax.extended):
                self.branch.append(self._character(operator))
            elif not syntax.lenient:
                raise PatternError(_NOTHING_TO_REPEAT)
            elif self.branch and not least:
                self.branch.pop()
            return
        piece = self.branch.pop()
        if piece.repeated and operator in "*{" and not (syntax.extended or syntax.lenient):
            raise PatternError(_NOTHING_TO_REPEAT)
        # Greedy repeats of single characters find the longest match by themselves; those of groups may not.
        self.ambiguous |= not piece.single and least != most
        self.varies |= least != most
        body = f"(?:{piece.source})" if piece.repeated else piece.source
        if body.startswith("(?:" * MAX_NESTING):
            raise PatternError(TOO_BIG)
        suffix = operator if operator != "{" else f"{{{least},{'' if most is None else most}}}"
        shortest = None if not piece.single else f"{body}{{{least}}}" if least > 1 else body * least
        self.branch.append(
            _Piece(body + suffix, nullable=piece.nullable or not least, repeated=True, shortest=shortest)
        )

    def _read_escape(self, char: str) -> _Piece:
        if self.syntax.awk:
            if (decoded := self._read_c_escape(char)) is not None:
                return self._character(decoded)
            char = "b" if char == "y" else char
        elif char in "123456789":
            return self._back_reference(int(char))
        if char in _WORD_ASSERTIONS:
            return _assertion(_WORD_ASSERTIONS[char])
        if char in "`'":
            start = char == "`"
            return self._anchor("^" if start else "$") if self.by_line else _assertion(r"\A" if start else r"\Z")
        if char in "wW":
            return self._set(r"\w", negated=char == "W")
        if char in "sS":
            return self._set(_SPACE.replace(r"\n", "") if self.by_line else _SPACE, negated=char == "S")
        return self._character(char)

    def _back_reference(self, number: int) -> _Piece:
        if number > self.group_count or any(group.number == number for group in self.open):
            raise PatternError("Invalid back reference")
        self.ambiguous = True
        return _Piece(f"\\g<{number}>", nullable=True)

    def _read_c_escape(self, char: str) -> str | None:
        number = _NUMERIC_ESCAPE.match(self.text, self.position - 1)
        if not number:
            return _CONTROLS.get(char)
        self.position = number.end()
        code = int(number[1], 8) & 0xFF if number[1] else int(number[2], 16)
        return bytes([code]).decode("utf-8", "surrogateescape")

    def _read_bracket(self) -> _Piece:
        negated = self._skip("^")
        start = self.position
        members: list[str] = []
        has_newline = False
        while not (members and self._skip("]")):
            if self._skip("[:"):
                name = self._read_name(":]")
                if name not in _CLASSES:
                    raise PatternError("Invalid character class name")
                members.append(_CLASSES[name].replace(r"\n", "") if self.by_line else _CLASSES[name])
                has_newline |= name == "cntrl"
            else:
                low = high = self._read_member()
                if self._at_range():
                    self.position += 1
                    if self.text.startswith("[:", self.position) or (high := self._read_member()) < low:
                        raise PatternError("Invalid range end")
                members.append(escape_native(low) if low == high else f"{escape_native(low)}-{escape_native(high)}")
                has_newline |= low <= "\n" <= high
            if self._at_range():
                raise PatternError("Invalid range end")
        if self.syntax.checks_classes and _BARE_CLASS.fullmatch(self.text, start, self.position - 1):
            raise BareClassError("character class syntax is [[:space:]], not [:space:]")
        if negated and self.multiline:
            members.append(r"\n")
        return self._set("".join(members), negated=negated, has_newline=has_newline)

    def _at_range(self) -> bool:
        ahead = self.text[self.position : self.position + 2]
        return len(ahead) == 2 and ahead[0] == "-" and ahead[1] != "]"

    def _read_member(self) -> str:
        for mark in ".=":
            if self._skip(f"[{mark}"):
                if len(name := self._read_name(f"{mark}]")) != 1:
                    raise PatternError("Invalid collation character")
                return name
        char = self._take()
        if char == "\\" and self.syntax.awk and (char := self._take()):
            char = self._read_c_escape(char) or char
        if not char:
            raise PatternError(_UNMATCHED_BRACKET)
        return char

    def _read_name(self, closer: str) -> str:
        end = self.text.find(closer, self.position)
        if end < 0:
            raise PatternError(_UNMATCHED_BRACKET)
        name, self.position = self.text[self.position : end], end + len(closer)
        return name


def _assertion(source: str) -> _Piece:
    return _Piece(source, nullable=True, assertion=True)


def _literal_of(branch: list[_Piece]) -> str | None:
    text = "".join(piece.literal or "" for piece in branch)
    return text if len(text) == len(branch) else None


def _core_of(branch: list[_Piece]) -> str:
    sources = [piece.source for piece in branch]
    for end in (0, -1):
        if branch and (shortest := branch[end].shortest) is not None:
            sources[end] = shortest
    return "".join(sources)
