"""A new process writes simple results without pydantic."""

import random
from enum import IntEnum, StrEnum

from scripted_tool import ExactFloat
from scripted_tool.run import output

TEXTS = ["", "a", 'q"\\/', "\0\b\t\n\f\r\x1f\x7f", "é漢😀", "\x80\u2028", "\udcff", StrEnum("Word", ["one"]).one]
NUMBERS = [0, -1, 2**53 + 1, 10**30, 0.0, -0.0, 1e-4, 9e-5, 1e15, 1e16, float("nan"), float("inf"), ExactFloat("1.50")]
LEAVES = [*TEXTS, *NUMBERS, True, False, None, IntEnum("Rank", ["one"]).one, (1, 2), b"bytes"]


def value(rng, depth=0):
    match rng.randrange(6 if depth < 3 else 4):
        case 4:
            return [value(rng, depth + 1) for _ in range(rng.randrange(4))]
        case 5:
            return {rng.choice([*TEXTS * 3, 1, None]): value(rng, depth + 1) for _ in range(rng.randrange(4))}
        case 3:
            return rng.uniform(-1, 1) * 10 ** rng.randrange(-6, 18)
    return rng.choice(LEAVES)


def test_json_stands_in_for_pydantic_only_where_they_agree(monkeypatch):
    def written(result, allowance):
        monkeypatch.setattr(output, "_values_before_import", allowance)
        try:
            return output.as_output(result)
        except (ValueError, TypeError) as error:
            return type(error)

    rng, circle, deep = random.Random(1), [], []
    circle.append(circle)
    for _ in range(400):
        deep = [deep]
    results = [circle, deep, *([value(rng)] for _ in range(5000))]
    assert [written(each, 1000) for each in results] == [written(each, 0) for each in results]
    monkeypatch.setattr(output, "_values_before_import", 10**9)
    assert 1500 < sum(map(output._is_written_alike, results)) < 4000
