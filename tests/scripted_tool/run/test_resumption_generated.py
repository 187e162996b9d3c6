"""A slice of the generated scripts that are paused in one process and resumed in another."""

import pytest

from tests.support.resumption import BATCH, problems


@pytest.mark.parametrize("batch", [0, *(pytest.param(batch, marks=pytest.mark.slow) for batch in range(1, 8))])
def test_none_diverges_and_each_write_is_as_shown(batch):
    assert problems(range(batch * BATCH, (batch + 1) * BATCH)) == []
