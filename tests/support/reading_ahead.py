"""Generated loops, each run with reading ahead and without. The two must agree on all but time.

python -m tests.support.reading_ahead [SCRIPTS [FIRST_SEED]]

A read's result depends on its arguments and on the writes before it, and some always fail. Some runs have a low
`max_tool_calls`, which unused reads may bring them to sooner.
"""

import asyncio
import random
import re
import sys
from collections import Counter
from zlib import crc32

from scripted_tool import Limits, Pause, ScriptedTool, ToolDef, ToolError, Workspace

PRELUDE = """RANDOM=7; n=0; total=0; x=a; y=b; tmp=/tmp/t; all=(); declare -A seen
echo 5 > count; echo start > log; printf '%s\\n' p q r s > list; echo first > "$tmp"
look() { local r; r=$(get --id "$1") || return 1; echo "$r" | jq -r .next; }
note() { n=$((n + 1)); echo "$1" >> log; }
quit() { [ "$(get --id "q$1" | jq .n)" != 3 ] || exit 4; }
"""
#: `@` is a value, and `%` a statement.
VALUES = ["$i", "$i", "$i", "$i-#", "$i-$x", "$y$i", "$i.$n", "$i:$total", "$i$(cat count)", "$i$(wc -l < log)"]
VALUES += ['$i$(head -c 9 "$tmp")', "$i${#all[@]}", "$i${seen[$i]:-new}", "$i$?", "$i${x:0:1}", "same", "$i$(cat f$i)"]
READS = [
    'get --id "@"',
    'get --id "@" | jq -r .next',
    'x=$(get --id "@" | jq -r .next)',
    'y=$(look "@")',
    'get --id "@" > "$tmp"; jq .n "$tmp"',
    'get --id "@" | tee f$i | jq .n',
    'f=$(mktemp); get --id "@" > "$f"; more --id "$(jq -r .next "$f")"; rm -f "$f"',
    'more --id "$(get --id "@" | jq -r .next)" >> log',
    'total=$((total + 0$(get --id "@" | jq .n)))',
    'total=$(( $total + 0$(get --id "@" | jq .n) ))',
    'x="${x:0:3}$(more --id "@" | jq .n)"',
    'all+=("$(get --id "@")")',
    'read -r x y < <(get --id "@" | jq -r \'"\\(.n) \\(.next)"\')',
    'echo "@" | get --id piped',
    'get --id "@" || echo "failed: $?"',
    'get --id "@" || true',
    'x=$(get --id "@") || continue',
    'get --id "@" | jq .n > count',
    'plain --id "@"',
    'printf "%s\\n" "@1" "@2" | xargs -n1 get --id',
    'get --id "@" --text-file "$tmp"',
    'IFS=k read -r x y <<< "$(get --id "@" | jq -r .next)"',
    'get --id "@" > $tmp && jq .n $tmp',
    'get --id "@" > "$tmp" && cat "$tmp"',
    'x=$(echo "$x" | jq -Rr --arg more "$(get --id "@" | jq .n)" ".[:3] + \\$more")',
    'y=$(echo "$y" | echo "${y:0:2}$((n += 2))$(more --id "@.$n" | jq .n)")',
]
OTHERS = [
    "n=$((n + 1))",
    "((n++)) || :",
    "let total+=2",
    'note "@"',
    'echo "@" >> log',
    'echo "@" > "$tmp"',
    "echo $(( $(cat count) + 1 )) > count",
    'echo "$i $x $n" >&2',
    'x="@"',
    'printf -v y %.5s "@"',
    "seen[$i]=$x",
    "[[ -n ${seen[$i]:-} ]] && continue; seen[$i]=1",
    "[[ $x =~ ([0-9]) ]] && y=${BASH_REMATCH[1]}",
    ': "${y:=$x}"',
    "cp log f$i",
    'mv "$tmp" moved; echo again > "$tmp"',
    "sed -i 1d log",
    "[ -f f$i ] && continue",
    "unset y; y=",
]
RARE = [
    'put --id "@" || true',
    'put --id "@"',
    '[ "$(get --id "@" | jq .n)" = 3 ] && put --id "$i"',
    '[ "$i" = 4 ] && put --id four',
    'get --id "@" || break',
    'get --id "@" || exit 3',
    'get --id "@"; [ $? = 0 ] || break',
    'get --id "@" > /dev/null; s=$?; ((s)) && break',
    "[[ $x == *3* ]] && break",
    "[ $n -gt 3 ] && break",
    '[ "$i" = 5 ] && break',
    'quit "@"',
    "[[ $y == *2* ]] && continue 2",
    ': "${x:?}"',
    "read -r y",
    "[[ $x == *1* ]] && read -r y",
    "head -c 2",
    "sleep 0.001",
    'eval "get --id \\$i"',
    'get --id "@" > /dev/null & wait',
    "[[ $x == *2* ]] && set -e",
    "[[ $x == *1* ]] && IFS=1",
    "[[ $x == *1* ]] && cat $y",
    'y=$(get --id "@" | jq -r "select(.n > 1) | .next"); grep -c $y list',
    'y=$(echo "$x" | echo "$(get --id "@$(cat)" | jq .n)")',
    "get --id job",
]
BRANCHES = [
    "if [[ $x == *[1-3]* ]]; then %; else %; fi",
    'if get --id "@" > /dev/null; then %; fi',
    'if [ "$i" != 3 ]; then %; %; fi',
    "case $y in *1*) %;; *) %;; esac",
    "{ %; %; } >> log",
]
LOOPS = [
    "for i in ITEMS; do BODY; done",
    "for i in ITEMS; do BODY; done",
    "printf '%s\\n' ITEMS | while read -r i; do BODY; done",
    "while read -r i; do BODY; done < <(printf '%s\\n' ITEMS)",
    "while IFS= read -r i; do BODY; done <<< \"$(printf '%s\\n' ITEMS)\"",
    "printf '%s\\n' ITEMS > items#; while read -r i; do BODY; done < items#",
    "printf '%s\\n' ITEMS > items#; while read -r -u 3 i; do BODY; done 3< items#",
    "printf '%s,z\\n' ITEMS | while IFS=, read -r i y; do BODY; done",
    "for ((k# = 1; k# < 5; k#++)); do i=$k#; BODY; done",
    "k#=0; while ((k#++ < 4)); do i=$k#; BODY; done",
    "for i in $(get --id \"list#$x\" | jq -r '.items[]'); do BODY; done",
    "get --id \"list#$x\" | jq -r '.items[]' | while read -r i; do BODY; done",
    "loop#() { local i; for i; do BODY; done; }; loop# ITEMS",
]
SURROUNDINGS = ["LOOP"] * 6 + ["{ LOOP; } | sort", "{ LOOP; } >> log", "z=$(LOOP); echo $z", "LOOP | cat | wc -l"]
SURROUNDINGS += ["{ LOOP; } || echo failed", "LOOP | head -n 1"]
SURROUNDINGS += ['{ LOOP; } | sort | head -n 2 | while read -r z; do put --id "z${#z}"; done']
SURROUNDINGS += ['{ LOOP; } | sort | while read -r z; do more --id "z${#z}"; done']
OPTIONS = [""] * 10 + ["set -e", "set -o pipefail", "set -euo pipefail", "trap 'echo $n' EXIT", "trap 'n=9' ERR"]
OPTIONS += ["set -a", "shopt -s lastpipe"]
ENDING = '\necho "$RANDOM $n $total $x $y ${all[*]} $BASHPID $(echo $BASHPID)"; tail -n 99 *; put --id end\n'
RANDOM_TAG = re.compile(r"-[0-9a-f]{4}(?=\.txt)")


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.count = 0

    def filled(self, text, depth):
        self.count += 1
        pieces = text.replace("[@]", "[\0]").replace("{#", "{\1").replace("#", str(self.count)).split("@")
        text = "".join(piece + self.value() for piece in pieces[:-1]) + pieces[-1]
        while "%;" in text:
            text = text.replace("%;", f"{self.statement(depth + 1)};", 1)
        return text

    def value(self):
        value = self.random.choice(VALUES[: self.random.choice([4, None])])
        return value.replace("[@]", "[\0]").replace("-#", f"-{self.count}")

    def statement(self, depth):
        kind = self.random.choices([READS, OTHERS, RARE, BRANCHES, LOOPS], [10, 6, 1.2, 2 * (depth < 2), depth < 1])[0]
        return self.loop(depth + 1) if kind is LOOPS else self.filled(self.random.choice(kind), depth)

    def loop(self, depth):
        items = self.random.sample(range(1, 9), self.random.randint(2, 3 if depth else 7))
        for _ in range(self.random.choice([0, 0, 0, 1, 2])):
            items.insert(self.random.randint(0, len(items)), self.random.choice(items))
        body = "; ".join(self.statement(depth) for _ in range(self.random.randint(1, 4)))
        loop = self.filled(self.random.choice(LOOPS), depth).replace("ITEMS", " ".join(map(str, items)))
        return loop.replace("BODY", body)

    def script(self):
        loops = [
            self.random.choice(SURROUNDINGS).replace("LOOP", self.loop(0)) for _ in range(self.random.randint(1, 2))
        ]
        text = "\n".join([PRELUDE + self.random.choice(OPTIONS), "i=0", *loops]) + ENDING
        return text.replace("\0", "@").replace("\1", "#")


