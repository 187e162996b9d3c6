"""The shell's own interface, and where it differs from bash on purpose."""

import asyncio
import gc
import re
import shlex
import threading

import greenlet
import pytest

from shell import BUILTIN_NAMES, PROGRAM_NAMES, Limits, Shell
from shell.interp.processes import Process
from tests.support.paths import ROOT


def run(script, **limits):
    return Shell(limits=Limits(**limits)).run(script)


def test_each_run_is_fresh():
    shell = Shell(env={"REGION": "eu"})
    shell.run("x=1; f() { :; }; cd /tmp; echo kept > /tmp/f; REGION=us; set -u")
    assert shell.run('echo "[$x] $REGION $PWD"; type -t f; ls -A . /tmp').stdout == "[] eu /home/user\n.:\n\n/tmp:\n"


def test_a_syntax_error_gives_its_place_and_nothing_runs():
    result = run("echo first\nif true; then echo )\n")
    assert (result.stdout, result.exit_code, result.error.kind) == ("", 2, "syntax")
    assert "line 2, column 20" in result.stderr
    assert "if true; then echo )" in result.stderr


@pytest.mark.parametrize(
    "script",
    ["\ufeffecho $LINENO a\n", "echo $LINENO a\r\n", "echo $LINENO \\\r\n a\r\n"],
)
def test_a_script_as_editors_save_it(script):
    assert run(script).stdout == "1 a\n"


QUOTED_LINES = [
    "printf %s 'a\r\nb\r\n'",
    'printf %s "a\r\n${x}b\r\n"',
    "printf %s $'a\r\nb\r\n'",
    "printf %s \\\n 'a\r\n'\\\n'b\r\n'",
    "printf %s \"$(printf %s 'a\r\nb')\r\n\"",
    "printf %s \"`printf %s 'a\r\nb'`\r\n\"",
    "cat <<EOF\na\r\nb\r\nEOF",
    "cat \\\n <<-'EOF'\n\ta\r\n\tb\r\n\tEOF",
]


@pytest.mark.parametrize("command", QUOTED_LINES)
@pytest.mark.parametrize("form", ["{}", "true\n{}\n", "```\n{}\n```", "n=5\r\n{}\r\n[ $n = 5 ] \\\r\n || echo no\n"])
def test_a_quoted_cr_is_data(command, form):
    script = form.format(command)
    assert run(script).stdout == "a\r\nb\r\n"
    if "```" not in form:
        assert run(f"printf %s {shlex.quote(script)} > s\nsource s").stdout == "a\r\nb\r\n"


@pytest.mark.parametrize("command", QUOTED_LINES)
@pytest.mark.parametrize("form", ["{}\n", "true\n{}", "```\n{}\n```"])
def test_no_cr_is_data_where_every_line_ends_in_one(command, form):
    assert run(form.format(command).replace("\r", "").replace("\n", "\r\n")).stdout == "a\nb\n"


def test_a_cr_alone_ends_lines_only_outside_quotes():
    assert run("#!/bin/bash\recho 'a\rb'\recho 5\r").stdout == "a\nb\n5\n"
    assert run("echo 'a\rb'").stdout == "a\rb\n"


def test_mixed_line_ends_all_end_lines():
    script = 'x="$(\r\n echo 5\r\n)" # it\'s\r\nfor n in 6\r\ndo echo "$x" $n\r\ndone\necho $LINENO\r\n'
    assert run(script).stdout == "5 6\n7\n"


@pytest.mark.parametrize("fence", ["```bash\n{}\n```", "```\r\n{}\r\n```\r\n", "````sh\n{}\n````\n\n"])
def test_an_enclosing_fence_is_stripped_and_lines_keep_their_numbers(fence):
    assert run(fence.format("echo $LINENO '```'")).stdout == "2 ```\n"


@pytest.mark.parametrize(
    ("command", "advice"), [("curl", "no network"), ("python3", "use jq"), ("git", "tools provided")]
)
def test_a_missing_command_says_what_to_use(command, advice):
    result = run(f"{command} x")
    assert result.exit_code == 127
    assert advice in result.stderr


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("select x in a; do :; done", "select"),
        ("coproc cat", "coproc"),
        ("alias a=b", "aliases"),
        ("set -k", "keyword"),
        ("declare --frob", "--frob"),
        ("[[ - == [[.hyphen.]] ]]", "[.hyphen.]"),
        ("shopt -s extdebug", "extdebug"),
        ("sleep 1 & kill -STOP $!", "STOP"),
        ("sort --frobnicate", "--frobnicate"),
        ("cat < /dev/tcp/127.0.0.1/9", "no network"),
    ],
)
def test_what_is_left_out_fails_by_name(script, named):
    result = run(script.replace("sleep 1", "sleep 0.01"))
    assert result.exit_code != 0
    assert named in result.stderr


