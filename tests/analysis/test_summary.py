import json

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import marl_stats
from marl_stats import MarlStatsError, MarlStatsWarning, summarize
from marl_stats.stats.intervals import over_episodes
from tests.analysis.handmade import dataset, matrix, team_rows, with_returns
from tests.support import reference, save_runs


def noisy(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("float32").astype(float)


def ends(row):
    return row.low, row.high


def five_runs():
    cells = np.array(json.loads(reference("checkpoints/five-runs/expected.json").read_text())["mean_return"])
    return np.repeat(cells[..., None], 2, axis=-1)


def test_a_mean_per_step_is_not_a_return():
    summary = summarize(dataset([("run1",)], reward=np.full((1, 2, 25, 1), -1)))
    assert team_rows(summary)["self-play"].estimate == -25
    assert team_rows(summary, "mean_reward")["self-play"].estimate == -1


def test_one_team_gets_scipys_t_interval_over_episodes():
    returns = noisy(1, 30)
    row = team_rows(summarize(with_returns([("run1",)], returns)))["self-play"]
    assert ends(row) == pytest.approx(tuple(stats.ttest_1samp(returns[0], 0).confidence_interval()))
    assert (row.interval_over, row.interval_method, row.runs, row.episodes) == ("episodes", "t", 1, 30)


@pytest.mark.parametrize("hits", [0, 1, 17, 40])
def test_a_share_gets_scipys_wilson_interval(hits):
    ours = over_episodes((np.arange(40) < hits).astype(float), share=True)
    assert ends(ours) == pytest.approx(tuple(stats.binomtest(hits, 40).proportion_ci(method="wilson")))


def test_several_runs_get_scipys_t_interval_over_runs_and_their_own_values():
    means = [-9.0, -10.0, -8.5, -12.0]
    row = team_rows(summarize(with_returns([(f"run{n}",) for n in range(4)], np.c_[means, means])))["self-play"]
    assert ends(row) == pytest.approx(tuple(stats.ttest_1samp(means, 0).confidence_interval()))
    assert (row.interval_over, row.interval_method, row.runs) == ("runs", "t", 4)
    assert row.run_values == {f"run{n}": mean for n, mean in enumerate(means)}


def test_the_five_runs_matrix():
    rows = team_rows(summarize(matrix(five_runs())))
    assert rows["self-play"].estimate == pytest.approx(-10.0, abs=0.05)
    assert (rows["cross-play"].estimate, rows["cross-play"].standard_error) == pytest.approx((-23.6, 1.78), abs=0.03)
    assert rows["cross-play"].standard_error == pytest.approx(1.78, abs=0.005)


def test_run_3_of_the_five_runs_with_its_partners():
    rows = team_rows(summarize(matrix(five_runs(), keep=lambda *cell: 2 in cell)))
    assert [key[0] for key in rows] == ["self-play", "cross-play", "gap"]
    cross = rows["cross-play", "run3"]
    assert cross.estimate == pytest.approx(-22.2, abs=0.05)
    assert cross.standard_error == pytest.approx(1.27, abs=0.005)
    assert cross.high - cross.estimate == pytest.approx(stats.t.ppf(0.975, 3) * cross.standard_error)
    assert cross.interval_over == rows["gap", "run3"].interval_over == "partners"


@pytest.mark.parametrize("focal", [None, 1])
def test_jackknife_and_shared_starts_worked_the_long_way(focal):
    returns = noisy(4, 4, 1) * 3 + noisy(4, 4, 20, seed=1) + 2 * noisy(20, seed=2)
    rows = team_rows(summarize(matrix(returns, keep=lambda *cell: focal is None or focal in cell)))

    def per_start(runs):
        own = np.mean([returns[a, a] for a in runs if focal in (None, a)], axis=0)
        cross = np.mean([returns[a, b] for a in runs for b in runs if a != b and focal in (None, a, b)], axis=0)
        return {"cross-play": cross, "gap": own - cross} | ({"self-play": own} if focal is None else {})

    resampled = [run for run in range(4) if run != focal]
    for group, values in per_start(range(4)).items():
        without = np.array([per_start([run for run in range(4) if run != left])[group].mean() for left in resampled])
        n = len(resampled)
        of_runs, of_starts = (n - 1) / n * ((without - without.mean()) ** 2).sum(), values.var(ddof=1) / 20
        error = np.sqrt(of_runs + of_starts)
        freedom = error**4 / (of_runs**2 / (n - 1) + of_starts**2 / 19)
        row = rows[group if focal is None else (group, "run2")]
        assert ends(row) == pytest.approx(stats.t.interval(0.95, freedom, values.mean(), error), rel=1e-5)
        assert row.start_share == pytest.approx(of_starts / error**2, rel=1e-5)


def test_where_no_interval_can_be_had_it_says_so():
    two_runs = team_rows(summarize(matrix(noisy(2, 2, 5))))
    assert [row.note for row in two_runs.values()] == [None, "needs 3 runs", "needs 3 runs"]
    two_partners = team_rows(summarize(matrix(noisy(3, 3, 5), keep=lambda *cell: 0 in cell)))["gap", "run1"]
    constant = team_rows(summarize(matrix(np.full((3, 3, 5), 0.1))))["cross-play"]
    one_episode = team_rows(summarize(with_returns([("run1",)], [[1.0]])))["self-play"]
    for row, note in ((two_partners, "needs 3 partners"), (constant, "do not vary"), (one_episode, "needs 2 episodes")):
        assert note in row.note
        assert np.isnan(ends(row)).all()
        assert row.interval_over is None


def test_an_episode_in_two_stores_counts_once():
    returns = noisy(4, 4, 10)
    whole, part = matrix(returns), matrix(returns[..., :6], keep=lambda *cell: 2 in cell)
    alone, together = team_rows(summarize(whole)), team_rows(summarize(part, whole))
    assert alone.keys() == together.keys()
    for group, row in alone.items():
        assert (together[group].episodes, *ends(together[group])) == pytest.approx((row.episodes, *ends(row)))


def test_another_seed_adds_episodes():
    returns = noisy(3, 3, 10)
    halves = summarize(matrix(returns[..., :5]), matrix(returns[..., 5:], seed=2))
    assert ends(team_rows(halves)["gap"]) == pytest.approx(ends(team_rows(summarize(matrix(returns)))["gap"]))


@pytest.mark.parametrize(
    "other",
    [
        {"rules": "iqbal"},
        {"steps": 1, "env_args": '{"N": 4}'},
        {"action_mode": "sample"},
        {"stage": "500"},
        {"model": "ddpg"},
    ],
)
def test_what_was_played_differently_is_never_pooled(other):
    summary = summarize(
        with_returns([("run1",)], [[1, 2]]), with_returns([("run2",)], [[5, 6]], **other), metric="return"
    )
    assert sorted(summary[summary.agent.isna()].estimate) == [1.5, 5.5]


def test_two_folders_with_a_model_of_one_name_are_not_pooled():
    stores = [
        with_returns([(run,)], [[1, 2]], folder=f"/{place}/models/m") for run, place in (("run1", "a"), ("run2", "b"))
    ]
    with pytest.warns(MarlStatsWarning, match="reported apart"):
        assert set(summarize(*stores).model) == {"m [a]", "m [b]"}


def test_a_run_that_was_trained_again_in_place_is_not_pooled_with_its_past():
    old, new = with_returns([("run1",)], [[1, 2]]), with_returns([("run1",)], [[5, 6]])
    new = new.assign_coords(source_weights=(("lineup", "agent"), [["retrained"]]))
    with pytest.warns(MarlStatsWarning, match="reported apart"):
        assert set(summarize(old, new, metric="return").estimate) == {1.5, 5.5}


def test_runs_with_the_same_weights_are_one_unit():
    returns = noisy(3, 3, 5)
    copied = matrix(returns[[0, 1, 2, 0]][:, [0, 1, 2, 0]])
    copied = copied.assign_coords(source_weights=copied.source_weights.str.replace("run4", "run1"))
    with pytest.warns(MarlStatsWarning, match="run1 and run4 have the same weights"):
        rows = team_rows(summarize(copied))
    for group, row in team_rows(summarize(matrix(returns))).items():
        assert (rows[group].runs, *ends(rows[group])) == pytest.approx((3, *ends(row)))


def test_incomplete_designs_are_reported_per_focal_run():
    returns = noisy(5, 5, 4)
    rows = team_rows(
        summarize(matrix(returns, keep=lambda *cell: 0 in cell), matrix(returns, keep=lambda *cell: 2 in cell))
    )
    assert set(rows) == {"self-play"} | {
        (group, run) for group in ("self-play", "cross-play", "gap") for run in ("run1", "run3")
    }
    alone = team_rows(summarize(matrix(returns, keep=lambda *cell: 2 in cell)))
    assert ends(rows["gap", "run3"]) == pytest.approx(ends(alone["gap", "run3"]))


def test_leaving_a_run_out():
    returns = noisy(5, 5, 4)
    without = team_rows(summarize(matrix(returns), exclude_run=5))
    assert ends(without["gap"]) == pytest.approx(ends(team_rows(summarize(matrix(returns[:4, :4])))["gap"]))
    with pytest.raises(MarlStatsError, match="no run9 to exclude"):
        summarize(matrix(returns), exclude_run=9)


def test_by_lineup():
    returns = noisy(2, 2, 6)
    rows = summarize(matrix(returns), by="lineup", metric="return").query("agent.isna()").set_index("lineup")
    assert rows.estimate["run2+run1"] == pytest.approx(returns[1, 0].mean())
    assert rows.group.tolist() == ["self-play", "cross-play", "cross-play", "self-play"]
    assert set(rows.interval_over) == {"episodes"}


def test_opposed_sides_are_never_averaged_together():
    data = dataset([("run1",) * 3], sides=["adversary", "good", "good"], reward=[[[[-6, 1, 3]]] * 2])
    summary = summarize(data, metric="return")
    assert dict(zip(summary.agent, summary.estimate, strict=True)) == {
        "agent_0": -6,
        "good": 2,
        "agent_1": 1,
        "agent_2": 3,
    }


def test_subsets_of_lineups_and_episodes_work_and_cut_episodes_are_refused():
    returns = noisy(2, 2, 6)
    data = matrix(returns)
    one = team_rows(summarize(data.sel(lineup="run1+run1", episode=[4, 1])))["self-play"]
    assert one.estimate == pytest.approx(returns[0, 0, [1, 4]].mean())
    masked = team_rows(summarize(data.where(data.episode < 3)))["self-play"]
    assert (masked.episodes, masked.estimate) == pytest.approx((6, returns[[0, 1], [0, 1], :3].mean()))
    with pytest.raises(MarlStatsError, match="1 of its 2 labels along agent"):
        summarize(data.isel(agent=[0]))


def test_a_gap_from_fewer_runs_than_self_play_says_so():
    returns = noisy(4, 4, 5)
    gap = team_rows(summarize(matrix(returns, keep=lambda row, column: row == column or max(row, column) < 3)))["gap"]
    assert gap.note.endswith(f"only the 3 runs that are in cross-play, {returns[range(3), range(3)].mean():.4g}")


def test_what_is_left_after_excluding_can_be_a_whole_matrix():
    returns = noisy(5, 5, 4)
    left = team_rows(summarize(matrix(returns, keep=lambda *cell: cell != (4, 4)), exclude_run=5))
    assert ends(left["gap"]) == pytest.approx(ends(team_rows(summarize(matrix(returns[:4, :4])))["gap"]))


def test_two_runs_in_every_lineup_are_both_held_fixed():
    rows = team_rows(summarize(with_returns([("run1", "run3", f"run{n}") for n in (2, 4, 5)], noisy(3, 5))))
    assert list(rows) == [("cross-play", "run1+run3"), ("strangers", "run1+run3")]
    assert {row.interval_over for row in rows.values()} == {"partners"}


def test_a_run_with_its_own_earlier_checkpoint_is_no_cross_play():
    returns = noisy(3, 3, 4)
    data = matrix(returns).assign_coords(source_checkpoint=(("lineup", "agent"), [["500", "final"]] * 9))
    assert team_rows(summarize(data))["cross-stage"].estimate == pytest.approx(returns[range(3), range(3)].mean())


def test_own_teams_are_not_listed_twice_beside_a_tournament():
    returns = noisy(3, 3, 4)
    rows = team_rows(summarize(matrix(returns, mix_by="side"), matrix(returns, keep=lambda row, column: row == column)))
    assert rows["self-play"].episodes == 12


def test_joined_stores_are_refused():
    save_runs("simple", [1, 2])
    first, other_seed, other_rules = (
        marl_stats.open(marl_stats.collect(episodes=3, out=f"{index}.zarr", **options))
        for index, options in enumerate([{"run": 1}, {"run": 1, "seed": 2}, {"run": 2, "rules": "mpe2"}])
    )
    for other, dim in ((other_seed, "episode"), (other_rules, "lineup")):
        with pytest.raises(MarlStatsError, match="Pass the stores separately"):
            summarize(xr.concat([first, other], dim, coords="minimal", compat="override", join="outer"))


def test_rounding_is_no_interval():
    by_first_seat = noisy(3, 1, 4).astype("float32") * 7
    gap = team_rows(summarize(matrix(np.repeat(by_first_seat, 3, axis=1))))["gap"]
    assert gap.estimate == pytest.approx(0, abs=1e-9)
    assert gap.note == "the values do not vary"
