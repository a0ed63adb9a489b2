"""What each intervention does to the stored episodes."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import xarray as xr
from scipy import stats

import marl_stats
from marl_stats import MarlStatsError
from marl_stats.checkpoints.runs import EXAMPLES
from marl_stats.rollout import workers
from marl_stats.store import blueprint
from tests.support import LISTENER, ROOT, SIZES, files_under, reference, save_runs

pytestmark = pytest.mark.filterwarnings("ignore::marl_stats.MarlStatsWarning")
MPE2 = "mpe2.simple_speaker_listener_v4:parallel_env"
FEW = {"episodes": 20, "check_rules": False}


def played(intervene, scenario=None, **options):
    """The undisturbed episodes and those of each level, in memory."""
    options = {"run": 1, **FEW, "overwrite": True} | options
    return [marl_stats.open(store).load() for store in marl_stats.collect(scenario, intervene=intervene, **options)]


def listener(data, name):
    return data[name].sel(agent="listener_0").dropna(data[name].dims[-1], how="all").values


def true_observations(data):
    """The listener's, worked out from the stored state."""
    offsets = (data.landmark_position - data.position.sel(agent="listener_0")).transpose(..., "step", "landmark", "xy")
    parts = [listener(data, "velocity"), offsets.values.reshape(*offsets.shape[:3], 6), data.communication[:, :, :, 0]]
    return np.concatenate(parts, axis=-1)


@pytest.mark.slow
def test_a_null_level_changes_nothing():
    kinds = ["observation-noise", "observation-attack", "delay", "random-action", "drop-messages"]
    usual, *others = played([*(f"{kind}=0" for kind in kinds), "freeze=25", "setting:damping=0.25"], episodes=5)
    assert len(others) == 7
    for other in others:
        xr.testing.assert_equal(other, usual)


def test_dropping_every_message_is_muting_and_random_actions_are_random_play():
    usual, dropped, at_random = played(["drop-messages=1", "random-action=1"], listening=True)
    np.testing.assert_array_equal(dropped.reward, usual.muted_reward)
    assert not listener(dropped, "observation")[..., 8:].any()
    assert dropped.communication[:, :, 1:].sum("symbol").min() == 1
    baseline = marl_stats.open(marl_stats.collect(seats={"team": "random"}, **FEW))
    np.testing.assert_array_equal(at_random.action, baseline.action)
    np.testing.assert_array_equal(at_random.reward, baseline.reward)


def test_messages_are_dropped_as_often_as_asked_and_levels_share_their_draws():
    _, few, many, by_speaker = played(["drop-messages=0.25,0.5", "drop-messages:speaker_0=0.5"], episodes=200)
    few_lost, many_lost = (~listener(data, "observation")[:, :, 1:, 8:].any(-1) for data in (few, many))
    assert stats.binomtest(few_lost.sum(), few_lost.size, 0.25).pvalue > 0.001
    assert stats.binomtest(many_lost.sum(), many_lost.size, 0.5).pvalue > 0.001
    assert many_lost[few_lost].all()
    xr.testing.assert_equal(by_speaker, many)


def test_noise_is_gaussian_stored_as_seen_and_acted_on():
    usual, weak, strong = played("observation-noise:listener_0=0.1,0.2", mixed=True, episodes=50)
    noise = (listener(weak, "observation") - true_observations(weak)) / 0.1
    assert stats.kstest(noise[0].ravel(), "norm").pvalue > 0.001
    assert abs(np.corrcoef(noise[0].reshape(50, -1).T)[0, 1:]).max() < 0.6
    np.testing.assert_allclose(noise, noise[:1].repeat(len(noise), 0), atol=1e-4)
    np.testing.assert_allclose((listener(strong, "observation") - true_observations(strong)) / 0.2, noise, atol=1e-4)
    xr.testing.assert_equal(weak.observation.sel(agent="speaker_0"), usual.observation.sel(agent="speaker_0"))
    policy = marl_stats.load(EXAMPLES / LISTENER / "maddpg/run1")[1]
    assert np.mean(policy(listener(weak, "observation")[0]) == listener(weak, "action")[0]) > 0.999


@pytest.mark.parametrize("delay", [1, 5, 40])
def test_a_delayed_agent_sees_the_past(delay):
    _, late = played(f"delay={delay}")
    expected = true_observations(late)[:, :, (np.arange(25) - delay).clip(min=0)]
    np.testing.assert_allclose(listener(late, "observation"), expected, atol=1e-6)


