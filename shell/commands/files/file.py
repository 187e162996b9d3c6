"""file: what kind of content a file has."""

from shell.commands.helpers.filters import byte_chunks, byte_range
from shell.commands.helpers.trees import Report, required_operands
from shell.context import Context
from shell.fs import Device, Directory, Symlink
from shell.options import Options
from shell.text.media import SAMPLE_SIZE, Media, identify

_OPTIONS = Options("b|brief i|mime mime-type mime-encoding L|dereference h|no-dereference N|no-pad F|separator= E")


def run_file(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    names = required_operands(options)
    width = 0 if "N" in options else max(map(len, names))
    with Report(context) as report:
        for name in report.each(names):
            try:
                media = _look_at(context, name, follow=options.last_of("L", "h") == "L")
            except OSError as error:
                answer = f"cannot open `{name}' ({error.strerror})"
                if "E" in options:
                    answer, report.status = f"ERROR: cannot stat `{name}' ({error.strerror})", 1
            else:
                parts = [media.type] * ("i" in options or "mime-type" in options)
                parts += [media.charset] * ("i" in options or "mime-encoding" in options)
                answer = "; charset=".join(parts) or media.description
            label = f"{'/dev/stdin' if name == '-' else name}{options.get('F', ':')} {' ' * (width - len(name))}"
            report.write(f"{'' if 'b' in options else label}{answer}\n")
    return report.status


def _look_at(context: Context, name: str, *, follow: bool) -> Media:
    if name != "-" and context.descriptor_at(name) is None:
        node = context.fs.stat(context.path(name), follow=follow)
        if isinstance(node, Directory):
            return Media("inode/directory", "directory")
        if isinstance(node, Device):
            return Media("inode/chardevice", "character special")
        if isinstance(node, Symlink):
            state = "" if context.fs.find(context.path(name)) else "broken "
            return Media("inode/symlink", f"{state}symbolic link to {node.target}")
    with context.open_input(name) as stream:
        return identify(b"".join(byte_range(byte_chunks(context.budget, stream), 0, SAMPLE_SIZE)))
