"""Editing in place: the result goes to a new file, which takes the old one's name only once it is whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from shell.context import Context
from shell.errors import CommandError
from shell.fs import File
from shell.streams import Stream


@contextmanager
def replacing(context: Context, name: str, suffix: str) -> Iterator[Stream]:
    fs, path = context.fs, context.path(name)
    original = fs.stat(path)
    if not isinstance(original, File):
        raise CommandError(f"couldn't edit {name}: not a regular file", 4)
    folder = path.rpartition("/")[0]
    candidates = (f"{folder}/{context.argv[0].rpartition('/')[2]}{number:06}" for number in count())
    draft = next(candidate for candidate in candidates if fs.find(candidate, follow=False) is None)
    try:
        stream = fs.open(draft, "w")
    except OSError as error:
        raise CommandError(f"couldn't open temporary file {draft}: {error.strerror}", 4) from None
    try:
        with stream:
            yield stream
        fs.stat(draft).set_mode(original.mode)
        backup = context.path(suffix.replace("*", name) if "*" in suffix else name + suffix)
        if backup != path:
            _rename(context, path, backup)
        _rename(context, draft, path)
    finally:
        if fs.find(draft, follow=False) is not None:
            fs.remove(draft)


def _rename(context: Context, source: str, target: str) -> None:
    try:
        context.fs.rename(source, target)
    except OSError as error:
        raise CommandError(f"cannot rename {source} to {target}: {error.strerror}", 4) from None
