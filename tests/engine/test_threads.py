import pytest
from hypothesis import given
from hypothesis import strategies as st

from yrep.engine import blocks
from yrep.engine.threads import map_blocks


@given(st.integers(1, 3000), st.integers(1, 10**6), st.integers(0, 300), st.integers(1, 5))
def test_every_item_is_seen_once(n, width, band, jobs):
    cut = blocks.blocks_of(n, width)
    seen = []
    map_blocks(list, cut, lambda _, items: seen.extend(items), jobs, blocks.run_length(cut, band, jobs))
    assert sorted(seen) == list(range(n))


def test_a_failure_in_any_worker_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        map_blocks(lambda i: 1 / (i - 99), range(100), lambda *_: None, jobs=4, run=25)


def test_default_jobs_fit_the_memory_budget(monkeypatch):
    monkeypatch.setattr("yrep.engine.machine.cores", lambda: 64)
    assert blocks.default_jobs(50_000, 0) == 8
    assert blocks.default_jobs(50_000, 200 << 20) == 1
