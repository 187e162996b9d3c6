"""A first stage that runs before the others start cannot be told from one that has a task of its own."""

import random

from scripted_tool import ScriptedTool, ToolError
from shell.interp import stages

FIRSTS = ["get --id 1", "get --id $n", "get --id 0", "get --id x$n", "get --id 90000", "put --id $n", "get --help"]
FIRSTS += ['echo "$x"', "echo $((n++))", "echo ${y=new}", "echo ${unset?}", "echo $((1/0))", "echo -n", "echo $BASHPID"]
FILTERS = ["jq -r .id", "jq -e .no", "jq '.id + 1'", "jq '.id.x'", "grep 1", "grep -q zz", "wc", "wc -l", "cat", "sort"]
FILTERS += ["head -n 1", "tail -c 9", "tr 1 2", "sed s/1/x/", "cut -c1-9", "awk '{ print NF }'", "cat /dev/stdin"]
FORMS = ["_", "_ || echo no", "x=$(_)", "if _; then echo yes; fi", "! _", "{ _; } 2>&1", "for n in 2 0; do _; done"]
FORMS += ["_ & wait", "(set -eo pipefail; _; echo on)", "for n in 2 3 4; do _; done | tail -n 1"]


def get(id: int) -> dict:
    """Read."""
    if not id:
        raise ToolError("no such id")
    return {"id": id, "text": "a" * id}


def put(id: int) -> int:
    """Write."""
    return id


def script(rng):
    def line():
        pipeline = " | ".join([rng.choice(FIRSTS), *rng.choices(FILTERS, k=rng.choice([1, 1, 2]))])
        return rng.choice(FORMS).replace("_", pipeline) + rng.choice(["", '; echo "$? ${PIPESTATUS[*]} $n ${y-}"'])

    return "\n".join(["n=5 x='{\"id\":1}'", *(line() for _ in range(3)), "put --id 1"])


def test_running_first_gives_what_a_task_gives(monkeypatch):
    rng, tool = random.Random(1), ScriptedTool.builder("shop").tool(get, read_only=True).tool(put).build()
    scripts = [script(rng) for _ in range(300)]

    def results():
        ran = map(tool.execute, scripts)
        return [(r.stdout, r.stderr, r.exit_code, r.notes, [(c.params, c.status) for c in r.calls]) for r in ran]

    may_run_first, verdicts = stages._may_run_first, []
    monkeypatch.setattr(stages, "_may_run_first", lambda *each: verdicts.append(may_run_first(*each)) or verdicts[-1])
    first = results()
    assert sum(verdicts) > 600
    monkeypatch.setattr(stages, "_may_run_first", lambda *_: False)
    for each, with_task, without in zip(scripts, results(), first, strict=True):
        assert without == with_task, each
