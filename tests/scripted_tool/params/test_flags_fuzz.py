"""Seeded command lines. For a long run: `python -m tests.scripted_tool.params.test_flags_fuzz 100000`."""

import random
import sys
from types import SimpleNamespace

from jsonschema import Draft202012Validator

from scripted_tool import Limits
from scripted_tool.params.flags import Flags
from shell import Budget, Unknown
from tests.scripted_tool.params.test_flags import SCHEMA
from tests.support.kit import BOOLEAN, INTEGER, STRING, array, record

# The reference validator has neither \p{…} nor exact decimals.
WIDE = SCHEMA | {"properties": SCHEMA["properties"] | {"sku": STRING, "price": {"type": "number"}}}
NARROW = record(
    "id", id=INTEGER, notify=BOOLEAN, tags=array(STRING, minItems=2), note={"type": ["boolean", "array", "null"]}
)
SCHEMAS = [WIDE, NARROW, NARROW | {"additionalProperties": True, "maxProperties": 3}, {}]
NAMES = [
    *WIDE["properties"],
    *["id", "notify", "tags", "note"] * 6,
    "json",
    "dry-run",
    "no-notify",
    "no-note",
    "userId",
]
NAMES += ["address.city", "address.geo.lat", "meta.a.b", "counts.x", "tree.left", "anything.x", "id.", ".", "", "é"]
VALUES = ["1", "2", "-5", "1.5", "1e400", "007", "null", "true", "no", "", " ", "-", "--", "a", "open", "a,b", "1,2"]
VALUES += ["[]", "[1]", '["a","b"]', "[[1]]", "[", "{}", '{"id":1}', '{"city":"x"}', '{"id":', "id=1", "\udcff", "٣"]


def random_arguments(rng):
    arguments = []
    for _ in range(rng.randint(0, 3)):
        flag, values = f"--{rng.choice(NAMES)}", rng.choices(VALUES, k=rng.choice([0, 1, 1, 1, 1, 2]))
        if values and rng.random() < 0.1:
            cut = rng.randint(0, len(values[0]))
            values[0] = values[0][:cut] + rng.choice('"\\[]{},:.-e0 \n=') + values[0][cut:]
        form = rng.random()
        arguments += values if form < 0.1 else [f"{flag}={''.join(values)}"] if form < 0.3 else [flag, *values]
    return arguments


def blurred(rng, arguments):
    """The same arguments as the check might see them, with some hidden in expansions."""
    seen = list(arguments)
    for _ in range(rng.randint(1, 2)):
        start = rng.randint(0, len(seen))
        if start < len(seen) and isinstance(seen[start], str) and rng.random() < 0.6:
            seen[start] = Unknown(seen[start][: rng.randint(0, len(seen[start]))])
        else:
            seen[start : start + rng.randint(0, 3)] = [Unknown(splits=True)]
    return seen


CALLER = SimpleNamespace(writes=False, text=lambda path: '{"id":1}', spelled_out=lambda index, bare: True)


def fuzz(count, seed):
    """No exception; what is accepted is valid; and the check refuses nothing that would be accepted."""
    rng, budget = random.Random(seed), Budget(Limits(timeout=3600))
    parsers = [(Flags(schema), Draft202012Validator(schema)) for schema in SCHEMAS]
    accepted = 0
    for _ in range(count):
        (flags, reference), arguments = rng.choice(parsers), random_arguments(rng)
        request = flags.parse(arguments, budget, CALLER)
        seen = blurred(rng, arguments)
        checked = flags.parse(seen, budget)
        if not request.problems and not request.wants_help:
            accepted += 1
            assert reference.is_valid(request.params), arguments
            assert not checked.problems, (arguments, seen, checked.problems)
    return accepted


def test_random_command_lines():
    assert fuzz(4000, seed=1) > 500


if __name__ == "__main__":
    print(fuzz(int(sys.argv[1]), seed=2), "accepted")
