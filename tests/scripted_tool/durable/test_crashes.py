"""A slice of `tests.support.crashes`, in a process of its own since it forks."""

import shutil
import subprocess
import sys

import pytest

from tests.support.paths import ROOT


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["sqlite", pytest.param("postgres", marks=pytest.mark.service)])
def test_kills_and_races_repeat_no_write_and_lose_none(kind):
    if kind == "postgres" and not shutil.which("pg_ctl"):
        pytest.skip("PostgreSQL (pg_ctl) is not installed")
    done = subprocess.run(
        [sys.executable, "-m", "tests.support.crashes", kind, "30"], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "'kills': 30" in done.stdout and "'races': 1" in done.stdout
