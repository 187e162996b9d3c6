"""patch, on generated changes to files that have drifted, against GNU's."""

import random
import shutil

import pytest

from shell import Shell
from tests.support.oracle import run_real


def changed(chance, lines, most):
    lines = list(lines)
    for _ in range(chance.randint(0, most)):
        at = chance.randint(0, len(lines))
        lines[at : at + chance.randint(0, 2)] = chance.choices("abcdefghijklmnopqrstuvwxyz", k=chance.randint(0, 2))
    return lines


def trial(chance):
    old = chance.choices("abcdefghijkl", k=chance.randint(1, 40))
    new = [*changed(chance, old, 4), *["end"] * chance.randint(0, 1)]
    files = {"a": old, "b": new, "f": changed(chance, chance.choice([old, old, old, new]), 3)}
    setup = "".join(f"printf '%s\\n' {' '.join(lines)} > {name}; " for name, lines in files.items())
    style, flags = (
        chance.choice(["-u", "-u", "-U1", "-c", "--normal"]),
        chance.choice(["-N", "-t", "-f", "-NR", "-fF1"]),
    )
    return f"{setup}diff {style} a b > p; patch {flags} f p; echo $? *; paste -s f; rm *"


@pytest.mark.skipif(not shutil.which("patch"), reason="needs GNU patch")
@pytest.mark.parametrize("seed", range(3))
def test_same_as_gnu(seed):
    chance = random.Random(seed)
    script = "\n".join(f"echo trial {number}; {trial(chance)}" for number in range(20))
    assert Shell().run(script).stdout == run_real(script)[0]


def test_a_hunk_longer_than_it_says_changes_nothing():
    result = Shell().run(r"echo a > f; printf '@@ -1 +1 @@\n-a\n+b\n+c\n' | patch f; echo $?; cat f")
    assert result.stdout == "2\na\n" and "more lines than" in result.stderr


def test_a_patch_saved_with_a_byte_order_mark_applies():
    result = Shell().run(
        r"echo a > f; printf '\xef\xbb\xbf--- f\r\n+++ f\r\n@@ -1 +1 @@\r\n-a\r\n+b' | patch -s; cat f"
    )
    assert (result.stdout, result.exit_code) == ("b\n", 0)
