import math
from pathlib import Path

import numpy as np
import pytest
import torch
import xarray as xr
from scipy import stats

import marl_stats
from marl_stats.stats.information import entropy, mutual_information
from marl_stats.store import blueprint
from tests.analysis.handmade import dataset, team_rows
from tests.support import LISTENER, SIZES, Actor, constant_actor, reference, save_checkpoint, save_runs


def wired(inputs, outputs, first_feature, targets):
    """An actor whose output `targets[i]` copies its feature `first_feature + i`."""
    actor = Actor(inputs, outputs)
    actor.in_fn.reset_parameters()
    with torch.no_grad():
        for layer in (actor.fc1, actor.fc2, actor.fc3):
            layer.weight.zero_()
            layer.bias.zero_()
        for unit, target in enumerate(targets):
            actor.fc1.weight[unit, first_feature + unit] = actor.fc2.weight[unit, unit] = 1
            actor.fc3.weight[target, unit] = 1
    return actor


def honest(code=(0, 1, 2)):
    return wired(3, 3, 0, code)


def obedient():
    """Moves 1, 2 and 3 on the three symbols, and stays on silence."""
    return wired(11, 5, 8, (1, 2, 3))


def collected(*teams, **options):
    for run, team in enumerate(teams, 1):
        save_checkpoint(Path("models", LISTENER, "m", f"run{run}", "model.pt"), team)
    return marl_stats.collect(**{"episodes": 300, "overwrite": True} | options)


def measures(result, run="run1"):
    return result.signalling[result.signalling.run == run].set_index("measure")


def test_information_agrees_with_scipy():
    joint = np.random.default_rng(0).integers(1, 50, (4, 6))
    statistic = stats.chi2_contingency(joint, correction=False, lambda_="log-likelihood").statistic
    assert mutual_information(joint) == pytest.approx(statistic / (2 * joint.sum() * math.log(2)))
    assert entropy(joint[0]) == pytest.approx(stats.entropy(joint[0], base=2))


def test_signalling_by_hand():
    # Four episodes of two steps. The speaker says its goal, 0 or 1, and switches in the last step of the last.
    said = np.array([[0, 0], [0, 0], [1, 1], [1, 0]])
    own_moves, next_moves = said + 1, np.array([[0, 1], [0, 1], [0, 2], [0, 2]])
    data = dataset(
        [("run1", "run1")],
        message=said[None, ..., None],
        assigned_goal=[[[0, -1], [0, -1], [1, -1], [1, -1]]],
        action=np.eye(3)[np.stack([own_moves, next_moves], axis=-1)][None],
        coords={
            "speaker": ["agent_0"],
            "symbol": [0, 1],
            "landmark": ["a", "b"],
            "movable": ("agent", [True, True]),
            "feature_name": (("agent", "feature"), [[""], ["agent_0_symbol_0"]]),
            "control_name": (("agent", "control"), [["stay", "move_+x", "move_-y"]] * 2),
        },
    )
    result = marl_stats.communication(data)
    spoken = stats.entropy([5, 3], base=2)
    assert measures(result).value.to_dict() == pytest.approx(
        {
            "entropy": spoken,
            "switching_rate": 1 / 4,
            "goal_information": spoken - stats.entropy([1, 3], base=2) / 2,
            "speaker_consistency": spoken,
            "instantaneous_coordination": 1,
        }
    )
    assert result.frequencies.share.tolist() == [5 / 8, 3 / 8]
    assert result.codes.share.tolist() == [1, 0, 1 / 4, 3 / 4]


@pytest.mark.parametrize("chunk", [200, 1])
def test_chance_comes_from_shuffling_whole_episodes(chunk):
    random, episodes = np.random.default_rng(0), 200
    data = dataset(
        [("run1",)],
        message=np.repeat(random.integers(3, size=(1, episodes, 1, 1)), 25, axis=2),
        assigned_goal=random.integers(3, size=(1, episodes, 1)),
        coords={"speaker": ["agent_0"], "symbol": [0, 1, 2], "landmark": list("abc")},
    )
    row = measures(marl_stats.communication(data.chunk(episode=chunk))).loc["goal_information"]
    # The bias of a 3 x 3 table of n independent pairs. Shuffling single steps would give a 25th of it.
    assert row.chance == pytest.approx(4 / (2 * episodes * math.log(2)), rel=0.25)
    assert row.p_value > 0.05


def test_the_codes_of_the_five_runs(cli):
    marl_stats.collect(models=reference("checkpoints/five-runs/models"), run=3, mixed=True)
    result = marl_stats.communication()
    sent = result.codes[result.codes.share == 1].groupby("run").symbol.apply(list).to_dict()
    assert sent == {"run1": [1, 2, 0], "run2": [2, 0, 1], "run3": [0, 2, 1], "run4": [0, 1, 2], "run5": [2, 0, 0]}
    bits = result.signalling.query("measure == 'goal_information'").value
    assert bits.tolist() == pytest.approx([1.585] * 4 + [0.918], abs=0.05)
    pairs = result.agreement.set_index(["run", "other_run"])[["agreement", "relabelled_agreement"]]
    assert pairs.loc["run1", "run2"].tolist() == [0, 1]
    assert pairs.loc["run2", "run5"].tolist() == pytest.approx([2 / 3, 2 / 3])
    assert "speaker_consistency" not in set(result.signalling.measure)
    printed = cli("communication").stdout
    assert printed.count("uses one symbol") == 1
    assert "run5 uses one symbol for two goals: speaker_0 sends 0 for goals 1 and 2" in printed


