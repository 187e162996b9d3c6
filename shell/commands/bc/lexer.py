"""Splits bc's input into tokens, reading no further than the line that is needed."""

import re
from collections.abc import Iterator

from shell.budget import Budget
from shell.costs import STRING_COST
from shell.streams import Stream

_DIGITS = r"(?>[0-9A-Z]++|\\\n)*+"
#: `paste -sd+` makes long sums. After `1+`, a run of this many terms or more is one token, which is added up at once.
FEWEST_TERMS = 24
_TERM = r"[0-9]{1,40}+(?>\.[0-9]{1,40}+)?+"
_TOKEN = re.compile(
    rf"""(?>[ \t]++|\\\n|\#[^\n]*+|/\*.*?\*/)*+
    ( (?<=[0-9]\+){_TERM}(?>\+{_TERM}(?=[-+\n])){{{FEWEST_TERMS - 1},1000}}+
    | [0-9A-Z]{_DIGITS}(?:\.{_DIGITS})? | \.{_DIGITS} | [a-z][a-z0-9_]*+
    | "[^"]*+"? | /\*.* | [-+*/%^<>=!]= | \+\+ | -- | && | \|\| | . | \Z )""",
    re.DOTALL | re.VERBOSE,
)
#: The token at the end of input.
END = ""


class Lexer:
    def __init__(self, stream: Stream, budget: Budget) -> None:
        self.stream = stream
        self.budget = budget
        #: How many lines have been read.
        self.line = 0
        #: Whether the text in hand may run on past the next newline token.
        self.has_more_lines = False
        self._size = 0

    def memory_size(self) -> int:
        return self._size

    def tokens(self) -> Iterator[str]:
        """A string or comment that is never closed comes as its opening mark alone."""
        text = self._read_through("")
        while text:
            unclosed, self.has_more_lines = "", text.find("\n", 0, -1) >= 0
            for match in _TOKEN.finditer(text):
                token = match[1]
                if len(token) < 2:
                    if token == '"':
                        unclosed = token
                    elif token:
                        yield token
                elif token[0] == '"' and token[-1] == '"':
                    yield token
                elif token.startswith(('"', "/*")):
                    unclosed = token
                else:
                    yield token.replace("\\\n", "")
            text = self._read_through('"' if unclosed[:1] == '"' else "*/" if unclosed else "")
            if unclosed and not text:
                yield unclosed[0] if unclosed[0] == '"' else "/*"
            text = text and unclosed + text

    def _read_through(self, mark: str) -> str:
        """Lines up to one that holds `mark`, and on while they end in a backslash."""
        lines = []
        self._size = 0
        while line := self.stream.read_line(self.budget):
            self.line += 1
            lines.append(line)
            self.budget.charge(len(line) + STRING_COST)
            self._size += len(line) + STRING_COST
            if not self.line % 64:
                self.budget.checkpoint()
            if mark in line:
                mark = ""
                if not line.endswith("\\\n"):
                    break
        return "".join(lines)
