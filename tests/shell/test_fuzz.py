"""Whatever the text, a run ends in time and without a Python exception.

    python -m tests.shell.test_fuzz [COUNT [FIRST_SEED]]

Mutated scripts run in this shell only, never in real bash.
"""

import random
import re
import sys
from functools import cache
from time import process_time

import pytest

from shell import Limits, Shell
from tests.support.record import CASES, read_scripts

LIMITS = Limits(timeout=0.1, max_steps=2000, max_memory=8 << 20, max_output=1 << 20, max_jobs=30, max_depth=30)
#: Processor time, so that a busy machine is not taken for a hang.
HANG_SECONDS = 5
NUMBERS = ["0", "1", "-1", "64", "08", "0x", "2#", "4294967296", "9223372036854775807", "-9223372036854775808"]
NUMBERS += ["9" * 30, "9" * 5000, "²", "٣"]
SYNTAX = r"""' " ` \ $ ${ } $( ) $(( )) (( [[ ]] [ ] ( { ; ;; & && | < > << <<< >& <( ! # % / : :- := = += =( * ? @ ~
    , .. - -- $@ $* "$@" [@] [*] [-1] ${! ${# @P @A $'\0' $'\xff' é @( !( IFS= x -n -A -i local unset declare eval"""
INSERTED = [*SYNTAX.split(), *NUMBERS, " ", "\n", "\\\n", "\0"]
OPERANDS = ["x", "e", "u", "a", "a[", "m[", "]", "r", "loop", "text", "$x", "$e", "$text", "${a[@]}", "'", '"']
OPERATORS = [*"+-*/%<&|^!~?:,=()#@.[]", "**", "<<", ">>", "<=", "==", "!=", "&&", "||", "+=", "<<=", "/=", "++", "--"]
ARITHMETIC_PRELUDE = "x=3 e= a=(1 x '') loop='a[loop]' text='1 +'; declare -A m=([k]=2); declare -n r='a[r]'\n"
ARITHMETIC_PLACES = ["echo $(( _ ))", "(( _ ))", "let '_'", "a[_]=1", "echo ${a[_]}", "echo ${text: _}", "a=([_]=1)"]
ARITHMETIC_PLACES += ["echo ${a[@]:0: _}", "declare -i n='_'", "[[ '_' -lt 1 ]]", "for ((_;;)); do break; done"]


@cache
def topics():
    return [list(read_scripts(path).values()) for path in sorted(CASES.glob("*.cases"))]


def mutated_script(chance):
    def some_tokens():
        return re.findall(r"\w+|.", chance.choice(chance.choice(topics())), re.DOTALL)

    tokens = some_tokens()
    for _ in range(chance.randint(1, 4)):
        start = chance.randint(0, len(tokens))
        end = start + chance.choice([0, 0, 1, 1, 3])
        numbers = [index for index, token in enumerate(tokens) if token.isdigit()]
        if numbers and chance.random() < 0.25:
            tokens[chance.choice(numbers)] = chance.choice(NUMBERS)
        elif chance.random() < 0.2:
            tokens[start:end] = some_tokens()[chance.randint(0, 30) :][:8]
        else:
            tokens[start:end] = chance.choice([[], tokens[start:end] * 3, *[[chance.choice(INSERTED)]] * 3])
    script = "".join(tokens)
    # Under `eval`, the lines before a syntax error still run.
    return chance.choice([script, "eval '{}'".format(script.replace("'", "'\\''"))])


def arithmetic_script(chance):
    tokens = []
    for _ in range(chance.randint(1, 5)):
        tokens += [chance.choice(OPERATORS), chance.choice(chance.choice([OPERANDS, NUMBERS]))]
    del tokens[0]
    for _ in range(chance.choice([0, 0, 1, 2])):
        tokens.insert(chance.randint(0, len(tokens)), chance.choice([*OPERATORS, *OPERANDS]))
    return ARITHMETIC_PRELUDE + chance.choice(ARITHMETIC_PLACES).replace("_", chance.choice(["", " "]).join(tokens))


def failures(make, seeds):
    for seed in seeds:
        script, start = make(random.Random(seed)), process_time()
        result = Shell().run(script, limits=LIMITS)
        if result.error is not None and result.error.kind == "internal":
            yield script, result.error.message
        elif process_time() - start > HANG_SECONDS:
            yield script, "hang"


@pytest.mark.parametrize("make", [mutated_script, arithmetic_script])
def test_no_text_breaks_the_shell(make):
    assert list(failures(make, range(1000))) == []


def main(count=100_000, first=0):
    seeds = range(first, first + count)
    found = [failure for make in (mutated_script, arithmetic_script) for failure in failures(make, seeds)]
    for script, problem in found:
        print(f"{problem}\n  {script!r}")
    print(f"{len(found)} of {2 * count} inputs failed")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
