"""bc under the run's limits, and on malformed input."""

import random
import shlex

import pytest

from shell import Limits, Shell


def run_bc(program, **limits):
    return Shell(limits=Limits(**limits)).run(f"bc -l <<< {shlex.quote(program)}")


@pytest.mark.parametrize(
    "program",
    [
        "9^9^9",
        ".1^-99999999",
        "scale=999999999; 1/3",
        "scale=999999999; sqrt(2)",
        "scale=999999999; a(1)",
        "x=2; while (1) x*=x",
        "e(10^30)",
        "j(10^9, 1)",
        "1" * 600_000,
    ],
    ids=lambda program: program[:30],
)
def test_huge_numbers_are_refused(program):
    result = run_bc(program)
    assert (result.stdout, result.exit_code) == ("", 1)
    assert "number too large" in result.stderr


@pytest.mark.parametrize(
    ("program", "limits", "field"),
    [
        ("while (1) {}", {"max_steps": 1000}, "max_steps"),
        ("define f(n) { if (n) return f(n-1) + f(n-1); }\nf(60)", {"max_steps": 1000}, "max_steps"),
        ("define f(n) { return f(n); }\nf(1)", {}, "max_depth"),
        ("(" * 5000 + "1" + ")" * 5000, {}, "max_depth"),
        ("- " * 5000 + "1", {}, "max_depth"),
        ("{" * 5000, {}, "max_depth"),
        ("while (1) a[i++] = i", {"max_memory": 1_000_000}, "max_memory"),
        ("x = 9^50000; while (1) a[i++] = x + i", {"max_memory": 5_000_000}, "max_memory"),
        ("scale=100000; l(2)", {"timeout": 0.1}, "timeout"),
        ("while (1) 9^999", {"max_output": 10_000}, "max_output"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_limits_hold(program, limits, field):
    assert field in run_bc(program, **limits).error.message


def test_depth_is_bounded_by_the_limit_and_not_by_the_python_stack():
    program = f"define f(n) {{ if (n) return 1 + f(n-1); }}\nf(1500)\n{'(' * 1500}7{')' * 1500}"
    assert run_bc(program, max_depth=2000).stdout == "1500\n7\n"


def test_numbers_past_the_digit_limit_of_int():
    assert run_bc(f"x = {'9' * 20000}; length(x * x); sqrt(x * x) == x").stdout == "40000\n1\n"


@pytest.mark.parametrize(
    ("program", "hint"),
    [("1e3", "10^3"), ("1\r", "carriage return"), ("2^.5", "e(y*l(x))"), ("random()", "not supported")],
)
def test_errors_name_their_cause(program, hint):
    assert hint in run_bc(program).stderr


PIECES = [
    *"0 1 2 .5 1.50 99 F . x y a[ a[] ] ( ( ) ) { } ; , + - * / % ^ = += ++ -- < == ! && || # /* */ é $".split(),  # noqa: SIM905
    *"scale ibase obase last sqrt( length( s( l( e( j( f( read() if( else while( for( break return print auto".split(),  # noqa: SIM905
    *["\n", "\n", "\\\n", '"', '"a\\n"', "define f(x) {", "define void f(*a[]) {"],
]
FRAGMENTS = ["x=", "1.5", "-2", "(x+1)", "a[x]", "f(2)", "scale=3;", "obase=17;", "ibase=3;", "x++", "s(x)", "l(.1)"]


def random_program(chance):
    """Half are token soup, and half are nearly valid, so that they get past the parser."""
    if chance.random() < 0.5:
        return chance.choice(["", " "]).join(chance.choices(PIECES, k=chance.randint(1, 12)))
    joints = [*"+-*/%^<;\n;\n", chance.choice(PIECES)]
    return "".join(chance.choice(FRAGMENTS) + chance.choice(joints) for _ in range(chance.randint(1, 5))) + "2"


def test_no_input_ends_in_an_internal_error():
    chance = random.Random(4)
    answers = 0
    for _ in range(1500):
        program = random_program(chance)
        result = run_bc(program, max_steps=2000)
        assert result.error is None or result.error.kind == "limit", program
        answers += bool(result.stdout)
    assert answers > 300
