"""A failure that the script does not test ends its writing."""

import pytest

from scripted_tool import Limits, Workspace
from shell import Shell
from tests.support.backend import Backend
from tests.support.kit import both_entries, run, statuses

#: Each waits for a condition, since a fixed sleep would be a race.
ENDED = "while kill -0 $! 2>/dev/null; do sleep 0.01; done"
GO = "until [ -f /tmp/go ]; do sleep 0.01; done"
DONE = "until [ -f /tmp/done ]; do sleep 0.01; done"
UNTESTED = [
    # What counts as a failure.
    "down",
    "down 2>/dev/null",
    "down &>/dev/null",
    "x=a; get --id $x",
    "timeout 0.01 slow --ms 5000",
    "slow --ms 5000 & sleep 0.01; kill $!; wait",
    "cat missing",
    "cd missing",
    "cat < missing",
    "{ :; } > missing/f",
    "x=$(< missing)",
    "n=nope; $n",
    "n=nope; echo 1 | xargs $n",
    "printf %d 19.90",
    "echo $((1 / 0))",
    "( : $((1 / 0)) )",
    "eval 'if'",
    "bash missing.sh",
    "readonly r=1; for r in 2; do :; done",
    "awk 'BEGIN { print 1 / 0 }'",
    """awk 'BEGIN { print "bad row" > "/dev/stderr"; exit 1 }'""",
    "prose | jq .count",
    "x=$(prose | jq .count 2>/dev/null)",
    "x=$(jq -n --argjson a nope '$a' 2>/dev/null)",
    """echo '"a" 1' | jq '. + 1'""",
    "echo 1/0 | bc",
    "x=$(echo 'null + ' | bc 2>/dev/null)",
    "f() { echo 'no such user' >&2; return 1; }; f",
    'log() { echo "$@" >&2; }; x=$(log oops; exit 1)',
    # Where its status is lost.
    'echo "$(down)" || true',
    "f() { local x=$(down) || return; }; f",
    "export x=$(down) || true",
    "x=$(down) y=$(true) || true",
    "x=$(down; echo 1) || true",
    "for x in $(down); do :; done || true",
    'if [ -z "$(down)" ]; then :; fi',
    "[[ -z $(down) ]] || true",
    "cat <(down) || true",
    "cat <(down); wait $! || true",
    "down & wait || true",
    f"down & {ENDED}",
    "down & p=$!; wait $p",
    "down & p=$!; true & wait $p $! || true",
    "true && down",
    "{ down; true; } || true",
    "f() { down; return 1; }; f || true",
    "for id in 404 1; do get --id $id; done || true",
    "down 2>&1 | head -c 100 || true",
    "down 2>&1 | grep -q 503",
    "echo 404 | xargs get --id",
    "touch f; find f -exec down --json {} ';' || true",
    """awk 'BEGIN { system("down") }' || true""",
    'down; echo "exit: $?"',
    "down; x=$(true; echo $?)",
    "down; true; rc=$?",
    "down | cat; echo ${PIPESTATUS[0]}",
    "trap 'rc=$?' ERR; down",
    "f() { down; return $?; }; f",
    # Where the script gives up, but only in a subshell whose output it goes on to use.
    "x=$(down || exit)",
    'retry() { for n in 1 2; do "$@" && return; done; return 1; }; x=$(retry down)',
    "f() { local r; r=$(down) || return; }; x=$(f | jq .)",
    "f() { down; rc=$?; return $rc; }; cat <(f)",
    "cat <(down || exit 1) || true",
    # What would pass for a "no".
    "[ 19.90 -gt 5 ] || true",
    "if test '' -eq 0; then :; fi",
    "[[ 19.90 -gt 5 ]] || true",
    "[[ ! 19.90 -gt 5 ]] || true",
    "[[ a =~ *[ ]] || true",
    "if (( 19.90 > 5 )); then :; fi",
    'price=; if awk "BEGIN { exit !($price > 5) }"; then :; fi',
    "grep x missing || true",
    "grep x < missing || true",
    "! grep -q x missing",
    "grep x missing; rc=$?",
    "cmp -- missing other || true",
    "prose | jq -e .a || true",
    "down | grep -q x || true",
    "down | jq .a | grep -q x || true",
    "down | jq -er .a || true",
    "{ echo x; down; } | grep x || true",
    "has() { grep -q x; }; down | has || true",
    "down | awk '/x/ { found = 1 } END { exit !found }' || true",
]

