"""What kind of content some bytes are, in the words of `file`."""

import codecs
import csv
import json
import re
from itertools import islice
from typing import NamedTuple

#: How much of a file decides.
SAMPLE_SIZE = 1024 * 1024
_TEXT_SAMPLE_SIZE = 64 * 1024
_LONG_LINE = 300
_ISO_MEDIA, _RIFF = "ISO Media", "RIFF (little-endian) data"
_SIGNATURES = [
    (rb"\x89PNG\r\n\x1a\n", "image/png", "PNG image data"),
    (rb"\xff\xd8\xff", "image/jpeg", "JPEG image data"),
    (rb"GIF8[79]a", "image/gif", "GIF image data"),
    (rb"RIFF....WEBP", "image/webp", f"{_RIFF}, Web/P image"),
    (rb"II\*\0|MM\0\*", "image/tiff", "TIFF image data"),
    (rb"BM....\0\0\0\0....[\x0c(l|]\0\0\0", "image/bmp", "PC bitmap"),
    (rb"\0...ftypavif", "image/avif", f"{_ISO_MEDIA}, AVIF Image"),
    (rb"\0...ftyphei[cx]", "image/heic", f"{_ISO_MEDIA}, HEIF Image"),
    (rb"\0...ftypM4A ", "audio/x-m4a", _ISO_MEDIA),
    (rb"\0...ftypqt  ", "video/quicktime", _ISO_MEDIA),
    (rb"\0...ftyp(?:iso.|mp4.)", "video/mp4", _ISO_MEDIA),
    (rb"\x1aE\xdf\xa3.{1,40}webm", "video/webm", "WebM"),
    (rb"RIFF....WAVE", "audio/x-wav", f"{_RIFF}, WAVE audio"),
    (rb"ID3[\x02-\x04]", "audio/mpeg", "Audio file with ID3"),
    (rb"\xff[\xfb\xf3]", "audio/mpeg", "MPEG ADTS, layer III"),
    (rb"OggS\0", "audio/ogg", "Ogg data"),
    (rb"fLaC[\0\x80]", "audio/flac", "FLAC audio bitstream data"),
    (rb"%PDF-\d", "application/pdf", "PDF document"),
    (rb"\x1f\x8b", "application/gzip", "gzip compressed data"),
    (rb"BZh[1-9]1AY", "application/x-bzip2", "bzip2 compressed data"),
    (rb"\xfd7zXZ\0", "application/x-xz", "XZ compressed data"),
    (rb"\(\xb5/\xfd", "application/zstd", "Zstandard compressed data"),
    (rb"7z\xbc\xaf'\x1c", "application/x-7z-compressed", "7-zip archive data"),
    (rb"PK\x03\x04|PK\x05\x06", "application/zip", "Zip archive data"),
    (rb".{257}ustar  \0", "application/x-tar", "POSIX tar archive (GNU)"),
    (rb".{257}ustar\0", "application/x-tar", "POSIX tar archive"),
    (rb"SQLite format 3\0", "application/vnd.sqlite3", "SQLite 3.x database"),
]
_OFFICE = {
    b"word/": ("wordprocessingml.document", "Word"),
    b"xl/": ("spreadsheetml.sheet", "Excel"),
    b"ppt/": ("presentationml.presentation", "PowerPoint"),
}
_SCRIPT = r"\A#! ?\S*/(?:env +)?"
#: `{}` is where the encoding is told.
_TEXT_KINDS = [
    (r"\A(?:<\?xml [^>]*>\s*)?(?:<!DOCTYPE svg|<svg\b)", "image/svg+xml", "SVG Scalable Vector Graphics image"),
    (r"\A<\?xml version=.1\.0", "text/xml", "XML 1.0 document, {}"),
    (r"(?i)<!doctype html|<(?:html|head|title|script)[ >]", "text/html", "HTML document, {}"),
    (_SCRIPT + r"bash\b", "text/x-shellscript", "Bourne-Again shell script, {} executable"),
    (_SCRIPT + r"sh\b", "text/x-shellscript", "POSIX shell script, {} executable"),
    (_SCRIPT + "python", "text/x-script.python", "Python script, {} executable"),
    (r"\A--- .*\n\+\+\+ .*\n@@", "text/x-diff", "unified diff output, {}"),
]
_ENCODINGS = [
    (codecs.BOM_UTF16_LE, "utf-16le", "Unicode text, UTF-16, little-endian text"),
    (codecs.BOM_UTF16_BE, "utf-16be", "Unicode text, UTF-16, big-endian text"),
    (codecs.BOM_UTF8, "utf-8", "Unicode text, UTF-8 (with BOM) text"),
    (b"", "us-ascii", "ASCII text"),
    (b"", "utf-8", "Unicode text, UTF-8 text"),
    (b"", "iso-8859-1", "ISO-8859 text"),
]
_NEVER_IN_TEXT = list(map(chr, [*range(7), *range(0x0E, 0x1A), *range(0x1C, 0x20), 0x7F]))
_PNG_COLOURS = {0: " grayscale", 2: "/color RGB", 3: " colormap", 4: " gray+alpha", 6: "/color RGBA"}


