"""Every kind of runaway script ends, in a process whose memory is capped, and harms nothing."""

import json
import subprocess
import sys

import pytest

from tests.support.paths import ROOT
from tests.support.runaways import ALL, CHURNERS, HOARDERS, MAX_MEMORY, RUNAWAYS, TIMEOUT

pytestmark = pytest.mark.slow


def reports_of(*options):
    command = [sys.executable, "-m", "tests.support.runaways", *options]
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, timeout=600)
    return {report["kind"]: report for report in map(json.loads, done.stdout.splitlines())}


@pytest.fixture(scope="module")
def reports():
    return reports_of()


@pytest.fixture(scope="module")
def peaks():
    return reports_of("--peak")


@pytest.mark.parametrize("kind", ALL)
def test_resident_memory_stays_within_twice_the_limit_and_32_megabytes(peaks, kind):
    assert peaks[kind]["growth"] <= 2 * MAX_MEMORY + 32 * 1024 * 1024
    if kind in HOARDERS:
        assert "max_memory" in peaks[kind]["error"] and "the host ran out" not in peaks[kind]["error"]
    elif kind in CHURNERS:
        assert peaks[kind]["error"] is None


@pytest.mark.parametrize("kind", RUNAWAYS)
def test_a_runaway_script_is_stopped(reports, kind):
    report = reports[kind]
    assert report["exit_code"] != 0
    assert report["error"][0] in ("limit", "timeout")
    assert "the host ran out" not in report["error"][1]
    assert report["seconds"] < TIMEOUT + 1
    assert report["kept"]
    assert report["next_run"] == "4\n"