HARMLESS = [
    "false",
    "[ a = b ]; [[ a == b ]]; (( 0 ))",
    "echo a | grep b",
    "echo null | jq -e .",
    pytest.param("echo null | jq -e 'debug'", marks=pytest.mark.posix),
    "echo a > f; echo b | diff f -",
    "printf a > f; printf ab | cmp f -",
    """awk 'BEGIN { print "warning" > "/dev/stderr" }'; awk 'BEGIN { exit 1 }'""",
    "rm missing 2>/dev/null",
    "ls missing &>/dev/null; ls missing 2>&-",
    "[ 19.90 -gt 5 ] 2>/dev/null",
    "prose | jq . >/dev/null 2>&1",
    "echo a | xargs -t false",
    "time false",
    "set -x; false; set +x",
    "echo warning >&2; echo a | grep b",
    "f() { echo warning >&2; return 0; }; f",
    "yes | head -1",
    "seq 3 | xargs -n1 get --id | head -1",
    "for id in {1..50}; do get --id $id | jq .id; done | head -1",
    "{ yes | head -1; } | cat",
]

TESTED = [
    "down || true",
    "down && false",
    "! down",
    "set -e; ! down",
    "if down; then :; fi",
    "if false; then :; elif down; then :; fi",
    "while down; do :; done",
    "until down || true; do :; done",
    "down | jq . | cat || true",
    "x=$(down | jq .) || true",
    'x="<$(down)>" || true',
    "x=$(y=$(down)) || true",
    "x=$(down || true)",
    "x=$(down && echo up)",
    "x=$(down || exit) || true",
    "x=$(down 2>/dev/null || exit 1)",
    "f() { down || return 1; }; f; (f); f | cat || true",
    "f() { down || return 1; }; x=$(f && echo up); x=$(f; echo next)",
    "f() { get --id $1 || return 1; }; x=$(for id in 1 404; do f $id; done | cat)",
    "f() { get --id $1 || return 1; }; for id in 1 404; do f $id; done | cat",
    "(down || true; x=$(exit 1))",
    "prose | jq .a || true",
    "x=$(echo 1/0 | bc) || x=0",
    "cat missing || true",
    "cat < missing || true",
    "awk '{ print; exit }' missing || true",
    """awk 'BEGIN { print "bad row" > "/dev/stderr"; exit 1 }' || true""",
    "( : $((1 / 0)) ) || true",
    "{ true; down; } > f || true",
    "( down ) || true",
    "f() { down; }; f || true",
    "f() { down; return; }; f || true",
    "f() { down; return $?; }; f || true",
    "f() { echo no >&2; return 1; }; f || true",
    "case a in a) down;; esac || true",
    "for id in 1 404; do get --id $id; done || true",
    "eval down || true",
    "bash -c down || true",
    "command env timeout 9 down || true",
    "timeout 0.01 slow --ms 5000 || true",
    "timeout 0.01 bash -c 'slow --ms 5000 | cat' || true",
    "slow --ms 5000 & sleep 0.01; kill $!; wait $! || true",
    "down & wait $! || true",
    "down & wait -n || true",
    "{ down || true; } & wait",
    "echo 404 1 | xargs -n1 get --id || true",
    "down; rc=$?",
    "down\nrc=$?",
    "down; codes+=($?)",
    "f() { down; local rc=$?; }; f",
    "down; [ $? -ne 0 ]",
    "down; if [[ $? != 0 ]]; then :; fi",
    "down; (( $? ))",
    "down; case $? in *) :;; esac",
    "down 2>&1 | cat; rc=${PIPESTATUS[0]}",
    "down | cat; (( PIPESTATUS[0] ))",
    "down 2>&1 | grep -q 503 && true",
    "down |& grep -q other || true",
    "set -o pipefail; down 2>&1 | cat || true",
    "out=$(down 2>&1) || true",
    "shopt -s lastpipe; down | cat || true",
]


