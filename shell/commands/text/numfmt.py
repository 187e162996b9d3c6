"""numfmt. Numbers are exact fractions, held as a numerator and a denominator."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import repeat

from shell.commands.helpers.filters import BATCH, charge_pieces, narrow, natural, remembered, size, terminator
from shell.commands.helpers.metadata import human_size
from shell.commands.helpers.ranges import parse_ranges
from shell.context import Context
from shell.errors import CommandError
from shell.options import Options, Parsed
from shell.text.widths import display_width

_OPTIONS = Options(
    "d|delimiter= field= format= from= from-unit= grouping header=? invalid= padding= round= suffix= to= to-unit= "
    "z|zero-terminated"
)
_UNITS = "KMGTPEZY"
_NUMBER = re.compile(r"(-?)(?=\.?[0-9])([0-9]*+)(?>\.([0-9]+)|)(?!\.)[ \t]*(.*)", re.DOTALL)
_FORMAT = re.compile(r"((?>[^%]|%%)*+)%([ '0]*)(-?[0-9]{1,9})?(\.[0-9]{0,9})?f((?>[^%]|%%)*+)", re.DOTALL)
#: Blanks and then a word. One blank after it separates it from the next field.
_BLANK_FIELD = re.compile(r"(?:^|[ \t\n])([ \t\n]*[^ \t\n]*)")
_BLANK = re.compile("[ \t\n]")
_WHOLE_NUMBERS = re.compile("[0-9]{1,18}(?: [0-9]{1,18})*")
_LINES_IN_A_WRITE = 256
_MOST_DIGITS = 27
_TOO_LARGE = 10**_MOST_DIGITS
#: Each rounds the size of a quotient to a whole number, given whether it is negative.
_ROUNDINGS: dict[str, Callable[[int, int, bool], int]] = {
    "up": lambda top, bottom, negative: top // bottom if negative else -(-top // bottom),
    "down": lambda top, bottom, negative: -(-top // bottom) if negative else top // bottom,
    "from-zero": lambda top, bottom, _: -(-top // bottom),
    "towards-zero": lambda top, bottom, _: top // bottom,
    "nearest": lambda top, bottom, _: (2 * top + bottom) // (2 * bottom),
}


class _Invalid(Exception):
    """The input is not a number that can be converted."""


def _choice(options: Parsed, key: str, *choices: str) -> str:
    """The first choice is the default."""
    given = options.get(key)
    matches = [choice for choice in choices if choice.startswith(given or "")]
    if given is None or given in choices or len(matches) == 1:
        return given if given in choices else matches[0]
    raise CommandError(f"invalid argument ‘{given}’ for ‘--{key}’; valid arguments are {', '.join(choices)}")


class _Converter:
    def __init__(self, options: Parsed) -> None:
        self.source = _choice(options, "from", "none", "auto", "si", "iec", "iec-i")
        self.target = _choice(options, "to", "none", "si", "iec", "iec-i")
        self.units = ["", *[letter + "i" * (self.target == "iec-i") for letter in (*_UNITS, "")]]
        self.round = _ROUNDINGS[_choice(options, "round", "from-zero", "up", "down", "towards-zero", "nearest")]
        self.from_unit, self.to_unit = (_unit(options.get(key) or "1") for key in ("from-unit", "to-unit"))
        self.suffix = options.get("suffix") or ""
        padding = options.get("padding")
        self.padding = 0 if padding is None else natural(padding.removeprefix("-"), "invalid padding value", 1)
        self.left = (padding or "").startswith("-")
        self.before = self.after = ""
        self.zeros = 0
        self.precision: int | None = None
        if (template := options.get("format")) is not None:
            self._read_format(template)
        if "grouping" in options and (template is not None or self.target != "none"):
            raise CommandError("--grouping cannot be combined with --format or --to")
        self.cost = self.padding + self.zeros + len(self.before + self.suffix + self.after)
        #: Whether it does no more to a whole number than `du -h` does.
        self.only_shortens = options.keys() == {"to"} and self.target in ("si", "iec")
        if (self.precision or 0) > 100:
            raise CommandError(f"invalid precision in format ‘{template}’")

    def _read_format(self, template: str) -> None:
        found = _FORMAT.fullmatch(template)
        if not found:
            raise CommandError(f"invalid format ‘{template}’, directive must be %[0]['][-][N][.][N]f")
        self.before, flags, width, precision, self.after = found.groups("")
        self.before = self.before.replace("%%", "%")
        if "0" in flags and not width.startswith("-"):
            self.zeros = int(width or 0)
        elif int(width or 0):
            self.padding, self.left = abs(int(width)), self.left or width.startswith("-")
        if precision:
            self.precision = int(precision[1:] or 0)

    def convert_words(self, words: list[str]) -> Iterable[str]:
        if self.only_shortens and _WHOLE_NUMBERS.fullmatch(" ".join(words)):
            base = 1000 if self.target == "si" else 1024
            return map(str.upper, map(human_size, map(int, words), repeat(base)))
        return map(self.convert, words)

    def convert(self, field: str, keep_width: bool = False) -> str:
        if self.suffix and len(field) > len(self.suffix):
            field = field.removesuffix(self.suffix)
        negative, top, bottom, places = self._read(field.lstrip(" \t"))
        top, bottom = top * self.from_unit, bottom * self.to_unit
        if self.target == "none":
            places = places if self.precision is None else self.precision
            if places > 18 or top // bottom >= 10 ** (19 - places):
                raise _Invalid(f"value too large to be printed: ‘{field}’ (consider using --to)")
            units, unit = self.round(top * 10**places, bottom, negative), ""
        else:
            units, places, unit = self._scaled(top, bottom, negative)
        text = str(units)
        if places:
            text = f"{text[:-places] or 0}.{text[-places:].zfill(places)}"
        if negative and units:
            text = "-" + text
        text = text.zfill(self.zeros) + unit + self.suffix
        if self.padding or keep_width:
            blanks = " " * ((self.padding or len(field)) - display_width(text))
            text = text + blanks if self.left else blanks + text
        return self.before + text + self.after

    def _read(self, text: str) -> tuple[bool, int, int, int]:
        """The sign, the numerator and denominator, and the number of decimal places to keep."""
        if text.isdigit() and text.isascii() and len(text) <= _MOST_DIGITS and self.source != "iec-i":
            return False, int(text), 1, 0
        found = _NUMBER.fullmatch(text)
        if not found:
            raise _Invalid(f"invalid number: ‘{text}’")
        sign, whole, fraction, unit = found.groups("")
        whole = whole.lstrip("0") or "0"
        if max(len(whole), len(fraction)) > _MOST_DIGITS:
            raise _Invalid(f"value too large to be converted: ‘{text}’")
        top = int(whole + fraction)
        if unit:
            if unit[0] in _UNITS and self.source == "none":
                raise _Invalid(f"rejecting suffix in input: ‘{text}’ (consider using --from)")
            if unit[0] not in _UNITS or unit[1:] not in {"auto": ("", "i"), "iec-i": ("i",)}.get(self.source, ("",)):
                raise _Invalid(f"invalid suffix in input: ‘{text}’")
            top *= (1024 if unit[1:] or self.source == "iec" else 1000) ** (_UNITS.index(unit[0]) + 1)
        elif self.source == "iec-i":
            raise _Invalid(f"missing 'i' suffix in input: ‘{text}’ (e.g Ki/Mi/Gi)")
        return bool(sign), top, 10 ** len(fraction), 0 if unit else len(fraction)

    def _scaled(self, top: int, bottom: int, negative: bool) -> tuple[int, int, str]:
        """The number in units of its last decimal place, how many places it has, and its suffix."""
        base, power = 1000 if self.target == "si" else 1024, 0
        if top >= bottom * _TOO_LARGE:
            raise _Invalid("value too large to be printed (cannot handle values > 999Y)")
        while top >= bottom * base:
            bottom, power = bottom * base, power + 1
        precision = self.precision
        scale = (10 if top < 10 * bottom else 1) if precision is None else 10 ** min(3 * power, precision)
        top, bottom = self.round(top * scale, bottom, negative), scale
        if top >= bottom * base:
            bottom, power = bottom * base, power + 1
        places = (1 if power and top < 10 * bottom else 0) if precision is None else precision
        units, rest = divmod(top * 10**places, bottom)
        return units + (2 * rest + units % 2 > bottom), places, self.units[power]


def _unit(text: str) -> int:
    """Here `K` is 1000 and `Ki` is 1024."""
    return size(text[:-1] if text.endswith("i") else text + "B" * text[-1].isalpha(), "invalid unit size", 1)


class _Request:
    """Made from the options alone, each key followed by its value, since a loop changes only the operands."""

    def __init__(self, words: Sequence[str]) -> None:
        options = Parsed(list(zip(words[::2], words[1::2], strict=True)), [])
        self.end = terminator(options)
        self.converter = _Converter(options)
        self.on_invalid = _choice(options, "invalid", "abort", "fail", "warn", "ignore")
        fields = options.get("field") or "1"
        self.ranges = parse_ranges("1-" if fields == "-" else fields, "field", False)
        self.delimiter = options.get("d")
        if len(narrow(self.delimiter or "")) > 1:
            raise CommandError("the delimiter must be a single character")
        self.header = natural(options.get("header") or "1", "invalid header value", 1) if "header" in options else 0


_read_request = remembered(_Request)


class _Lines:
    """Converts the chosen fields of lines, and deals with those that are not numbers."""

    def __init__(self, context: Context, request: _Request) -> None:
        self.context = context
        self.converter, self.on_invalid = request.converter, request.on_invalid
        self.ranges, self.delimiter = request.ranges, request.delimiter
        self.status = 0
        self.output: list[str] = []

    def convert_all(self, lines: list[str], end: str) -> None:
        step = 1 if self.converter.cost > _LINES_IN_A_WRITE else _LINES_IN_A_WRITE
        for start in range(0, len(lines), step):
            batch = lines[start : start + step]
            if not self._convert_words(batch, end):
                for line in batch:
                    self._convert(line, end)
            self.flush()

    def _convert_words(self, lines: list[str], end: str) -> bool:
        """Lines that are each one valid number need no splitting. Says whether these were."""
        if self.delimiter is not None or self.ranges[0].start or _BLANK.search("".join(lines)):
            return False
        self.context.budget.charge(self.converter.cost * len(lines))
        try:
            self.output.append(end.join(self.converter.convert_words(lines)) + end)
        except _Invalid:
            return False
        return True

    def _convert(self, line: str, end: str) -> None:
        delimiter = self.delimiter
        joiner = " " if delimiter is None else delimiter or "\0"
        charge_pieces(self.context.budget, line, " \t" + joiner)
        fields = _BLANK_FIELD.findall(line) if delimiter is None else line.split(joiner)
        self.context.budget.charge(self.converter.cost * len(fields))
        for part in self.ranges:
            for index in range(len(fields))[part]:
                if not (index + 1) % BATCH:
                    self.context.budget.checkpoint()
                field = fields[index]
                try:
                    keep_width = delimiter is None and (index > 0 or field[:1] in " \t")
                    fields[index] = self.converter.convert(field, keep_width)
                except _Invalid as error:
                    if self.on_invalid == "abort":
                        self.output.append(joiner.join([*fields[:index], ""]))
                    self._reject(str(error))
        self.output.append(joiner.join(fields) + end)

    def _reject(self, message: str) -> None:
        self.flush()
        if self.on_invalid == "abort":
            raise CommandError(message, 2)
        if self.on_invalid != "ignore":
            self.context.error(message)
        if self.on_invalid == "fail":
            self.status = 2

    def flush(self) -> None:
        self.context.stdout.write("".join(self.output))
        self.output.clear()
        self.context.budget.checkpoint()


def run_numfmt(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    if len(options.all("field")) > 1:
        raise CommandError("multiple field specifications")
    request = _read_request([word for pair in options.ordered for word in pair])
    lines, end, header = _Lines(context, request), request.end, request.header
    if options.operands:
        lines.convert_all(options.operands, end)
        return lines.status
    while header and (line := context.stdin.read_line(context.budget, end)):
        context.stdout.write(line)
        context.budget.checkpoint()
        header -= 1
    for block in context.stdin.blocks(context.budget, end):
        *whole, unterminated = block.split(end)
        lines.convert_all(whole, end)
        if unterminated:
            lines.convert_all([unterminated], "")
    return lines.status
