"""Every option of a table or a picture is either followed or remarked on."""

import numpy as np
import pytest

import marl_stats
from marl_stats import MarlStatsError, MarlStatsWarning
from marl_stats.report.tables.cross_play import cross_play_tables
from tests.analysis.handmade import dataset, matrix, with_returns

RETURNS = np.array([[[-12, -10], [-30, -20]], [[-50, -30], [-8, -6]]])
# With two steps, the three metrics of these stores all differ.
METRICS = {"return": RETURNS.mean(axis=-1), "mean_reward": RETURNS.mean(axis=-1) / 2, "length": np.full((2, 2), 2)}


def two_steps(**options):
    teams = [(f"run{first + 1}", f"run{second + 1}") for first, second in np.ndindex(2, 2)]
    return dataset(teams, reward=np.tile(RETURNS.reshape(4, 2, 1, 1) / 2, (2, 2)), **options)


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


def test_the_radius_decides_which_episode_is_best(example):
    played = example.sel(lineup="run1+run2", agent="listener_0")
    distance = np.hypot(*(played.final_position - played.goal_position).values.T)
    (only,) = np.flatnonzero(distance < 0.02)
    assert only != np.argmax(distance < 0.1)
    options = {"lineup": "run1+run2", "metric": "reached", "episode": "best", "radius": 0.02}
    assert marl_stats.plot("trajectories", example, **options).get_suptitle().endswith(f"episode {only}")
    assert marl_stats.replay(example, **options).name == f"episode{only}.gif"


@pytest.mark.parametrize(
    ("kind", "options", "named"),
    [
        ("actions", {"metric": "reached", "radius": 0.3}, "`metric` and `radius` have"),
        ("returns", {"episode": 3, "lineup": "run1"}, "`episode` and `lineup` have"),
        ("intervals", {"bounds": {"simple": (0, 1)}}, "`bounds` has"),
        ("trajectories", {"episode": 3, "lineup": "run1", "agent": "speaker_0"}, "`agent` has"),
    ],
)
def test_a_figure_names_the_options_that_it_does_not_follow(example, kind, options, named):
    with pytest.warns(MarlStatsWarning, match=f"^{named} no effect"):
        marl_stats.plot(kind, example, **options)


def test_so_do_the_other_commands(example):
    with pytest.warns(MarlStatsWarning, match="`metric` has no effect on the .npy format"):
        marl_stats.export(example.isel(lineup=[0]), format="npy", metric="return", out="arrays")
    with pytest.warns(MarlStatsWarning, match="`bounds` has no effect"):
        marl_stats.compare(matrix(RETURNS), matrix(RETURNS, model="n"), bounds={"custom": (-50, 0)})


def test_a_model_without_its_figure_is_named(caplog):
    with caplog.at_level("INFO", "marl_stats"):
        assert len(marl_stats.plots("crossplay", matrix(RETURNS), matrix(RETURNS, np.equal, model="n"))) == 1
    assert "no figure for custom_n" in caplog.text


@pytest.mark.parametrize(
    "kind", ["returns", "actions", "symbols", pytest.param("trajectories", marks=pytest.mark.slow)]
)
def test_an_agent_is_named_in_any_case(example, kind):
    figure = marl_stats.plot(kind, example.isel(lineup=[0]), agent="Speaker_0")
    assert kind == "trajectories" or "speaker_0" in figure.axes[0].get_title() + figure.axes[0].get_xlabel()
