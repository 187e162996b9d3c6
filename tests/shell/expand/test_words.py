"""Where words and variables differ from bash on purpose."""

import pytest

from shell import Shell

PLACES = ["echo $(( x ))", "echo ${!x}", 'unset "$x"', 'read "$x" <<< 1', "[[ -v $x ]]", "declare -n r=$x; echo $r"]
COMMANDS = ["$(touch ran)", "`touch ran`", "$((touch ran) )", '${u:-"$(touch ran)"}', "$(( $(touch ran) ))", "${p@P}"]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("command", COMMANDS)
def test_a_subscript_from_data_runs_no_command(place, command):
    result = Shell().run(f"a=(1 2) p='$(touch ran)' x='a[{command}]'\n{place}\nls")
    assert "may not run commands" in result.stderr
    assert result.stdout == ""


def test_a_subscript_from_data_may_do_sums():
    assert Shell().run("a=(1 2) x='a[$((0 + 1))]'; echo ${!x}").stdout == "2\n"


@pytest.mark.parametrize("mistake", ["[[ a b ]]", "[[ -n ]]", "a=(1 & 2)", "echo `if`", "cat <<E\n`\nE"])
def test_the_script_is_refused_where_bash_would_run_up_to_the_mistake(mistake):
    result = Shell().run(f"echo ran\n{mistake}\n")
    assert (result.stdout, result.exit_code, result.error.kind) == ("", 2, "syntax")


@pytest.mark.parametrize(
    "script", ["x='${x@P}'; echo ${x@P}", "x='a[${!x}]'; echo ${!x}", "declare -n x='a[$x]'; echo $x"]
)
def test_a_variable_that_leads_back_to_itself_is_an_error(script):
    result = Shell().run(script)
    assert "recursion level exceeded" in result.stderr
    assert result.error is None


def test_set_e_stops_at_a_failed_sum():
    result = Shell().run("set -e\nmean=$((1 / 0))\necho went on")
    assert (result.stdout, result.exit_code) == ("", 1)


def test_a_negative_operand_is_not_a_decrement():
    assert Shell().run("x=-1 y=5; echo $((y-$x)) $y").stdout == "6 5\n"
