"""jq's two shortcuts, the narrowed prelude and spinning on the pipe, cannot be told from the plain way."""

import random
import shlex
import subprocess

import pytest

from shell import Shell
from shell.commands.jq import pool
from shell.commands.workers import process
from shell.platform import spinner

# As on a system without /proc.
NO_MEMORY_MAP = """
from shell.platform import libraries
libraries.open = lambda *_: open("/no/such/file")
"""
NO_SPINNING = """
from shell.platform import spinner
spinner._SPIN_SECONDS = 0
"""
# These read the time, or may never end.
LEFT_OUT = {"now", "repeat", "until", "while", "recurse", "range", "combinations", "jn", "yn"}
ATOMS = [".", ".a", ".[]?", "..", "1", '"a"', "[1,2]", "null", "@base64", '"map(. = 1)"', "$__loc__", "nosuch"]
OPERATORS = ["|", ",", "+", "-", "//", "==", "!=", "<=", ">=", " and ", "=", "|=", "+=", "//="]
FORMS = [
    "[_]",
    "{a:(_)}",
    '"x\\(_)"',
    "try(_)catch.",
    "reduce(_)as$x(0;_)",
    "if(_)then(_)else(_)end",
    "def map(f):f;_",
    "(_)as[$x]?//$x|_",
]
INPUTS = ['{"a":[3,1,2],"b":{"c":"x"}}', '[[1,2],["a","b"]]', '"a,b"', "2.5", '[{"key":"a","value":1}]']


@pytest.fixture
def start_workers(monkeypatch):
    """Replaces the workers with ones that first run some code."""
    bootstrap = process._BOOTSTRAP

    def start(code):
        monkeypatch.setattr(process, "_BOOTSTRAP", bootstrap.replace("\nfrom worker", f"\n{code}\nfrom worker"))
        reset()

    def reset():
        process._command.cache_clear()
        pool.pool.close()

    yield start
    reset()


def program(rng, builtins, depth):
    def part():
        return program(rng, builtins, depth - 1)

    match rng.randrange(5) if depth else None:
        case 0:
            return f"({part()}{rng.choice(OPERATORS)}{part()})"
        case 1:
            first, *rest = rng.choice(FORMS).split("_")
            return f"({first}{''.join(part() + text for text in rest)})"
        case 2 | 3:
            name, arity = rng.choice(builtins)
            return name + (f"({';'.join(part() for _ in range(int(arity)))})" if int(arity) else "")
    return rng.choice(ATOMS)


def results(scripts):
    return [(result.stdout, result.stderr, result.exit_code) for result in map(Shell().run, scripts)]


@pytest.mark.parametrize(("code", "found"), [("", "True"), (NO_MEMORY_MAP, "False")])
def test_the_prelude_is_narrowed_only_where_it_can_be_found(start_workers, code, found):
    start_workers(f"{code}\nimport worker.prelude\nprint(worker.prelude.find_prelude() is not None, flush=True)")
    assert subprocess.run(process._command(pool.JQ), input="", capture_output=True, text=True).stdout == f"{found}\n"


def test_a_narrowed_prelude_gives_what_the_whole_one_gives(start_workers):
    rng = random.Random(1)
    builtins = [line.split("/") for line in sorted(Shell().run("jq -nr 'builtins[]'").stdout.split())]
    builtins = [(name, arity) for name, arity in builtins if name not in LEFT_OUT]
    scripts = [f"jq -c {shlex.quote(program(rng, builtins, 3))} <<< '{rng.choice(INPUTS)}'" for _ in range(800)]
    narrowed = results(scripts)
    assert {0, 3, 5} <= {status for _, _, status in narrowed}
    start_workers(NO_MEMORY_MAP)
    assert results(scripts) == narrowed


def test_spinning_gives_what_sleeping_gives(start_workers, monkeypatch):
    rng = random.Random(2)
    stages = ["jq '. + 1'", "jq -s '.[]'", "jq -n inputs", "jq --unbuffered .", "head -40", "jq '., -.'"]
    scripts = [
        f"seq {rng.choice([0, 1, 30, 3000])} | {' | '.join(rng.choices(stages, k=rng.randint(1, 3)))}"
        for _ in range(60)
    ]
    spun = results(scripts)
    assert sum(bool(stdout) for stdout, _, _ in spun) > 30
    monkeypatch.setattr(spinner, "_SPIN_SECONDS", 0)
    start_workers(NO_SPINNING)
    assert results(scripts) == spun