@pytest.mark.parametrize("use", ["(( n > 0 ))", "[[ $n -gt 0 ]]", 'echo "${!n}"', 'read "$n" <<< x', 'unset "$n"'])
def test_data_in_a_subscript_runs_no_command(use):
    result = run(f"a=(1); n='a[$(touch ran)]'\n{use}\nls")
    assert result.stdout == ""
    assert "may not run commands" in result.stderr


def test_associative_arrays_keep_insertion_order():
    assert run("declare -A m=([z]=1 [a]=2); m[k]=3; echo ${!m[@]} ${m[@]}").stdout == "z a k 1 2 3\n"


def test_jobs_still_running_at_the_end_are_waited_for():
    assert run("{ sleep 0.01; echo late; } & echo early").stdout == "early\nlate\n"


def test_input_is_read_only_as_needed_and_none_is_lost_to_a_timeout():
    arrived = threading.Event()

    def pieces():
        arrived.wait()
        yield from ("one\ntw", "", "o\n")
        raise AssertionError("read too far")

    shell = Shell(commands={"arrive": lambda context, args: arrived.set() or 0})
    assert shell.run("timeout 0.01 cat; arrive; read a; read b; echo $a $b", stdin=pieces()).stdout == "one two\n"


def test_many_short_jobs_do_not_count_as_live():
    assert run("for i in {1..500}; do true & done; wait; echo done", max_jobs=50).stdout == "done\n"


def test_bytes_that_are_not_utf8_pass_through_pipes_and_are_replaced_at_the_end():
    assert run(r"printf '\xff' | od -An -tx1; printf '\xc3'; printf '\xa9\xff'").stdout == " ff\né\ufffd"


@pytest.mark.parametrize(
    ("field", "value", "script"),
    [
        ("max_steps", 100, "while :; do :; done"),
        ("max_jobs", 5, "for i in {1..9}; do sleep 5 & done"),
        ("max_memory", 1_000_000, "x=a; while :; do x+=$x; done"),
        ("max_output", 100, "seq 100"),
        ("max_depth", 5, "f() { f; }; f"),
        ("timeout", 0.05, "sleep 5"),
    ],
)
def test_no_script_can_handle_a_limit(field, value, script):
    result = run(f"trap 'echo trapped' EXIT ERR; echo before; ({script}; wait) || echo handled", **{field: value})
    assert result.exit_code in (124, 125)
    assert field in result.error.message
    assert result.stdout.startswith("before\n")
    assert "handled" not in result.stdout
    assert "trapped" not in result.stdout


def test_a_script_past_its_size_is_not_read():
    result = run("echo " + "a" * 100, max_script_size=50)
    assert (result.stdout, result.error.kind) == ("", "limit")
    assert "max_script_size" in result.stderr


def test_memory_that_was_freed_does_not_count():
    script = 'for i in {1..300}; do x=$(printf \'%100000s\'); echo "$x" > f; a=("$x"); done; echo ${#x}'
    assert run(script, max_memory=2_000_000).stdout == "100000\n"


def test_a_killed_substitution_gives_its_memory_back():
    script = "printf %200000s > f; for i in {1..20}; do (me=$BASHPID; x=$(cat f; kill $me)); done; echo end"
    assert run(script, max_memory=2_000_000).stdout == "end\n"


@pytest.mark.parametrize(
    "script",
    [
        'b=$(printf %05000d); for i in {1..900}; do eval "f$i() { : $b; }"; done',
        'b=$(printf %05000d); for i in {1..900}; do eval ": $b &"; done',
        'b=$(printf %0100000d); sleep 9 | for i in {1..99}; do grep x - "$b$i" <&0 & sleep 0.001; done',
        "declare v{1..2000}=1; for i in {1..99}; do sleep 9 & done",
        "b=$(printf '😀%.0s' {1..1000}); { for i in {1..900}; do echo $b; done; } | : $(cat)",
        'b=$(printf %200000s); for i in {1..99}; do echo "x$b" "$(sleep 9)" & done',
        'b=$(printf %200000s); for i in {1..99}; do x="${b^^}$(sleep 9)" & done',
    ],
    ids=["functions", "jobs", "arguments", "forked variables", "wide characters", "earlier words", "earlier parts"],
)
def test_memory_that_is_held_outside_variables_counts(script):
    assert "max_memory" in run(script, max_memory=3_000_000, timeout=5).stderr


def test_waits_that_end_early_leave_few_timers_and_lose_none():
    def many_timers(context, args):
        return int(len(context.scheduler._timers) > 100)

    script = "sleep 0.2 & for i in {1..500}; do timeout 99 true; done; many_timers; echo $?; wait; echo end"
    assert Shell(commands={"many_timers": many_timers}).run(script).stdout == "0\nend\n"


@pytest.mark.parametrize(
    "pipeline",
    [
        "echo a | diff - <(echo a)",
        "echo a | cat < <(:)",
        "echo <(:) | cat",
        "printf {-v,x} a | cat",
        "touch ./-v; printf ?v x a | cat",
        "echo | cat <<< $RANDOM",
        "echo | cat <<END\n$RANDOM\nEND\n:",
        "echo | cat <<< ${#BASH_VERSINFO[x=1]}",
    ],
)
def test_the_ends_of_a_pipeline_leave_the_shell_as_it_was(pipeline):
    script = f'RANDOM=1; : & job=$!; {{ {pipeline}; }} > /dev/null; echo "$(($! == job)) [$x] $RANDOM"'
    assert run(script).stdout == "1 [] 16807\n"


