"""stat: facts about files."""

from collections.abc import Callable

from shell.commands.helpers.directives import parse_directives
from shell.commands.helpers.identity import USER, USER_ID
from shell.commands.helpers.metadata import BLOCK_SIZE, DEVICE, disk_usage, kind_of, mode_text, time_text
from shell.commands.helpers.trees import Report, quoted, required_operands
from shell.context import Context
from shell.fs import File, Node, Symlink
from shell.options import Options
from shell.text.escapes import decode_format
from shell.text.formats import Spec, format_integer, format_string

_OPTIONS = Options("L|dereference c|format= printf= t|terse")
_TERSE = "%n %s %b %f %u %g %D %i %h 0 0 %X %Y %Z %W %o\n"
_FULL = (
    "  Size: %-10s\tBlocks: %-10b IO Block: %-6o %F\nDevice: 0,%d\tInode: %-11i Links: %h\n"
    "Access: (%04a/%10.10A)  Uid: (%5u/%8U)   Gid: (%5g/%8G)\nAccess: %x\nModify: %y\nChange: %z\n Birth: %w\n"
)
_CONSTANTS: dict[str, int | str] = {"B": 512, "o": BLOCK_SIZE, "d": DEVICE, "D": DEVICE, "m": "/", "C": "?"}
_CONSTANTS |= {"u": USER_ID, "g": USER_ID, "U": USER, "G": USER, "t": 0, "T": 0, "r": 0, "R": 0}
_FACTS: dict[str, Callable[[Node], int | str]] = {
    "a": lambda node: node.mode,
    "A": mode_text,
    "b": lambda node: disk_usage(node) // 512,
    "f": lambda node: kind_of(node).bits | node.mode,
    "F": lambda node: "regular empty file" if isinstance(node, File) and not node.size() else kind_of(node).description,
    "s": lambda node: node.size(),
}
_RADIXES = {"a": "o", "f": "x", "D": "x"}


def run_stat(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    choice = options.last_of("c", "printf")
    format = options.get(choice) or "" if choice else _TERSE if "t" in options else _FULL
    parts = parse_directives(format, r".?", decode_format if choice == "printf" else str)
    with Report(context) as report:
        for name in report.each(required_operands(options)):
            try:
                node = context.fs.stat(context.path(name), follow="L" in options)
            except OSError as error:
                report.cannot("cannot statx", name, error)
                continue
            if format is _FULL:
                report.write(f"  File: {name} -> {node.target}\n" if isinstance(node, Symlink) else f"  File: {name}\n")
            for part in parts:
                report.write(part if isinstance(part, str) else _converted(context, part, name, node))
            report.write("\n" if choice == "c" else "")
    return report.status


def _converted(context: Context, spec: Spec, name: str, node: Node) -> str:
    letter, budget = spec.conversion, context.budget
    if not letter:
        return spec.text
    if letter in "WXYZ":
        digits = min(spec.precision or 0, 9) if not spec.text.endswith(f".{letter}") else 9
        text = time_text(context, f"%s.%{digits}N" if digits else "%s", node.mtime(context.clock))
        return format_string(budget, Spec("s", spec.flags, spec.width), text)
    value = _fact(context, letter, name, node)
    if isinstance(value, str):
        return format_string(budget, spec, value, in_bytes=True)
    return format_integer(budget, Spec(_RADIXES.get(letter, "u"), spec.flags, spec.width, spec.precision), value)


def _fact(context: Context, letter: str, name: str, node: Node) -> int | str:
    if letter in _FACTS:
        return _FACTS[letter](node)
    if letter in "wxyz":
        return time_text(context, "%Y-%m-%d %H:%M:%S.%N %z", node.mtime(context.clock))
    if letter == "N":
        return f"{quoted(name)} -> {quoted(node.target)}" if isinstance(node, Symlink) else quoted(name)
    if letter in "hi":
        return context.fs.link_count(node) if letter == "h" else context.fs.inode(node)
    return name if letter == "n" else _CONSTANTS.get(letter, "?")
