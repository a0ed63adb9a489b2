"""Stores that were collected apart, and are analysed together."""

import itertools
import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from mpe2 import simple_v3

import marl_stats
from marl_stats import MarlStatsError, MarlStatsWarning, summarize
from marl_stats.report.tables.summary import summary_tables
from tests.analysis.handmade import matrix, team_rows, with_returns
from tests.support import LISTENER, SIZES, actors, save_checkpoint, save_runs

RETURNS = np.random.default_rng(0).normal(size=(3, 3, 40)).astype("float32")
QUICK = {"episodes": 4, "workers": 1, "check_rules": False}


def own_teams(returns, **options):
    return matrix(returns, keep=lambda row, column: row == column, **options)


def test_the_gap_keeps_to_shared_starts():
    few = RETURNS[..., :10]
    stores = matrix(few), own_teams(RETURNS)
    rows, alone = team_rows(summarize(*stores)), team_rows(summarize(stores[0]))["gap"]
    means = few.mean(axis=-1, dtype=float)
    assert rows["gap"].estimate == pytest.approx(np.trace(means) / 3 - (means.sum() - np.trace(means)) / 6)
    assert (rows["gap"].low, rows["gap"].high) == pytest.approx((alone.low, alone.high))
    assert "only the 10 starts" in rows["gap"].note
    assert rows["self-play"].estimate == pytest.approx(np.trace(RETURNS).mean() / 3)
    tables = summary_tables(summarize(*stores, metric="return"))
    assert any("only the 10 starts" in note for note in tables[0].notes)


def test_a_small_store_does_not_shrink_the_others():
    many = np.random.default_rng(1).normal(size=(5, 5, 40)).astype("float32")
    stores = matrix(many[:4, :4]), matrix(many[..., :2], keep=lambda *runs: 4 in runs)
    means = many[..., :2].mean(axis=-1, dtype=float)
    means[:4, :4] = many[:4, :4].mean(axis=-1, dtype=float)
    with pytest.warns(MarlStatsWarning, match="played different starts"):
        cells = marl_stats.crossplay(*stores).query("agent.isna()")
    np.testing.assert_allclose(cells.pivot(index="row_run", columns="column_run", values="estimate"), means)
    rows = team_rows(summarize(*stores))
    assert rows["gap"].estimate == pytest.approx(rows["self-play"].estimate - rows["cross-play"].estimate)


def test_a_run_that_only_played_alone_leaves_the_seat_effects_as_they_are():
    teams = list(itertools.product(["run1", "run2", "run3"], repeat=3))
    mixed = with_returns(teams, RETURNS.reshape(-1)[:54].reshape(27, 2))
    pd.testing.assert_frame_equal(
        marl_stats.crossplay(mixed, with_returns([("run4",) * 3], [[5, 7]])), marl_stats.crossplay(mixed)
    )


def test_a_gap_without_shared_starts_says_so():
    gap = team_rows(summarize(matrix(RETURNS, keep=np.not_equal), own_teams(RETURNS, seed=2)))["gap"]
    assert "different starts" in gap.note


def test_an_episode_without_a_value_does_not_drop_its_start_from_other_lineups():
    returns = RETURNS.copy()
    returns[0, 1, :15] = np.nan
    gap, means = team_rows(summarize(matrix(returns)))["gap"], np.nanmean(returns, axis=-1, dtype=float)
    assert gap.estimate == pytest.approx(np.trace(means) / 3 - (means.sum() - np.trace(means)) / 6)
    assert gap.note is None


