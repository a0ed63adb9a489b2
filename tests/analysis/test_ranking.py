"""`rank`."""

import itertools

import numpy as np
import pytest

import marl_stats
from marl_stats import MarlStatsError, MarlStatsWarning
from marl_stats.report.tables.ranking import ranking_tables
from tests.analysis.handmade import matrix, runs_of, tournament, with_returns
from tests.analysis.test_games_and_claims import ROCK_PAPER_SCISSORS
from tests.analysis.test_tournaments import command_in


def runs(frame, statistic, side="one"):
    rows = frame[(frame.statistic == statistic) & (frame.side == side) & frame.run.notna()]
    return rows.set_index(rows.model + "/" + rows.run).sort_index()


def test_the_three_statistics_by_hand():
    result = marl_stats.rank(tournament([[3, 0], [1, 2]], runs_of(a=2), runs_of(b=2)))
    assert runs(result, "mean").estimate.tolist() == [1.5, 1.5]
    assert runs(result, "mean")["rank"].tolist() == [1, 1]
    assert runs(result, "worst case").estimate.tolist() == [0, 1]
    assert runs(result, "worst case")["rank"].tolist() == [2, 1]
    assert runs(result, "nash").estimate.tolist() == pytest.approx([1.5, 1.5])
    assert runs(result, "nash").nash_weight.tolist() == pytest.approx([1 / 4, 3 / 4])
    assert runs(result, "nash", "other").nash_weight.tolist() == pytest.approx([1 / 2, 1 / 2])
    assert runs(result, "mean")[["wins", "draws", "losses"]].values.tolist() == [[8, 8, 0], [16, 0, 0]]
    assert runs(result, "mean", "other")[["wins", "draws", "losses"]].values.tolist() == [[0, 0, 16], [0, 8, 8]]


def test_a_second_rock_moves_the_means_but_not_the_ratings_and_the_cycle_is_named():
    order = [0, 0, 1, 2]
    result = marl_stats.rank(tournament(ROCK_PAPER_SCISSORS[np.ix_(order, order)], runs_of(m=4)))
    assert runs(result, "mean").estimate.tolist() == pytest.approx([0, 0, 1 / 3, -1 / 3])
    assert runs(result, "nash").estimate.tolist() == pytest.approx([0] * 4, abs=1e-6)
    assert runs(result, "nash")["rank"].tolist() == [1] * 4
    assert runs(result, "nash").nash_weight.tolist() == pytest.approx([1 / 6, 1 / 6, 1 / 3, 1 / 3], abs=1e-6)
    assert runs(result, "mean").cycle["m/run3"] == ["m/run1", "m/run4", "m/run3"]
    assert "m/run1 beats m/run4 beats m/run3 beats m/run1" in " ".join(ranking_tables(result)[0].notes)


def test_equal_runs_share_a_rank_and_noise_makes_no_cycle():
    skill = np.array([0, 0, 0, 5, 5, -5])
    data = tournament(np.tile(skill[:, None], 6), runs_of(m=6), noise=1, episodes=100)
    rows = runs(marl_stats.rank(data), "mean")
    assert rows["rank"].tolist() == [3, 3, 3, 1, 1, 6]
    assert (rows.rank_low.tolist(), rows.rank_high.tolist()) == ([3, 3, 3, 1, 1, 6], [5, 5, 5, 2, 2, 6])
    assert rows.cycle.isna().all()
    assert marl_stats.rank(data).equals(marl_stats.rank(data))


@pytest.mark.parametrize("count", [2, 5])
@pytest.mark.parametrize("statistic", ["mean", "worst case"])
def test_equal_runs_share_a_rank_however_hard_their_own_opponents_are(count, statistic):
    leniency = np.arange(count)
    data = tournament(np.tile(leniency, (count, 1)), runs_of(m=count))
    rows = runs(marl_stats.rank(data), statistic)
    assert rows.estimate["m/run1"] > rows.estimate["m/run2"]
    assert rows[["rank", "rank_low", "rank_high"]].values.tolist() == [[1, 1, count]] * count


@pytest.mark.slow
def test_neither_the_worst_case_nor_the_best_run_is_bent_by_luck():
    data = tournament(np.zeros((20, 20)), runs_of(m=20), noise=1, episodes=16)
    result = marl_stats.rank(data)
    lowest = data.reward.isel(agent=0).mean(["episode", "step"]).values.reshape(20, 20).min(axis=1)
    assert lowest.mean() < -0.4
    assert abs(runs(result, "worst case").estimate.mean()) < 0.15
    model = result[result.run.isna()].iloc[0]
    assert model.low_of_best < 0 < model.high_of_best
    assert model.estimate_of_best < runs(result, "mean").estimate.max()