@pytest.mark.parametrize("scenario", [LISTENER, "simple_spread"])
def test_an_attack_hurts_more_than_noise_of_its_size(scenario):
    _, attacked, noisy = played(["observation-attack=0.1", "observation-noise=0.1"], scenario, episodes=100)
    lead = (noisy.reward - attacked.reward).sum("step").mean("agent").values.ravel()
    assert stats.ttest_1samp(lead, 0, alternative="greater").pvalue < 0.001
    if scenario == LISTENER:
        assert np.abs(listener(attacked, "observation") - true_observations(attacked)).max() == pytest.approx(
            0.1, abs=1e-5
        )


@pytest.mark.slow
@pytest.mark.parametrize(
    "folder",
    [
        "mappo/listener-separate-gru-relu",
        "harl/haddpg-spread-continuous",
        "harl/happo-spread-continuous",
        "epymarl/iql-spread-gru-lastaction",
        "epymarl/vdn-reference-noid",
        "benchmarl/vmas-maddpg-gru",
    ],
)
def test_an_attack_moves_any_trainers_actions_further_than_noise(folder):
    checkpoint = reference("trainers", folder)
    usual, *others = played(
        ["observation-attack=0.05", "observation-noise=0.05"], checkpoint=checkpoint, run=None, steps=2, episodes=300
    )
    attacked, noisy = (float(abs(other.action - usual.action).isel(step=0).sum()) for other in others)
    assert attacked > noisy


def test_a_frozen_agent_stays_and_is_silent():
    usual, frozen = played("freeze=3")
    xr.testing.assert_equal(frozen.action[:, :, :3], usual.action[:, :, :3])
    assert (listener(frozen, "action")[:, :, 3:] == [1, 0, 0, 0, 0]).all()
    assert (frozen.message[:, :, 3:] == -1).all()
    np.testing.assert_allclose(
        listener(frozen, "velocity")[:, :, 4], 0.75 * listener(frozen, "velocity")[:, :, 3], atol=1e-6
    )


@pytest.mark.slow
def test_action_noise_keeps_to_the_bounds():
    usual, none, noisy = played(
        "action-noise=0,0.01",
        checkpoint=ROOT / "tests/data/agilerl/continuous.pt",
        run=None,
        scenario="simple_spread",
        episodes=200,
    )
    xr.testing.assert_equal(none, usual)
    before, after = usual.action.isel(step=0).values, noisy.action.isel(step=0).values
    inside = (before > 0.05) & (before < 0.95)
    assert stats.kstest((after - before)[inside] / 0.01, "norm").pvalue > 0.001
    _, wild = played(
        "action-noise=5", checkpoint=ROOT / "tests/data/agilerl/continuous.pt", run=None, scenario="simple_spread"
    )
    assert (wild.action.min(), wild.action.max()) == (0, 1)


