"""Runs that are killed at random moments and taken up again, and resumes that race.

    python -m tests.support.crashes sqlite|postgres [KILLS [FIRST_SEED]]

Each write adds a line to an append-only ledger, which is the truth: doubts are answered from it, and in the end the
run's record and its lasting files must agree with it. Every attempt is a forked process.
"""

import asyncio
import json
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from itertools import count
from pathlib import Path

from scripted_tool import Done, Pause, RunBusy, RunStore, ScriptedTool, ToolDef, Workspace

RACERS = 8
FORK = multiprocessing.get_context("fork")
#: `put KEY` makes a write, and logs what it returns. A key with "ask" needs a person, who refuses one with "no".
PRELUDE = 'put() { r=$(save --key "$1" --value "$RANDOM/$(fetch)/$2") && echo "$r" >> log; }; export -f put'
#: Each with the keys that it writes.
STEPS = {
    "put #": ["#"],
    'put ask# "$(date +%N)"': ["ask#"],
    "put ask-no# || true": [],
    "for n in 1 2 3; do put #-$n; done": ["#-1", "#-2", "#-3"],
    "for n in 1 2; do put ask#-$n; done": ["ask#-1", "ask#-2"],
    "put #a & put ask#b & put #c & wait": ["#a", "ask#b", "#c"],
    "seq 3 | xargs -P 3 -I{} bash -c 'put #-{}'": ["#-1", "#-2", "#-3"],
    'put # "$(seq 4 | xargs -P 4 -n 1 fetch --n | tr -d "\\n")"': ["#"],
    "seq 2 | while read -r n; do put #-$n; done": ["#-1", "#-2"],
    'put # "$(wc -l < log)"; sleep 0.002': ["#"],
}
COUNT = "n=$(cat counter); echo $((n + 1)) > counter"


