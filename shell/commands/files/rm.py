"""rm: removes files and trees."""

import errno

from shell.commands.helpers.removal import remove_entry, remove_tree
from shell.commands.helpers.trees import Entry, Report, base_name, quoted, required_operands
from shell.context import Context
from shell.fs import Directory
from shell.options import Options
from shell.streams import os_error

_OPTIONS = Options(
    "f|force i I interactive=? r|R|recursive d|dir v|verbose one-file-system preserve-root=? no-preserve-root"
)


def run_rm(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    prompting = options.last_of("f", "i", "I", "interactive")
    if prompting == "interactive":
        prompting = {"never": None, "no": None, "none": None, "once": "I"}.get(options.get(prompting) or "", "i")
    names = options.operands if prompting == "f" else required_operands(options)
    with Report(context, verbose="v" in options) as report:
        if prompting == "I" and ("r" in options or len(names) > 3) and not report.confirm("remove all arguments"):
            return 0
        for name in report.each(names):
            try:
                node = context.fs.stat(context.path(name), follow=False)
            except OSError as error:
                if prompting != "f" or error.errno not in (errno.ENOENT, errno.ENOTDIR):
                    report.cannot("cannot remove", name, error)
                continue
            if not isinstance(node, Directory) or ("d" in options and "r" not in options):
                remove_entry(report, Entry(name, name, node), ask=prompting == "i")
            elif "r" not in options:
                report.cannot("cannot remove", name, os_error(errno.EISDIR))
            elif base_name(name) in (".", ".."):
                report.fail(f"refusing to remove '.' or '..' directory: skipping {quoted(name)}")
            elif node is context.fs.root and "no-preserve-root" not in options:
                report.fail("it is dangerous to operate recursively on '/'")
            else:
                remove_tree(report, name, ask=prompting == "i")
    return report.status