@pytest.mark.parametrize("env", [None, pytest.param(MPE2, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_forced_symbols_send_a_listener_from_a_pinned_start_to_each_landmark(env):
    corners = [(-0.8, 0.8), (0.8, 0.8), (0, -0.8)]
    start = {"Listener-0": "0,0"} | {f"landmark_{index}": place for index, place in enumerate(corners)}
    _, *forced = played("force-message=0,1,2", run=3, start=start, env=env, episodes=3, workers=1)
    reached = set()
    for symbol, data in enumerate(forced):
        assert (data.message == symbol).all()
        np.testing.assert_allclose(
            listener(data, "observation")[0, 0, 0], [0, 0, *np.ravel(corners), 0, 0, 0], atol=1e-6
        )
        distances = np.linalg.norm(listener(data, "final_position")[0, 0] - corners, axis=-1)
        assert distances.min() < 0.15
        reached.add(distances.argmin())
    assert reached == {0, 1, 2}
    figure = marl_stats.plot("responses")
    assert ["force-message=2" in axes.get_title().replace("\n", "") for axes in figure.axes] == [
        False,
        False,
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("rules", "env"),
    [("iqbal", None), pytest.param(None, "mpe2.simple_reference_v3:parallel_env", marks=pytest.mark.slow)],
)
def test_a_forced_symbol_leaves_the_move_alone(rules, env):
    save_runs("simple_reference", sizes=[(21, 50 if env else 15)] * 2)
    usual, forced = played("force-message:agent_1=7", rules=rules, env=env, workers=1)
    assert (forced.message.sel(speaker="agent_1") == 7).all()
    xr.testing.assert_equal(forced.position[:, :, :2], usual.position[:, :, :2])
    xr.testing.assert_equal(forced.message[:, :, 0, 0], usual.message[:, :, 0, 0])


@pytest.mark.slow
def test_a_setting_is_the_world_that_env_args_gives():
    _, slow = played("setting:agent-max-speed=0.3")
    xr.testing.assert_equal(
        slow, marl_stats.open(marl_stats.collect(run=1, env_args={"agent_max_speed": 0.3}, out="plain.zarr", **FEW))
    )
    assert marl_stats.robustness().intervention[0] == "setting:agent_max_speed"


@pytest.mark.slow
@pytest.mark.parametrize("env", [MPE2, "vmas:simple_speaker_listener"])
def test_external_worlds_are_disturbed_alike(env):
    save_runs(LISTENER, sizes=SIZES[LISTENER] if env == MPE2 else [(3, 27), (11, 9)])
    kinds = ["observation-noise=0,0.1", "drop-messages=1", "random-action=1", "freeze:listener_0=0"]
    usual, none, noisy, dropped, at_random, frozen = played(
        kinds, env=env, listening=True, episodes=8, steps=5, workers=1
    )
    xr.testing.assert_equal(none, usual[list(none)])
    assert float((noisy.observation - usual.observation).isel(step=0).std()) == pytest.approx(0.1, rel=0.3)
    np.testing.assert_array_equal(dropped.reward, usual.muted_reward)
    baseline = marl_stats.collect(env=env, seats={"team": "random"}, episodes=8, steps=5, workers=1, check_rules=False)
    np.testing.assert_array_equal(at_random.reward, marl_stats.open(baseline).reward)
    assert not frozen.velocity.any()


@pytest.mark.slow
def test_the_data_do_not_depend_on_blocks_workers_or_a_resume(monkeypatch):
    options = {"run": 1, "mixed": True, "intervene": ["observation-noise=0.1", "random-action=0.3", "delay=2"], **FEW}
    whole = marl_stats.collect(out="whole.zarr", workers=1, **options)
    monkeypatch.setattr(blueprint, "BLOCK_BYTES", 60_000)
    calls, play = [], workers.play

    def failing(game, *block):
        calls.append(bool(game.interventions))
        if sum(calls) == 5:
            raise KeyboardInterrupt
        return play(game, *block)

    monkeypatch.setattr(workers, "play", failing)
    with pytest.raises(KeyboardInterrupt):
        marl_stats.collect(out="parts.zarr", workers=1, **options)
    for ours, theirs in zip(whole, marl_stats.collect(out="parts.zarr", workers=2, **options), strict=True):
        np.testing.assert_allclose(marl_stats.open(ours).observation, marl_stats.open(theirs).observation, atol=1e-6)
        np.testing.assert_array_equal(marl_stats.open(ours).action, marl_stats.open(theirs).action)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--intervene drop-mesages=1", "did you mean 'drop-messages'"),
        ("--intervene observaton-noise:listener_0=1", "did you mean 'observation-noise'"),
        ("--intervene delay", "takes KIND[:AGENT]=LEVEL"),
        ("--intervene delay=1,", "one or more levels"),
        ("--intervene delay=0.5", "a whole number from 0"),
        ("--intervene drop-messages=0.5,2", "from 0 to 1, and not 2"),
        ("--intervene observation-noise=nan", "not 'nan'"),
        ("--intervene delay:listener=1", "did you mean 'listener_0'"),
        ("--intervene action-noise=0.1", "chooses among discrete actions"),
        ("--intervene force-message=3", "has only the symbols 0 to 2"),
        ("--intervene force-message:listener_0=1", "unlike speaker_0"),
        ("--intervene setting:speed=1", "Unknown simple_speaker_listener setting"),
        ("--intervene setting:damping=7", "from 0 to 1"),
        ("--intervene nowhere:Thing=1", "cannot be imported"),
        ("simple_spread --intervene drop-messages=1", "No agent hears messages"),
        ("simple_spread --intervene force-message=1", "sends no message that is heard"),
        ("--start listener_0=1", "a place as X,Y"),
        ("--start landmark_9=0,0", "Unknown agent or landmark"),
    ],
)
def test_what_does_not_apply_is_refused_before_anything_is_written(refused, words, message):
    assert message in refused("collect", "--run", 1, *words.split())


def test_an_attack_needs_a_gradient():
    options = {"run": 1, "intervene": "observation-attack:listener_0=0.1", **FEW}
    for black_box in (lambda seen: seen.numpy()[:, :5], lambda seen: seen[:, :5].argmax(1)):
        with pytest.raises(MarlStatsError, match="needs a gradient"):
            marl_stats.collect(seats={"listener_0": black_box}, **options)
    assert not Path("outputs").exists()
    usual, attacked = map(marl_stats.open, marl_stats.collect(seats={"listener_0": torch.nn.Linear(11, 5)}, **options))
    assert not usual.action.equals(attacked.action)


def test_an_intervention_of_ones_own(cli, refused):
    Path("mine.py").write_text(
        "import marl_stats\n"
        "class Blind(marl_stats.Intervention):\n"
        "    def observation(self, seen, moment):\n"
        "        return seen * (moment.step < self.level)\n"
        "class Broken(marl_stats.Intervention):\n"
        "    def action(self, action, moment):\n"
        "        return action[:, 0]\n"
    )
    assert "Broken, for the action of speaker_0 in step 0, gave the shape (5,)" in refused(
        "collect", "--intervene", "mine:Broken=1"
    )
    _, store = cli("collect", "--run", 1, "--episodes", 5, "--intervene", "mine:Blind:listener_0=4").stdout.split()
    seen = listener(marl_stats.open(store), "observation")
    assert seen.any(axis=(0, 1, 3)).tolist() == [True] * 4 + [False] * 21
    assert "Blind:listener_0" in cli("robustness").stdout


def test_stores_say_what_was_done_and_a_further_level_plays_only_itself():
    usual, half = marl_stats.collect(run=1, intervene="drop-messages=0.5", **FEW)
    assert marl_stats.open(usual).marl_stats_format == 1
    attributes = xr.open_zarr(half).attrs
    assert attributes["marl_stats_format"] == 2
    done = json.loads(attributes["intervention"])
    assert (done["kind"], done["level"], done["agents"]) == ("drop-messages", 0.5, ["listener_0"])
    assert marl_stats.verify(half, sample=25).ok
    written = (half / "zarr.json").stat().st_mtime_ns
    *_, whole = marl_stats.collect(run=1, intervene={"drop-messages": np.array([0.5, 1.0])}, **FEW)
    assert (half / "zarr.json").stat().st_mtime_ns == written
    levels = marl_stats.open(usual, "drop-messages")
    assert levels.level.values.tolist() == [0.5, 1]
    np.testing.assert_array_equal(levels.reward.sel(level=1), marl_stats.open(whole).reward)
    with pytest.raises(MarlStatsError, match="for your own scripts"):
        marl_stats.summarize(levels.sel(level=1))

    shutil.rmtree(usual)
    before = files_under("outputs")
    with pytest.raises(MarlStatsError, match="another plan"):
        marl_stats.collect(run=1, intervene="drop-messages=0.5", episodes=20, seed=2)
    assert files_under("outputs") == before


class OneStepLate(marl_stats.Intervention):
    def observation(self, seen, moment):
        last, moment.memory["last"] = moment.memory.get("last", seen), seen
        return last


def test_an_intervention_may_keep_the_tensor_that_it_is_given():
    _, own, late = played({OneStepLate: [1], "delay": [1]}, workers=1)
    xr.testing.assert_equal(own, late)


class FirstLegal(marl_stats.Intervention):
    def action(self, action, moment):
        return torch.eye(action.shape[1])[moment.allowed.int().argmax(1)]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_intervention_is_told_the_legal_choices():
    seats = {"player_1": "random", "player_2": "random"}
    game = {"env": "pettingzoo.classic.tictactoe_v3:env", "seats": seats, "run": None, "steps": 9, "workers": 1}
    _, first = played({FirstLegal: [1]}, episodes=2, **game)
    assert first.action.fillna(0).sum("agent").values[0, 0, :7].argmax(-1).tolist() == list(range(7))
