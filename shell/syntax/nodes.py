"""The syntax tree. Word parts keep their quoting as data. Nodes are never changed once the parse ends."""

from __future__ import annotations

from typing import TypeAlias

from shell.syntax.records import node

# Words


@node
class Literal:
    """Unquoted text, in which braces, tildes and glob characters are live. Never next to another `Literal`."""

    text: str


@node
class Quoted:
    """Text that stands for itself: `'a b'`, `\\*`, a decoded `$'\\n'`, or the plain text within double quotes."""

    text: str


@node
class DoubleQuoted:
    """Double quotes around at least one expansion. Without one, the parser gives a `Quoted`."""

    parts: list[Part]


@node
class Subscript:
    """What stands between the brackets of `a[…]`. Only at run time is it known to be a key or a sum."""

    source: str
    word: Word


@node
class Parameter:
    """`$x`, `$1`, `$@`, or any `${…}`.

    `prefix` is "", `#` (length) or `!` (indirection; keys with a subscript of `@` or `*`).

    | operator | operands |
    |---|---|
    | "" | none |
    | `-` `:-` `=` `:=` `+` `:+` `?` `:?` | the word |
    | `#` `##` `%` `%%` `^` `^^` `,` `,,` `~` `~~` | the pattern |
    | `/` `//` `/#` `/%` | the pattern, then the replacement if there is a second slash |
    | `:` | the offset, then the length if there is one, both as arithmetic text |
    | `@Q`, `@U` and so on | none |
    | `*` `@` (only with the prefix `!`: names that start with `name`) | none |

    Plain text in an operand is `Literal` even when the whole expansion is in double quotes.
    """

    name: str
    subscript: Subscript | None = None
    prefix: str = ""
    operator: str = ""
    operands: tuple[Word, ...] = ()
    #: False for `$x`, whose name brace expansion can lengthen: `$x{a,b}`.
    braced: bool = True


@node
class BadSubstitution:
    """A `${…}` that makes no sense. bash complains only when it is expanded."""

    source: str


@node
class CommandSubstitution:
    body: Command


@node
class ProcessSubstitution:
    #: `<` or `>`.
    direction: str
    body: Command


@node
class ArithmeticExpansion:
    """`$((…))`. Arithmetic text is a word read as if in double quotes; it is parsed once expanded."""

    text: Word


Part: TypeAlias = (
    "Literal | Quoted | DoubleQuoted | Parameter | BadSubstitution"
    " | CommandSubstitution | ProcessSubstitution | ArithmeticExpansion"
)


@node
class Word:
    parts: list[Part]
    source: str


@node
class ArrayItem:
    """`value`, `[key]=value` or `[key]+=value` inside `( )`."""

    key: Subscript | None
    value: Word
    append: bool = False


@node
class Assignment:
    name: str
    subscript: Subscript | None
    append: bool
    value: Word | list[ArrayItem]
    source: str


@node
class Redirect:
    """`operator` is one of `< > >> >| <> <& >& &> &>> <<< <<`; `<<-` is `<<` with the tabs already gone.

    For `<<` the target is the here-document's body, as one `Quoted` or `DoubleQuoted` part. For `>&-` it is `-`.
    """

    operator: str
    target: Word
    #: The number before the operator, the name in `{name}>file`, or None.
    descriptor: int | str | None
    #: For `<<`: the delimiter as it was written.
    delimiter: str = ""
    #: For `<<`: whether it was written `<<-`.
    strips_tabs: bool = False


# Conditions, inside `[[ ]]`


@node
class UnaryTest:
    """A lone word is `-n word`."""

    operator: str
    operand: Word


@node
class BinaryTest:
    operator: str
    left: Word
    right: Word


@node
class NotTest:
    operand: Test
    #: Written `!(…)` with no blank. Under `extglob` that is one word, and so always true.
    looks_like_pattern: bool = False


@node
class LogicalTest:
    """Two or more tests joined by `&&`, or by `||`."""

    operator: str
    operands: list[Test]


Test: TypeAlias = "UnaryTest | BinaryTest | NotTest | LogicalTest"

# Commands


@node
class Simple:
    """Among the words, only the arguments of declare, typeset, local, export and readonly can be assignments."""

    assignments: list[Assignment]
    words: list[Word | Assignment]
    redirects: list[Redirect]
    line: int


@node
class Pipeline:
    """Only for two or more stages, or with `!` or `time`. `a |& b` is `a 2>&1 | b`. A lone `!` has no stages."""

    stages: list[Command]
    negated: bool = False
    #: "", `time` or `time -p`.
    timed: str = ""


@node
class AndOr:
    """`first && b || c`, with each later command after its operator."""

    first: Command
    rest: list[tuple[str, Command]]


@node
class Background:
    command: Command


@node
class Sequence:
    """Commands one after another: none, or two or more."""

    commands: list[Command]


@node
class Group:
    body: Command


@node
class Subshell:
    body: Command
    line: int


@node
class If:
    #: The condition and body of the `if` and of each `elif`.
    branches: list[tuple[Command, Command]]
    otherwise: Command | None


@node
class While:
    condition: Command
    body: Command
    until: bool


@node
class For:
    name: str
    #: None when there is no `in`.
    words: list[Word] | None
    body: Command
    line: int


@node
class ArithmeticFor:
    start: Word
    condition: Word
    update: Word
    body: Command
    line: int


@node
class CaseClause:
    patterns: list[Word]
    body: Command
    #: `;;`, `;&` or `;;&`.
    terminator: str


@node
class Case:
    subject: Word
    clauses: list[CaseClause]
    line: int


@node
class ArithmeticCommand:
    text: Word
    line: int


@node
class Conditional:
    test: Test
    line: int


@node
class FunctionDefinition:
    name: str
    body: Command
    line: int


@node
class Redirected:
    """A compound command with redirections."""

    command: Command
    redirects: list[Redirect]
    line: int


@node
class Unsupported:
    """`select` or `coproc`: valid bash that this shell leaves out."""

    keyword: str
    line: int


Command: TypeAlias = (
    "Simple | Pipeline | AndOr | Background | Sequence | Group | Subshell | If | While | For | ArithmeticFor"
    " | Case | ArithmeticCommand | Conditional | FunctionDefinition | Redirected | Unsupported"
)


@node
class Script:
    """A parsed script."""

    #: One for each top-level line, as bash reads them: `a; b` is one, and so is a whole `if`.
    commands: list[Command]
    #: The text that was parsed.
    source: str
    #: What bash would warn of and then accept: a here-document that no delimiter ends.
    warnings: tuple[str, ...] = ()
    #: The complaint about an empty `[[ ]]` on the line after `commands`, where bash stops with the status it has.
    final_complaint: str = ""
