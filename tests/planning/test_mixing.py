import itertools
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from marl_stats.errors import MarlStatsError
from marl_stats.planning.mixing import mixed_assignments


@given(runs=st.integers(2, 5), places=st.integers(2, 4), data=st.data())
def test_every_seating_with_a_focal_run(runs, places, data):
    focal = sorted(data.draw(st.sets(st.integers(0, runs - 1), min_size=1)))
    expected = [
        assignment for assignment in itertools.product(range(runs), repeat=places) if set(assignment) & set(focal)
    ]
    assert sorted(mixed_assignments(runs, places, focal, limit=len(expected), seed=0)) == expected


@pytest.mark.parametrize(
    ("runs", "places", "focal"), [(10, 6, range(10)), (4, 5, range(4)), (8, 6, [2]), (7, 4, [0, 3])]
)
def test_samples_are_balanced_and_keep_the_own_teams(runs, places, focal):
    sample = mixed_assignments(runs, places, focal, limit=300, seed=1)
    assert 250 < len(set(sample)) == len(sample) <= 300
    assert [assignment for assignment in sample if len(set(assignment)) == 1] == [(run,) * places for run in focal]
    counts = Counter(pair for assignment in sample for pair in enumerate(assignment))
    for peers in (set(focal), set(range(runs)) - set(focal)):
        assert len({counts[place, run] for place in range(places) for run in peers}) <= 1
    assert sample == mixed_assignments(runs, places, focal, limit=300, seed=1)
    assert sample != mixed_assignments(runs, places, focal, limit=300, seed=2)


def test_a_limit_too_low_for_balance():
    with pytest.raises(MarlStatsError, match="needs 20 lineups"):
        mixed_assignments(10, 2, range(10), limit=15, seed=0)
