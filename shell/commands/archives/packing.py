"""What tar and zip share in choosing the files to pack."""

from collections.abc import Iterator

from shell.commands.helpers.trees import Entry, base_name
from shell.context import Context
from shell.fs import File
from shell.streams import Stream


def listed_names(context: Context, file: str, end: str = "\n") -> Iterator[str]:
    with context.open_input(file) as stream:
        for lines in stream.lines(context.budget, end):
            names = lines if end == "\0" else (line.removeprefix("\ufeff").removesuffix("\r") for line in lines)
            yield from filter(None, names)


def was_saved(stream: Stream) -> bool:
    """A lasting archive keeps its old content after an earlier stage has failed. The files must then stay too."""
    return stream.veto is None or not stream.veto.applies()


def is_the_archive(context: Context, entry: Entry, archive: str) -> bool:
    if archive == "-":
        return getattr(context.stdout, "file", None) is entry.node
    if entry.name != base_name(archive) or not isinstance(entry.node, File):
        return False
    return context.fs.real_path(context.path(entry.path)) == context.fs.real_path(context.path(archive))