@pytest.mark.parametrize(
    "script",
    [
        "f() { if (($1)); then for i in 1; do echo $(f $(($1 - 1))); done; else echo end; fi; }; f 98",
        "echo " + "$(echo " * 95 + "end" + ")" * 95,
        "{ " * 95 + "echo end" + "; }" * 95,
        "if :; then " * 95 + "echo end" + "; fi" * 95,
        "echo " + "${x:-" * 95 + "end" + "}" * 95,
        "x=$((" + "(" * 95 + "1" + ")" * 95 + ")); echo end",
        "x=$((" + "+".join("1" * 20_000) + ")); ((x == 20000)) && echo end",
        " && ".join([":"] * 20_000) + " && echo end",
    ],
    ids=lambda script: script[:12],
)
def test_nesting_within_the_limit_works(script):
    assert run(script).stdout == "end\n"


def test_a_fork_sets_every_field():
    def count_unset(context, args):
        child = context.fork()
        fields = [name for kind in Process.__mro__ for name in getattr(kind, "__slots__", ())]
        return child.run_to_exit(lambda _: sum(not hasattr(child, name) for name in fields))

    assert Shell(commands={"unset_fields": count_unset}).run("unset_fields").exit_code == 0


def test_a_fault_in_a_command_is_an_internal_error_that_keeps_the_output(caplog):
    result = Shell(commands={"faulty": lambda context, args: {}["secret"]}).run("echo before; faulty; echo after")
    assert (result.stdout, result.exit_code, result.error.kind) == ("before\n", 70, "internal")
    assert "secret" not in result.stderr
    assert "secret" in caplog.text


def live_greenlets():
    gc.collect()
    return sum(bool(each) for each in gc.get_objects() if type(each) is greenlet.greenlet)


def test_cancelling_leaves_no_greenlet():
    async def cancel_soon():
        started = asyncio.Event()
        script = "f() { (($1)) && f $(($1 - 1)); sleep 9; }; f 20 | cat & yes | sleep 9 & sleep 0.01; echo on; wait"
        task = asyncio.create_task(Shell().arun(script, on_output=lambda *_: started.set()))
        await started.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    before = live_greenlets()
    asyncio.run(cancel_soon())
    assert live_greenlets() == before


@pytest.mark.parametrize("ending", ["sleep 9", "yes >&2 & wait", "kill $(jobs -p)"])
def test_no_ending_leaves_a_greenlet(ending):
    before = live_greenlets()
    script = f"f() {{ if (($1)); then f $(($1 - 1)); else sleep 9 | cat & echo deep; {ending}; fi; }}; f 20"
    assert run(script, timeout=0.2, max_output=1000).stdout == "deep\n"
    assert live_greenlets() == before


def test_a_script_sees_nothing_of_the_host(monkeypatch, tmp_path):
    monkeypatch.setenv("HOST_SECRET", "hunter2")
    secret = tmp_path / "secret.json"
    secret.write_text('"hunter2"')
    attempts = [
        "echo $HOST_SECRET; env; set; printenv HOST_SECRET; bash -c 'echo $HOST_SECRET'",
        f"cat {secret} ../../..{secret} /proc/self/environ; ls {tmp_path}; echo {tmp_path}/*",
        f". {secret}; ln -s {secret} l; cat l",
        f"jq -n 'env, $ENV'; jq . {secret}; jq -n --rawfile s {secret} '$s'; jq -n --slurpfile s {secret} '$s'",
        f"""jq -n 'import "secret" as $s {{search: "{tmp_path}"}}; $s'""",
        "awk 'BEGIN { for (k in ENVIRON) print ENVIRON[k] }'",
        f"""awk 'BEGIN {{ getline s < "{secret}"; print s; system("cat {secret}") }}'""",
        f"echo | sed 'r {secret}'; grep -r . {tmp_path}; find {tmp_path}; date -f {secret}",
        f"echo x > {tmp_path}/written; mkdir -p {tmp_path}; echo x > {tmp_path}/written; rm -rf {tmp_path}",
    ]
    for script in attempts:
        result = run(script)
        assert result.error is None
        assert "hunter2" not in result.stdout + result.stderr
        assert "secret.json" not in result.stdout
    assert list(tmp_path.iterdir()) == [secret]


def test_the_manual_lists_every_command():
    manual = (ROOT / "specs" / "shell.md").read_text()
    table = manual.split("## Commands")[1].split("\n## ")[0]
    listed = [name for cell in re.findall(r"^\|[^|]*\| `([^`]+)` \|", table, re.MULTILINE) for name in cell.split()]
    assert sorted(listed) == sorted(BUILTIN_NAMES | PROGRAM_NAMES)
