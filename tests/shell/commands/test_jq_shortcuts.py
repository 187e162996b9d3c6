"""jq's shortcuts cannot be told from the plain way: the narrowed prelude, spinning on the pipe, and kept values."""

import random
import shlex
import subprocess

import pytest

from shell import Shell
from shell.commands.jq import pool
from shell.commands.workers import process
from shell.platform import spinner
from tests.support.jq_programs import INPUTS, all_builtins, program

# As on a system without /proc.
NO_MEMORY_MAP = """
from shell.platform import libraries
libraries.open = lambda *_: open("/no/such/file")
"""
NO_SPINNING = """
from shell.platform import spinner
spinner._SPIN_SECONDS = 0
"""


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


def results(scripts):
    return [(result.stdout, result.stderr, result.exit_code) for result in map(Shell().run, scripts)]


@pytest.mark.parametrize(("code", "found"), [("", "True"), (NO_MEMORY_MAP, "False")])
def test_the_prelude_is_narrowed_only_where_it_can_be_found(start_workers, code, found):
    start_workers(f"{code}\nimport worker.prelude\nprint(worker.prelude.find_prelude() is not None, flush=True)")
    assert subprocess.run(process._command(pool.JQ), input="", capture_output=True, text=True).stdout == f"{found}\n"


def test_a_narrowed_prelude_gives_what_the_whole_one_gives(start_workers):
    rng = random.Random(1)
    builtins = all_builtins()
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


def document(rng):
    """Mostly one array or object. The rest must not pass for one."""
    if rng.random() < 0.1:
        return rng.choice(["7[", "null{", 'true"', "7]"])  # The parser gives a value only at the last character.
    value = rng.choice(["[3,1,2]", '{"a":[1.10,nan],"b":{"c":"x"}}', '[\n{"a":1},\n{"a":[2,3,4]}\n]', "7", '"s"', "{}"])
    before = rng.choice(["", "", "", "", "\n\n", "\ufeff", "[1]\n", "1 ", "x "])
    return before + value + rng.choice(["", "", "\n", "\n", " \r\n\n", "]", "[", " 2", "\n[4]\n", "\f", "\n{"])


def question(rng):
    options = rng.choice(["", "", "", "", "-s", "-s", "-n", "-R", "-e", "--stream", "--seq"])
    values = rng.choice(
        ['--argjson x "$a" --argjson y "$a"', '--slurpfile x a --argjson y "$b"', "--arg x 1 --arg y 2"]
    )
    text = rng.choice(
        [
            *(".", ".[0] = 9", ".a += [1]", "del(.[0])", "sort", ".[0:1] | .[2] = 5", "error", ".[]", "length"),
            *("input", "., [inputs]", "try input catch ., input_line_number", "input_line_number, input_filename"),
            *("path($x)", "$x | path($y)", "$x == $y, . == $x", "$x | .[0] = 1", "$y", "halt_error"),
        ]
    )
    command, name = f"jq -c {options} {values} '{text}'", rng.choice("aab")
    forms = [f'echo "${name}" | {command}', f"{command} {name}", f"{command} a b", f'{command} <<< "${name}"']
    return rng.choice([*forms, f"{{ cat {name}; sleep 0.001; cat b; }} | {command}"]) + '; echo "status $?"'


def test_a_kept_value_gives_what_parsing_it_again_gives(start_workers):
    rng = random.Random(3)
    scripts = [
        f'a={shlex.quote(document(rng))} b={shlex.quote(document(rng))}; printf %s "$a" > a; printf %s "$b" > b\n'
        + "\n".join(question(rng) for _ in range(25))
        for _ in range(40)
    ]
    start_workers("import worker.kept\nworker.kept.SHORTEST = 1")
    kept = results(scripts)
    assert sum(stdout.count("status 0") for stdout, _, _ in kept) > 150
    start_workers("import worker.kept\nworker.kept.SHORTEST = 10**9")
    assert results(scripts) == kept


# Here a value that was kept shows itself, as the count of all those that the worker holds.
COUNTING = """
import worker.kept as kept, worker.libjq as libjq
find = kept.find
kept.find = lambda key: find(key) and (libjq.jv_number(len(kept._kept)), 1)
kept._MOST_MEMORY = 2_000_000
"""


def test_values_are_kept_within_bounds_and_for_one_run(start_workers):
    start_workers(COUNTING)
    twice = "jq 'length + 0' <<< $x; jq 'length + 0' <<< $x"
    script = f"x=[$(seq -s, 1000)]; {twice}"
    assert Shell().run(script).stdout.split() == Shell().run(script).stdout.split() == ["1000", "1"]
    many = Shell().run(f"for n in {{1001..1020}}; do x=[$(seq -s, $n)]; {twice}; done").stdout
    assert many.split()[1::2] == list("12345678") + ["8"] * 12
    large = Shell().run(f"for n in 9001 9002 90000; do x=[$(seq -s, $n)]; {twice}; done").stdout
    assert large.split() == ["9001", "1", "9002", "1", "90000", "90000"]
