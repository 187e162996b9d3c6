"""Redirections, compiled to closures that change a process's descriptors and note how to undo that."""

from __future__ import annotations

import errno
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

from shell.budget import Budget
from shell.costs import text_size
from shell.errors import describe
from shell.expand import references, words
from shell.failures import Veto
from shell.fs import File, OpenMode, Symlink
from shell.interp import failing
from shell.interp.control import Exit, Return
from shell.sharing.pacing import keep_pace
from shell.state.shell import State
from shell.streams import Stream, Text, os_error
from shell.syntax import nodes

if TYPE_CHECKING:
    from shell.interp.processes import Process

#: Each changed descriptor with the stream that it had, whose reference is kept here meanwhile.
Undo: TypeAlias = list[tuple[int, Stream | None]]
Redirect: TypeAlias = Callable[["Process", Undo], None]
#: Puts a stream, or None to close, where a redirection says.
Place: TypeAlias = Callable[["Process", Undo, Stream | None], None]

_MODES: dict[str, OpenMode] = {"<": "r", ">": "w", ">|": "w", ">>": "a", "<>": "r+", "&>": "w", "&>>": "a"}
_FIRST_NAMED_DESCRIPTOR = 10
_MOST_DESCRIPTORS = 1024
_MAY_ASSIGN = re.compile(r"\$\(\(|\$\[|\$\{\w+[:=[]")


class _OpenDirectory(Stream):
    """A directory can be opened, though not read."""

    __slots__ = ()

    def fill(self) -> str:
        raise os_error(errno.EISDIR)


_LARGE_DOCUMENT = 4096


class _LargeDocument(Text):
    """Counts against memory for as long as it is open, even while another redirection hides it."""

    __slots__ = ("holding",)

    def __init__(self, text: str, budget: Budget) -> None:
        super().__init__(text)
        self.holding = budget.holding()
        self.holding.hold(text_size(text))

    def close(self) -> None:
        self.holding.__exit__()


def may_change_shell(node: nodes.Redirect) -> bool:
    """Whether making this redirection can have an effect that `restore` does not undo."""
    return isinstance(node.descriptor, str) or _moves(node) or _MAY_ASSIGN.search(node.target.source) is not None


def _moves(node: nodes.Redirect) -> bool:
    """`3>&4-`."""
    return node.operator in ("<&", ">&") and node.target.source.endswith("-") and node.target.source != "-"


def reads_stdin(redirects: list[nodes.Redirect]) -> bool:
    return any(r.descriptor == 0 or (r.descriptor is None and r.operator[0] == "<") for r in redirects)


def apply(process: Process, redirects: list[Redirect], undo: Undo) -> bool:
    """Says whether all of them worked. Either way, pass `undo` to `restore`, `abort` or `keep`."""
    try:
        for redirect in redirects:
            redirect(process, undo)
    except OSError as error:
        process.report(describe(error))
        return False
    return True


def restore(process: Process, undo: Undo) -> None:
    for number, stream in reversed(undo):
        current = process.descriptors.pop(number, None)
        if stream is not None:
            process.descriptors[number] = stream
        if current is not None:
            current.release()


def ended(process: Process, undo: Undo, status: int) -> int:
    """Call before `restore` with the command's status, which bears on whether its stdout replaces a lasting file."""
    if status and (veto := _own_veto(process, undo)) is not None:
        veto.command_ended_badly()
    return status


def _own_veto(process: Process, undo: Undo) -> Veto | None:
    stdout = process.descriptors[1]
    holders = sum(process.descriptors.get(number) is stdout for number, _ in undo)
    return stdout.veto if holders >= stdout.references else None


def abort(process: Process, undo: Undo, cause: BaseException) -> None:
    """`restore`, when an exception is ending the command."""
    if isinstance(cause, Exit | Return):
        ended(process, undo, cause.args[0])
    while undo:
        last = undo.pop()
        if (current := process.descriptors.get(last[0])) is not None:
            current.abort(cause)
        restore(process, [last])


def keep(process: Process, undo: Undo) -> None:
    """Make the changes last, as `exec` does."""
    if (veto := _own_veto(process, undo)) is not None:
        veto.since = None
    while undo:
        if (stream := undo.pop()[1]) is not None:
            stream.release()


