import numpy as np
import pandas as pd
import pytest

import marl_stats
from tests.analysis.handmade import matrix

RETURNS = np.random.default_rng(0).normal(size=(4, 4, 5))
STORES = [matrix(RETURNS, model="a"), matrix(RETURNS + 1, model="b")]


def test_names_change_and_numbers_do_not():
    chosen = {"model": "a", "exclude_run": "a/run4", "metric": "return"}
    rename = {"a": "Ours", "run1": "first", "a/run2": "second", "run4": "last"}
    plain, renamed = marl_stats.summarize(STORES, **chosen), marl_stats.summarize(STORES, rename=rename, **chosen)
    numbers = ["group", "estimate", "low", "high", "runs"]
    pd.testing.assert_frame_equal(renamed[numbers], plain[numbers])
    assert set(renamed.model) == {"Ours"}
    assert renamed.run_values[0] == dict(zip(["first", "second", "run3"], plain.run_values[0].values(), strict=True))
    cells = marl_stats.crossplay(STORES, rename=rename)
    assert {"first+second", "first+run2"} <= set(cells.lineup)


@pytest.mark.parametrize(
    ("rename", "message"),
    [
        ({"a": "b"}, "both a and b 'b'"),
        ({"a/run1": "run2"}, "both a/run1 and a/run2"),
        ({"c": "d"}, "Unknown model or run"),
        ({"a": "random"}, "random play's name"),
    ],
)
def test_names_that_would_pool_or_do_nothing_are_refused(rename, message):
    with pytest.raises(marl_stats.MarlStatsError, match=message):
        marl_stats.summarize(STORES, rename=rename)
