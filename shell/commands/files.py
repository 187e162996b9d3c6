"""mkdir, rmdir, rm, touch, chmod and mktemp."""

import errno
import random
import re
import stat
import string
from time import time

from shell.commands.filters import at_most
from shell.commands.metadata import Mode, kind_of, parse_moment, time_text
from shell.commands.trees import (
    Entry,
    Follow,
    Report,
    base_name,
    directory_name,
    joined,
    quoted,
    required_operands,
    walk,
)
from shell.context import Context
from shell.errors import CommandError
from shell.fs import Directory, File, Node, Symlink
from shell.options import Options, Parsed
from shell.streams import os_error

_MKDIR = Options("p|parents m|mode= v|verbose")
_RMDIR = Options("p|parents v|verbose ignore-fail-on-non-empty")
_RM = Options(
    "f|force i I interactive=? r|R|recursive d|dir v|verbose one-file-system preserve-root=? no-preserve-root"
)
_TOUCH = Options("a m c|no-create d|date= f h|no-dereference r|reference= t= time=")
_CHMOD = Options("R|recursive v|verbose c|changes f|silent|quiet reference= preserve-root no-preserve-root")
_MKTEMP = Options("d|directory u|dry-run q|quiet p= tmpdir=? t suffix=")

_NAME = re.compile(r"[^/]+")
_STAMP = re.compile(r"(\d\d(?:\d\d)?)??(\d\d)(\d\d)(\d\d)(\d\d)(?:\.(\d\d))?", re.ASCII)
_MODE_LIKE_AN_OPTION = re.compile(r"-[rwxXstugoa0-7,+=]")
_RANDOM_CHARACTERS = string.ascii_letters + string.digits
_LONGEST_NAME = 255


def run_mkdir(context: Context, args: list[str]) -> int:
    options = _MKDIR.parse(args)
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


def run_rmdir(context: Context, args: list[str]) -> int:
    options = _RMDIR.parse(args)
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


def run_rm(context: Context, args: list[str]) -> int:
    options = _RM.parse(args)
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
                _remove(report, name, node, ask=prompting == "i")
            elif "r" not in options:
                report.cannot("cannot remove", name, os_error(errno.EISDIR))
            elif base_name(name) in (".", ".."):
                report.fail(f"refusing to remove '.' or '..' directory: skipping {quoted(name)}")
            elif node is context.fs.root and "no-preserve-root" not in options:
                report.fail("it is dangerous to operate recursively on '/'")
            else:
                remove_tree(report, name, ask=prompting == "i")
    return report.status


def remove_tree(report: Report, name: str, *, ask: bool = False) -> None:
    # Directories in which something is left, whose own failure would be no news.
    kept: set[str] = set()
    for entry in walk(report, name, Follow.NEVER, "cannot remove"):
        node = entry.node
        if isinstance(node, Directory) and not entry.done:
            if ask and node.names() and not report.confirm(f"descend into directory {quoted(entry.path)}"):
                entry.pruned = True
                kept.add(entry.path)
        elif (entry.path in kept or not _remove(report, entry.path, node, ask=ask)) and entry.parent:
            kept.add(entry.parent.path)


def _remove(report: Report, name: str, node: Node, *, ask: bool) -> bool:
    if ask and not report.confirm(f"remove {kind_of(node).description} {quoted(name)}"):
        return False
    try:
        report.context.fs.remove(report.context.path(name))
    except OSError as error:
        report.cannot("cannot remove", name, error)
        return False
    if report.verbose:
        report.tell(f"removed {'directory ' * isinstance(node, Directory)}{quoted(name)}")
    return True


def run_touch(context: Context, args: list[str]) -> int:
    options = _TOUCH.parse(args)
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


def _reference(context: Context, name: str, *, follow: bool = True) -> Node:
    try:
        return context.fs.stat(context.path(name), follow=follow)
    except OSError as error:
        raise CommandError(f"failed to get attributes of {quoted(name)}: {error.strerror}") from None


def _touch_time(context: Context, options: Parsed) -> float:
    reference, date, stamp = options.get("r"), options.get("d"), options.get("t")
    now = time() if reference is None else _reference(context, reference, follow="h" not in options).mtime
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


def run_chmod(context: Context, args: list[str]) -> int:
    options_end = args.index("--") if "--" in args else len(args)
    dashed = [arg for arg in args[:options_end] if _MODE_LIKE_AN_OPTION.match(arg)]
    options = _CHMOD.parse(
        [arg for arg in args[:options_end] if not _MODE_LIKE_AN_OPTION.match(arg)] + args[options_end:]
    )
    names = required_operands(options)
    if (reference := options.get("reference")) is not None:
        mode = Mode(f"={_reference(context, reference).mode:o}")
    elif dashed:
        mode = Mode(",".join(dashed))
    elif len(names) == 1:
        raise CommandError(f"missing operand after ‘{names[0]}’")
    else:
        mode, names = Mode(names[0]), names[1:]
    chatter = options.last_of("v", "c")
    with Report(context, verbose=chatter is not None, quiet="f" in options) as report:
        for name in report.each(names):
            for entry in walk(report, name, Follow.OPERANDS, "cannot access"):
                entry.pruned = "R" not in options
                if not entry.done:
                    _change_mode(report, entry, mode, tells_all=chatter == "v", warns=bool(dashed))
    return report.status


def _change_mode(report: Report, entry: Entry, mode: Mode, *, tells_all: bool, warns: bool) -> None:
    node, name = entry.node, quoted(entry.path)
    if isinstance(node, Symlink):
        if not entry.depth:
            report.fail(f"cannot operate on dangling symlink {name}")
        elif tells_all:
            report.tell(f"neither symbolic link {name} nor referent has been changed")
        return
    old, is_directory = node.mode, isinstance(node, Directory)
    new = mode.applied(old, is_directory=is_directory, umask=report.context.fs.umask)
    try:
        node.set_mode(new)
    except OSError as error:
        report.cannot("changing permissions of", entry.path, error)
        return
    if new != old:
        report.tell(f"mode of {name} changed from {_described(old)} to {_described(new)}")
    elif tells_all:
        report.tell(f"mode of {name} retained as {_described(old)}")
    # `chmod -w` spares the bits in the umask, which surprises people.
    if warns and new & ~(expected := mode.applied(old, is_directory=is_directory, umask=0)):
        report.fail(f"{entry.path}: new permissions are {stat.filemode(new)[1:]}, not {stat.filemode(expected)[1:]}")


def _described(mode: int) -> str:
    return f"{mode:04o} ({stat.filemode(mode)[1:]})"


def run_mktemp(context: Context, args: list[str]) -> int:
    options = _MKTEMP.parse(args)
    stem, count, suffix = _template(context, options)
    fs = context.fs
    with Report(context, quiet="q" in options) as report:
        try:
            while True:
                context.budget.checkpoint()
                name = stem + "".join(random.choices(_RANDOM_CHARACTERS, k=count)) + suffix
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
