"""Replays `tests/cases/` against the results recorded from the real programs."""

import json

import pytest

from shell import Shell
from shell.commands.jq import pool
from tests.support.record import CASES, read_scripts


def recorded_cases():
    for path in sorted(CASES.glob("*.cases")):
        if path.stem == "jq" and pool.JQ is pool.ON_BINDING:
            continue  # `test_jq_binding.py` replays them, and knows which that engine refuses.
        results = path.with_suffix(".json")
        recorded = json.loads(results.read_text("utf-8")) if results.exists() else {}
        for name, script in read_scripts(path).items():
            yield pytest.param(script, recorded.get(name), id=f"{path.stem}/{name}")


@pytest.mark.parametrize(("script", "expected"), list(recorded_cases()))
def test_same_as_the_real_programs(script, expected):
    assert expected is not None, "not recorded yet: run python -m tests.support.record"
    result = Shell().run(script)
    assert result.error is None or result.error.kind != "internal", result.stderr
    assert [result.stdout, result.exit_code] == expected, result.stderr
