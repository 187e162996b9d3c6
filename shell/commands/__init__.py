"""The name table of programs: commands that leave the shell's state alone. Each is loaded on first use."""

from functools import cache
from importlib import import_module

from shell.context import Command

# Each module's commands. A command's function is `run_NAME`, unless `name:other` borrows `run_other`.
_MODULES = {
    "awk": "awk gawk:awk mawk:awk",
    "bc": "bc",
    "cat": "cat tac rev tee",
    "columns": "column paste",
    "compare": "diff cmp",
    "copy": "cp mv ln",
    "cut": "cut",
    "date": "date",
    "digests": "md5sum sha1sum sha224sum sha256sum sha384sum sha512sum cksum",
    "dumps": "od xxd",
    "echo": "echo true false",
    "encodings": "base64 base32",
    "environment": "env printenv which",
    "envsubst": "envsubst",
    "expr": "expr",
    "files": "mkdir rmdir rm touch chmod mktemp",
    "find": "find",
    "grep": "grep egrep fgrep",
    "headtail": "head tail",
    "iconv": "iconv",
    "identity": "whoami id hostname uname nproc tty",
    "join": "join comm",
    "jq": "jq",
    "layout": "nl fold expand unexpand",
    "ls": "ls",
    "numfmt": "numfmt",
    "paths": "basename dirname realpath readlink",
    "sed": "sed",
    "sequences": "seq yes shuf",
    "sizes": "truncate dd",
    "sort": "sort",
    "split": "split",
    "stat": "stat du",
    "timing": "sleep timeout",
    "tr": "tr",
    "tsort": "tsort",
    "uniq": "uniq",
    "wc": "wc",
    "xargs": "xargs",
}


def index(modules: dict[str, str]) -> dict[str, tuple[str, str]]:
    """From each command's name to its module and function."""
    entries = ((module, entry.rpartition(":")) for module, names in modules.items() for entry in names.split(" "))
    return {name or other: (module, f"run_{other}") for module, (name, _, other) in entries}


PROGRAMS = index(_MODULES)


@cache
def load_program(name: str) -> Command:
    module, function = PROGRAMS[name]
    command: Command = getattr(import_module(f"{__name__}.{module}"), function)
    return command
