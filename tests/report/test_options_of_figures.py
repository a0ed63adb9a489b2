"""Every option of a table or a picture is either followed or remarked on."""

import numpy as np
import pytest

import marl_stats
from marl_stats import MarlStatsError, MarlStatsWarning
from marl_stats.report.tables.cross_play import cross_play_tables
from tests.analysis.handmade import matrix, with_returns

RETURNS = np.array([[[-12, -10], [-30, -20]], [[-50, -30], [-8, -6]]])
# With two steps, the three metrics of these stores all differ.
METRICS = {"return": RETURNS.mean(axis=-1), "mean_reward": RETURNS.mean(axis=-1) / 2, "length": np.full((2, 2), 2)}


def two_steps(**options):
    data = matrix(RETURNS, **options)
    return data.assign(length=data.length * 2)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    store = tmp_path_factory.mktemp("example") / "mixed.zarr"
    return marl_stats.open(marl_stats.collect(run=1, mixed=True, episodes=20, workers=1, out=store)).load()


def test_each_metric_gets_its_own_matrix():
    tables = cross_play_tables(marl_stats.crossplay(two_steps(), metric="all"))
    assert [table.title for table in tables] == [f"custom: m, {name}" for name in METRICS]
    for table, expected in zip(tables, METRICS.values(), strict=True):
        np.testing.assert_array_equal(np.array(table.rows)[:, 1:].astype(float), expected)


def test_each_metric_gets_its_own_seat_effects():
    teams = [(f"run{a}", f"run{b}", f"run{c}") for a, b, c in np.ndindex(2, 2, 2)]
    data = with_returns(teams, np.arange(16).reshape(8, 2))
    tables = {table.title: table for table in cross_play_tables(marl_stats.crossplay(data, metric="all"))}
    assert len(tables) == 2 * len(METRICS)
    assert tables["custom: m, each run's effect on return"].rows[1] == ["run1", "4.00", "2.00", "1.00"]


@pytest.mark.parametrize("agent", [None, "agent_1"])
def test_each_metric_gets_its_own_heat_map(agent):
    figure = marl_stats.plot("crossplay", two_steps(), metric="all", agent=agent)
    maps = [axes.images[0].get_array() for axes in figure.axes if axes.images]
    np.testing.assert_array_equal(maps, list(METRICS.values())[: 2 if agent else 3])


@pytest.mark.parametrize(
    ("kind", "own_teams"),
    [
        ("intervals", lambda axes: next(line for line in axes.lines if line.get_marker() == "o").get_xdata()[0]),
        ("learning", lambda axes: axes.lines[0].get_ydata()[0]),
        ("returns", lambda axes: np.unique(axes.lines[0].get_xdata()).mean()),
    ],
)
def test_each_metric_gets_its_own_panel(kind, own_teams):
    panels = marl_stats.plot(kind, two_steps(), two_steps(stage="10"), metric="all").axes
    assert [own_teams(axes) for axes in panels] == [-9, -4.5, 2]
    assert all(name in axes.get_xlabel() + axes.get_ylabel() for name, axes in zip(METRICS, panels, strict=True))


def test_what_takes_one_metric_says_so(example):
    for kind in ("steps", "profiles"):
        with pytest.raises(MarlStatsError, match="stands for several metrics"):
            marl_stats.plot(kind, example, metric="headline")
    with pytest.warns(MarlStatsWarning, match="ranked by the first, return"):
        marl_stats.plot("trajectories", example, metric="headline", lineup="run1")
