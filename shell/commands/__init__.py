"""The name table of programs: commands that leave the shell's state alone. Each is loaded on first use."""

from collections.abc import Sequence
from functools import cache
from importlib import import_module

from shell.context import Command, Context

# The command NAME is the function `run_NAME` in the module `GROUP.NAME`.
_GROUPS = {
    "archives": "gzip tar unzip zip",
    "bytes": "base64 cksum cmp dd iconv od xxd",
    "data": "sqlite3 yq",
    "files": "basename chmod cp dirname du file ln ls mkdir mktemp mv readlink realpath rm rmdir stat touch tree "
    "truncate",
    "system": "date env false hostname id nproc printenv sleep timeout true tty uname uuidgen which whoami xargs",
    "text": "cat column comm cut echo envsubst expand expr fold head join nl numfmt paste rev seq shuf split tac tail "
    "tee tr tsort unexpand uniq wc yes",
}
# Commands that have a package to themselves, and families that share a module.
_MODULES = {
    "archives.gzip": "gunzip zcat",
    "awk": "awk gawk mawk",
    "bc": "bc",
    "bytes.base64": "base32",
    "bytes.digests": "md5sum sha1sum sha224sum sha256sum sha384sum sha512sum",
    "diff": "diff",
    "find": "find",
    "grep": "grep egrep fgrep",
    "jq": "jq",
    "patch": "patch",
    "sed": "sed",
    "sort": "sort",
}
#: From each command's name to its module.
PROGRAMS = {name: f"{group}.{name}" for group, names in _GROUPS.items() for name in names.split()}
PROGRAMS |= {name: module for module, names in _MODULES.items() for name in names.split()}


@cache
def load_program(name: str) -> Command:
    command: Command = getattr(import_module(f"{__name__}.{PROGRAMS[name]}"), f"run_{name}")
    return command


def check_jq(context: Context, invocations: Sequence[Sequence[str | None]]) -> list[str | None]:
    """For each list of arguments to jq, why its program does not compile, or None. It is compiled for the run too."""
    from shell.commands.jq import check_invocations

    return check_invocations(context, invocations)
