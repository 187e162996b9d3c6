"""Reads simple commands: assignments, words and redirections."""

from shell.lazy_patterns import lazy_pattern
from shell.syntax.heredocs import BLANKS, PendingDocument, skip_blank_lines
from shell.syntax.mistakes import MalformedArray, misplaced_parenthesis, unexpected
from shell.syntax.nodes import ArrayItem, Assignment, Literal, Part, Redirect, Simple, Subscript, Word
from shell.syntax.scanner import Scanner
from shell.syntax.words import NAME, WORD_END, finish_word, merged, read_subscript, read_word

REDIRECTION = rf"(?:(?:[0-9]{{1,9}}|\{{{NAME}\}})?(?:<<[<-]?|[<>]&|>[>|]|<>|[<>](?!\())|&>>?)"
_ASSIGNED = rf"{NAME}(?=\+?=|\[)"
_COMMAND_END = r"(?=[;|)\n#]|&(?!>)|\Z)"
_PLAIN_WORD = rf"""(?!#|{_ASSIGNED})[^\s\\'"$`;&|()<>]++(?:[ \t]++|(?=[;&|)\n]|\Z))"""
_ELEMENT = lazy_pattern(
    rf"[ \t]*+(?:(?P<plain>(?>{_PLAIN_WORD}){{1,200}}+)(?P<last>{_COMMAND_END})?|(?P<end>{_COMMAND_END})"
    rf"|(?P<redirection>{REDIRECTION})|(?P<name>{_ASSIGNED})|(?P<word>))"
)
EMPTY_PARENTHESES = lazy_pattern(r"[ \t]*\([ \t]*\)")
_EQUALS = lazy_pattern(r"\+?=")
_WORD_END = lazy_pattern(WORD_END)
_NOT_A_TARGET = lazy_pattern(rf"#|{WORD_END}|(?:[0-9]+|\{{{NAME}\}})[<>](?!\()")
_NUMBER = lazy_pattern(r"[0-9]")
_DECLARING = frozenset(["declare", "typeset", "local", "export", "readonly"])
_TAKING_PARENTHESES = frozenset(["eval", "let", "alias"])


def read_simple_command(scanner: Scanner) -> Simple:
    text = scanner.text
    assignments: list[Assignment] = []
    words: list[Word | Assignment] = []
    redirects: list[Redirect] = []
    start = scanner.pos
    while True:
        if scanner.pos > scanner.check_at:
            scanner.checkpoint()
        found = _ELEMENT.match(text, scanner.pos)
        assert found is not None
        scanner.pos = found.end()
        kind = found.lastgroup
        if kind == "last" or kind == "plain":
            for plain in found["plain"].split():
                words.append(Word([Literal(plain)], plain))
            if kind == "last":
                break
        elif kind == "end":
            break
        elif kind == "word":
            word = read_word(scanner)
            if word.parts:
                words.append(word)
            elif len(words) == 1 and not (assignments or redirects) and EMPTY_PARENTHESES.match(text, scanner.pos):
                break
            else:
                raise misplaced_parenthesis(scanner, start, len(words))
        elif kind == "redirection":
            redirects.append(read_redirection(scanner, found["redirection"]))
        elif words:
            words.append(_read_named_argument(scanner, found["name"], words))
        elif isinstance(element := _read_assignment(scanner, found["name"], blanks=True), Assignment):
            assignments.append(element)
        else:
            words.append(element)
    if scanner.cuts or text.find("\n", start, scanner.pos) >= 0:
        start = _recognised_at(text, start, assignments, words)
    return Simple(assignments, words, redirects, scanner.line_at(start))


def _recognised_at(text: str, start: int, assignments: list[Assignment], words: list[Word | Assignment]) -> int:
    """A command's line is where bash knew that it was no function definition: after an assignment, or two words."""
    for element in assignments[:1] or words[:2]:
        start = text.find(element.source, start) + len(element.source)
    return start


def read_redirection(scanner: Scanner, written: str) -> Redirect:
    """From just after an operator, which was `written` with its descriptor."""
    operator = written.rpartition("}")[2].lstrip("0123456789")
    prefix = written[: -len(operator)]
    descriptor = None if not prefix else int(prefix) if prefix.isdigit() else prefix[1:-1]
    scanner.take(BLANKS)
    duplicates = operator.endswith("&")
    if duplicates and scanner.skip("-"):
        return Redirect(operator, Word([Literal("-")], "-"), descriptor)
    # In `2>&1>file` the 1 is a target; in `>1>file` it is the next descriptor.
    if _NOT_A_TARGET.match(scanner.text, scanner.pos) and not (duplicates and _NUMBER.match(scanner.text, scanner.pos)):
        raise unexpected(scanner, scanner.pos, f"`{operator}` needs a word after it")
    target = read_word(scanner)
    if operator not in ("<<", "<<-"):
        return Redirect(operator, target, descriptor)
    redirect = Redirect("<<", target, descriptor, target.source, operator == "<<-")
    scanner.documents.append(PendingDocument(redirect, scanner.line_at(scanner.pos)))
    return redirect


