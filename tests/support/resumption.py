"""Generated scripts, each paused at a random write and resumed in another process.

    python -m tests.support.resumption [SCRIPTS [FIRST_SEED]]

The scripts build their writes from all that differs between two runs: the order of jobs, the clock, random numbers and
lasting files. One process pauses a batch, and a new one resumes it.
"""

import asyncio
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from scripted_tool import Pause, RunStore, ScriptedTool, ToolDef, Workspace
from tests.support.paths import ROOT

BATCH = 25
VALUES = [
    "$RANDOM",
    "$SRANDOM",
    "$EPOCHREALTIME",
    "$SECONDS",
    "$BASHPID",
    "$(date +%N)",
    "$(mktemp)",
    "$(shuf -i 1-999 -n 2)",
    "$(seq 9 | sort -R | tr -d '\\n')",
    "$(od -An -N4 -tx1 /dev/urandom)",
    "$(awk 'BEGIN { srand(); print rand(), systime() }')",
    "$(jq -n now)",
    "$(touch /tmp/t; stat -c %y /tmp/t)",
    "$(fetch --n 1)",
    "$(fetch_async --n 2 | jq .)",
    "$(seq 5 | xargs -P 3 -n1 fetch_async --n)",
    "$(seq 4 | xargs -P 4 -I{} sh -c 'fetch --n {} | jq .')",
    "$(for n in 1 2 3; do fetch_async --n $n & done; wait)",
    "$( (sleep 0.002; echo a) & (fetch_async --n 3) & (echo 1 | jq .) & wait)",
    "$(timeout 0.002 fetch_async --n 4 || echo late)",
    "$(for n in 1 2; do fetch --n $n > /dev/null & done; wait -n -p pid; echo $pid; wait)",
    "$(jq -n 'range(60000)' | { head -n 1; fetch --n 5; } | md5sum)",
    "$( (for ((n = 0; n < 4000; n++)); do :; done; echo busy) & fetch_async --n 6; wait)",
    "$(for n in 1 2 3 4; do fetch_slowly --n $n | xargs fetch_slowly --m; done)",
    "$(seq 4 | while read n; do fetch_slowly --n $n; done | sort)",
    "$(cat log counter)",
    "$(wc -c < log) $(ls)",
    "$v",
]
STEPS = [
    'save --text "#: @"',
    'save_async --text "#: @"',
    'v="@"',
    'echo "@" >> log',
    "n=$(cat counter); echo $((n + 1)) > counter",
    'echo "@" > file#; cat file# | save --text "#"',
    'r=$(save --text "#: @"); save_async --text "# after $r"',
    '(x=$(echo 1 | jq .); save --text "#a $x @") & save --text "#b @" & wait',
    'for n in 1 2 3; do { save_async --text "# $n @" >> log; } & done; wait',
    """seq 3 | xargs -P 3 -I{} sh -c 'save --text "# {} $(fetch_async --n {})"' | tee -a log""",
    'for n in 1 2; do fetch --n $n; done | while read -r x; do save --text "# $x @"; done',
    '{ sleep 0.003; echo "@" >> log; } &',
    'echo "@"',
]


def script_for(seed):
    rng = random.Random(seed)
    steps = [*rng.choices(STEPS, k=rng.randint(2, 6)), STEPS[0]]
    rng.shuffle(steps)
    lines = [step.replace("#", str(number)).replace("@", rng.choice(VALUES)) for number, step in enumerate(steps)]
    return "\n".join(["v=start", "echo once >> tally", *lines, "wait", "cat tally"])


class Host:
    """Its results and delays differ in every process."""

    def __init__(self, folder, seed, pause_at):
        self.made, self.pause_at = [], pause_at
        self.workspace = Workspace({"log": "", "counter": "0\n"}, storage=folder / "homes", id=f"w{seed}")
        builder = ScriptedTool.builder("generated").store(STORES.setdefault(folder, RunStore(folder / "runs.db")))
        for name, callback in [("fetch", self.fetch), ("save", self.save)]:
            builder.tool(ToolDef(name, "", read_only=name == "fetch"), self.delayed(callback))
            builder.tool(ToolDef(f"{name}_async", "", read_only=name == "fetch"), self.awaited(callback))
        builder.tool(ToolDef("fetch_slowly", "", read_only=True), self.awaited(self.fetch, longest=0.015))
        self.tool = builder.approve(self.approve).build()

    def approve(self, request):
        self.pause_at -= 1
        return self.pause_at != 0 or Pause()

    def fetch(self, args):
        return random.randrange(1000)

    def save(self, args):
        self.made.append([args.call_id, args.params, args.stdin])
        return random.randrange(1000)

    def delayed(self, callback):
        return lambda args: time.sleep(random.random() / 500) or callback(args)

    def awaited(self, callback, longest=0.004):
        async def call(args):
            await asyncio.sleep(random.random() * longest)
            return callback(args)

        return call

    def call(self, method, is_async, *arguments, **keywords):
        if is_async:
            return asyncio.run(getattr(self.tool, f"a{method}")(*arguments, workspace=self.workspace, **keywords))
        return getattr(self.tool, method)(*arguments, workspace=self.workspace, **keywords)


STORES = {}


def pause(folder, seed):
    script, rng = script_for(seed), random.Random(seed)
    host = Host(folder, seed, rng.randint(1, script.count("save")))
    result = host.call("execute", seed % 2, script, run_id=str(seed))
    assert result.paused, result.text()
    shown = {call.id: [call.params, call.stdin] for call in result.pending}
    held = [call.id for call in result.pending if not call.foreseen]
    return {"made": host.made, "shown": shown, "held": held, "stdout": result.stdout}


def resume(folder, seed, before):
    """What is wrong, if anything."""
    host = Host(folder, seed, 0)
    result = host.call("resume", seed // 2 % 2, str(seed), dict.fromkeys(before["shown"], True))
    made = before["made"] + host.made
    sent = {id: [params, stdin] for id, params, stdin in made}
    checks = {
        "it failed": result.success,
        "its output changed": result.stdout.startswith(before["stdout"]),
        "a file was changed twice": result.stdout.count("once") == 1 and host.workspace.read("tally") == "once\n",
        "a write was made twice": len(sent) == len(made),
        "the record differs": sent.keys() == {call.id for call in result.calls if not call.read_only},
        "a held write was not made": all(id in sent for id in before["held"]),
        "a write was not as shown": all(sent.get(id, shown) == shown for id, shown in before["shown"].items()),
    }
    wrong = [name for name, is_right in checks.items() if not is_right]
    return wrong and f"seed {seed}: {', '.join(wrong)}\n{script_for(seed)}\n{result.text()[-600:]}"


def problems(seeds):
    with tempfile.TemporaryDirectory() as folder:
        paused = {seed: pause(Path(folder), seed) for seed in seeds}
        STORES.pop(Path(folder)).close()
        command = [sys.executable, "-m", "tests.support.resumption", "--resume", folder]
        return json.loads(subprocess.check_output(command, input=json.dumps(paused), text=True, cwd=ROOT))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--resume"]:
        found = (resume(Path(sys.argv[2]), int(seed), before) for seed, before in json.load(sys.stdin).items())
        print(json.dumps([problem for problem in found if problem]))
    else:
        count, first = (*map(int, sys.argv[1:]), 0)[:2] if sys.argv[1:] else (2000, 0)
        starts = range(first, first + count, BATCH)
        found = [each for start in starts for each in problems(range(start, min(start + BATCH, first + count)))]
        print(*found, f"{count - len(found)} of {count} resumed as they should", sep="\n")
        sys.exit(bool(found))
