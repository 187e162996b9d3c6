"""The engine that Windows uses gives what jq gives, or refuses by name. It runs on every system."""

import json
import random
import re
import shlex
from contextlib import contextmanager

import pytest

from shell import Shell
from shell.commands.jq import pool
from tests.support.jq_programs import INPUTS, all_builtins, program
from tests.support.record import CASES, read_scripts

REFUSAL = re.compile(r"jq: error: (.*) is not supported on this host")
#: The recorded cases that meet a refusal, and a word of it.
REFUSED_CASES = {
    "position of the input": "input_line_number",
    "debug and stderr": "debug",
    "stderr passes buffered stdout": "debug",
    "halt_error": "halt_error within try",
    "invalid JSON met by input": "not JSON",
    "streaming form": "--stream",
    "json-seq": "--seq",
    "input that arrives a little at a time": "debug",
}
SLOW_CASES = ("endless producers end with their reader", "much output through a chain")
with_libjq = pytest.mark.skipif(pool.JQ is not pool.ON_LIBJQ, reason="compares with libjq's C functions")


@contextmanager
def engine(worker):
    usual, pool.pool.worker = pool.pool.worker, worker
    pool.pool.close()
    try:
        yield
    finally:
        pool.pool.worker = usual
        pool.pool.close()


@pytest.fixture(scope="module", autouse=True)
def on_the_binding():
    with engine(pool.ON_BINDING):
        yield


def outcome(script):
    result = Shell().run(script)
    return result.stdout, result.stderr, result.exit_code


def compare(scripts):
    """Gives how many were refused."""
    with engine(pool.ON_LIBJQ):
        expected = list(map(outcome, scripts))
    refused = 0
    for script, (stdout, stderr, status) in zip(scripts, expected, strict=True):
        found = outcome(script)
        if REFUSAL.search(found[1]):
            refused += 1
            assert stdout.startswith(found[0]) and found[2], script
            continue
        # Within `inputs` the place is not known. After bad input, the other engine names the last line that it has.
        if "<unknown>" in found[1] or ", column " in found[1]:
            found, stderr = (found[0], without_places(found[1]), found[2]), without_places(stderr)
        assert found == (stdout, stderr, status), script
    return refused


def without_places(errors):
    return re.sub(r"\(at [^)]*\)", "", errors)


def recorded_cases():
    results = json.loads((CASES / "jq.json").read_text("utf-8"))
    for name, script in read_scripts(CASES / "jq.cases").items():
        marks = [pytest.mark.slow] * (name in SLOW_CASES)
        yield pytest.param(script, results[name], REFUSED_CASES.get(name), id=name, marks=marks)


@pytest.mark.parametrize(("script", "expected", "refused"), list(recorded_cases()))
def test_a_recorded_case_is_right_or_refused_by_name(script, expected, refused):
    stdout, stderr, status = outcome(script)
    if refused is None:
        assert [stdout, status] == expected, stderr
    else:
        assert refused in REFUSAL.search(stdout + stderr)[1]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("jq -n 'try (1 | debug) catch 2'", "debug"),
        ("jq -n '1 | stderr?'", "stderr"),
        ("jq -n '3 | gamma?'", "gamma"),
        ("""jq -n 'try ("x" | halt_error) catch 1'""", "halt_error within try"),
        ("seq 3 | jq -n '[inputs | input?]'", "within inputs"),
        ("seq 30 | jq -n '[range(20) | input?]'", "16 calls of input"),
        ("seq 3 | jq -n '[inputs | input_line_number?]'", "input_line_number"),
        ("""jq -n '[0 | strftime("%^a")?]'""", "strftime"),
        ("""jq -n '"5" | strptime("%U")'""", "strptime's %U"),
        ("TZ=Europe/Paris jq -n '1e10 | localtime'", "after 2200"),
    ],
)
def test_no_try_hides_a_refusal(command, name):
    stdout, stderr, status = outcome(command)
    assert name in REFUSAL.search(stderr)[1]
    assert (stdout, bool(status)) == ("", True)


def test_a_name_that_is_not_a_call_is_not_refused():
    script = """jq -nc 'def stderr: 1; {debug: 2} | [.debug, stderr, "gamma"]'"""
    assert outcome(script) == ('[2,1,"gamma"]\n', "", 0)


@pytest.mark.parametrize(
    "directive", ['import "data" as $d {search: FOLDER}; $d', '# \\\n\n include "lib" {search: FOLDER}; f']
)
def test_no_module_is_loaded_from_the_host(tmp_path, directive):
    (tmp_path / "data.json").write_text('"secret"')
    (tmp_path / "lib.jq").write_text('def f: "secret" | nosuch;')
    stdout, stderr, status = outcome(f"jq -n {shlex.quote(directive.replace('FOLDER', json.dumps(str(tmp_path))))}")
    assert (stdout, status) == ("", 3)
    assert stderr.startswith("jq: error: modules are not available")


