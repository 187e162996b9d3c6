"""iconv, for the encodings that exported files come in."""

import codecs
import re
import unicodedata
from collections.abc import Iterator
from itertools import chain

from shell.commands.helpers.filters import byte_chunks, create_or_fail, write_bytes
from shell.context import Context, Inputs
from shell.errors import CommandError
from shell.options import Options

_OPTIONS = Options("f|from-code= t|to-code= c o|output= s|silent")
_ENCODING = re.compile(
    r"utf-?(?:8|(?:16|32)(?:[lb]e)?)|(?:us-)?ascii|latin[12]|iso[-_]?8859-(?:[1-9]|1[013-6])|(?:cp|windows-)125[0-8]"
)
#: What `//TRANSLIT` writes for characters that are more than a letter with an accent.
_PAIRS = (
    "ß=ss æ=ae Æ=AE œ=oe Œ=OE ø=o Ø=O đ=d Đ=D ð=d Ð=D þ=th Þ=TH ł=l Ł=L ı=i ħ=h Ħ=H µ=u ‘=' ’=' ‚=, "
    '“=" ”=" „=,, «=<< »=>> ‹=< ›=> ‐=- ‑=- –=- —=-- −=- •=o ·=. ×=x ÷=/ ¡=! ¢=c €=EUR £=GBP ¥=JPY '
    "©=(C) ®=(R) ™=(TM) ±=+- →=-> ←=<- \u200b= \ufeff="
)
_LOOKALIKES = {pair[0]: pair[2:] for pair in _PAIRS.split(" ")} | {"¼": " 1/4 ", "½": " 1/2 ", "¾": " 3/4 "}


def run_iconv(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    source, _ = _encoding(options.get("f"))
    target, suffixes = _encoding(options.get("t"))
    errors = "ignore" if "c" in options or "ignore" in suffixes else "strict"
    inputs = Inputs(context, options.operands, "cannot open input file `{}'")
    encoder = codecs.getincrementalencoder(target)(errors)

    def converted() -> Iterator[bytes]:
        for _, stream in inputs:
            for text in _decoded(byte_chunks(context.budget, stream), source, errors):
                try:
                    yield encoder.encode(_transliterated(text, target) if "translit" in suffixes else text)
                except UnicodeEncodeError as error:
                    yield encoder.encode(error.object[: error.start])
                    lacking = error.object[error.start]
                    raise CommandError(f"cannot convert ‘{lacking}’ to {target}; add -c or //TRANSLIT") from None

    chunks = converted()
    # The output file may be the input file.
    with context.budget.holding() as hold:
        held = []
        for chunk in chunks if "o" in options else ():
            hold(len(chunk))
            held.append(chunk)
        with create_or_fail(context, options.get("o")) as output:
            write_bytes(output, chain(held, chunks))
    return inputs.status


def _encoding(text: str | None) -> tuple[str, list[str]]:
    name, *suffixes = re.split("[/,]+", (text or "").lower())
    if name and not _ENCODING.fullmatch(name):
        raise CommandError(f"unsupported encoding ‘{name}’; use UTF-8, -16 or -32, ASCII, ISO-8859-N or WINDOWS-125N")
    return re.sub(r"^utf-?(16|32)([lb]e)", r"utf-\1-\2", name or "utf-8"), suffixes


def _decoded(chunks: Iterator[bytes], encoding: str, errors: str) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder(encoding)(errors)
    for chunk in chain(chunks, [b""]):
        try:
            text = decoder.decode(chunk, final=not chunk)
        except UnicodeError as error:
            if not isinstance(error, UnicodeDecodeError) or "BOM" in error.reason:  # Which it is depends on Python.
                raise CommandError(f"the input has no byte order mark; use {encoding}le or {encoding}be") from None
            yield error.object[: error.start].decode(error.encoding if "utf" in encoding else encoding, "ignore")
            raise CommandError(f"illegal input sequence for {encoding}") from None
        if text:
            yield text


def _transliterated(text: str, encoding: str) -> str:
    lacking = [character for character in set(text) if not character.encode(encoding, "ignore")]
    return text.translate({ord(character): _lookalike(character) for character in lacking})


def _lookalike(character: str) -> str:
    if character in _LOOKALIKES:
        return _LOOKALIKES[character]
    bare = "".join([part for part in unicodedata.normalize("NFKD", character) if not unicodedata.combining(part)])
    return bare if bare.isascii() else "?"
