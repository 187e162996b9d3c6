"""Every kind of runaway script ends, in a process whose memory is capped, and harms nothing."""

import json
import subprocess
import sys

import pytest

from tests.support.paths import ROOT
from tests.support.runaways import RUNAWAYS, TIMEOUT

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def reports():
    command = [sys.executable, "-m", "tests.support.runaways"]
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, timeout=600)
    return {report["kind"]: report for report in map(json.loads, done.stdout.splitlines())}


@pytest.mark.parametrize("kind", RUNAWAYS)
def test_a_runaway_script_is_stopped(reports, kind):
    report = reports[kind]
    assert report["exit_code"] != 0
    assert report["error"][0] in ("limit", "timeout")
    assert "the host ran out" not in report["error"][1]
    assert report["seconds"] < TIMEOUT + 1
    assert report["kept"]
    assert report["next_run"] == "4\n"
