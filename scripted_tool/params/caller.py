"""What a command line may draw on at run time: the calling process's stdin and files, and how it was written."""

from __future__ import annotations

import posixpath

from scripted_tool.support.text import as_shell_text, clipped
from scripted_tool.support.upload import Upload
from shell import Context, File, written_arguments


class Caller:
    __slots__ = ("_context", "took_stdin", "upload_size", "writes")

    def __init__(self, context: Context, *, writes: bool) -> None:
        self._context = context
        self.writes = writes
        self.took_stdin = False
        #: None until there is an upload, which may be empty.
        self.upload_size: int | None = None

    @property
    def is_piped(self) -> bool:
        return self._context.direct_stdin

    def has_file(self, path: str) -> bool:
        try:
            return isinstance(self._context.fs.find(self._context.path(path)), File)
        except OSError:
            return False

    def text(self, path: str) -> str:
        """All of a file, or of stdin for `-`. Raises `ValueError`."""
        if path in ("-", "/dev/stdin", "/dev/fd/0"):
            if self.took_stdin:
                raise ValueError("stdin can be read only once, and another flag has read it")
            self.took_stdin = True
        try:
            return as_shell_text(self._context.read_file(path))
        except OSError as error:
            raise ValueError(f"cannot read the file {clipped(path, 80)!r}: {error.strerror}") from None

    def upload(self, path: str) -> Upload:
        """Raises `ValueError`."""
        text = self.text(path)
        if path == "-" and not text and self.writes:
            raise ValueError("stdin is empty; to send an empty file, give its path")
        # Two copies are made, and the call's earlier uploads are in no gauge yet.
        earlier = self.upload_size or 0
        self._context.budget.charge(earlier + 3 * len(text))
        has_name = path != "-" and self._context.descriptor_at(path) is None
        upload = Upload(text.encode("utf-8", "surrogateescape"), posixpath.basename(path) if has_name else "stdin")
        self.upload_size = earlier + len(upload)
        return upload

    def spelled_out(self, index: int, *, bare: bool) -> bool:
        """Whether an argument is the script's own text, as in `${dry:+--dry-run}` too. `bare` is without quotes."""
        argument = written_arguments(self._context)[index]
        if argument.is_literal:
            return not (bare and argument.is_quoted)
        sources = (piece.source for piece in argument.pieces if not isinstance(piece, str))
        return any(source.endswith(f"+{argument.text}}}") for source in sources)