@pytest.mark.parametrize("before", UNTESTED)
def test_an_untested_failure_stops_the_next_write(before):
    backend = Backend()
    result = backend.tool.execute(f"put --id 1\n{before}\nget --id 2\nput --id 3\nget --id 4")
    assert (backend.writes, result.error.kind, result.exit_code) == ([1], "guard", 1)
    assert [(call.params, call.status) for call in result.calls[-2:]] == [({"id": 2}, "ok"), ({"id": 3}, "stopped")]


@pytest.mark.parametrize("before", UNTESTED)
def test_with_no_write_after_it_the_exit_code_is_1(before):
    result = Backend().tool.execute(f"{before}\ntrue")
    assert (result.exit_code, result.error) == (1, None)
    assert "did not test" in result.notes[-1] and "did not test" not in result.stderr


@pytest.mark.parametrize("before", HARMLESS + TESTED)
def test_what_stops_nothing(before):
    backend = Backend()
    result = backend.tool.execute(f"{before}\nput --id 1")
    notes = [note for note in result.notes if "is not JSON" not in note]
    assert (backend.writes, result.exit_code, notes) == ([1], 0, []), result.text()


@pytest.mark.parametrize(
    ("script", "writes"),
    [
        ("for id in 1 404 3; do put --id $id; done || true", [1, 404]),
        ("for id in 1 404 3; do put --id $id || continue; done", [1, 404, 3]),
        ("{ down; put --id 1; } || true", []),
        ("set -e; trap 'put --id 1' EXIT; down", []),
        ("trap 'rc=$?; put --id 1' EXIT; down", [1]),
        ("trap 'put --id 1' EXIT; down || { echo no >&2; exit 1; }", [1]),
        # Pipelines.
        ("{ get --id 1; down; } | jq -s '{id: length}' | put --json - || true", []),
        ("{ get --id 1; down; } | jq -s '{id: length}' | put --json - | cat || true", []),
        ("f() { echo 1; down || return 1; }; f | sort | xargs put --id || true", []),
        ("down | jq -s length | xargs put --id || true", []),
        ("for id in 1 2 3 404; do slow --ms 3 --id $id; done | jq .id | xargs -n1 put --id", []),
        ("echo 1 2 3 404 | xargs -P2 -n1 get --id | jq .id | while read -r id; do put --id $id; done || true", []),
        ("yes 1 | while read -r id; do put --id $id; break; done", [1]),
        ("{ echo 1; until [ -f made ]; do sleep 0.01; done; } | { read -r id; put --id $id; touch made; }", [1]),
        ("down 2>&1 | wc -l | xargs put --id || true", []),
        ("{ down; echo 1; sleep 0.05; } | while read -r id; do put --id $id; done || true", []),
        ("""{ echo '1 "a" 3'; sleep 0.05; } | jq --unbuffered '. + 1' | xargs -n1 put --id || true""", []),
        ("for id in 1 404 3; do x=$(get --id $id | jq .id) || continue; echo $x; done | xargs -n1 put --id", [1, 3]),
        # xargs.
        ("echo 1 404 3 | xargs -n1 put --id", [1, 404]),
        ("echo 1 404 3 | xargs -n1 put --id || true", [1, 404, 3]),
        ("echo 1 404 3 | xargs -n1 put --id | cat\nif [ $? != 0 ]; then :; fi", [1, 404, 3]),
        ("f() { echo 1 404 3 | xargs -n1 put --id; }; x=$(f) || true", [1, 404, 3]),
        ("f() { echo 1 404 3 | xargs -n1 put --id; }; f", [1, 404]),
        ("echo 1 404 3 | xargs -n1 put --id | grep -c x || true", [1, 404]),
        ("echo 1 404 3 | xargs -n1 put --id 2>&1 | tee log || true", [1, 404]),
        ("set -o pipefail; echo 1 404 3 | xargs -n1 put --id 2>&1 | tee log || true", [1, 404, 3]),
        ("echo 1 404 3 | xargs -n1 put --id 2>&1 | tee log; rc=${PIPESTATUS[1]}", [1, 404, 3]),
        ("echo 1 404 3 | xargs -n1 put --id |& grep x || true", [1, 404, 3]),
        ("{ echo 1 404 3 | xargs -n1 put --id; true; } || true", [1, 404]),
        ("echo 1 404 3 | xargs -I{} -d' ' sh -c 'get --id {}; put --id {}' || true", [1]),
        # Jobs.
        (f"down & p=$!; {ENDED}; put --id 1; wait $p || true", []),
        (f"down & p=$!; {ENDED}; put --id 1 & wait $p || true; wait", [1]),
        (f"down & p=$!; {ENDED}; put --id 1 & {ENDED}; wait $p || true", []),
        (f"{{ {GO}; put --id 1; }} & down; : > /tmp/go; wait", []),
        (f"{{ down; : > /tmp/go; {DONE}; }} & {GO}; put --id 1", []),
        (f"{{ x=$(down | {{ cat; : > /tmp/go; {DONE}; }}) || true; }} & {GO}; put --id 1; : > /tmp/done; wait", [1]),
        (f"{{ {GO}; put --id 1; : > /tmp/done; }} & down & {ENDED}; : > /tmp/go; {DONE}; wait $! || true", [1]),
        (f"{{ {GO}; put --id 1; }} & down & {ENDED}; : > /tmp/go; wait", []),
    ],
)
@pytest.mark.parametrize(("entry", "is_async"), [("execute", False), ("aexecute", False), ("execute", True)])
def test_which_writes_are_made(script, writes, entry, is_async):
    backend = Backend(is_async=is_async)
    result = run(entry, backend.tool, script)
    assert backend.writes == writes, result.text()


