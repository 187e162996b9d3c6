import random
import shlex

import pytest

from shell import Limits, Shell
from shell.commands.sed import bulk
from shell.commands.sed.parser import Flavour, parse
from shell.errors import CommandError

LONG_TOKENS = r"""
    s/a/b/ s/a*/&&/g s/\(.\)/\u\1/ y/ab/ba/ /a/ // \%a% 0,/a/ 1,2 2~2 ,+1 ,~2 :a ba ta a\ \n \x41 \c \d300 [: :] [^
    99999999999999999999 ٣
"""
TOKENS = [*"{}=abcdDFgGhHilnNpPqQrRstTwWxyz#:;;;!$,/\\[]&012 \n\rIMé", *LONG_TOKENS.split()]


def generated_scripts(seed, count):
    choose = random.Random(seed)
    for _ in range(count):
        yield "".join(choose.choices(TOKENS, k=choose.randint(1, 7))), Flavour(*choose.choices([0, 0, 0, 1], k=5))


def check_generated(script, flavour):
    """Says whether the script was valid. If so, it must run to an orderly end."""
    try:
        parse(script, flavour)
    except CommandError:
        return False
    flags = " ".join(flag for flag, on in zip(("-E", "--posix", "--sandbox", "-z"), flavour, strict=False) if on)
    result = Shell(limits=Limits(max_steps=200, max_memory=100_000)).run(
        f"printf 'a\\nab\\nb' | LC_ALL={'C' * flavour.single_bytes} sed {flags} -e {shlex.quote(script)}"
    )
    assert result.error is None or result.error.kind == "limit", (script, result.stderr)
    return True


def test_generated_scripts_run_or_are_refused():
    valid = [check_generated(script, flavour) for script, flavour in generated_scripts(1, 2000)]
    assert 100 < sum(valid) < 1900


def test_editing_a_block_at_once_agrees_with_cycles(monkeypatch):
    choose = random.Random(2)
    addresses = ["", "", "", "/1/", "/^2/!", "1", "$", "$!", "2,$", "900,950", "1,5000!", "0,/7/"]
    patterns = ["1", "1*", "[^2]*$", "1\\?$", r"\(.\)3", r"1\|12", "^", ".*2", r"\b", "[12]"]
    replacements = ["", "x", "<&>", r"\n", r"\Ux&"]
    actions = ["d", "p", "y/12/21/"] * 30
    actions += [f"s/{old}/{new}/{flags}" for old in patterns for new in replacements for flags in ("", "g", "2", "p")]
    scripts = []
    for _ in range(250):
        commands = [choose.choice(addresses) + choose.choice(actions) for _ in range(choose.randint(1, 3))]
        scripts.append(f"seq 400 | sed {choose.choice(['', '-n'])} '{';'.join(commands)}'")
    edit, edited = bulk.edit, []
    monkeypatch.setattr(bulk, "edit", lambda *args: edited.append(edit(*args)) or edited[-1])
    at_once = [Shell().run(script).stdout for script in scripts]
    assert sum(result is not None for result in edited) > 50
    monkeypatch.setattr(bulk, "edit", lambda *args: None)
    assert at_once == [Shell().run(script).stdout for script in scripts]


@pytest.mark.parametrize(
    ("script", "field"),
    [
        (":a;ba", "max_steps"),
        (":a;s/a/a/;ta", "max_steps"),
        ("G;D", "max_steps"),
        (":a;s/.*/&&/;ba", "max_memory"),
        (r":a;s/.*/\U&&/;ba", "max_memory"),
        (":a;G;H;ba", "max_memory"),
        ("h;G;" * 40, "max_memory"),
    ],
)
def test_runaway_scripts_end(script, field):
    result = Shell(limits=Limits(max_steps=5000, max_memory=1_000_000)).run(f"echo a | sed '{script}'")
    assert result.error.kind == "limit"
    assert field in result.error.message


def test_a_failed_edit_in_place_leaves_the_file_as_it_was():
    result = Shell().run("seq 3 > f; sed -i '3s//x/' f; echo $?; sed -i'no/such/*' 1d f; echo $?; cat f; echo *")
    assert result.stdout == "1\n4\n1\n2\n3\nf\n"


def test_a_killed_edit_in_place_leaves_the_file_as_it_was():
    result = Shell().run("seq 3 > f; timeout 0.02 sed -i '2{:a;ba}' f; echo $?; cat f; echo *")
    assert result.stdout == "124\n1\n2\n3\nf\n"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("sed s/a/b", "char 5: unterminated `s' command"),
        ("sed -e p -e k", "expression #2, char 1: unknown command: `k'"),
        ("sed --debug p", "unsupported option '--debug'"),
        ("sed -z 's/^/>/Mg'", "`M' flag is not supported with -z"),
        ("printf 'p\\r\\n' > s; sed -f s", "CRLF"),
        ("sed -E 's/(a{2000}){2000}//' <<< a", "too big"),
    ],
)
def test_errors_name_the_cause(command, message):
    result = Shell().run(command)
    assert result.exit_code == 1
    assert message in result.stderr
