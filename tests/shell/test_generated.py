"""A quick slice of the generated scripts, against the real programs."""

import shutil

import pytest

from tests.support.generator import differences
from tests.support.oracle import run_real


@pytest.fixture(scope="module", autouse=True)
def real_programs():
    versions = run_real("echo $BASH_VERSION; awk --version")[0] if shutil.which("bash") else ""
    if not versions.startswith("5.2.") or "GNU Awk" not in versions:
        pytest.skip("needs bash 5.2, and gawk as awk")


@pytest.mark.parametrize("seed", range(25))
def test_same_as_the_real_programs(seed):
    assert differences(seed) == []
