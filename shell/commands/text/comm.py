"""comm: compares two sorted files line by line."""

from itertools import chain

from shell.commands.helpers.filters import narrow
from shell.commands.helpers.merging import ORDER_OPTIONS, Walk, two_files
from shell.context import Context
from shell.options import Options

_OPTIONS = Options(f"1 2 3 output-delimiter= total {ORDER_OPTIONS}")


def run_comm(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    delimiter = options.get("output-delimiter")
    delimiter = "\t" if delimiter is None else narrow(delimiter) or "\0"
    show_left, show_right, show_both = (column not in options for column in "123")
    right_indent, both_indent = delimiter * show_left, delimiter * (show_left + show_right)
    walk = Walk(context, options)
    walk.line_cost = len(both_indent)
    emit = walk.output.append
    only_left = only_right = both = 0
    with two_files(context, options.operands) as streams:
        lefts, rights = (
            chain.from_iterable(walk.checked(side, ((lines, lines) for lines in walk.batches(stream)), recheck=True))
            for side, stream in enumerate(streams)
        )
        left, right = next(lefts, None), next(rights, None)
        while left is not None or right is not None:
            if left == right:
                both += 1
                if show_both:
                    emit(f"{both_indent}{left}")
                left, right = next(lefts, None), next(rights, None)
                continue
            walk.unpaired = True
            if left is not None and (right is None or left < right):
                only_left += 1
                if show_left:
                    emit(left)
                left = next(lefts, None)
            else:
                only_right += 1
                if show_right:
                    emit(f"{right_indent}{right}")
                right = next(rights, None)
    if "total" in options:
        emit(delimiter.join(map(str, (only_left, only_right, both, "total"))))
    return walk.finish()