class Trial:
    """One generated script."""

    def __init__(self, location, folder, seed):
        rng = random.Random(seed)
        self.location, self.folder, self.seed = location, folder, seed
        self.steps = [*rng.choices(list(STEPS), k=rng.randint(2, 5)), "for n in 1 2; do put ask#-$n; done"]
        self.keys = [key.replace("#", str(n)) for n, step in enumerate(self.steps) for key in STEPS[step]]
        lines = [f"{step.replace('#', str(n))}\n{COUNT}" for n, step in enumerate(self.steps)]
        self.script = "\n".join([PRELUDE, "echo begun", *lines, "cat counter"])

    def note(self, kind, entry):
        descriptor = os.open(self.folder / f"{self.seed}.{kind}", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        os.write(descriptor, json.dumps(entry).encode() + b"\n")
        os.close(descriptor)

    def noted(self, kind):
        path = self.folder / f"{self.seed}.{kind}"
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []

    def save(self, args):
        time.sleep(random.random() / 500)
        self.note("ledger", [args.call_id, args.params])
        time.sleep(random.random() / 500)
        return receipt(args.params)

    async def fetch(self, args):
        await asyncio.sleep(random.random() / 1000)
        return random.randrange(1000)

    def answer(self, call):
        if call.kind == "approval":
            return "no" not in call.params["key"]
        was_made = any(params["key"] == call.params["key"] for _, params in self.noted("ledger"))
        self.note("doubts", "made" if was_made else "not made")
        return Done(receipt(call.params)) if was_made else True

    def open(self):
        self.workspace = Workspace({"log": "", "counter": "0\n"}, storage=self.folder / "homes", id=f"w{self.seed}")
        self.tool = (
            ScriptedTool.builder("crashes")
            .tool(ToolDef("save", ""), self.save)
            .tool(ToolDef("fetch", "", read_only=True), self.fetch)
            .approve(lambda request: "ask" not in request.params["key"] or Pause())
            .store(RunStore(self.location))
            .build()
        )

    def attempt(self, method, *arguments, **keywords):
        keywords["workspace"] = self.workspace
        while True:
            try:
                if random.random() < 0.5:
                    return getattr(self.tool, method)(*arguments, **keywords)
                return asyncio.run(getattr(self.tool, f"a{method}")(*arguments, **keywords))
            except RunBusy:
                self.note("busy", os.getpid())
                time.sleep(0.02)

    def begin(self):
        self.open()
        return self.attempt("execute", self.script, run_id=str(self.seed))

    def finish(self, barrier=None):
        result = self.begin()
        if barrier is not None:
            barrier.wait(120)
        while result.paused:
            result = self.attempt("resume", result.run_id, {call.id: self.answer(call) for call in result.pending})
        self.note("results", result.to_dict() | {"log": self.workspace.read("log")})

    def problems(self):
        ledger, results = self.noted("ledger"), self.noted("results")
        if not results:
            return [f"seed {self.seed}: it raised\n{self.script}"]
        made, result = Counter(params["key"] for _, params in ledger), results[-1]
        recorded = [[call["id"], call["params"]] for call in result["calls"] if call["effect"] != "none"]
        checks = {
            "a write was made twice": max(made.values(), default=1) == 1,
            "the writes are not the script's": made.keys() == set(self.keys),
            "the record differs from the ledger": sorted(recorded, key=str) == sorted(ledger, key=str),
            "the log differs": sorted(result["log"].splitlines()) == sorted(receipt(params) for _, params in ledger),
            "the output is wrong": (result["exit_code"], result["stdout"]) == (0, f"begun\n{len(self.steps)}\n"),
            "the processes got different results": all(other == result for other in results),
        }
        wrong = [name for name, is_right in checks.items() if not is_right]
        return [f"seed {self.seed}: {', '.join(wrong)}\n{self.script}\n{result['stderr']}"] if wrong else []


def receipt(params):
    return f"{params['key']}={params['value']}"


def forked(function, *arguments):
    process = FORK.Process(target=function, args=arguments)
    process.start()
    return process


def joined(process):
    """Whether it was killed."""
    process.join(120)
    if process.exitcode is None:
        process.kill()
        raise TimeoutError("a run hangs")
    return process.exitcode == -signal.SIGKILL


def kill(location, folder, kills, first_seed):
    """Gives what went wrong, and counts of what happened."""
    problems, counts = [], Counter()
    for seed in count(first_seed):
        trial = Trial(location, folder, seed)
        for _ in range(min(random.randint(1, 6), kills - counts["kills"])):
            # After some more writes, and then a random time: so kills cover a whole run, however slow the machine is.
            writes = len(trial.noted("ledger")) + random.randint(0, 2)
            process = forked(trial.finish)
            while len(trial.noted("ledger")) < writes and process.is_alive():
                time.sleep(0.001)
            time.sleep(random.uniform(0, random.choice([0.003, 0.03, 0.1])))
            process.kill()
            counts["kills"] += (was_killed := joined(process))
            if not was_killed:
                break
        joined(forked(trial.finish))
        problems += trial.problems()
        counts.update(f"doubts {kind}" for kind in trial.noted("doubts"))
        counts.update(runs=1, writes=len(trial.noted("ledger")))
        if counts["kills"] == kills:
            return problems, counts
    raise AssertionError


def race(location, folder, seed):
    """All the racers are shown one pause, and resume it at the same moment."""
    trial, barrier = Trial(location, folder, seed), FORK.Barrier(RACERS)
    joined(forked(trial.begin))
    for process in [forked(trial.finish, barrier) for _ in range(RACERS)]:
        joined(process)
    finished = len(trial.noted("results"))
    problems = trial.problems() + [f"seed {seed}: only {finished} racers finished"] * (finished != RACERS)
    return problems, Counter({"races": 1, "resumes that found the run busy": len(trial.noted("busy"))})


def main(kind, kills=500, first_seed=0):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        Trial(None, folder, -1).finish()  # Or most kills would come while a child is importing.
        if kind == "postgres":
            from tests.support.postgres import new_database

            location = new_database()
        else:
            location = folder / "runs.db"
        problems, counts = kill(location, folder, kills, first_seed)
        for number in range(1 + kills // 100):
            found, raced = race(location, folder, first_seed + counts["runs"] + number)
            problems += found
            counts += raced
    print(*problems, f"{kind}: {len(problems)} runs went wrong; {dict(counts)}", sep="\n")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], *map(int, sys.argv[2:])))
