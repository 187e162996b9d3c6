"""sort."""

from collections.abc import Callable, Sequence

from shell.commands.helpers.filters import (
    at_most,
    batches,
    collect_lines,
    create_or_fail,
    narrow,
    open_or_fail,
    remembered,
    terminated,
    terminator,
    widen,
)
from shell.commands.sort.keys import MODIFIERS, Key, parse_key, whole_line
from shell.commands.sort.ordering import Ordering
from shell.context import Context
from shell.errors import CommandError
from shell.options import Options, Parsed

_OPTIONS = Options(
    "b|ignore-leading-blanks d|dictionary-order f|ignore-case g|general-numeric-sort i|ignore-nonprinting "
    "M|month-sort h|human-numeric-sort n|numeric-sort R|random-sort r|reverse V|version-sort sort= "
    "c C check=? k|key= m|merge o|output= s|stable t|field-separator= u|unique z|zero-terminated files0-from= "
    "S|buffer-size= T|temporary-directory= parallel= batch-size=",
    status=2,
)
_SORT_WORDS = {
    "general-numeric": "g",
    "human-numeric": "h",
    "month": "M",
    "numeric": "n",
    "random": "R",
    "version": "V",
}


def run_sort(context: Context, args: list[str]) -> int:
    options, keys, separator = _read_arguments(args)
    keys = [key._replace(salt=context.random.bytes(16)) if "R" in key.modifiers else key for key in keys]
    ordering = Ordering(context.budget, keys, separator, terminator(options))
    names = options.operands or ["-"]
    if (listing := options.get("files0-from")) is not None:
        at_most(0, options.operands, 2)
        names = context.read_file(listing).removesuffix("\0").split("\0")
    if options.last_of("c", "C", "check"):
        return _check(context, at_most(1, names, 2)[0], ordering, options)
    with context.budget.holding() as hold:
        lines: list[str] = []
        starts = []
        for name in names:
            starts.append(len(lines))
            lines += _read(context, name, ordering.end, hold)
        lines = ordering.merged(lines, starts) if "m" in options else ordering.sorted(lines)
        if "u" in options:
            lines = ordering.distinct(lines)
        with create_or_fail(context, options.get("o"), 2) as output:
            for batch in batches(context.budget, lines):
                output.write(widen(terminated(batch, ordering.end)))
    return 0


@remembered
def _read_arguments(args: Sequence[str]) -> tuple[Parsed, list[Key], str | None]:
    options = _OPTIONS.parse(args)
    modifiers = "".join([key for key, _ in options.ordered if key in MODIFIERS])
    for word in options.all("sort"):
        if word not in _SORT_WORDS:
            raise CommandError(f"invalid argument ‘{word}’ for ‘--sort’; valid ones are {', '.join(_SORT_WORDS)}")
        modifiers += _SORT_WORDS[word]
    keys = [parse_key(text, modifiers) for text in options.all("k")] or [whole_line(modifiers)]
    last_resort = whole_line("r" if "r" in options else "")
    if "s" not in options and "u" not in options and keys[-1] != last_resort:
        keys.append(last_resort)
    return options, keys, _separator(options)


def _separator(options: Parsed) -> str | None:
    given = {"\0" if text == "\\0" else narrow(text) for text in options.all("t")}
    if len(given) > 1:
        raise CommandError("incompatible tabs", 2)
    separator = given.pop() if given else None
    if separator is not None and len(separator) != 1:
        raise CommandError(f"multi-character tab ‘{widen(separator)}’" if separator else "empty tab", 2)
    return separator


def _read(context: Context, name: str, end: str, hold: Callable[[int], None]) -> list[str]:
    with open_or_fail(context, name, 2, "cannot read: {}") as stream:
        return collect_lines(map(narrow, stream.blocks(context.budget, end)), hold, end)


def _check(context: Context, name: str, ordering: Ordering, options: Parsed) -> int:
    mode = options.get("check") or "diagnose-first"
    if mode not in ("diagnose-first", "quiet", "silent"):
        raise CommandError(f"invalid argument ‘{mode}’ for ‘--check’")
    if "o" in options:
        raise CommandError("options '-co' are incompatible", 2)
    lines: list[str] = []
    passed, end = 0, ordering.end
    with open_or_fail(context, name, 2) as stream:
        for block in stream.blocks(context.budget, end):
            lines = lines[-1:] + narrow(block).removesuffix(end).split(end)
            if (index := ordering.first_disorder(lines, strict="u" in options)) is not None:
                if "C" not in options and mode == "diagnose-first":
                    context.error(f"{name}:{passed + index + 1}: disorder: {widen(lines[index])}")
                return 1
            passed += len(lines) - 1
    return 0