def test_models_are_ranked_over_their_runs():
    skill = np.array([0, 1, 2, 0.5, 1.5, 2.5, 20, 21, 22])
    result = marl_stats.rank(tournament(np.tile(skill[:, None], 9), runs_of(a=3, b=3, c=3), noise=0.1))
    for _, rows in result[result.run.isna() & (result.side == "one")].groupby("statistic"):
        assert rows[["model", "rank", "rank_high"]].values.tolist() == [["c", 1, 1], ["b", 2, 3], ["a", 2, 3]]
        assert set(rows.interval_over) == {"runs"}


def test_wins_need_a_zero_sum_or_a_declared_winner():
    data = tournament([[3, 0], [1, 2]], runs_of(a=2), runs_of(b=2))
    data["reward"] = abs(data.reward)
    assert marl_stats.rank(data).wins.isna().all()
    data["info_won"] = (data.reward > 1) & (data.agent == "agent_0") | (data.reward == 0) & (data.agent == "agent_1")
    data["info_won"] = data.info_won.astype("float32")
    assert runs(marl_stats.rank(data), "mean")[["wins", "draws", "losses"]].values.tolist() == [[8, 0, 8], [8, 8, 0]]


def test_partners_are_ranked_by_their_play_with_strangers():
    returns = np.random.default_rng(0).normal(size=(4, 4, 1)) + 100 * np.eye(4)[..., None] + np.zeros(6)
    result = marl_stats.rank(matrix(returns))
    both_seats = np.where(np.eye(4), np.nan, (returns + returns.swapaxes(0, 1))[..., 0] / 2)
    assert runs(result, "mean", "team").estimate.values == pytest.approx(np.nanmean(both_seats, axis=1))
    assert runs(result, "worst case", "team").estimate.values == pytest.approx(np.nanmin(both_seats, axis=1))
    assert set(result.statistic) == {"mean", "worst case"}
    cross_play = marl_stats.summarize(matrix(returns), metric="return").query("group == 'cross-play'").iloc[0]
    assert result.iloc[0][["estimate", "low", "high"]].tolist() == pytest.approx(
        cross_play[["estimate", "low", "high"]].tolist()
    )


def test_with_three_seats_only_lineups_of_strangers_count():
    seatings = list(itertools.product(range(5), repeat=3))
    returns = np.array([sum(seating) + 100 * (len(set(seating)) < 3) for seating in seatings])[:, None] + [-1, 1] * 2
    data = with_returns([[f"run{run}" for run in seating] for seating in seatings], returns)
    expected = [run + 2 * (10 - run) / 4 for run in range(5)]
    assert runs(marl_stats.rank(data), "mean", "team").estimate.tolist() == pytest.approx(expected)
    strangers = marl_stats.summarize(data, metric="return").query("group == 'strangers' and agent.isna()")
    assert strangers[["estimate", "episodes"]].values.tolist() == [[6, 60 * 4]]


def test_a_design_that_cannot_rank_gets_the_command_that_can(cli, refused):
    cli("collect", "--run", 3, "--mixed", "--episodes", 10)
    cli(*command_in(refused("rank")))
    cli("collect", "--model", "ddpg", "--mixed", "--episodes", 10)
    cli("collect", "--seat", "team=random", "--episodes", 10)
    table = cli("rank").stdout
    assert all(name in table for name in ("maddpg/run5", "ddpg/run1", "random (baseline)", "only among those"))


def test_a_run_that_missed_the_tournament_is_named():
    data = tournament(np.eye(4), runs_of(m=4), keep=lambda row, column: max(row, column) < 3 or row == column)
    with pytest.warns(MarlStatsWarning, match="not having met the opponents of the others: m/run4"):
        assert len(runs(marl_stats.rank(data), "mean")) == 3
    with pytest.raises(MarlStatsError, match="no opponents in common"):
        marl_stats.rank(tournament(np.eye(4), runs_of(a=2, b=2), keep=lambda row, column: row // 2 == column // 2))
    with pytest.raises(MarlStatsError, match="which length is better"):
        marl_stats.rank(data, metric="length")
