"""Linux's signal names and numbers."""

_STANDARD = (
    "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT "
    "CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS"
)
_REAL_TIME = ["RTMIN", *(f"RTMIN+{n}" for n in range(1, 16)), *(f"RTMAX-{n}" for n in range(14, 0, -1)), "RTMAX"]

#: Names without the SIG prefix.
SIGNALS: dict[int, str] = dict(enumerate(_STANDARD.split(), 1)) | dict(enumerate(_REAL_TIME, 34))
_NUMBERS = {name: number for number, name in SIGNALS.items()}


def signal_number(spec: str) -> int | None:
    """The signal that `15`, `TERM` or `sigterm` names. `0`, which only probes, is accepted too."""
    if spec.isascii() and spec.isdigit():
        return int(spec) if len(spec) < 9 and int(spec) <= max(SIGNALS) else None
    return _NUMBERS.get(spec.upper().removeprefix("SIG"))