class Shop:
    """With `is_slow`, its tools are read ahead."""

    def __init__(self, seed, *, is_slow):
        self.random, self.is_slow = random.Random(seed), is_slow
        self.reads, self.failed, self.writes = Counter(), set(), []
        self.in_flight = self.most_in_flight = 0

    def answer(self, args):
        self.reads[key := (args.name, str(args.params), args.stdin, len(self.writes))] += 1
        number = crc32(repr(key).encode())
        if number % 11 == 0:
            self.failed.add(key)
            raise ToolError("no such record")
        return {"n": number % 5, "next": f"k{number % 97}", "items": [number % 7 + step for step in (1, 2, 3)]}

    async def read(self, args):
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            return self.answer(args)
        finally:
            try:
                await asyncio.sleep(self.random.choice([0, 0.002, 0.006, 0.007]) * self.is_slow)
            finally:
                self.in_flight -= 1

    def put(self, args):
        self.writes.append(args.params)
        return "saved"

    def tool(self, *, pauses):
        builder = ScriptedTool.builder("shop").tool(ToolDef("put", ""), self.put)
        builder.tool(ToolDef("plain", "", read_only=True), self.answer)
        for name in ("get", "more"):
            builder.tool(ToolDef(name, "", read_only=True, max_concurrency=None if self.is_slow else 1), self.read)
        return (builder.approve(lambda _: Pause()) if pauses else builder).build()