def _read_named_argument(scanner: Scanner, name: str, words: list[Word | Assignment]) -> Word | Assignment:
    """An argument that starts with `name=` or `name[`. What it is depends on the command."""
    start = scanner.pos - len(name)
    command = words[0].source
    if command in _DECLARING:
        return _read_assignment(scanner, name, blanks=False)
    if command in ("builtin", "command"):
        command = next(
            (word.source for word in words[1:4] if word.source not in ("builtin", "command", "-p", "--")), ""
        )
    if command not in _DECLARING and command not in _TAKING_PARENTHESES:
        return finish_word(scanner, start, [Literal(name)])
    element = _read_assignment(scanner, name, blanks=False)
    if isinstance(element, Word) or (command in _DECLARING and isinstance(element.value, list)):
        return element
    parts = _target_parts(name, element.subscript, element.append) + _value_parts(element.value)
    return finish_word(scanner, start, parts)


def _read_assignment(scanner: Scanner, name: str, *, blanks: bool) -> Word | Assignment:
    """From just after the name. `a[1]x` turns out to be a word."""
    start = scanner.pos - len(name)
    target = _read_target(scanner, name, blanks)
    if isinstance(target, Word):
        return target
    value_start = scanner.pos
    value: Word | list[ArrayItem]
    if scanner.skip("("):
        value = read_array_items(scanner)
        if not _WORD_END.match(scanner.text, scanner.pos):  # `x=(1+2)*3` is a string.
            value = finish_word(scanner, value_start, _value_parts(value))
    else:
        value = read_word(scanner)
    return Assignment(name, target[0], target[1], value, scanner.text[start : scanner.pos])


def _read_target(scanner: Scanner, name: str, blanks: bool) -> tuple[Subscript | None, bool] | Word:
    """The subscript and whether `+=` follows it; or the whole word, if it is no assignment after all."""
    start = scanner.pos - len(name)
    subscript, closed = read_subscript(scanner, blanks=blanks) if scanner.skip("[") else (None, True)
    if closed and (equals := scanner.take(_EQUALS)):
        return subscript, equals[0] == "+="
    assert subscript is not None
    parts = [Literal(f"{name}["), *subscript.word.parts]
    return finish_word(scanner, start, [*parts, Literal("]")] if closed else parts)


def read_array_items(scanner: Scanner) -> list[ArrayItem]:
    """From just after the `(` of an array literal to just after its `)`."""
    start = scanner.pos - 1
    items: list[ArrayItem] = []
    while True:
        skip_blank_lines(scanner)
        if scanner.skip(")"):
            return items
        if scanner.pos == len(scanner.text):
            raise scanner.unclosed("(", ")", start)
        target = _read_target(scanner, "", True) if scanner.text[scanner.pos] == "[" else read_word(scanner)
        if not isinstance(target, Word):
            items.append(ArrayItem(target[0], read_word(scanner), target[1]))
        elif target.parts:
            items.append(ArrayItem(None, target))
        else:
            raise unexpected(scanner, scanner.pos, "an array holds words only, so quote it", MalformedArray)


def as_word(node: Assignment | ArrayItem) -> Word:
    """`name=value` or `[key]=value` as the ordinary word that it is once brace expansion has multiplied it."""
    name, subscript = (node.name, node.subscript) if isinstance(node, Assignment) else ("", node.key)
    parts = merged(_target_parts(name, subscript, node.append) + _value_parts(node.value))
    return Word(parts, "".join(part.text for part in parts if isinstance(part, Literal)))


def _target_parts(name: str, subscript: Subscript | None, append: bool) -> list[Part]:
    equals = "+=" if append else "="
    if subscript is None:
        return [Literal(name + equals)]
    return [Literal(f"{name}["), *subscript.word.parts, Literal(f"]{equals}")]


def _value_parts(value: Word | list[ArrayItem]) -> list[Part]:
    """A value as part of an ordinary word."""
    if isinstance(value, Word):
        return value.parts
    parts: list[Part] = [Literal("(")]
    for index, item in enumerate(value):
        if index:
            parts.append(Literal(" "))
        if item.key is not None:
            parts += _target_parts("", item.key, item.append)
        parts += item.value.parts
    return [*parts, Literal(")")]