@pytest.mark.parametrize("order", [1, -1])
def test_own_teams_in_stores_mixed_by_seat_and_by_side_are_the_same(order):
    stores = [matrix(RETURNS[..., :5], mix_by="side"), matrix(RETURNS, keep=lambda *runs: 2 in runs)][::order]
    scores = marl_stats.compare(stores, own_teams(RETURNS, model="other")).query(
        "statistic == 'score' and model == 'm' and group == 'self-play' and agent.isna()"
    )
    expected = np.mean([RETURNS[0, 0, :5].mean(), RETURNS[1, 1, :5].mean(), RETURNS[2, 2].mean()])
    assert scores[["runs", "episodes"]].values.tolist() == [[3, 50]]
    assert scores.estimate.item() == pytest.approx(expected)
    assert (pd.read_csv(marl_stats.export(stores, out="all.csv")).group == "self-play").sum() == 50
    nested = json.loads(marl_stats.export(stores, format="marl-eval", out="all.json").read_text())
    runs = nested["mpe2"]["custom"]["m"]
    assert [len(runs[f"run_{run}"]["absolute_metrics"]["return"]) for run in (1, 2, 3)] == [5, 5, 40]


def test_runs_that_only_play_together_are_one_row():
    stores = [with_returns([(f"{name}1", f"{name}2")], [[1, 2, 4]]) for name in "ab"]
    assert set(team_rows(summarize(stores))) == {("cross-play", "a1+a2"), ("cross-play", "b1+b2")}


def test_a_metric_from_fewer_stores_says_so():
    save_runs("simple", [1, 2])
    marl_stats.collect(record="reward", **QUICK)
    marl_stats.collect(run=1, **QUICK)
    with pytest.warns(MarlStatsWarning, match="cannot give path_length"):
        (table,) = summary_tables(summarize(metric=["return", "path_length"]))
    assert "The estimates rest on 8 episodes of 2 runs for self-play." in table.notes
    assert "But those of path_length rest on 4 episodes of 1 run for self-play." in table.notes


def test_runs_that_share_a_seed_are_noticed_when_collected_apart():
    for run, seed in ((1, 0), (2, 0), (3, 1)):
        (actor,) = actors(SIZES["simple"], seed)
        with torch.no_grad():
            torch.manual_seed(run)
            actor.fc2.weight.add_(torch.randn(16, 16) * actor.fc2.weight.std() * 0.2)
        save_checkpoint(Path(f"models/simple/m/run{run}/model.pt"), [actor])
        marl_stats.collect(run=run, **QUICK)
    with pytest.warns(MarlStatsWarning, match=r"m/run1 and m/run2 have nearly the same weights \(correlation 0.9[5-7]"):
        summarize()
    assert set(summarize(exclude_run=2).runs) == {2}
    # A model that was tuned from another is no second run of it.
    tuned = marl_stats.collect(checkpoint="models/simple/m/run2", model="tuned", **QUICK)
    assert set(summarize("outputs/simple/m/run1.zarr", tuned).model) == {"m", "tuned"}


def test_an_edited_environment_is_reported_apart():
    save_runs("simple", [1, 2])
    for run, out, start in ((1, "a", 0.0), (2, "b", 0.0), (2, "c", 0.5)):

        def make(start=start):
            env = simple_v3.parallel_env()
            reward = env.unwrapped.scenario.reward
            env.unwrapped.scenario.reward = lambda *arguments: reward(*arguments) + start
            return env

        marl_stats.collect(env=make, run=run, out=f"outputs/{out}.zarr", **QUICK)
    with pytest.warns(MarlStatsWarning, match="2 different ways"):
        rows = summarize(metric="return").query("agent.isna()")
    assert sorted(rows.runs) == [1, 2]
    assert rows.rules.nunique() == 2


def test_the_keywords_of_a_partial_are_settings():
    save_runs("simple")
    store = marl_stats.collect(env=partial(simple_v3.parallel_env, max_cycles=7), **QUICK)
    (row,) = summarize(store, metric="length").itertuples()
    assert (row.estimate, row.env_args) == (7, {"max_cycles": 7})
    with pytest.raises(MarlStatsError, match="lacks `length`"):
        summarize(marl_stats.open(store)[["reward"]])


