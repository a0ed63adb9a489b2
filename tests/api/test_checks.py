"""The wrong-rules warning, `inspect` and `verify`."""

import json
import warnings

import numpy as np
import pytest

import marl_stats
from marl_stats.store import chunks
from tests.support import LISTENER, SIZES, reference, save_runs, unseal

MIRRORED = f"checkpoints/ltindall/models/{LISTENER}/maddpg/run1"


def warnings_of(**options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        marl_stats.collect(episodes=2, overwrite=True, **options)
    return [str(one.message) for one in caught if "random play" in str(one.message)]


def test_the_wrong_rules_are_caught():
    (message,) = warnings_of(checkpoint=reference(MIRRORED), rules="mpe2")
    assert "Under the mpe2 rules, maddpg/run1 is clearly worse than random play" in message
    assert "better with `rules='iqbal'`" in message
    assert not warnings_of(checkpoint=reference(MIRRORED), rules="mpe2", check_rules=False)
    (message,) = warnings_of(checkpoint=reference("checkpoints/ltindall/models/simple_tag/maddpg/run1"), rules="mpe2")
    assert "adversary side" in message


@pytest.mark.slow
def test_trained_checkpoints_pass_under_their_own_rules():
    rows = [
        row
        for row in json.loads(reference("checkpoints/expected.json").read_text())
        if "AgileRL" not in row["checkpoint"]
    ]
    for row in rows:
        assert not warnings_of(checkpoint=reference("checkpoints", row["checkpoint"]), rules=row["rules"])
    for path in (
        "five-runs/models/simple_speaker_listener/maddpg",
        "legalaspro/data/simple_adversary_v3/maddpg",
        "mauricemager/models/simple/test",
    ):
        assert not warnings_of(checkpoint=reference("checkpoints", path))
    assert not warnings_of(scenario="simple_spread")


def test_inspecting_a_checkpoint(cli):
    about = marl_stats.inspect(reference(MIRRORED))
    assert (about["format"], list(about["scenarios"])) == ("maddpg-pytorch", [LISTENER])
    assert about["agents"][1] == {"name": "listener_0", "inputs": [11], "outputs": 5, "discrete": True}
    (trial,) = about["trials"]
    assert trial["possible"] == ["openai", "iqbal", "mappo"]
    scores = {row["rules"]: row["score"] for row in trial["scores"]}
    # The two pay differently for the same play, and must score alike here.
    assert scores["openai"] == scores["iqbal"] == pytest.approx(-7.7, abs=1.5)
    assert scores["mpe2"] < -200
    printed = cli("inspect", reference(MIRRORED)).stdout
    assert "Ruled out (clearly worse than random play): pettingzoo-1.22, pettingzoo-1.23, mpe2." in printed
    assert "cannot tell these apart: openai, iqbal, mappo." in printed


def test_inspecting_continuous_checkpoints():
    mirror = marl_stats.inspect(reference("checkpoints/legalaspro/data/simple_spread_v3/maddpg/model.pt"))
    assert mirror["trials"][0]["possible"] == ["mpe2"]
    force = marl_stats.inspect(reference("checkpoints/ltindall/models/simple/maddpg/run2"))
    assert set(force["trials"][0]["ruled_out"].values()) == {"does not take these actions"}


def test_inspecting_a_models_folder_and_a_store(cli):
    save_runs(LISTENER, [1, 2])
    store = marl_stats.collect(episodes=3, mixed=True)
    (reference_run := store.parents[3] / "models" / LISTENER / "maddpg/run2/model.pt").write_bytes(b"")
    for folder in ("models", reference_run.parents[1]):
        (model,) = json.loads(cli("inspect", folder, "--format", "json").stdout)["models"]
        assert [run["format"] for run in model["runs"]] == ["maddpg-pytorch", None]
    assert "is empty" in cli("inspect", "models").stdout
    assert "4 lineups x 3 episodes" in cli("inspect", store).stdout


@pytest.mark.parametrize("scenario", SIZES)
def test_stored_steps_replay_in_mpe2(scenario):
    save_runs(scenario, discrete=False, record={"rules": "mpe2"})
    result = marl_stats.verify(marl_stats.collect(episodes=4, check_rules=False), sample=50)
    assert (result.ok, result.replayed_steps) == (True, 50)
    assert set(result.differences) >= {"position", "velocity", "observation", "reward"}
    assert max(result.differences.values()) < 1e-4


def test_verify_finds_wrong_values_and_lost_chunks(cli):
    save_runs("simple", record={"rules": "mpe2"})
    store = marl_stats.collect(episodes=4)
    assert "largest difference" in cli("verify", store).stdout
    encoding = chunks.Encoding(compressed=False, episodes_last=True)
    shifted = marl_stats.open(store).reward.values + np.float32(0.25)
    (store / "reward/c.0.0.0.0").write_bytes(b"".join(encoding.pieces(shifted)))
    assert marl_stats.verify(store).damaged == ["reward/c.0.0.0.0 is not the one that was written there"]
    # Without the seal, only the replay can tell.
    unseal(store)
    result = marl_stats.verify(store)
    assert "has no seal" in result.notes[0]
    assert (result.ok, result.differences["reward"]) == (False, pytest.approx(0.25, abs=1e-4))
    (store / "action/c.0.0.0.0.0").unlink()
    (store / "agent/c.0").write_bytes(b"scribbled")
    assert marl_stats.verify(store).damaged == ["action/c.0.0.0.0.0 is missing", "agent/c.0 fails its checksum"]


def test_other_rules_are_not_replayed(cli):
    save_runs("simple")
    assert "No steps were replayed" in cli("verify", marl_stats.collect(episodes=2)).stdout
