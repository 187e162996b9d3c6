"""mktemp: makes a file or directory with an unused name."""

import string

from shell.commands.helpers.filters import at_most
from shell.commands.helpers.trees import Report, joined
from shell.context import Context
from shell.errors import CommandError
from shell.fs import Directory, File
from shell.options import Options, Parsed

_OPTIONS = Options("d|directory u|dry-run q|quiet p= tmpdir=? t suffix=")
_RANDOM_CHARACTERS = string.ascii_letters + string.digits
_LONGEST_NAME = 255


def run_mktemp(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    stem, count, suffix = _template(context, options)
    fs, generator = context.fs, context.random.generator()
    with Report(context, quiet="q" in options) as report:
        try:
            while True:
                context.budget.checkpoint()
                name = stem + "".join(generator.choices(_RANDOM_CHARACTERS, k=count)) + suffix
                if fs.find(context.path(name), follow=False) is None:
                    break
            if "u" not in options:
                node = Directory(mode=0o700 & ~fs.umask) if "d" in options else File(mode=0o600 & ~fs.umask)
                fs.create(context.path(name), node)
            report.write(f"{name}\n")
        except OSError as error:
            kind = "directory" if "d" in options else "file"
            report.fail(f"failed to create {kind} via template ‘{stem}{'X' * count}{suffix}’: {error.strerror}")
    return report.status


def _template(context: Context, options: Parsed) -> tuple[str, int, str]:
    """What comes before the run of X's, how many there are, and what comes after."""
    (template,) = at_most(1, options.operands) or ["tmp.XXXXXXXXXX"]
    end, suffix = template.rfind("X") + 1, options.get("suffix")
    if suffix is not None and end < len(template):
        raise CommandError(f"with --suffix, template ‘{template}’ must end in X")
    stem, suffix = template[:end].rstrip("X"), suffix or template[end:]
    count = end - len(stem)
    if count < 3:
        raise CommandError(f"too few X's in template ‘{template}’")
    if "/" in suffix or ("t" in options and "/" in stem):
        raise CommandError(f"invalid template ‘{template}’: it contains a directory separator")
    given, usual = options.get("p") or options.get("tmpdir"), context.getenv("TMPDIR")
    if "t" in options:
        stem = joined(usual or given or "/tmp", stem)
    elif "p" in options or "tmpdir" in options or not options.operands:
        if stem.startswith("/"):
            raise CommandError(f"invalid template ‘{template}’: with --tmpdir, it may not be absolute")
        stem = joined(given or usual or "/tmp", stem)
    return stem, min(count, _LONGEST_NAME + 1), suffix