def test_an_object_among_the_settings_is_not_known_by_its_address():
    save_runs("simple", [1, 2])
    for run, thing in enumerate([object(), object()], 1):
        marl_stats.collect(env=partial(lambda config: simple_v3.parallel_env(), config=thing), run=run, **QUICK)
    assert set(summarize().runs) == {2}


def test_a_guest_from_another_folder_is_another_model():
    save_runs(LISTENER, [1, 2, 3])
    save_runs(LISTENER, [1, 2], root="theirs", seed=10)
    alone = team_rows(summarize(marl_stats.collect(mixed=True, **QUICK)))["cross-play"]
    marl_stats.collect(seats={"listener_0": f"theirs/{LISTENER}/maddpg"}, **QUICK)
    rows = team_rows(summarize())
    assert (rows["cross-play"].estimate, rows["cross-play"].runs) == (alone.estimate, 3)
    assert rows["cross-model"].model == "speaker_0=maddpg, listener_0=maddpg#2"
    relative = marl_stats.collect(run=1, seats={"listener_0": f"models/{LISTENER}/maddpg/run2"}, **QUICK)
    assert set(summarize(relative).group) == {"cross-play"}


def test_a_figure_of_an_early_checkpoint_says_so():
    stores = own_teams(RETURNS, stage="100"), own_teams(RETURNS[:2, :2], stage="900")
    with pytest.warns(MarlStatsWarning, match="at checkpoint 100, since fewer of its runs reached 900"):
        assert "at checkpoint 100" in marl_stats.plot("returns", stores).get_suptitle()
    assert "at checkpoint 900" in marl_stats.plot("returns", stores, exclude_run=3).get_suptitle()


def test_duplicates_that_differ_are_named():
    data = matrix(RETURNS)
    edited = data.assign(reward=data.reward + (data.episode == 7)).isel(episode=slice(None, 4, -1))
    with pytest.warns(MarlStatsWarning, match="same episodes of run1.* different values of return") as caught:
        row = team_rows(summarize(edited, data, metric="return"))["self-play"]
    assert len(caught) == 1
    assert row.estimate == pytest.approx(np.trace(RETURNS).mean() / 3 + 1 / 40)
    for analyse in (marl_stats.episodes, marl_stats.export, partial(marl_stats.plot, "steps")):
        with pytest.warns(MarlStatsWarning, match="different values"):
            analyse(data.chunk(), edited)
    with pytest.warns(MarlStatsWarning, match="different values"):
        summarize(data.where(data.episode > 3), data)
    unedited = edited.drop_sel(episode=7)
    pd.testing.assert_frame_equal(summarize(data, unedited), summarize(data))


@pytest.mark.parametrize(("noise", "fact"), [(0.1, "nearly the same weights"), (0, "the same weights")])
def test_four_dependent_runs_get_one_warning(noise, fact):
    for run in range(1, 6):
        (actor,) = actors(SIZES["simple"], seed=run // 5)
        with torch.no_grad():
            torch.manual_seed(run)
            actor.fc2.weight.add_(torch.randn(16, 16) * actor.fc2.weight.std() * noise)
        save_checkpoint(Path(f"models/simple/m/run{run}/model.pt"), [actor])
    for work in (partial(marl_stats.collect, **QUICK), summarize):
        with pytest.warns(MarlStatsWarning, match=rf"run1, \S*run2, \S*run3 and \S*run4 have {fact}") as caught:
            work()
        assert len(caught) == 1


def test_a_renamed_model_is_not_set_against_itself_in_silence():
    save_runs("simple", [1, 2], model="old")
    marl_stats.collect(**QUICK)
    Path("models/simple/old").rename("models/simple/new")
    Path("models/simple/new/run2").rename("models/simple/new/run7")
    save_runs("simple", [3], model="new")
    marl_stats.collect(**QUICK)
    for analyse in (marl_stats.compare, summarize):
        with pytest.warns(MarlStatsWarning, match=r"new and old hold the same weights \(run1, run7 of new") as caught:
            analyse()
        assert len(caught) == 1
    assert set(summarize(model="new").runs) == {3}
