"""Saves a run's attachments. A script chooses their names, so they get a folder of their own and replace nothing."""

import re
from contextlib import suppress
from itertools import count
from pathlib import Path

from scripted_tool.result import Attachment

FOLDER = Path("attachments")
_LONGEST_NAME = 50
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def save(attachment: Attachment) -> Path:
    """A file that already has these bytes is used again, as when a paused run goes on."""
    FOLDER.mkdir(exist_ok=True)
    name = re.sub(r"[^\w.-]", "_", attachment.name)[-_LONGEST_NAME:].strip(".-") or "file"
    stem, dot, extension = ("_" * bool(_DEVICE.match(name)) + name).partition(".")
    numbers, path = count(2), FOLDER / f"{stem}{dot}{extension}"
    while not _holds(path, attachment.data):
        with suppress(FileExistsError), path.open("xb") as file:
            file.write(attachment.data)
            return path
        path = FOLDER / f"{stem}-{next(numbers)}{dot}{extension}"
    return path


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data
