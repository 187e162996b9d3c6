"""jq where it differs from the real program on purpose, and the check before a run."""

import random
import shlex
from importlib.resources import files
from itertools import pairwise

import pytest

from shell import Limits, Shell
from shell.commands.jq import check_invocations, pool


def run(script, **limits):
    return Shell().run(script, limits=Limits(**limits))


def check(*invocations):
    found = []
    result = Shell().run(":", before=lambda context, _: found.extend(check_invocations(context, invocations)))
    assert result.error is None
    return found


def test_the_hosts_environment_is_out_of_sight(monkeypatch):
    monkeypatch.setenv("HOST_SECRET", "hunter2")
    pool.pool.close()
    result = run("""env -i ONLY=1 jq -nc 'env, $ENV, "\\(env)", {$ENV}.ENV, (def f: env; f)'""")
    assert result.stdout == '{"ONLY":"1"}\n' * 2 + '"{\\"ONLY\\":\\"1\\"}"\n' + '{"ONLY":"1"}\n' * 2


@pytest.mark.parametrize(
    "program",
    [
        'import "data" as $d {search: "DIR"}; $d',
        'include "code" {search: "DIR"}; secret',
        '# a comment \\\nthat goes on\n\timport"code"as c{search:"DIR"};c::secret',
        'module {}; include "code" {search: "DIR"}; secret',
        "module {}; 1",
        '"code" | modulemeta',
        '"\\("code"|modulemeta)"',
        'def modulemeta: modulemeta_; def modulemeta_: 1; import "code" as c; 1',
    ],
)
def test_modules_are_refused(program, tmp_path):
    (tmp_path / "data.json").write_text('"hunter2"')
    (tmp_path / "code.jq").write_text('def secret: "hunter2";')
    quoted = shlex.quote(program.replace("DIR", str(tmp_path)))
    for script in (f"jq -n {quoted}", f"printf %s {quoted} > p; jq -nf p"):
        result = run(script)
        assert (result.stdout, result.exit_code in (3, 5)) == ("", True)
        assert "modules are not available" in result.stderr or "syntax error" in result.stderr


def test_no_host_path_shows():
    result = run("jq -nc --arg a 1 '[get_search_list, get_jq_origin, get_prog_origin, $__loc__.file, $a]'")
    assert result.stdout == '[[],".",".","<top-level>","1"]\n'


def test_file_names_are_the_scripts_own(tmp_path):
    path = tmp_path / "data.json"
    path.write_text("1")
    for args in (f". {path}", f"-n --rawfile f {path} '$f'", f"-n --slurpfile f {path} '$f'", f"-nf {path}"):
        result = run(f"jq {args}")
        assert (result.stdout, result.exit_code) == ("", 2)
        assert "No such file" in result.stderr


def test_tz_cannot_name_a_host_file(tmp_path, monkeypatch):
    path = tmp_path / "zone"
    path.write_bytes(files("tzdata").joinpath("zoneinfo/Asia/Tokyo").read_bytes())
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    pool.pool.close()
    hour = "jq -n '0 | localtime[3]'"
    assert run(f"{hour}; TZ=:Asia/Tokyo {hour}").stdout == "0\n9\n"
    for zone in (path, f":{path}", f"::{path}", f"{'../' * 20}{path}", "é"):
        assert run(f"TZ={zone} {hour}").stdout == "0\n"


@pytest.mark.parametrize("option", ["-L", "--library-path", "--debug-trace", "--run-tests"])
def test_unsupported_options_are_named(option):
    result = run(f"jq -n 1 {option} x")
    assert result.exit_code == 2
    assert option in result.stderr


def test_help():
    result = run("jq --help")
    assert result.exit_code == 0
    assert "--argjson" in result.stdout


@pytest.mark.parametrize(
    ("script", "field"),
    [
        ("jq -n 'repeat(1)'", "max_output"),
        ("x=$(jq -n 'repeat(\"x\" * 1000)')", "max_memory"),
        ("jq -n '\"x\" * 2e7' > /dev/null", "max_memory"),
        pytest.param(
            "jq -n 'repeat(\"x\" * 1000 | debug) | empty' 2> /dev/null", "max_memory", marks=pytest.mark.posix
        ),
        ("yes 1 | jq -s length", "max_memory"),
        ("jq . /dev/zero", "max_memory"),
    ],
)
def test_input_and_output_are_bounded(script, field):
    result = run(f"echo before; {script} || echo caught", max_output=100_000, max_memory=8_000_000)
    assert result.stdout.startswith("before\n")
    assert "caught" not in result.stdout
    assert result.error.kind == "limit"
    assert field in result.error.message


