"""printf and echo where they differ from bash on purpose, and the conversions that other commands share."""

import random
from decimal import ROUND_UP, Decimal, localcontext

import pytest

from shell import Limits, Shell
from shell.budget import Budget
from shell.text.formats import format_float, parse_format
from shell.text.quoting import backslash_quoted, double_quoted, quoted_if_needed, single_quoted
from shell.text.signals import signal_number


@pytest.mark.parametrize(
    "script",
    [
        "printf %999999999999s x",
        "printf %.999999999f 1",
        "printf %0*d 99999999999999 1",
        f"printf %.{'9' * 5000}d 1",
        "printf '%(%999999999Y)T' 0",
        r"""printf -v x '\\n%.0s' {1..9000}; echo -e "$x$x$x$x" """,
    ],
)
def test_huge_output_is_refused_before_it_is_made(script):
    result = Shell(limits=Limits(max_memory=4_000_000)).run(script)
    assert "max_memory" in result.error.message
    assert result.stdout == ""


def test_numbers_of_any_length_are_read():
    digits = "9" * 6000
    result = Shell().run(f"printf '%d %g %g %g %.1f' {digits} {digits} 1e{digits} 1e-{digits} 0.{digits}")
    assert result.stdout == "9223372036854775807 inf inf 0 1.0"


def test_percent_n_is_refused_by_name():
    result = Shell().run("printf 'a%n' count")
    assert result.exit_code == 1
    assert "%n" in result.stderr


def test_the_hosts_decimal_context_changes_nothing():
    with localcontext(prec=2, rounding=ROUND_UP):
        result = Shell().run("printf '%.2f %.3e ' 0.125 1234.1; bc <<< 'scale=4; 1000/3; -1.2345*2; obase=16; 4095.5'")
    assert result.stdout == "0.12 1.234e+03 333.3333\n-2.4690\nFFF.8\n"


def test_exact_formatting_agrees_with_that_of_doubles():
    chance, budget = random.Random(1), Budget(Limits())
    for _ in range(2000):
        flags = "".join(chance.sample("-+ #0", chance.randrange(3)))
        (spec,) = parse_format(f"%{flags}{chance.randint(1, 20)}.{chance.randrange(20)}{chance.choice('eEfgG')}")
        value = round(chance.uniform(-9, 9), chance.randrange(6)) * 10.0 ** chance.randint(-8, 20)
        assert format_float(budget, spec, Decimal(value)) == format_float(budget, spec, value), spec.text


@pytest.mark.parametrize("quote", [backslash_quoted, single_quoted, quoted_if_needed, double_quoted])
def test_quoted_text_reads_back(quote):
    chance = random.Random(2)
    texts = [
        "".join(chance.choices("a1 \t\n'\"\\$`~#=:*{,}!é\x01\x7f\u2028", k=chance.randrange(6))) for _ in range(500)
    ]
    result = Shell().run("printf '%s\\0' " + " ".join(map(quote, texts)))
    assert result.stdout.split("\0")[:-1] == texts


def test_signal_numbers():
    specs = ["TERM", "sigkill", "2", "0", "RTMAX", "65", "NOPE", "²", "9" * 5000]
    assert [signal_number(spec) for spec in specs] == [15, 9, 2, 0, 64, None, None, None, None]
