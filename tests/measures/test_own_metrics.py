"""A user's function of a Dataset, as a metric."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import marl_stats
from marl_stats import MarlStatsError, Metric


def reach(data):
    """How far east an agent gets."""
    return data.position.sel(xy="x").max("step")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    out = tmp_path_factory.mktemp("own") / "store.zarr"
    return marl_stats.collect(run=1, mixed=True, episodes=30, steps=5, check_rules=False, out=out)


def test_chunk_by_chunk_it_gives_what_it_gives_on_the_whole_dataset(store):
    data, sizes = marl_stats.open(store), []

    def labelled(some):
        assert isinstance(some.reward.data, np.ndarray)
        sizes.append(some.reward.shape[:2])
        return some.reward.sum("step").mean("agent") + some.episode + 100 * (some.source_run == "run2").sum("agent")

    table = marl_stats.episodes(data.chunk(lineup=4, episode=7), metric=[labelled, reach])
    assert max(sizes) == (4, 7)
    whole = data.load()
    np.testing.assert_allclose(table.labelled, labelled(whole), rtol=1e-6)
    np.testing.assert_allclose(table.reach, reach(whole))


def test_only_what_it_reads_is_read(store):
    shutil.copytree(store, "copy.zarr")
    for name in ("observation", "velocity", "action"):
        for chunk in Path("copy.zarr", name).glob("c*"):
            chunk.write_bytes(b"damaged")
    with pytest.raises(MarlStatsError, match="damaged"):
        marl_stats.summarize("copy.zarr", metric=lambda data: data.velocity.max(["step", "xy"]))
    assert marl_stats.summarize("copy.zarr", metric=reach).estimate.notna().all()


def test_a_variable_that_only_later_episodes_need_is_read_then(store):
    def late(data):
        if data.episode.max() < 20:
            return xr.zeros_like(data.length)
        try:
            return data.reward.sum(["step", "agent"]).where(data.episode >= 20, 0)
        except Exception:
            return xr.ones_like(data.length)

    data = marl_stats.open(store)
    table = marl_stats.episodes(data.chunk(episode=10), metric=late)
    np.testing.assert_allclose(table.late, late(data.load()), rtol=1e-6)


def test_some_agents_another_order_and_a_share(store):
    def east(data):
        return (reach(data).sel(agent=["listener_0"]) > 0).isel(episode=slice(None, None, -1)).T

    rows = marl_stats.summarize(store, metric=east).query("group == 'self-play'")
    assert set(rows.agent.dropna()) == {"listener_0"}
    data = marl_stats.open(store).load()
    assert rows.estimate.tolist() == pytest.approx([east(data).sel(lineup="run1").mean().item()] * 2)
    assert set(rows.unit) == {"share"}
    np.testing.assert_array_equal(marl_stats.episodes(store, metric=east).east[..., 1], reach(data)[..., 1] > 0)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda data: data.speed, "raised AttributeError.*given a Dataset with .*velocity"),
        (lambda data: data.reward, r"returned the dimensions \(lineup, episode, step, agent\), and should return a"),
        (lambda data: data.reward.mean(), r"returned the dimensions \(\)"),
        (lambda data: data.length.values, "returned a ndarray"),
        (lambda data: data.length.astype(str), "values of type"),
        (lambda data: data.length * np.inf, "infinity"),
        (lambda data: reach(data).assign_coords(agent=["a", "b"]), "other labels along agent"),
        (lambda data: reach(data) - reach(data).mean("episode"), "another value alone than among others"),
        (lambda data: data.length + (1 / 0 if data.episode.max() > 10 else 0), "raised ZeroDivisionError"),
    ],
)
def test_a_mistake_names_the_metric_and_what_was_expected(store, function, expected):
    with pytest.raises(MarlStatsError, match=f"The metric mine .*{expected}"):
        marl_stats.summarize(store, metric=Metric(function, name="mine"))


def test_it_takes_the_place_of_a_metric_with_its_name(store):
    rows = marl_stats.summarize(store, metric=["headline", Metric(lambda data: data.length, name="reached")])
    assert rows.query("metric == 'reached' and group == 'self-play'").estimate.tolist() == [5]
    with pytest.raises(MarlStatsError, match="The name lambda is already"):
        marl_stats.summarize(store, metric=[lambda data: data.length, lambda data: -data.length])


def test_the_figure_of_steps_refuses_it_even_under_one_of_our_names(store):
    own = marl_stats.Metric(lambda data: data.length, name="return")
    with pytest.raises(MarlStatsError, match=r"^return has no value at each step of .*Choose from: .*mean_reward"):
        marl_stats.plot("steps", store, metric=own)


@pytest.mark.slow
def test_it_works_in_every_table_figure_export_and_report(cli):
    Path("paper.py").write_text(
        "import marl_stats\n"
        "def east(data):\n"
        '    "How far <b>east</b>."\n'
        "    return data.position.sel(xy='x', agent='listener_0').max('step')\n"
        "EAST = marl_stats.Metric(east, unit='metres', direction='lower')\n"
    )
    for model in ("maddpg", "ddpg"):
        store = marl_stats.collect(model=model, mixed=True, episodes=10, check_rules=False)
        marl_stats.collect(model=model, incremental="all", episodes=10, check_rules=False)
    expected = marl_stats.open(store).position.sel(xy="x", agent="listener_0").max("step").compute()
    for name in ("paper:east", "paper:EAST"):
        rows = json.loads(cli("summarize", store, "--metric", name, "--format", "json").stdout)
        assert rows[0]["estimate"] == pytest.approx(expected.where(~expected.mixed).mean().item(), abs=1e-6)
    own = ["--metric", "paper:EAST"]
    assert "east" in cli("crossplay", *own).stdout
    assert "east" in cli("compare", *own).stdout
    for kind in ("intervals", "crossplay", "returns", "learning", "trajectories"):
        assert Path(cli("plot", kind, "--model", "ddpg", *own).stdout.strip()).exists()
    cli("replay", store, "--episode", "best", *own)
    cli("export", store, "--out", "east.csv", *own)
    np.testing.assert_allclose(pd.read_csv("east.csv").east, expected.values.ravel(), atol=1e-5)
    assert '"east"' in Path(cli("export", store, "--format", "marl-eval", *own).stdout.strip()).read_text()
    page = Path(cli("report", store, *own).stdout.strip()).read_text()
    assert "How far &lt;b&gt;east&lt;/b&gt;. Unit: metres. Better: lower." in page
    assert "simple_speaker_listener: east" in page
