"""The `attach` command, and the files that it has chosen in one run."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from scripted_tool.definition import FILES
from scripted_tool.limits import Limits
from scripted_tool.result import Attachment
from scripted_tool.run.record import Record
from scripted_tool.support.media import extension_for, true_type
from scripted_tool.support.text import as_unicode
from scripted_tool.support.upload import Upload
from shell import CommandError, Context, Options

_OPTIONS = Options("")
_USAGE = "usage: attach FILE..."
_SAVED = re.compile(rf'"path": ?"({FILES}/[^"]++)"')
_UNSEEN = f"files in {FILES} end with their script; to see an image, end that script with `attach {FILES}/*`"


class Attachments:
    def __init__(self, limits: Limits, record: Record) -> None:
        self.chosen: list[Attachment] = []
        self._limits = limits
        self._record = record

    def run_attach(self, context: Context, args: list[str]) -> int:
        """All of the files are attached, or none."""
        if args == ["--help"]:
            context.stdout.write(
                f"{_USAGE}\nReturns the files with the script's result; - is stdin. You are shown images.\n"
            )
            return 0
        names = _OPTIONS.parse(args).operands or ["-"] * context.direct_stdin
        if not names:
            raise CommandError(f"missing file; {_USAGE}")
        context.budget.gauges.add(self._size)
        added: list[Attachment] = []
        for name in names:
            for file in _read(context, name):
                added = self._fitting([*added, file], name)
        if not self._record.is_frozen:
            self.chosen += added
        return 0

    def notes(self, stdout: str) -> list[str]:
        """A model that is shown only a path would try to attach it in its next script."""
        return [_UNSEEN] if not self.chosen and f'"path":"{FILES}/' in stdout else []

    def _fitting(self, wanted: list[Attachment], name: str) -> list[Attachment]:
        """Those that are new. It looks at what is chosen by now, since a job may have added to it during a read."""
        new = [each for each in dict.fromkeys(wanted) if each not in self.chosen]
        most, largest = self._limits.max_attachments, self._limits.max_attached_size
        if len(self.chosen) + len(new) > most:
            raise CommandError(f"{name}: a script may attach {most:,} files (max_attachments)")
        if (size := self._size() + sum(len(each.data) for each in new)) > largest:
            raise CommandError(f"{name}: {size:,} bytes in all, and the limit is {largest:,} (max_attached_size)")
        return new

    def _size(self) -> int:
        return sum(len(each.data) for each in self.chosen)


def _read(context: Context, path: str) -> Iterator[Attachment]:
    """A result that is piped in stands for the files that it names, as in `screenshot | attach`."""
    text = context.read_file(path)
    is_stream = path == "-" or context.descriptor_at(path) is not None
    if is_stream and not text:
        raise CommandError(f"{path}: the input is empty")
    context.budget.charge(2 * len(text))
    saved = dict.fromkeys(_SAVED.findall(text)) if is_stream else {}
    for each in saved:
        yield _attachment(each, context.read_file(each))
    if not saved:
        yield _attachment(None if is_stream else path, text)


def _attachment(path: str | None, text: str) -> Attachment:
    data, name = text.encode("utf-8", "surrogateescape"), as_unicode(posixpath.basename(path or ""))
    kind = true_type(data, Upload(b"", name).media_type)
    return Attachment(name or f"stdin{extension_for(kind)}", kind, data)