class Media(NamedTuple):
    type: str
    description: str
    charset: str = "binary"


def media_type(data: bytes) -> str:
    """The media type that a file's content shows, as `file --mime-type` gives it."""
    return identify(data).type


def describe(data: bytes) -> str:
    """What a file's content is, as `file` words it."""
    return identify(data).description


def identify(data: bytes) -> Media:
    data = data[:SAMPLE_SIZE]
    if len(data) < 2:
        unknown = Media("application/octet-stream", "very short file (no magic)")
        return unknown if data else Media("inode/x-empty", "empty")
    for signature, kind, description in _SIGNATURES:
        if re.match(signature, data, re.DOTALL):
            return _office(data) or Media(kind, description + _details(kind, data))
    for mark, charset, encoding in _ENCODINGS:
        if data.startswith(mark):
            try:
                text = codecs.getincrementaldecoder(charset)().decode(data[len(mark) :], len(data) < SAMPLE_SIZE)
            except UnicodeDecodeError:
                continue
            if any(map(text.__contains__, _NEVER_IN_TEXT)):  # Many times quicker than a pattern.
                break
            if charset == "iso-8859-1" and re.search("[\x80-\x84\x86-\x9f]", text):
                charset, encoding = "unknown-8bit", "Non-ISO extended-ASCII text"
            return Media(*_kind_of_text(text, encoding, has_mark=bool(mark)), charset)
    return Media("application/octet-stream", "data")


def _office(data: bytes) -> Media | None:
    if data.startswith(b"PK") and b"[Content_Types].xml" in data:
        for folder, (kind, name) in _OFFICE.items():
            if re.search(rb"PK\x03\x04.{26}" + folder, data, re.DOTALL):
                return Media(f"application/vnd.openxmlformats-officedocument.{kind}", f"Microsoft {name} 2007+")
    return None


def _details(kind: str, data: bytes) -> str:
    if kind == "image/png" and len(data) > 28 and data[25] in _PNG_COLOURS:
        size = f"{int.from_bytes(data[16:20])} x {int.from_bytes(data[20:24])}"
        return f", {size}, {data[24]}-bit{_PNG_COLOURS[data[25]]}, {'' if data[28] else 'non-'}interlaced"
    if kind == "image/gif" and len(data) > 9:
        width, height = (int.from_bytes(data[at : at + 2], "little") for at in (6, 8))
        return f", version {data[3:6].decode()}, {width} x {height}"
    return f", version {data[5:8].decode('latin-1')}" if kind == "application/pdf" else ""


def _kind_of_text(text: str, encoding: str, *, has_mark: bool) -> tuple[str, str]:
    if not has_mark and (found := _kind_of_json(text)):
        return found
    text = text[:_TEXT_SAMPLE_SIZE]
    if _is_csv(text):
        return "text/csv", "CSV text"
    kinds = ((kind, wording) for pattern, kind, wording in _TEXT_KINDS if re.search(pattern, text[:4096]))
    kind, wording = next(kinds, ("text/plain", "{}"))
    return kind, wording.format(encoding) + (_remarks(text) if "{}" in wording else "")


def _kind_of_json(text: str) -> tuple[str, str] | None:
    decoder = json.JSONDecoder(object_pairs_hook=len)  # The objects are not kept.
    for kind in ("application/json", "JSON text data"), ("application/x-ndjson", "New Line Delimited JSON text data"):
        if not (text := text.lstrip()).startswith(("{", "[")):
            break
        try:
            text = text[decoder.raw_decode(text)[1] :]
        except (ValueError, RecursionError):
            break
        if not text.strip() or kind[0] != "application/json":
            return kind
    return None


def _is_csv(text: str) -> bool:
    try:
        widths = [len(row) for row in islice(csv.reader(re.findall(r"(?m)^.*\n", text)), 10)]
    except csv.Error:
        return False
    return len(widths) > 2 and widths[0] > 1 and len(set(widths)) == 1


def _remarks(text: str) -> str:
    longest = max(map(len, re.split("[\r\n]", text)))
    ends = [name for name, end in (("CRLF", "\r\n"), ("CR", "\r(?!\n)"), ("LF", "(?<!\r)\n")) if re.search(end, text)]
    remarks = {
        f"very long lines ({longest})": longest > _LONG_LINE,
        f"{', '.join(ends) or 'no'} line terminators": ends != ["LF"],
        "escape sequences": "\x1b" in text,
        "overstriking": "\b" in text,
    }
    return "".join(f", with {remark}" for remark, applies in remarks.items() if applies)
