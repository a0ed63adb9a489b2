"""The paired changes, and what is read from them."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import stats

import marl_stats
from marl_stats import MarlStatsError
from marl_stats.report.tables.robustness import robustness_tables
from tests.analysis.handmade import team_rows, with_returns

RUNS = [(f"run{run}",) * 2 for run in range(4)]
LUCK = 50 * np.random.default_rng(0).normal(size=(4, 30))


def twin(change, kind=None, level=None, target="", null_level=0, reference=False, **options):
    data = with_returns(RUNS, LUCK - LUCK.mean() + change, **options)
    if kind:
        done = {"kind": kind, "target": target, "level": level, "null_level": null_level, "is_reference": reference}
        data.attrs |= {"marl_stats_format": 2, "intervention": json.dumps(done)}
    return data


def changes(*stores):
    return marl_stats.robustness(stores).query("agent.isna()")


def test_the_change_is_paired_and_has_the_interval_of_its_group():
    by_run = np.array([-1.0, -2, -4, -3])
    (row,) = changes(twin(0), twin(by_run[:, None], "delay", 2)).itertuples()
    assert (row.intervention, row.level, row.interval_over) == ("delay", 2, "runs")
    expected = stats.ttest_1samp(by_run, 0).confidence_interval()
    assert [row.estimate, row.low, row.high] == pytest.approx([-2.5, *expected], rel=1e-4)
    fewer = changes(twin(0).isel(episode=slice(10)), twin(by_run[:, None], "delay", 2))
    assert fewer[["estimate", "episodes"]].values.tolist() == [pytest.approx([-2.5, 40], rel=1e-4)]


def test_half_of_the_lead_over_random_play():
    at_random = twin(-20, "random-action", 1, reference=True)
    noise = [twin(change, "noise", level) for level, change in ((0.1, -4), (0.5, -16), (1, -19))]
    # The later it is frozen, the less it matters.
    frozen = [twin(change, "freeze", level, null_level=25) for level, change in ((0, -20), (20, -5))]
    rows = changes(twin(0), at_random, *noise, *frozen, twin(-1, "delay", 1))
    assert rows.random.tolist() == pytest.approx([-20] * 6, abs=1e-4)
    half = rows.groupby("intervention").half_level.first().to_dict()
    assert half == pytest.approx({"noise": 0.3, "freeze": 40 / 3, "delay": np.nan}, rel=1e-4, nan_ok=True)
    assert "lost at about noise=0.3, on a straight line between the levels 0.1 and 0.5." in " ".join(
        robustness_tables(rows)[0].notes
    )


def test_the_agent_that_is_missed_most():
    spread = np.array([[0.0], [1], [-1], [0.5]])

    def knocked_out(first, second):
        stores = [twin(change, "freeze", 0, f"agent_{seat}") for seat, change in enumerate((first, second))]
        return changes(twin(0), *stores)[["missed_most", "missed_clearly"]].values.tolist()

    assert knocked_out(spread - 3, 1.1 * spread - 9) == [["agent_1", True]] * 2
    assert knocked_out(spread - 3.1, -spread - 3) == [["agent_1", False]] * 2


def test_whether_one_model_is_more_robust():
    losses = {"a": np.array([-1.0, -2, -1.5, -1.2]), "b": np.array([-9.0, -8, -11, -10])}
    stores = [twin(0, model=name) for name in losses] + [
        twin(own[:, None], "delay", 1, model=name) for name, own in losses.items()
    ]
    rows = changes(*stores)
    (versus,) = rows.versus.iloc[0]
    expected = stats.ttest_ind(*losses.values(), equal_var=False).confidence_interval()
    assert [versus["low"], versus["high"]] == pytest.approx(list(expected), rel=1e-3)
    assert [own[0]["verdict"] for own in rows.versus] == ["more robust", "less robust"]
    assert robustness_tables(rows)[-1].rows[0][-1] == "a is more robust"


@pytest.mark.slow
def test_disturbed_and_pinned_episodes_are_never_pooled_with_ordinary_ones(cli):
    options = {"run": 3, "episodes": 30}
    alone = marl_stats.summarize(marl_stats.collect(**options))
    _, muted = marl_stats.collect(intervene="drop-messages=1", **options)
    assert marl_stats.summarize().equals(alone)
    assert "left out" in cli("summarize").stderr
    assert "under drop-messages=1" in cli("summarize", muted).stdout
    assert "drop-messages" in marl_stats.export(muted, out="muted.csv").read_text()
    change = changes(muted).estimate.item()
    assert team_rows(marl_stats.summarize(muted))["self-play"].estimate - alone.estimate[0] == pytest.approx(
        change, rel=1e-5
    )
    pinned = marl_stats.collect(start={"listener_0": (0, 0.5)}, **options)
    assert marl_stats.open(pinned).marl_stats_format == 2
    rows = marl_stats.summarize(metric="return").query("agent.isna()")
    assert sorted(map(str, rows.start)) == ["None", "listener_0=0,0.5"]
    assert set(rows.episodes) == {30}
    with pytest.raises(MarlStatsError, match="disturbed or had pinned starts"):
        marl_stats.export(format="marl-eval")


def test_each_side_is_measured_against_its_own_random_play():
    options = {"scenario": "simple_adversary", "episodes": 30, "record": "reward"}
    rows = marl_stats.robustness(marl_stats.collect(intervene="random-action:good=1", **options)).set_index("agent")
    guest = marl_stats.summarize(marl_stats.collect(seats={"good": "random"}, **options), metric="return")
    assert rows.random["good"] == pytest.approx(guest.query("agent == 'good'").estimate.item())
    assert rows.half_level["good"] == pytest.approx(0.5)


@pytest.mark.slow
def test_the_figure_the_replay_and_the_report(cli, refused):
    cli("collect", "--run", 3, "--episodes", 30)
    assert "--intervene" in refused("robustness")
    paths = cli(
        "collect", "--run", 3, "--episodes", 30, "--intervene", "delay=2,4", "--intervene", "freeze:each=0"
    ).stdout.split()
    delay = marl_stats.plot("robustness", paths[0]).axes[0].lines[0]
    assert delay.get_xdata().tolist() == [0, 2, 4]
    assert delay.get_ydata().tolist() == [0, *changes(*paths).query("intervention == 'delay'").estimate]
    shown = cli("replay", paths[2], "--episode", "worst")
    worst = int(marl_stats.open(paths[2]).reward.sum(["lineup", "step", "agent"]).values.argmin())
    assert f"Episode {worst} of run3, run3, delay=4" in shown.stderr
    with Image.open(shown.stdout.strip()) as animation:
        assert animation.n_frames == 26
    page = Path(cli("report").stdout.strip()).read_text()
    assert all(words in page for words in ("Robustness", "listener_0 is missed most"))


def test_random_play_meets_the_opponents_of_its_own_row():
    options = {"scenario": "simple_adversary", "model": "maddpg", "episodes": 10, "record": "reward"}
    marl_stats.collect(run=1, intervene="random-action:good=1", **options)
    marl_stats.collect(run=2, intervene="delay=1", **options)
    row = marl_stats.robustness().query("agent == 'good' and intervention == 'random-action:good'")
    assert row.random.item() == pytest.approx(row.disturbed.item())


def test_excluding_a_run_keeps_random_play():
    stores = marl_stats.collect(run=[1, 2], episodes=10, record="reward", intervene="delay=1")
    assert marl_stats.robustness(stores, exclude_run=1).random.tolist() == marl_stats.robustness(stores).random.tolist()


def test_comparisons_name_the_stages_of_training():
    loss = np.array([[-1.0], [-2], [-1.5], [-1.2]])
    players = [{"model": "a", "stage": "500"}, {"model": "a"}, {"model": "b"}]
    stores = [data for own in players for data in (twin(0, **own), twin(loss, "delay", 1, **own))]
    table = robustness_tables(changes(*stores))[-1]
    assert [row[0] for row in table.rows] == ["a@500 minus b", "a minus b"]


def test_levels_that_an_overwritten_store_leaves_behind_are_not_taken_for_its_own():
    options = {"episodes": 5, "out": "a.zarr", "overwrite": True}
    marl_stats.collect(run=3, intervene="delay=2", **options)
    marl_stats.collect(run=3, seed=2, intervene="delay=3", **options)
    with pytest.warns(marl_stats.MarlStatsWarning, match="delay=2"):
        assert changes("a.zarr").level.tolist() == [3]
    with pytest.warns(marl_stats.MarlStatsWarning, match="delay=2"):
        assert marl_stats.open("a.zarr", "delay").level.values.tolist() == [3]
    marl_stats.collect(run=2, **options)
    with pytest.raises(MarlStatsError, match="other checkpoints"):
        marl_stats.open("a.zarr", "delay")


def test_levels_of_an_intervention_that_was_edited_between_them():
    class Dim(marl_stats.Intervention):
        def observation(self, seen, moment):
            return seen * (1 - self.level)

    usual, _ = marl_stats.collect(run=3, episodes=5, intervene={Dim: [0.1]})
    Dim.observation = lambda self, seen, moment: seen - self.level
    marl_stats.collect(run=3, episodes=5, intervene={Dim: [0.2]})
    with pytest.warns(marl_stats.MarlStatsWarning, match="different code for Dim"):
        changes(usual)
    with pytest.raises(MarlStatsError, match="different ways"):
        marl_stats.open(usual, "Dim")


def test_a_large_half_level_is_written_out():
    rows = changes(twin(0), twin(-20, "random-action", 1, reference=True), twin(-20, "delay", 240))
    assert "about delay=120," in " ".join(robustness_tables(rows)[0].notes)


def test_levels_from_before_a_study_grew_make_no_curve_with_the_later_ones():
    at_random, usual = twin(-20, "random-action", 1, reference=True), twin(np.array([[0.0], [0], [0], [-8]]))
    earlier = twin(-16, "noise", 1).isel(lineup=slice(3))
    with pytest.warns(marl_stats.MarlStatsWarning, match="levels of noise were not all played by the same runs"):
        rows = changes(usual, at_random, twin(-4, "noise", 0.5), earlier)
    assert rows.half_level.isna().all()
    assert rows.undisturbed.tolist() == pytest.approx([-2, LUCK[:3].mean() - LUCK.mean()], abs=1e-4)
    notes = " ".join(robustness_tables(rows)[0].notes)
    assert "the 120 episodes of noise=0.5, from 4 runs" in notes
    assert "the 90 episodes of noise=1, from 3 runs" in notes
    assert "half of the lead" not in notes


def test_a_failed_run_has_little_to_lose_and_is_pointed_out():
    skill, loss = np.array([[0.0], [0], [0], [-1000]]), np.array([[-10.0], [-11], [-12], [0]])
    rows = changes(twin(skill), twin(skill + loss, "noise", 1))
    assert rows.failed_runs.tolist() == [["m/run3"]]
    assert [rows.estimate.item(), rows.estimate_without_failed.item()] == pytest.approx([-8.25, -11], abs=1e-3)
    assert "m/run3 failed" in " ".join(robustness_tables(rows)[0].notes)
