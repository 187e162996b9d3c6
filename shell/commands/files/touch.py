"""touch: sets files' times, and creates those that are missing."""

import re

from shell.commands.helpers.metadata import parse_moment, time_text
from shell.commands.helpers.trees import Report, reference_node, required_operands
from shell.context import Context
from shell.errors import CommandError
from shell.options import Options, Parsed

_OPTIONS = Options("a m c|no-create d|date= f h|no-dereference r|reference= t= time=")
_STAMP = re.compile(r"(\d\d(?:\d\d)?)??(\d\d)(\d\d)(\d\d)(\d\d)(?:\.(\d\d))?", re.ASCII)


def run_touch(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    moment = _touch_time(context, options)
    # Only the modification time is kept.
    access_only = ("a" in options or options.get("time") in ("access", "atime", "use")) and "m" not in options
    fs, follow = context.fs, "h" not in options
    with Report(context) as report:
        for name in report.each(required_operands(options)):
            path = context.path(name)
            if name == "-" or context.descriptor_at(name) is not None:
                continue
            try:
                node = fs.find(path, follow=follow)
                if node is None and "c" in options and not fs.find(path.rstrip("/"), follow=follow):
                    continue
                if node is None and follow and not name.endswith("/"):
                    with fs.open(path, "a"):
                        pass
                if not access_only:
                    (node or fs.stat(path, follow=follow)).set_mtime(moment)
            except OSError as error:
                report.cannot("cannot touch", name, error)
    return report.status


def _touch_time(context: Context, options: Parsed) -> float:
    reference, date, stamp = options.get("r"), options.get("d"), options.get("t")
    if reference is None:
        now = context.clock.now()
    else:
        now = reference_node(context, reference, follow="h" not in options).mtime(context.clock)
    if stamp is None:
        return now if date is None else parse_moment(context, date, now)
    if reference is not None or date is not None:
        raise CommandError("cannot specify times from more than one source")
    if not (found := _STAMP.fullmatch(stamp)):
        raise CommandError(f"invalid date format ‘{stamp}’")
    year, month, day, hour, minute, second = found.groups()
    date = f"{year or time_text(context, '%Y', now)}-{month}-{day} {hour}:{minute}"
    if int(second or 0) > 60:
        raise CommandError(f"invalid date format ‘{stamp}’")
    return parse_moment(context, date, now) + int(second or 0)
