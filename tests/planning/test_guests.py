"""Sides that stay together, other models in a seat, and random players."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import stats

import marl_stats
from tests.support import LISTENER, SIZES, actors, save_checkpoint, save_runs


@pytest.mark.slow
def test_mixing_by_side_gives_a_tournament():
    save_runs("simple_tag", [1, 2, 3])
    data = marl_stats.open(marl_stats.collect(mixed=True, mix_by="side", episodes=4))
    assert data.sizes["lineup"] == 9
    assert (data.source_run[:, :3] == data.source_run[:, 0]).all()
    cells = marl_stats.crossplay().query("agent == 'good' or agent == 'agent_0'")
    assert set(zip(cells.row_seat, cells.column_seat, strict=True)) == {("adversary", "agent_0")}
    cell = cells.query("row_run == 'run1' and column_run == 'run3'").estimate.item()
    assert cell == pytest.approx(data.reward.sel(lineup="run1+run1+run1+run3", agent="agent_0").sum().compute() / 4)


@pytest.mark.slow
def test_one_models_predators_against_anothers_prey():
    predators, prey = save_runs("simple_tag", [1, 2]), save_runs("simple_tag", [1, 2, 3], model="ddpg", seed=50)
    data = marl_stats.open(marl_stats.collect(model="maddpg", seats={"good": "models/simple_tag/ddpg"}, episodes=5))
    assert data.sizes["lineup"] == 6
    assert (data.source_model == np.array(["maddpg"] * 3 + ["ddpg"])).all()
    played = data.sel(lineup="maddpg/run2+maddpg/run2+maddpg/run2+ddpg/run3").isel(step=4)
    for seat, actor, width in ((0, predators[2][0], 16), (3, prey[3][3], 14)):
        logits = actor(torch.from_numpy(played.observation.values[:, seat, :width]))
        np.testing.assert_array_equal(played.action[:, seat].argmax("control"), logits.argmax(1))
    (row,) = marl_stats.summarize(metric="return").query("agent == 'agent_0'").itertuples()
    assert (row.model, row.group, row.runs, row.interval_over) == (
        "adversary=maddpg, good=ddpg",
        "cross-model",
        5,
        "runs",
    )


def test_one_guest_is_held_fixed():
    save_runs(LISTENER, [1, 2, 3])
    save_runs(LISTENER, [7], model="ddpg", seed=50)
    marl_stats.collect(model="maddpg", seats={"listener_0": f"models/{LISTENER}/ddpg/run7/model.pt"}, episodes=5)
    row = marl_stats.summarize(metric="return").iloc[0]
    assert (row.focal_run, row.interval_over, list(row.run_values)) == (
        "ddpg/run7",
        "partners",
        ["run1", "run2", "run3"],
    )


def test_random_players_are_uniform_over_moves_and_symbols():
    save_runs("simple_reference")
    data = marl_stats.open(marl_stats.collect(seats={"agent_1": "random"}, episodes=400))
    action = data.action.sel(agent="agent_1").values.reshape(-1, 15)
    assert (action.sum(axis=1) == 2).all()
    assert stats.chisquare(np.bincount(action[:, :5].argmax(1) + 5 * action[:, 5:].argmax(1))).pvalue > 0.01
    assert data.source_run.values.tolist() == [["run1", "random"]]
    assert not data.mixed.any()


def test_a_random_force_fills_its_box():
    save_runs("simple", sizes=[(4, 2)], discrete=False)
    action = marl_stats.open(marl_stats.collect(seats={"team": "random"}, episodes=100)).action.values
    assert stats.kstest(action.ravel(), stats.uniform(-1, 2).cdf).pvalue > 0.01


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--seat listner_0=random", "did you mean 'listener_0'"),
        ("--seat team=random --seat speaker_0=random", "speaker_0 twice"),
        ("--seat speaker_0=absent", "no checkpoint at absent"),
        ("--mixed --mix-by side", "only one side"),
        ("--seat speaker_0=other/simple/maddpg", "cannot play together"),
    ],
)
def test_bad_seats(refused, arguments, expected):
    save_runs(LISTENER, [1, 2])
    save_runs("simple", root="other")
    assert expected in refused("collect", *arguments.split())


EARLY = "run1/incremental/model_ep10.pt"


def with_an_early_stage(model="maddpg"):
    save_runs(LISTENER, [1, 2], model=model)
    folder = Path("models", LISTENER, model)
    save_checkpoint(folder / EARLY, actors(SIZES[LISTENER], 99))
    return folder


def seated(**options):
    data = marl_stats.open(marl_stats.collect(episodes=2, steps=2, workers=1, overwrite=True, out="s.zarr", **options))
    return (data.source_model + "/" + data.source_run + "@" + data.source_checkpoint).values.tolist()


@pytest.mark.slow
def test_a_run_keeps_its_name_however_its_path_is_spelt():
    folder = with_an_early_stage()
    Path("link").symlink_to(folder)
    Path("best.pt").symlink_to(folder / EARLY)
    for path in (folder / EARLY, folder.absolute() / EARLY, f"link/{EARLY}", "best.pt"):
        assert seated(models="models", run=1, seats={"listener_0": path}) == [["maddpg/run1@final", "maddpg/run1@10"]]
    named = seated(checkpoint=folder / "run1", model="ours", seats={"listener_0": folder / EARLY})
    assert named == [["ours/run1@final", "ours/run1@10"]]
    Path("again").symlink_to("models")
    assert seated(checkpoint=[folder / "run1", f"again/{LISTENER}/maddpg/run1"]) == [["maddpg/run1@final"] * 2]


@pytest.mark.slow
def test_a_model_keeps_its_name_and_a_copy_does_not():
    folder = with_an_early_stage("sweep/a")
    assert seated(run=1, seats={"listener_0": folder / "run2"}) == [["sweep/a/run1@final", "sweep/a/run2@final"]]
    shutil.copytree(folder, f"{LISTENER}/copy")
    assert seated(run=1, seats={"listener_0": f"{LISTENER}/copy/{EARLY}"}) == [["sweep/a/run1@final", "copy/run1@10"]]


def test_two_stages_of_one_run_are_no_self_play():
    folder = with_an_early_stage()
    data = marl_stats.open(marl_stats.collect(seats={"listener_0": folder / EARLY}, episodes=3, steps=2))
    rows = marl_stats.summarize(data, metric="return").query("agent.isna()")
    assert rows.group.tolist() == ["cross-stage", "cross-play"]
    np.testing.assert_allclose(rows.estimate, data.reward.sum("step").mean(["episode", "agent"]), rtol=1e-6)
    with pytest.raises(marl_stats.MarlStatsError, match="own teams, and these stores have none"):
        marl_stats.export(data, format="marl-eval")


def test_seats_are_named_in_any_case():
    assert seated(scenario="simple_push", seats={"Adversary_0": "random", "GOOD": "random"}) == [
        ["random/random@final"] * 2
    ]
    save_runs(LISTENER)
    assert seated(seats={"Listener-0": "random"}) == [["maddpg/run1@final", "random/random@final"]]
    with pytest.raises(marl_stats.MarlStatsError, match="listener_0 twice"):
        seated(seats={"Listener_0": "random", "listener_0": "random"})
