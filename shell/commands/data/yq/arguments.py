"""yq's command line."""

import re
from typing import NamedTuple

from shell.context import Context
from shell.errors import CommandError
from shell.fs import File
from shell.options import Options

VERSION = "yq, compatible with mikefarah/yq version v4.53.2"
_OPTIONS = Options(
    "p|input-format= o|output-format= I|indent= i|inplace n|null-input e|exit-status P|prettyPrint r|unwrapScalar=? "
    "N|no-doc M|no-colors j|tojson V|version csv-separator= from-file= expression="
)
_FORMATS = {"yaml": "yaml y yml", "json": "json j", "csv": "csv c", "tsv": "tsv t", "xml": "xml x", "toml": "toml"}
_BY_NAME = {name: format for format, names in _FORMATS.items() for name in names.split()}
#: `-r` takes a value only after `=`, so `-re` is two options.
_RAW_CLUSTER = re.compile(r"\A-([inePNM]*)r([inePNM]+)\Z")


class Request(NamedTuple):
    expression: str
    files: list[str]
    input_format: str
    output_format: str
    indent: int
    separator: str
    all_at_once: bool
    in_place: bool
    exit_status: bool
    is_pretty: bool
    unwraps_scalars: bool
    separates_documents: bool


def parse_arguments(context: Context, args: list[str]) -> Request | None:
    """None for `--version`."""
    parsed = _OPTIONS.parse([_RAW_CLUSTER.sub(r"-\1\2r", arg) for arg in args])
    options, files = {name: value.removeprefix("=") for name, value in parsed.items()}, parsed.operands
    if "V" in options:
        return None
    mode = files.pop(0) if files and files[0] in ("e", "eval", "ea", "eval-all") else "eval"
    expression = context.read_file(options["from-file"]) if "from-file" in options else options.get("expression")
    if expression is None:
        names_file = not files or files[0] == "-" or isinstance(context.fs.find(context.path(files[0])), File)
        expression = "." if names_file else files.pop(0)
    if "n" in options and files:
        raise CommandError("-n takes no files")
    if "i" in options and (not files or files[0] == "-" or (len(files) > 1 and mode in ("e", "eval"))):
        raise CommandError("-i takes one file, since yq writes every result to the first; use a loop for more")
    extension = files[0].rpartition(".")[2].lower() if files else ""
    named_format = _BY_NAME.get(extension, "yaml") if len(extension) > 1 else "yaml"
    input_format = _format(options, "p") or named_format
    output_format = (
        "json" if "j" in options else _format(options, "o") or ("yaml" if _format(options, "p") else named_format)
    )
    indent, separator = options.get("I", "2"), options.get("csv-separator", ",").replace("\\t", "\t")
    if not re.fullmatch("[0-9]", indent):
        raise CommandError(f"-I takes a number from 0 to 9, not '{indent}'")
    if len(separator) != 1:
        raise CommandError("--csv-separator takes one character")
    return Request(
        expression,
        files or ([] if "n" in options else ["-"]),
        input_format,
        output_format,
        int(indent),
        separator,
        all_at_once=mode in ("ea", "eval-all"),
        in_place="i" in options,
        exit_status="e" in options,
        is_pretty="P" in options,
        unwraps_scalars=options["r"] != "false" if "r" in options else output_format != "json",
        separates_documents="N" not in options,
    )


def _format(options: dict[str, str], option: str) -> str | None:
    name = options.get(option, "auto")
    if name not in _BY_NAME and name not in ("auto", "a"):
        raise CommandError(f"-{option} {name} is not supported; the formats are {', '.join(_FORMATS)}")
    return _BY_NAME.get(name)