@both_entries
@pytest.mark.parametrize(
    ("script", "writes"),
    [
        ("for id in 1 404 3; do put --id $id & done; wait", [1, 404]),
        ("for id in 1 404 3; do put --id $id & p+=($!); done; for x in ${p[@]}; do wait $x || :; done", [1, 404, 3]),
        ("echo 1 404 3 | xargs -P3 -n1 put --id", [1, 404]),
        ("echo 1 404 3 | xargs -P3 -n1 put --id || true", [1, 404, 3]),
    ],
)
def test_a_write_that_was_waiting_its_turn(entry, script, writes):
    backend = Backend()
    run(entry, backend.tool, script)
    assert backend.writes == writes


@both_entries
def test_calls_in_flight_end_and_no_more_start(entry):
    backend = Backend()
    result = run(entry, backend.tool, "{ slow_put --ms 500 --id 1; get --id 2; } & sleep 0.02; down; put --id 3")
    assert (backend.writes, statuses(result), result.error.kind) == ([1], ["ok", "error", "stopped"], "guard")
    assert [call.effect for call in result.calls] == ["done", "none", "none"]


def test_nobody_is_asked_about_a_write_that_is_stopped():
    asked = []
    result = Backend().builder.approve(asked.append).build().execute("down; put --id 1")
    assert (asked, statuses(result)) == ([], ["error", "stopped"])


def test_a_denial_is_a_failure():
    backend = Backend()
    tool = backend.builder.approve(lambda request: request.params["id"] != 2).build()
    assert statuses(tool.execute("for id in 1 2 3; do put --id $id; done")) == ["ok", "denied", "stopped"]


def test_a_write_whose_flags_a_failure_spoiled_is_stopped_too():
    assert statuses(Backend().tool.execute("id=$(down); put --id $id; get --id 1")) == ["error", "stopped"]


@pytest.mark.parametrize(
    ("failing", "advice"),
    [
        ("down", "`|| true`"),
        ('echo "$(down)"', "`x=$(COMMAND) || exit`"),
        ("cat <(down)", "`<(…)` loses"),
        ("x=$(down || exit)", "end only the `$(…)`"),
        ("down & wait", 'wait "$pid"'),
        ("down 2>&1 | cat", "out=$(COMMAND 2>&1)"),
        ("down | grep x || true", "search afterwards"),
        ("grep x missing || true", "[ -f FILE ]"),
        ("for id in 1 2 3; do put --id $id; echo; done | head -1", "send its output to a file"),
    ],
)
def test_the_message_names_both_lines_and_the_way_on(failing, advice):
    message = Backend().tool.execute(f"true\n{failing}\ntrue\nput --id 9").error.message
    assert message.startswith("line 4: put was not run, because line 2 failed")
    assert advice in message


