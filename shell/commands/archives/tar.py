"""tar, as GNU's: creates, appends to, lists and extracts archives."""

from shell.commands.archives.tar_packing import Packer
from shell.commands.archives.tar_request import FAILURE, Request
from shell.commands.archives.tar_unpacking import Unpacker
from shell.commands.helpers.trees import Report
from shell.context import Context
from shell.errors import CommandError, describe


def run_tar(context: Context, args: list[str]) -> int:
    with context.budget.holding() as hold, Report(context) as report:
        try:
            request = Request(context, args, hold)
            (Packer if request.action in "cr" else Unpacker)(report, request, hold).run()
        except CommandError as error:
            report.fail(error.message)
        except OSError as error:
            report.fail(describe(error))
    return FAILURE if report.status else 0
