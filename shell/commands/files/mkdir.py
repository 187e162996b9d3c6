"""mkdir: makes directories."""

import re

from shell.commands.helpers.metadata import Mode
from shell.commands.helpers.trees import Report, directory_name, quoted, required_operands
from shell.context import Context
from shell.fs import Directory
from shell.options import Options

_OPTIONS = Options("p|parents m|mode= v|verbose")

_NAME = re.compile(r"[^/]+")


def run_mkdir(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    fs, text = context.fs, options.get("m")
    mode = 0o777 & ~fs.umask if text is None else Mode(text).applied(0o777, is_directory=True, umask=fs.umask)
    with Report(context, verbose="v" in options) as report:
        for name in report.each(required_operands(options)):
            try:
                if "p" in options:
                    _make_with_parents(report, name, mode)
                else:
                    _make_directory(report, name, mode)
            except OSError as error:
                report.fail(f"cannot create directory ‘{name}’: {error.strerror}")
    return report.status


def _make_directory(report: Report, name: str, mode: int) -> None:
    report.context.fs.create(report.context.path(name), Directory(mode=mode))
    report.tell(f"mkdir: created directory {quoted(name)}")


def _make_with_parents(report: Report, name: str, mode: int) -> None:
    context = report.context
    if context.fs.find(context.path(directory_name(name))) is None:
        for part in _NAME.finditer(directory_name(name)):
            context.budget.checkpoint()
            if context.fs.find(context.path(name[: part.end()])) is None:
                _ensure_directory(report, name[: part.end()], 0o777 & ~context.fs.umask | 0o300)
    if not isinstance(context.fs.find(context.path(name)), Directory):
        _ensure_directory(report, name, mode)


def _ensure_directory(report: Report, name: str, mode: int) -> None:
    try:
        _make_directory(report, name, mode)
    except FileExistsError:
        # Another run in the same workspace may have just made it.
        if not isinstance(report.context.fs.find(report.context.path(name)), Directory):
            raise
