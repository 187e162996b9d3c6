"""`umask`. Its symbolic modes are a strict subset of chmod's."""

import re

from shell.builtins.arguments import builtin_options
from shell.errors import CommandError
from shell.interp.processes import Process

_UMASK = builtin_options("p S")
_MASK_CLAUSE = re.compile(r"([ugoa]*)([-+=])([rwx]*)")
_MOST_CLAUSES = 100
_CLASS_BITS = {"u": 0o700, "g": 0o070, "o": 0o007, "a": 0o777}
_PERMISSION_BITS = {"r": 0o444, "w": 0o222, "x": 0o111}


def run_umask(process: Process, args: list[str]) -> int:
    options, mask = _UMASK.parse(args), process.extras.umask
    if options.operands:
        mask = _new_mask(mask, options.operands[0])
        process.extras = process.extras._replace(umask=mask)
    if "S" in options:
        allowed = {
            who: [what for what, bits in _PERMISSION_BITS.items() if bits & _CLASS_BITS[who] & ~mask] for who in "ugo"
        }
        text = ",".join(f"{who}={''.join(letters)}" for who, letters in allowed.items())
        process.stdout.write(f"{'umask -S ' * ('p' in options)}{text}\n")
    elif not options.operands:
        process.stdout.write(f"{'umask ' * ('p' in options)}{mask:04o}\n")
    return 0


def _new_mask(mask: int, text: str) -> int:
    if re.fullmatch("0*[0-7]{1,4}", text):
        return int(text, 8) & 0o777
    for clause in text.split(",", _MOST_CLAUSES):
        if (match := _MASK_CLAUSE.fullmatch(clause)) is None:
            raise CommandError(f"{text}: invalid mode")
        who = sum(_CLASS_BITS[letter] for letter in {*match[1]}) if match[1] and "a" not in match[1] else 0o777
        bits = who & sum(_PERMISSION_BITS[letter] for letter in {*match[3]})
        mask = mask | bits if match[2] == "-" else (mask | who if match[2] == "=" else mask) & ~bits
    return mask
