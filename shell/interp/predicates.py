"""The operators that `test` and `[[ ]]` share."""

import operator
from collections.abc import Callable

from shell.expand import references
from shell.fs import Device, Directory, File, Node, Symlink
from shell.fs.nodes import OpenFile
from shell.state.settings import SET_OPTIONS
from shell.state.shell import State
from shell.state.variables import NameRef
from shell.streams import Null


class _Pipe(Node):
    """What `/dev/fd/N` leads to for a pipe or a here-document."""


def _node(state: State, name: str, *, follow: bool = True) -> Node | None:
    stream = state.descriptor_at(name)
    if stream is None:
        return state.fs.find(state.path(name), follow=follow)
    if isinstance(stream, OpenFile):
        return stream.file
    return Device(Null) if isinstance(stream, Null) else _Pipe(0o600)


def _file_test(test: Callable[[Node], object]) -> Callable[[State, str], bool]:
    return lambda state, name: (node := _node(state, name)) is not None and bool(test(node))


def _has_mode(bits: int) -> Callable[[State, str], bool]:
    return _file_test(lambda node: node.mode & bits)


def _is_link(state: State, name: str) -> bool:
    return isinstance(_node(state, name, follow=False), Symlink)


def _newer(state: State, left: str, right: str) -> bool:
    first, second = _node(state, left), _node(state, right)
    return first is not None and (second is None or first.mtime(state.clock) > second.mtime(state.clock))


def _same_file(state: State, left: str, right: str) -> bool:
    first, second = _node(state, left), _node(state, right)
    if first is None or second is None:
        return False
    return first is second or state.fs.real_path(state.path(left)) == state.fs.real_path(state.path(right))


UNARY: dict[str, Callable[[State, str], bool]] = {
    "-n": lambda _, text: text != "",
    "-z": lambda _, text: text == "",
    "-v": references.is_set,
    "-R": lambda state, name: isinstance(state.variables.values.get(name), NameRef),
    "-o": lambda state, name: name in state.options and name in SET_OPTIONS,
    "-f": _file_test(lambda node: isinstance(node, File)),
    "-d": _file_test(lambda node: isinstance(node, Directory)),
    "-c": _file_test(lambda node: isinstance(node, Device)),
    "-p": _file_test(lambda node: isinstance(node, _Pipe)),
    "-s": _file_test(lambda node: node.size()),
    "-h": _is_link,
    "-L": _is_link,
    "-r": _has_mode(0o400),
    "-w": _has_mode(0o200),
    "-x": _has_mode(0o100),
    "-u": _has_mode(0o4000),
    "-g": _has_mode(0o2000),
    "-k": _has_mode(0o1000),
    **dict.fromkeys(("-a", "-e", "-O", "-G"), _file_test(lambda _: True)),
    # There are no terminals, block devices, sockets or access times.
    **dict.fromkeys(("-t", "-b", "-S", "-N"), lambda _, name: False),
}

BINARY: dict[str, Callable[[State, str, str], bool]] = {
    "<": lambda _, left, right: left < right,
    ">": lambda _, left, right: left > right,
    "-nt": _newer,
    "-ot": lambda state, left, right: _newer(state, right, left),
    "-ef": _same_file,
}

NUMERIC: dict[str, Callable[[int, int], bool]] = {
    "-eq": operator.eq,
    "-ne": operator.ne,
    "-lt": operator.lt,
    "-le": operator.le,
    "-gt": operator.gt,
    "-ge": operator.ge,
}
