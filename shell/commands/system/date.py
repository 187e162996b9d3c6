"""date: prints the time now, that of a file, or one given as text."""

from datetime import UTC, tzinfo

from shell.clock import BILLION
from shell.commands.helpers.filters import at_most
from shell.context import Context
from shell.errors import CommandError
from shell.options import Options, Parsed
from shell.text.dates import parse_date
from shell.text.times import strftime
from shell.text.zones import is_known_zone, zone

_OPTIONS = Options(
    "d|date= f|file= r|reference= s|set= u|utc|universal|uct I|iso-8601=? R|rfc-email|rfc-822|rfc-2822 rfc-3339="
)
_DEFAULT_FORMAT = "%a %b %e %H:%M:%S %Z %Y"
_EMAIL_FORMAT = "%a, %d %b %Y %H:%M:%S %z"
_ISO_8601_FORMATS = {
    "date": "%Y-%m-%d",
    "hours": "%Y-%m-%dT%H%:z",
    "minutes": "%Y-%m-%dT%H:%M%:z",
    "seconds": "%Y-%m-%dT%H:%M:%S%:z",
    "ns": "%Y-%m-%dT%H:%M:%S,%N%:z",
}
_RFC_3339_FORMATS = {"date": "%Y-%m-%d", "seconds": "%Y-%m-%d %H:%M:%S%:z", "ns": "%Y-%m-%d %H:%M:%S.%N%:z"}


def run_date(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    format = _format(options)
    if "s" in options:
        raise CommandError("cannot set date: Operation not permitted")
    if ("d" in options) + ("f" in options) + ("r" in options) > 1:
        raise CommandError("the options to specify dates for printing are mutually exclusive")
    local = UTC if "u" in options else _local_zone(context)
    if (text := options.get("d")) is not None:
        return _show_parsed(context, format, text, local)
    if (name := options.get("f")) is not None:
        status = 0
        with context.open_input(name) as stream:
            while line := stream.read_line(context.budget):
                context.budget.checkpoint()
                status |= _show_parsed(context, format, line.removesuffix("\n"), local)
        return status
    if (name := options.get("r")) is not None:
        _show(context, format, _modified(context, name), None, local)
    else:
        seconds, nanoseconds = divmod(context.clock.now_ns(), BILLION)
        _show(context, format, seconds, nanoseconds, local)
    return 0


def _modified(context: Context, name: str) -> float:
    try:
        return context.fs.stat(context.path(name)).mtime(context.clock)
    except OSError as error:
        raise CommandError(f"{name}: {error.strerror}") from None


def _local_zone(context: Context) -> tzinfo:
    name = context.getenv("TZ")
    if name and not is_known_zone(name):
        context.error(f"warning: unknown time zone '{name}', so this is UTC; use a name such as Europe/Paris")
    return zone(name)


def _format(options: Parsed) -> str:
    formats = []
    for key, value in options.ordered:
        if key == "I":
            formats.append(_chosen(_ISO_8601_FORMATS, value or "date", "--iso-8601"))
        elif key == "rfc-3339":
            formats.append(_chosen(_RFC_3339_FORMATS, value, "--rfc-3339"))
        elif key == "R":
            formats.append(_EMAIL_FORMAT)
    for operand in at_most(1, options.operands):
        if not operand.startswith("+"):
            raise CommandError(f"invalid date ‘{operand}’; a format starts with +, and a date to show follows -d")
        formats.append(operand[1:])
    if len(formats) > 1:
        raise CommandError("multiple output formats specified")
    return formats[0] if formats else _DEFAULT_FORMAT


def _chosen(formats: dict[str, str], prefix: str, option: str) -> str:
    matches = [format for name, format in formats.items() if name.startswith(prefix)]
    if len(matches) != 1:
        raise CommandError(f"invalid argument ‘{prefix}’ for ‘{option}’; valid arguments are {', '.join(formats)}")
    return matches[0]


def _show_parsed(context: Context, format: str, text: str, local: tzinfo) -> int:
    try:
        seconds, nanoseconds = parse_date(text, context.clock.now(), local)
    except ValueError:
        context.error(f"invalid date ‘{text}’")
        return 1
    _show(context, format, seconds, nanoseconds, local)
    return 0


def _show(context: Context, format: str, seconds: float, nanoseconds: int | None, local: tzinfo) -> None:
    context.stdout.write(strftime(context.budget, format, seconds, local, nanoseconds) + "\n")
