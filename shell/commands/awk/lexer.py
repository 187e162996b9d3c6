"""Cuts program text into tokens, one at a time, since only the parser knows whether `/` opens a regex."""

import re

from shell.errors import CommandError
from shell.streams import to_text
from shell.text.single_bytes import join_characters

KEYWORDS = frozenset(
    """BEGIN END BEGINFILE ENDFILE break case continue default delete do else exit for function getline if in next
    nextfile print printf return switch while""".split()  # noqa: SIM905
)
_SYNONYMS = {"func": "function", "**": "^", "**=": "^="}
_TOKEN = re.compile(
    r"""(?>[ \t\r]+|\\\r?\n|\#[^\n]*)*+
    (?:(?P<name>[A-Za-z_]\w*(?:::\w+)?)
      |(?P<number>0[xX][0-9a-fA-F]+|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)
      |(?P<string>"(?>[^"\\\n]++|\\.)*+")
      |(?P<end>\Z)
      |(?P<symbol>\*\*=?|\+\+|--|&&|\|[|&]|>>|!~|[-+*/%^<>=!]=|@\w*|.))""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_REGEX_BODY = re.compile(r"(?>[^/\\\[\n]++|\\.|\[\^?+\]?+(?>\[:[a-z]+:\]|\\.|[^\]\n])*+\])*+(?=/)", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|(.))", re.DOTALL)
_ESCAPED = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v", "\n": ""}


def unescape(text: str) -> str:
    """The value of a string literal's body, or of an assignment on the command line."""
    if "\\" not in text:
        return text
    text = _ESCAPE.sub(_escaped_character, text)
    return join_characters(text)  # "\303\251" is one character


def _escaped_character(escape: re.Match[str]) -> str:
    octal, hexadecimal, letter = escape.groups()
    if letter:
        return _ESCAPED.get(letter, letter)
    return to_text(bytes([int(octal, 8) & 0xFF if octal else int(hexadecimal, 16)]))


class Lexer:
    """`kind` is "name", "number", "string" or "end", or else the keyword or symbol itself."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.kind = self.text = ""
        self.start = self.end = 0
        self.advance()

    def advance(self) -> str:
        """Move to the next token, and give the text of the one passed."""
        passed = self.text
        token = _TOKEN.match(self.source, self.end)
        assert token is not None
        kind = token.lastgroup or ""
        self.start, self.end = token.span(kind)
        self.text = text = _SYNONYMS.get(token[kind], token[kind])
        self.kind = text if kind == "symbol" or text in KEYWORDS else kind
        if text == '"':
            raise self.error("unterminated string")
        if text == "|&" or text.startswith("@"):
            raise self.error(f"`{self.source[self.start : self.start + 2] if text == '@' else text}' is not supported")
        if kind == "name" and "::" in text:
            raise self.error("namespaces are not supported")
        return passed

    def accept(self, kind: str) -> bool:
        if self.kind != kind:
            return False
        self.advance()
        return True

    def expect(self, kind: str) -> str:
        if self.kind != kind:
            raise self.unexpected(f"a {kind}" if kind == "name" else f"`{kind}'")
        return self.advance()

    def skip_newlines(self) -> None:
        while self.kind == "\n":
            self.advance()

    def touches_parenthesis(self) -> bool:
        """`f(x)` is a call, where `f (x)` is a concatenation."""
        return self.source.startswith("(", self.end)

    def read_regex(self) -> str:
        """Take the current `/` or `/=` as the start of a regex, and move past its end."""
        body = _REGEX_BODY.match(self.source, self.start + 1)
        if body is None:
            raise self.error("unterminated regexp")
        self.end = body.end() + 1
        self.advance()
        return body[0].replace("\\\n", "")

    def unexpected(self, wanted: str = "") -> CommandError:
        found = {"end": "end of program", "\n": "newline"}.get(self.kind) or f"`{self.text[:40]}'"
        return self.error(f"syntax error: unexpected {found}{wanted and ', expected '}{wanted}")

    def error(self, message: str) -> CommandError:
        before = self.source[: self.start]
        number = before.count("\n") + 1
        lead = before.rpartition("\n")[2][-60:].replace("\t", " ")
        rest = self.source[self.start : self.start + 60].partition("\n")[0]
        return CommandError(f"line {number}: {message}\n  {lead}{rest}\n  {' ' * len(lead)}^", 1)