def generated_program(rng, builtins):
    options = rng.choice(["-c", "-c", "", "-r", "-S", "-aC --tab", "-je", "-cC", "--indent 1", "--raw-output0"])
    return f"jq {options} {shlex.quote(program(rng, builtins, 3))} <<< '{rng.choice(INPUTS)}'"


VALUES = [
    *("1", "1.10", "-0", "1e1000", "100000000000000000001", "nan", "null", "false", "[]", "{ }", '"a"', '"é😀\\u0000"'),
    *('"]\\"[\\\\"', '[1,\n[2, {"a":"}"}],[]]', '{"b":1,"a":{"c":[]},"b":3}', '"\udcff\udce2\udc82"'),
]
MISTAKES = ["]", ",", "x", "[1,", '"open', '{"a"}', "\ufeff"]
READERS = [
    *(".", ". + 1", "[., input]", "[., inputs]", "[inputs]", "input", "inputs", "first(inputs)", "inputs | . + 1"),
    *("input as $a | [inputs | [$a, .]]", "[input?, input?, input?]", "[input_filename, input_line_number]"),
    *("input | input_line_number", "[inputs] | input_filename", "inputs | input_filename", "[inputs], [inputs]"),
    *("if . == 1 then halt end", "try halt catch 1", "halt_error(3)", "error", "reduce inputs as $x (0; . + 1)"),
]


def generated_reading(rng):
    def text():
        words = [rng.choice(MISTAKES if rng.random() < 0.05 else VALUES) for _ in range(rng.randrange(5))]
        return "".join(word + rng.choice(["\n", "\n", "\n", " ", "\r\n", ""]) for word in words)

    options = rng.choice(["", "", "", "-n", "-n", "-s", "-ns", "-R", "-Rn", "-Rs", "-e", "--stream", "-n --stream"])
    command = f"jq -c {options} {shlex.quote(rng.choice(READERS))}"
    files = ["a", "< a", "a b", "a b" if "inputs" in command else "a nope b"]
    first, second = shlex.quote(text()), shlex.quote(text())
    if rng.random() < 0.3:
        return f"{{ printf %s {first}; sleep 0.001; printf %s {second}; }} | {command}"
    return f"printf %s {first} > a; printf %s {second} > b; {command} {rng.choice(files)}"


ZONES = ["", "", "America/New_York", "Australia/Lord_Howe", "Asia/Kolkata", "XYZ-3"]
WRITTEN = [f"%{each}" for each in [*"aAbBcCdDeFgGhHIjklmMnpPrRsStTuUVwWxXyYzZ%", "-d", "_m", "0e", "-j"]]
READ = [
    "%Y-%m-%dT%H:%M:%SZ",
    "%F %T%z",
    "%d/%m/%y",
    "%a, %d %b %Y %R %Z",
    "%B %e %Y %I:%M %p",
    "%Y%m%d",
    "%D",
    "%s",
    "%H.%M",
]


def generated_time(rng):
    seconds = rng.choice([rng.randrange(-3 * 10**9, 5 * 10**9), rng.randrange(1700000000, 1750000000) + 0.25, -1, -1.5])
    fields = [rng.randrange(1950, 2050), rng.randrange(-3, 15), rng.randrange(-3, 40), 12, 70, 0, 9, 9]
    written, read = json.dumps(" ".join(rng.choices(WRITTEN, k=4))), json.dumps(rng.choice(READ))
    spoil = rng.choice(
        [".", ".", ".", '. + " x"', '. + "x"', ".[1:]", 'sub("0"; " ")', 'sub("1"; "9")', "ascii_upcase"]
    )
    uses = [
        f"{seconds} | gmtime, localtime, (gmtime | mktime)",
        f"{seconds} | strftime({written})",
        f"{seconds} | strflocaltime({written})",
        f"{fields[: rng.randrange(1, 9)]} | mktime, strftime({written})",
        f"{fields} | strflocaltime({written})",
        f"{seconds} | strftime({read}) | {spoil} | strptime({read})",
        f"{seconds} | todate | ., fromdate",
        f"{rng.choice(INPUTS)} | {rng.choice(['gmtime', 'localtime', 'mktime', 'todate', 'fromdate', 'strftime(1)'])}",
    ]
    return f"TZ={rng.choice(ZONES)} jq -nc {shlex.quote(rng.choice(uses))}"


@with_libjq
@pytest.mark.parametrize("count", [60, pytest.param(600, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", ["program", "reading", "time"])
def test_generated_scripts_give_what_libjq_gives(kind, count):
    rng, builtins = random.Random(count), all_builtins()
    make = {
        "program": lambda rng: generated_program(rng, builtins),
        "reading": generated_reading,
        "time": generated_time,
    }
    assert compare([make[kind](rng) for _ in range(count)]) < count / 4
