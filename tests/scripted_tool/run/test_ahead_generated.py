"""A slice of the generated loops that are run with reading ahead and without."""

import pytest

from tests.support.reading_ahead import compare

BATCH = 30


@pytest.mark.parametrize("batch", [0, *(pytest.param(batch, marks=pytest.mark.slow) for batch in range(1, 11))])
def test_both_give_the_same_output_writes_and_reads(batch, caplog):
    problems, overlaps = zip(*map(compare, range(batch * BATCH, (batch + 1) * BATCH)), strict=True)
    assert [*filter(None, problems)] == []
    assert any(overlaps)
    assert not caplog.records
