"""The episode table that users get."""

import numpy as np
import pytest
import xarray as xr

import marl_stats
from tests.analysis.handmade import team_rows, with_returns
from tests.support import save_runs


def test_it_equals_what_xarray_makes_of_the_store():
    store = marl_stats.collect(mixed=True, episodes=20)
    data, table = marl_stats.open(store).load(), marl_stats.episodes(store)
    np.testing.assert_allclose(table["return"], data.reward.sum("step"), rtol=1e-5)
    np.testing.assert_allclose(
        table.final_distance, np.sqrt(((data.final_position - data.goal_position) ** 2).sum("xy", skipna=False)), 1e-5
    )
    for name in ["lineup", "episode", "agent", "side", "mixed", *(name for name in data.coords if "source_" in name)]:
        assert table[name].values.tolist() == data[name].values.tolist()
    assert (table.length.dims, table.final_distance.direction) == (("lineup", "episode"), "lower")
    cross_play = table["return"].where(table.group == "cross-play").mean().item()
    assert cross_play == pytest.approx(team_rows(marl_stats.summarize(store))["cross-play"].estimate)


def test_an_episode_appears_once_and_other_seeds_and_models_get_their_own_rows():
    team = [("run1", "run1")]
    stores = [
        with_returns(team, [[1, 2]]),
        with_returns(team, [[1, 2, 3]]),
        with_returns(team, [[4, 5]], seed=2),
        with_returns(team, [[6, 7]], model="other"),
    ]
    table = marl_stats.episodes(stores, metric="return")
    assert table.lineup.values.tolist() == ["m/run1+run1", "m/run1+run1 #2", "other/run1+run1"]
    assert table.seed.values.tolist() == [1, 2, 1]
    np.testing.assert_array_equal(table["return"][..., 0], [[1, 2, 3], [4, 5, np.nan], [6, 7, np.nan]])
    assert marl_stats.episodes(stores, model="other").lineup.size == 1


@pytest.mark.filterwarnings("ignore:.*(Zarr V3|format 3) specification")
def test_scenarios_come_one_at_a_time_each_with_its_own_direction():
    for scenario in ("simple_spread", "simple_tag"):
        save_runs(scenario)
        marl_stats.collect(scenario, episodes=3, check_rules=False)
    with pytest.raises(marl_stats.MarlStatsError, match="Choose one with `scenario`"):
        marl_stats.episodes()
    spread, tag = (marl_stats.episodes(scenario=name) for name in ("simple_spread", "simple_tag"))
    assert (spread.collisions.direction, tag.collisions.direction) == ("lower", "higher")
    assert tag.collisions.isnull().all(["lineup", "episode"]).values.tolist() == [False, False, False, True]
    tag.to_zarr("table.zarr")
    xr.testing.assert_equal(xr.open_zarr("table.zarr").load(), tag)