def observed(seed, *, is_slow):
    chance, shop, script = random.Random(-seed), Shop(seed, is_slow=is_slow), Writer(seed).script()
    pauses, width = chance.random() < 0.2, chance.choice([2, 4, 16])
    tool = shop.tool(pauses=pauses)
    most = chance.randint(4, 30) if chance.random() < 0.25 else 1000
    limits = Limits(max_concurrency=width, max_tool_calls=most)
    options = {"limits": limits, "workspace": Workspace() if chance.random() < 0.3 else None}
    result = tool.execute(script, **options) if seed % 2 else asyncio.run(tool.aexecute(script, **options))
    while result.paused:
        shop.is_slow = is_slow and chance.random() < 0.5
        result = tool.resume(result.run_id, {call.id: True for call in result.pending}, **options)
    calls = [(call.name, call.params, call.status, call.output) for call in result.calls if not call.is_unused]
    made = sum(call.read_only and call.status != "rejected" for call in result.calls)
    seen = {
        "output": result.stdout,
        "errors": sorted(result.stderr.splitlines()),
        "status": (result.exit_code, result.error, [RANDOM_TAG.sub("", note) for note in result.notes]),
        "writes": shop.writes,
        "record": calls,
        "reads": {key: key in shop.failed or times for key, times in shop.reads.items()},
        "reads on record": pauses or made == shop.reads.total(),  # A pause makes reads of its own, to foresee writes.
        "concurrency": shop.most_in_flight <= width,
        "limit": made + len(shop.writes) <= most,
    }
    is_sooner = len(calls) < len(result.calls) and "max_tool_calls" in str(result.error)
    return seen, shop.most_in_flight > 1, is_sooner


def compare(seed):
    """What differs, if anything, and whether any read was ahead."""
    plain, _, _ = observed(seed, is_slow=False)
    ahead, has_overlapped, is_sooner = observed(seed, is_slow=True)
    if is_sooner:
        writes = plain["writes"][: len(ahead["writes"])]
        plain = {"writes": writes, "reads on record": True, "concurrency": True, "limit": True}
    wrong = [name for name in plain if plain[name] != ahead[name]]
    return wrong and f"seed {seed}: {', '.join(wrong)}\n{Writer(seed).script().removeprefix(PRELUDE)}", has_overlapped


if __name__ == "__main__":
    count, first = (*map(int, sys.argv[1:]), 0)[:2] if sys.argv[1:] else (2000, 0)
    problems, overlaps = zip(*map(compare, range(first, first + count)), strict=True)
    found = [*filter(None, problems)]
    print(*found, f"{count - len(found)} of {count} agree; {sum(overlaps)} read ahead", sep="\n")
    sys.exit(bool(found))