def test_a_failure_fails_its_pipeline():
    result = Backend().tool.execute(
        "down | cat; echo $? ${PIPESTATUS[*]}; down 2>&1 | cat; echo $?; false | cat; echo $?"
    )
    assert result.stdout == "1 1 0\ndown: 503\n0\n0\n"


def test_the_shell_alone_stays_bash():
    result = Shell().run("cat missing | cat; echo $?; echo 1/0 | bc; echo $?")
    assert (result.stdout, result.exit_code) == ("0\n0\n", 0)


@pytest.mark.parametrize(
    ("script", "writes", "exit_code"),
    [
        ("for id in 1 2 3 4 5; do get --id $id; ((id < 5)) || put --id $id >/dev/null; done | head -1", [5], 0),
        ("f() { put --id $1 >/dev/null; }; for id in 1 2 3; do get --id $id; f $id; done | head -1", [1, 2, 3], 0),
        ("for id in 1 2 3 4 5; do put --id $id >/dev/null; echo; done | head -1", [1, 2], 141),
        ("seq 5 | xargs -n1 put --id | head -1", [1, 2], 125),
        ("for id in 1 2 3; do get --id $id || put --id $id; done | head -1", [], 141),
        ("head -1 < <(for id in 1 2 3 4 5; do put --id $id >/dev/null; echo; done); sleep 0.02", [1, 2], 1),
    ],
)
def test_head_never_drops_writes_in_silence(script, writes, exit_code):
    backend = Backend()
    result = backend.tool.execute(script)
    assert (backend.writes, result.exit_code) == (writes, exit_code)
    assert ("may have skipped writes" in result.text()) is bool(exit_code)


def test_head_stops_a_loop_that_cannot_write_even_after_a_write():
    result = Backend().tool.execute("put --id 1; for id in {1..99}; do get --id $id; done | head -1")
    assert result.success and len(result.calls) < 5


@pytest.mark.parametrize(
    ("script", "text"),
    [
        ("down > f", "old\n"),
        ("down > f || true", "old\n"),
        ("down &> f", "old\n"),
        ("down | jq . > f", "old\n"),
        ("down | tee f", "old\n"),
        ("down | sort -o f", "old\n"),
        ("prose | jq . > f", "old\n"),
        ("cat missing > f", "old\n"),
        ("cat > f < missing", "old\n"),
        ('echo "$(down)$(true)" > f', "old\n"),
        ("jq -s . <(down) <(get --id 1) > f", "old\n"),
        ("cat <<END > f\n$(down)\nEND", "old\n"),
        ("for id in 404 1; do get --id $id; done > f", "old\n"),
        ("for id in 404 1; do get --id $id; done | jq -c . > f", "old\n"),
        ("fetch() { down || return 1; }; fetch > f", "old\n"),
        ("( { echo new; down || exit 1; } > f )", "old\n"),
        ("{ down || echo new; } > f", "new\n"),
        ("down; echo new > f", "new\n"),
        (f"down & {{ {ENDED}; echo new; }} > f", "new\n"),
        ("echo a | grep b > f", ""),
        ("down 2> f", "down: 503\n"),
        ("{ echo new; down; } >> f", "old\nnew\n"),
        ("exec > f; down; echo new", "new\n"),
        ('for id in 404 1; do echo "$(get --id $id | jq .id)" > f; done', "1\n"),
    ],
)
@pytest.mark.parametrize("on_disk", [False, True])
def test_a_lasting_file_is_not_replaced_by_what_failed(script, text, on_disk, tmp_path):
    workspace = Workspace({"f": "old\n"}, storage=tmp_path if on_disk else None)
    result = Backend().tool.execute(script, workspace=workspace)
    assert workspace.read("f") == text
    assert ("kept the old content of f" in result.text()) is (text == "old\n" or "404" in script)


def test_other_files_are_written_as_in_bash():
    result = Backend().tool.execute(
        "echo old > /tmp/f; down > /tmp/f; down > new; wc -c < /tmp/f; ls", workspace=Workspace()
    )
    assert result.stdout == "0\nnew\n"


def test_many_failures_take_little_memory_and_the_first_still_counts():
    script = "cat first; for n in {1..20000}; do cd missing; done 2> >(cat >/dev/null); put --id 1"
    result = Backend().tool.execute(script, limits=Limits(max_memory=4_000_000))
    assert "cat: first" in result.error.message
