"""rmdir: removes empty directories."""

import errno

from shell.commands.helpers.trees import Report, directory_name, quoted, required_operands
from shell.context import Context
from shell.fs import Directory
from shell.options import Options, Parsed
from shell.streams import os_error

_OPTIONS = Options("p|parents v|verbose ignore-fail-on-non-empty")


def run_rmdir(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    with Report(context, verbose="v" in options) as report:
        for name in report.each(required_operands(options)):
            while _remove_directory(report, name, options) and "p" in options and "/" in name.rstrip("/"):
                name = directory_name(name)
    return report.status


def _remove_directory(report: Report, name: str, options: Parsed) -> bool:
    fs, path = report.context.fs, report.context.path(name)
    report.tell(f"rmdir: removing directory, {quoted(name)}")
    try:
        if not isinstance(fs.stat(path, follow=False), Directory):
            raise os_error(errno.ENOTDIR)
        fs.remove(path)
    except OSError as error:
        if not (error.errno == errno.ENOTEMPTY and "ignore-fail-on-non-empty" in options):
            report.cannot("failed to remove", name, error)
        return False
    return True