def test_a_long_stream_needs_little_memory():
    script = """jq -nc 'range(3000) | {pad: ("x" * 10000)}' | jq -c .pad | wc -l"""
    assert run(script, max_memory=24_000_000).stdout == "3000\n"


def test_head_stops_a_paging_loop():
    script = """for page in {1..200}; do sleep 0.005; echo "[$page]"; echo >> log; done | jq '.[]' | head -2"""
    first, second, pages = run(f"{script}; wc -l < log").stdout.split()
    assert (first, second) == ("1", "2")
    assert int(pages) < 200


@pytest.mark.parametrize("args", ["-c '[., input_line_number]'", "-c '[., input]'", "-nc inputs", "-R .", "-e .a"])
def test_how_input_is_cut_makes_no_difference(args):
    rng = random.Random(args)
    tokens = ["1", "null", '"s"', '{"a":\n2}', "[\n3,\n4]", "{}", '{"a":false}']
    for _ in range(8):
        text = "".join(rng.choice(tokens) + rng.choice(["\n", "\n", " ", "\n\n", "\r\n", ""]) for _ in range(8))
        cuts = [0, *sorted(rng.sample(range(len(text)), 5)), len(text)]
        parts = shlex.join(text[start:end] for start, end in pairwise(cuts))
        whole = run(f"printf %s {parts} | jq {args}")
        dripped = run(f'for part in {parts}; do printf %s "$part"; sleep 0.001; done | jq {args}')
        assert dripped == whole, text


@pytest.mark.posix
def test_every_builtin_compiles_with_the_narrowed_prelude():
    calls = []
    for builtin in run("jq -nr 'builtins[]'").stdout.split():
        name, arity = builtin.split("/")
        calls.append([name + (f"({';'.join('.' * int(arity))})" if int(arity) else "")])
    assert len(calls) > 200
    assert [call for call in calls if check(call) != [None]] == []


def test_check_gives_jqs_message_for_each_bad_program():
    good, syntax, function, variable, brackets = check(
        ["-r", ".name"], [".a |"], ["lenght", "file"], ["--arg", "id", None, "$idd"], [".a) | (."]
    )
    assert good is None
    assert "syntax error" in syntax
    assert "syntax error" in brackets
    assert "$idd is not defined" in variable
    assert f"{function}\n" == run("jq lenght").stderr


@pytest.mark.parametrize(
    "args",
    [
        ["--arg", "id", None, "$id"],
        ["$id", "--argjson", "id", None],
        ["--arg", None, "1", "$id"],
        [None, "id", "1", "$id"],
        ["$id", None, "id", "1"],
        [None],
        ["--", None, "file.json"],
        ["-f", "program.jq"],
        ["program.jq", "-rf"],
        ["--slurpfile", "s", "later.json", "$s"],
        ["--indent", None, "."],
        ["nope", "--version"],
        ["nope", "--help"],
        ["--no-such-option", "nope"],
        ["$ENV.A, $ARGS, $__loc__, input_filename"],
        [],
    ],
)
def test_check_flags_nothing_that_is_not_a_certain_compile_error(args):
    assert check(args) == [None]


def test_programs_compiled_together_stay_apart():
    programs = [f"def f: {n}; [f, $v] # {n} \\" for n in range(100, 111)] + ["$__loc__.line + 0", "[$ARGS.named.v]"]
    invocations = [["-nc", "--arg", "v", "x", program] for program in programs]
    *good, leak = check(*invocations, ["-n", "[f]"])
    assert good == [None] * len(programs)
    assert "f/0 is not defined" in leak
    assert check(*(["--arg", "v", None, f"{program} "] for program in programs[-2:])) == [None, None]
    result = run("\n".join(f"jq {shlex.join(args)}" for args in invocations))
    assert result.stdout.split() == [f'[{n},"x"]' for n in range(100, 111)] + ["1", '["x"]']


def test_programs_known_to_be_good_need_no_round_trip(monkeypatch):
    assert check([".known"]) == [None]
    monkeypatch.setattr(type(pool.pool), "exchange", None)
    assert check([".known"], ["-r", ".known"]) == [None, None]
