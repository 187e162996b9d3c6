"""md5sum and the sha…sum commands."""

import hashlib
import re
from collections import Counter
from functools import partial

from shell.commands.helpers.filters import byte_chunks
from shell.context import Context, Inputs
from shell.errors import CommandError
from shell.options import Options, Parsed
from shell.streams import Stream

_OPTIONS = Options("b|binary c|check tag t|text z|zero ignore-missing quiet status strict w|warn")
_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r"}
_UNESCAPES = {escaped: character for character, escaped in _ESCAPES.items()}
_WARNINGS = {
    "malformed": ("line is", "lines are", "improperly formatted"),
    "unreadable": ("listed file", "listed files", "could not be read"),
    "failed": ("computed checksum", "computed checksums", "did NOT match"),
}


def _run(algorithm: str, context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    inputs = Inputs(context, options.operands)
    if "c" in options:
        if key := options.last_of("b", "t", "tag", "z"):
            raise CommandError(f"the option '{key}' is meaningless when verifying checksums")
        passed = [_check(context, algorithm, name, stream, options) for name, stream in inputs]
        return inputs.status or int(not all(passed))
    if key := options.last_of("ignore-missing", "quiet", "status", "strict", "w"):
        raise CommandError(f"the option '{key}' is meaningful only when verifying checksums")
    mark = "*" if options.last_of("b", "t") == "b" else " "
    for name, stream in inputs:
        digest = _digest(context, algorithm, stream)
        shown = name if "z" in options else _escaped(name)
        line = f"{algorithm.upper()} ({shown}) = {digest}" if "tag" in options else f"{digest} {mark}{shown}"
        context.stdout.write("\\" * (shown != name) + line + ("\0" if "z" in options else "\n"))
    return inputs.status


run_md5sum = partial(_run, "md5")
run_sha1sum = partial(_run, "sha1")
run_sha224sum = partial(_run, "sha224")
run_sha256sum = partial(_run, "sha256")
run_sha384sum = partial(_run, "sha384")
run_sha512sum = partial(_run, "sha512")


def _escaped(name: str) -> str:
    return name.translate(str.maketrans(_ESCAPES))


def _digest(context: Context, algorithm: str, stream: Stream) -> str:
    digest = hashlib.new(algorithm, usedforsecurity=False)
    for chunk in byte_chunks(context.budget, stream):
        digest.update(chunk)
    return digest.hexdigest()


def _entry(algorithm: str, line: str) -> tuple[str, str] | None:
    """The digest and the file name on a line of either style."""
    digest = f"(?P<digest>[0-9a-fA-F]{{{2 * hashlib.new(algorithm, usedforsecurity=False).digest_size}}})"
    for style in (rf"{digest}[ \t][ *]?(?P<name>.+)", rf"{algorithm.upper()} ?\((?P<name>.*)\)[ \t]*=[ \t]*{digest}"):
        if found := re.fullmatch(rf"[ \t]*(\\?){style}", line):
            name = re.sub(r"\\[\\nr]", lambda pair: _UNESCAPES[pair[0]], found["name"]) if found[1] else found["name"]
            return found["digest"].lower(), name
    return None


def _check(context: Context, algorithm: str, listing: str, stream: Stream, options: Parsed) -> bool:
    verbosity = options.last_of("quiet", "status", "w")
    tally: Counter[str] = Counter()
    number = 0
    while line := stream.read_line(context.budget):
        context.budget.checkpoint()
        number += 1
        line = line.removesuffix("\n").removesuffix("\r")
        if not line or line.startswith("#"):
            continue
        if entry := _entry(algorithm, line):
            tally[_verify(context, algorithm, *entry, options)] += 1
        else:
            tally["malformed"] += 1
            if verbosity == "w":
                context.error(f"{listing}: {number}: improperly formatted {algorithm.upper()} checksum line")
    if tally.total() == tally["malformed"]:
        context.error(f"{listing}: no properly formatted checksum lines found")
    elif verbosity != "status":
        for outcome, (one, many, problem) in _WARNINGS.items():
            if tally[outcome]:
                context.error(f"WARNING: {tally[outcome]} {one if tally[outcome] == 1 else many} {problem}")
        if "ignore-missing" in options and not tally["ok"]:
            context.error(f"{listing}: no file was verified")
    return bool(tally["ok"]) and not (
        tally["failed"] or tally["unreadable"] or (tally["malformed"] and "strict" in options)
    )


def _verify(context: Context, algorithm: str, expected: str, name: str, options: Parsed) -> str:
    try:
        with context.open_input(name) as stream:
            outcome = "ok" if _digest(context, algorithm, stream) == expected else "failed"
    except OSError as error:
        if isinstance(error, FileNotFoundError) and "ignore-missing" in options:
            return "missing"
        context.error(f"{name}: {error.strerror}")
        outcome = "unreadable"
    verbosity = options.last_of("quiet", "status", "w")
    if verbosity != "status" and (outcome != "ok" or verbosity != "quiet"):
        shown = "\\" + _escaped(name) if "\n" in name else name
        verdict = "FAILED open or read" if outcome == "unreadable" else outcome.upper()
        context.stdout.write(f"{shown}: {verdict}\n")
    return outcome
