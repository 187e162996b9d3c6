"""nl: numbers lines."""

from collections.abc import Callable
from functools import partial

from shell.budget import Budget
from shell.commands.helpers.filters import narrow, natural, terminated
from shell.context import Context, Inputs
from shell.costs import character_size
from shell.errors import CommandError
from shell.options import Options, Parsed

_OPTIONS = Options(
    "b|body-numbering= d|section-delimiter= f|footer-numbering= h|header-numbering= i|line-increment= "
    "l|join-blank-lines= n|number-format= p|no-renumber s|number-separator= v|starting-line-number= w|number-width="
)

_ALIGNMENTS: dict[str, Callable[[str, int], str]] = {"ln": str.ljust, "rn": str.rjust, "rz": str.zfill}


def run_nl(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    numbering = _Numbering(context.budget, options)
    inputs = Inputs(context, options.operands)
    for lines in inputs.lines():
        context.budget.charge(len(numbering.margin) * character_size(numbering.margin) * len(lines))
        start = 0
        if not numbering.sections.keys().isdisjoint(lines):
            for index, line in enumerate(lines):
                if line in numbering.sections:
                    context.stdout.write(numbering.apply(lines[start:index]) + "\n")
                    numbering.enter(line)
                    start = index + 1
        context.stdout.write(numbering.apply(lines[start:]))
    return inputs.status


class _Numbering:
    def __init__(self, budget: Budget, options: Parsed) -> None:
        values = {
            "b": "t",
            "h": "n",
            "f": "n",
            "d": "\\:",
            "i": "1",
            "l": "1",
            "n": "rn",
            "s": "\t",
            "v": "1",
            "w": "6",
        }
        values.update(options.ordered)
        self.budget = budget
        self.first = self.number = _integer(values["v"], "invalid starting line number")
        self.increment = _integer(values["i"], "invalid line number increment")
        self.blank_group = natural(values["l"], "invalid line number of blank lines", 1)
        self.blanks = 0
        self.width = natural(values["w"], "invalid line number field width", 1)
        if values["n"] not in _ALIGNMENTS:
            raise CommandError(f"invalid line numbering format: ‘{values['n']}’")
        self.align = _ALIGNMENTS[values["n"]]
        self.separator = values["s"]
        self.renumber = "p" not in options
        budget.charge(self.width)
        self.margin = " " * (self.width + len(narrow(self.separator)))
        delimiter = values["d"] + ":" * (len(values["d"]) == 1)
        styles = [self._style(values[key]) for key in "fbh"]
        self.sections = {delimiter * times: style for times, style in enumerate(styles, 1) if delimiter}
        self.counts = styles[1]

    def _style(self, text: str) -> Callable[[str], bool]:
        """The test for whether a line gets a number."""
        if text.startswith("p"):
            from shell.text.patterns import Dialect, PatternError, compile_pattern

            try:
                return partial(compile_pattern(text[1:], Dialect.BRE).contains, self.budget)
            except PatternError as error:
                raise CommandError(str(error)) from None
        styles: dict[str, Callable[[str], bool]] = {"a": self._completes_group, "t": bool, "n": lambda _: False}
        if text[:1] not in styles:
            raise CommandError(f"invalid numbering style: ‘{text}’")
        return styles[text[0]]

    def _completes_group(self, line: str) -> bool:
        self.blanks = 0 if line else (self.blanks + 1) % self.blank_group
        return not self.blanks

    def enter(self, delimiter: str) -> None:
        self.counts = self.sections[delimiter]
        if self.renumber:
            self.number = self.first

    def apply(self, lines: list[str]) -> str:
        align, width, separator, margin, counts = self.align, self.width, self.separator, self.margin, self.counts
        step = self.increment
        number = self.number - step
        result = [
            f"{align(str(number := number + step), width)}{separator}{line}" if counts(line) else margin + line
            for line in lines
        ]
        self.number = number + step
        return terminated(result)


def _integer(text: str, complaint: str) -> int:
    return -natural(text[1:], complaint) if text.startswith("-") else natural(text, complaint)
