import itertools

import numpy as np
import pytest

import marl_stats
from pipelines.interval_coverage import EFFECTS as EFFECTS_OF_RUNS
from pipelines.interval_coverage import sampled_design_trial
from tests.analysis.handmade import matrix, with_returns
from tests.support import save_runs

EFFECTS = np.array([[2.0, -1, -1, 0], [0, 3, -3, 0], [1, 1, 1, -3]])  # seat, run; each seat sums to zero


def three_seats(keep=lambda seating: True):
    """Each run adds its effect, and each further distinct run costs 10."""
    seatings = list(filter(keep, itertools.product(range(4), repeat=3)))
    means = np.array([EFFECTS[range(3), seating].sum() - 10 * (len(set(seating)) - 1) for seating in seatings])
    teams = [tuple(f"run{run}" for run in seating) for seating in seatings]
    return marl_stats.crossplay(with_returns(teams, means[:, None] + [-1, 1])).query("agent.isna()")


def test_the_matrix_has_the_first_seat_in_rows():
    cells = marl_stats.crossplay(matrix(np.array([[[1, 3], [10, 20]], [[5, 7], [0, 1]]]))).query("agent.isna()")
    assert cells.pivot(index="row_run", columns="column_run", values="estimate").values.tolist() == [[2, 15], [6, 0.5]]
    assert set(cells.row_seat) == {"agent_0"}


def test_scores_by_the_number_of_distinct_runs():
    rows = three_seats().query("view == 'distinct runs'")
    assert dict(zip(rows.distinct_runs, rows.estimate, strict=True)) == pytest.approx({1: 0, 2: -10, 3: -20})
    assert rows.episodes.tolist() == [2 * 4, 2 * 36, 2 * 24]


@pytest.mark.parametrize("keep", [lambda seating: True, lambda seating: 0 in seating])
def test_each_runs_effect_in_each_seat(keep):
    rows = three_seats(keep).query("view == 'seat effect'")
    np.testing.assert_allclose(rows.pivot(index="seat", columns="run", values="estimate"), EFFECTS, atol=1e-6)


def test_an_effect_that_the_lineups_cannot_isolate_is_not_given():
    rows = three_seats(lambda seating: seating in [(0, 1, 2), (1, 2, 0), (2, 0, 1), (0, 2, 1)]).query(
        "view == 'seat effect'"
    )
    assert rows.estimate.isna().all()


def test_a_sample_of_lineups_is_judged_over_runs(cli):
    save_runs("simple_spread", [1, 2, 3, 4, 5])
    assert "seeded sample of 60" in cli("collect", "--mixed", "--max-lineups", 60, "--episodes", 4).stderr
    for excluded in (None, 2):
        summary = marl_stats.summarize(metric="return", exclude_run=excluded)
        assert (set(summary.interval_over), set(summary.focal_run)) == ({"runs"}, {None})
    assert "each run's effect on return" in cli("crossplay").stdout


def test_own_teams_alone_are_refused():
    with pytest.raises(marl_stats.MarlStatsError, match="Collect with `mixed=True`"):
        marl_stats.crossplay(matrix(np.zeros((2, 2, 2)), keep=lambda row, column: row == column))


def test_a_seat_effect_from_a_sample_of_lineups_allows_for_the_sample():
    random = np.random.default_rng(0)
    trials = [sampled_design_trial(random, EFFECTS_OF_RUNS["normal"], runs=5) for _ in range(200)]
    assert np.mean([found.low <= truth <= found.high for _, found, truth in trials]) >= 0.9