def test_a_speaker_that_repeats_one_symbol_is_noticed():
    collected([constant_actor(3, [0, 0, 1]), obedient()])
    result = marl_stats.communication()
    assert measures(result).value[["entropy", "goal_information"]].tolist() == [0, 0]
    assert "repeats one symbol (2)" in result.findings[0]


@pytest.mark.parametrize("telling", [True, False])
def test_only_speakers_that_tell_goals_apart_are_said_to_draw_distinctions(telling):
    goals = np.tile(np.arange(3), (3, 4))
    data = dataset(
        [(f"run{run}",) * 2 for run in range(3)],
        message=((goals * telling + np.arange(3)[:, None]) % 3)[..., None, None],
        assigned_goal=np.stack([goals, goals], axis=-1),
        coords={"speaker": ["agent_0"], "symbol": [0, 1, 2], "landmark": list("abc")}
        | {"feature_name": (("agent", "feature"), [["goal"], ["agent_0_symbol_0"]])},
    )
    assert ("same distinctions" in marl_stats.communication(data).findings[-1]) == telling


@pytest.mark.filterwarnings("ignore:.*nearly the same weights")
def test_a_deaf_listener_and_an_obedient_one():
    collected([honest(), constant_actor(11, [0, 1, 0, 0, 0])], [honest((1, 2, 0)), obedient()], listening=True)
    rows = (
        marl_stats.communication(by="lineup").listening.query("agent.isna()").set_index(["lineup", "metric"]).estimate
    )
    assert rows["run1"].to_dict() == {"muted_change": 0, "scrambled_change": 0, "causal_influence": 0}
    assert rows["run2", "causal_influence"] == pytest.approx(math.log2(3))


@pytest.mark.slow
def test_the_listening_variables(monkeypatch):
    plain = marl_stats.open(collected([honest(), obedient()]))
    data = marl_stats.open(collected([honest(), obedient()], listening=True)).load()
    xr.testing.assert_equal(data[list(plain)], plain)
    # Muted, this listener never moves.
    at_start = ((data.position.isel(step=0) - data.goal_position) ** 2).sum("xy").sel(agent="listener_0")
    assert abs(data.muted_reward + at_start).max() < 1e-5
    # Scrambled, it hears its own goal's symbol in one episode of three, by chance.
    unchanged = (data.scrambled_reward == data.reward).all(["step", "agent"])
    assert stats.binomtest(int(unchanged.sum()), 300, 1 / 3).pvalue > 0.01
    assert data.causal_influence.sel(agent="speaker_0").isnull().all()
    change = team_rows(marl_stats.summarize(), "muted_change")["self-play"]
    assert (change.estimate, change.episodes) == pytest.approx(
        ((data.muted_reward - data.reward).sum().item() / 600, 300)
    )

    monkeypatch.setattr(blueprint, "BLOCK_BYTES", 400_000)
    in_small_blocks = marl_stats.open(marl_stats.collect(episodes=300, listening=True, out="blocks.zarr"))
    xr.testing.assert_equal(in_small_blocks, data)
    np.testing.assert_allclose(
        marl_stats.communication("blocks.zarr").signalling.value, marl_stats.communication().signalling.value
    )


def test_the_influence_on_a_sampling_listener():
    collected([honest(), obedient()], listening=True, actions="sample", episodes=3)
    chances = np.exp(np.eye(5)[1:4]) / (4 + math.e)
    expected = stats.entropy(chances.mean(axis=0), base=2) - stats.entropy(chances[0], base=2)
    assert team_rows(marl_stats.summarize(), "causal_influence")["self-play"].estimate == pytest.approx(
        expected, rel=1e-3
    )


@pytest.mark.parametrize("scenario", ["simple_reference", "simple_crypto", "simple_world_comm"])
def test_the_other_scenarios_with_speech(cli, scenario):
    save_runs(scenario, [1, 2])
    data = marl_stats.open(marl_stats.collect(listening=True, episodes=30))
    hearing = data.causal_influence.notnull().all(["lineup", "episode", "step"]).values.astype(int).tolist()
    assert (
        hearing
        == {
            "simple_reference": [[0, 1], [1, 0]],
            "simple_crypto": [[0, 0, 0], [0, 0, 0], [1, 1, 0]],
            "simple_world_comm": [[0, 1, 1, 1, 0, 0]],
        }[scenario]
    )
    assert "causal_influence" in cli("communication").stdout
    assert '"table": "signalling"' in cli("communication", "--format", "json").stdout


def test_where_there_is_nothing_to_measure(cli, refused):
    save_runs("simple_spread")
    assert "No agent hears" in refused("collect", "--listening")
    cli("collect", "--episodes", 2)
    assert "hold no messages" in refused("communication")
    save_runs(LISTENER, sizes=SIZES[LISTENER], discrete=False)
    cli("collect", "--scenario", LISTENER, "--episodes", 2)
    assert "collect with --listening" in refused("summarize", "--metric", "muted_change")
    store = cli("collect", "--scenario", LISTENER, "--episodes", 2, "--listening").stdout.strip()
    assert "discrete actions only" in refused("summarize", store, "--metric", "causal_influence")


def test_a_team_of_players_is_not_said_to_be_borrowed(cli):
    speaker, listener = (marl_stats.Player(act, model="scripted") for act in (lambda x: x, lambda x: x[:, :5]))
    seats = {"speaker_0": speaker, "listener_0": listener}
    store = marl_stats.collect("simple_speaker_listener", seats=seats, episodes=5, steps=3, check_rules=False)
    assert "without their own team" not in cli("communication", store).stdout
    mixed = marl_stats.collect(run=3, mixed=True, episodes=5, steps=3, check_rules=False)
    assert "measured in: run1+run3" in " ".join(cli("communication", mixed).stdout.split())