def compile_redirect(node: nodes.Redirect) -> Redirect:
    keep_pace()
    operator = node.operator
    place = _placer(node.descriptor, 0 if operator[0] == "<" else 1)
    if operator in ("<<", "<<<"):
        return _document(words.compile_text(node.target), "\n" if operator == "<<<" else "", place)
    target = _one_field(node.target)
    if operator in ("<&", ">&"):
        return _duplicate(node, target, place)
    if operator[0] == "&":
        return lambda process, undo: _both_outputs(process, undo, _open_stdout(process, target(process), operator))
    if operator[0] == ">" and node.descriptor in (None, 1):
        return lambda process, undo: place(process, undo, _open_stdout(process, target(process), operator))
    return lambda process, undo: place(process, undo, _open(process, target(process), operator))


def _document(text: words.Text, ending: str, place: Place) -> Redirect:
    def run(process: Process, undo: Undo) -> None:
        body = text(process) + ending
        if len(body) < _LARGE_DOCUMENT:
            place(process, undo, Text(body))
            return
        with _LargeDocument(body, process.budget) as stream:
            place(process, undo, stream)

    return run


def _one_field(word: nodes.Word) -> words.Text:
    constant = words.constant_field(word)
    if constant is not None:
        return lambda _: constant
    expand = words.compile_list([word])

    def target(process: State) -> str:
        fields = expand(process)
        if len(fields) != 1:
            raise OSError(errno.EINVAL, "ambiguous redirect", word.source)
        return fields[0]

    return target


def _open(process: Process, name: str, operator: str) -> Stream:
    if "noclobber" in process.options and operator in (">", "&>") and _would_clobber(process, name):
        raise OSError(errno.EEXIST, "cannot overwrite existing file", name)
    try:
        return process.open(name, _MODES[operator])
    except OSError as error:
        if error.errno == errno.EISDIR and operator == "<":
            return _OpenDirectory()
        raise OSError(error.errno, error.strerror, name) from None


def _open_stdout(process: Process, name: str, operator: str) -> Stream:
    stream = _open(process, name, operator)
    if stream.veto is not None and not stream.references:
        command, mark = process.extras.began or (None, None)
        stream.veto.since = mark if mark is not None and command is process.command else failing.now(process)
    return stream


def _would_clobber(process: Process, name: str) -> bool:
    path = process.path(name)
    return isinstance(process.fs.find(path) or process.fs.find(path, follow=False), File | Symlink)


def _both_outputs(process: Process, undo: Undo, stream: Stream) -> None:
    undo += [(number, process.replace_descriptor(number, stream)) for number in (1, 2)]


def _placer(descriptor: int | str | None, default: int) -> Place:
    if not isinstance(descriptor, str):
        number = default if descriptor is None else descriptor

        def place(process: Process, undo: Undo, stream: Stream | None) -> None:
            if number >= _MOST_DESCRIPTORS:
                raise os_error(errno.EBADF, str(number))
            undo.append((number, process.replace_descriptor(number, stream)))

        return place

    def place_named(process: Process, _: Undo, stream: Stream | None) -> None:
        if stream is None:
            process.set_descriptor(_number(references.scalar(process, descriptor) or "", descriptor), None)
            return
        free = next(
            (n for n in range(_FIRST_NAMED_DESCRIPTOR, _MOST_DESCRIPTORS) if n not in process.descriptors), None
        )
        with stream:
            if free is None:
                raise os_error(errno.EMFILE, descriptor)
            try:
                references.assign_reference(process, descriptor, str(free))
            except references.AssignmentError as error:
                raise OSError(errno.EINVAL, error.message) from None
            process.set_descriptor(free, stream)

    return place_named


def _number(text: str, shown: str) -> int:
    if not (text.isdigit() and text.isascii() and len(text) < 10):
        raise OSError(errno.EINVAL, "ambiguous redirect", shown)
    return int(text)


def _duplicate(node: nodes.Redirect, target: words.Text, place: Place) -> Redirect:
    moves = _moves(node)
    own = int(node.operator == ">&") if node.descriptor is None else node.descriptor

    def run(process: Process, undo: Undo) -> None:
        text = target(process)
        if text == "-":
            place(process, undo, None)
            return
        digits = text.removesuffix("-") if moves else text
        if not digits.isdigit() and node.operator == ">&" and own == 1:
            _both_outputs(process, undo, _open_stdout(process, text, "&>"))
            return
        number = _number(digits, node.target.source)
        stream = process.descriptors.get(number)
        if number == own:
            return
        if stream is None or type(stream) is Stream:
            raise os_error(errno.EBADF, digits)
        place(process, undo, stream)
        if moves:
            process.set_descriptor(number, None)

    return run
