"""VMAS: against the real package and its recordings, and the independence of episodes in a batch."""

import json
import random
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
import xarray as xr
from matplotlib.figure import Figure
from PIL import Image
from scipy import stats

import marl_stats
from marl_stats import MarlStatsError, MarlStatsWarning, Player
from marl_stats.analysis.picking import pick_episode
from marl_stats.planning import stages
from marl_stats.report.figures.arena import Arena
from marl_stats.report.scenes import scenes_of
from marl_stats.rollout.play import Game, play
from marl_stats.rollout.seat_policies import random_policy
from marl_stats.worlds.draws import Draws
from marl_stats.worlds.external.vmas.maker import Maker, vmas_package
from marl_stats.worlds.external.vmas.randomness import EpisodeDraws
from marl_stats.worlds.external.vmas.simulation import Start
from marl_stats.worlds.external.vmas.world import VmasWorld
from tests.support import reference, save_runs
from tests.worlds import vmas_scenarios as own

RACE = "vmas:tests.worlds.vmas_scenarios:Race"
RUNNERS = {"runner_0": "random", "runner_1": "random"}
SIMPLE = [(4, 9)]


def collected(env, **options):
    options = {"episodes": 6, "steps": 5, "workers": 1, "overwrite": True} | options
    return marl_stats.open(marl_stats.collect(env=env, **options)).load()


@cache
def world_of(env, continuous=True, **settings):
    return VmasWorld(Maker.of(env).with_settings(settings, continuous=continuous))


def played(world, episodes, lineups=1, steps=4, seed=1):
    team = [random_policy(seat) for seat in world.seats]
    recording = play(Game(world, ["a"] * lineups, [team] * lineups, steps, seed, "greedy"), range(lineups), episodes)
    assert not recording.caveats
    return recording.variables


def by_hand(scenario, position, landmarks, *, continuous):
    """The real environment, put at these starts (episode, body, xy)."""
    env = vmas_package().make_env(scenario, num_envs=len(position), continuous_actions=continuous)
    for bodies, places in ((env.agents, position), (env.world.landmarks, landmarks)):
        for index, body in enumerate(bodies):
            body.set_pos(torch.tensor(places[:, index]).float(), None)
    return env


@pytest.mark.parametrize(
    ("scenario", "continuous"),
    [("simple_spread", True), ("simple_spread", False), pytest.param("simple_tag", True, marks=pytest.mark.slow)],
)
def test_against_vmas_stepped_by_hand(scenario, continuous):
    ours = played(world_of(f"vmas:{scenario}", continuous), range(8), steps=10)
    env = by_hand(scenario, ours["position"][:, 0], ours["landmark_position"], continuous=continuous)
    for step in range(10):
        actions = torch.tensor(ours["action"][:, step]).unbind(1)
        seen, rewards, *_ = env.step([action if continuous else action.argmax(1) for action in actions])
        for seat, agent in enumerate(env.agents):
            theirs = {"observation": seen[seat], "position": agent.state.pos, "velocity": agent.state.vel}
            for name, values in theirs.items():
                after = ours[name][:, step + 1] if step < 9 else ours[f"final_{name}"]
                np.testing.assert_allclose(after[:, seat, : values.shape[1]], values, atol=1e-5)
            np.testing.assert_allclose(ours["reward"][:, step, seat], rewards[seat], atol=1e-4)


@pytest.mark.parametrize("kind", ["continuous", "discrete"])
def test_against_the_recordings(kind):
    trace = dict(np.load(reference("trainers", "traces", "vmas", f"simple_spread.{kind}.npz")))
    batch = world_of("vmas:simple_spread", kind == "continuous").begin(Draws(0, range(8)), 25)
    (environment,) = batch._simulation.environments
    env = environment.env
    for bodies, places in ((env.agents, trace["position"][:, 0]), (env.world.landmarks, trace["landmark_position"])):
        for index, body in enumerate(bodies):
            body.state.pos[:8] = torch.tensor(places[:, index])
    for step in range(25):
        batch.step(torch.tensor(trace["action"][:, step]).unbind(1))
    ours = batch.recorded()
    for name in ("position", "velocity", "observation"):
        np.testing.assert_allclose(ours[name][:, 1:], trace[name][:, 1:-1], atol=1e-4)
        np.testing.assert_allclose(ours[f"final_{name}"], trace[name][:, -1], atol=1e-4)
    np.testing.assert_allclose(ours["reward"], trace["reward"], atol=1e-3)


def test_discrete_controls_are_named_for_what_they_do():
    world = world_of("vmas:simple_speaker_listener", continuous=False)
    ours = played(world, range(60), steps=2)
    speaker, listener = (
        np.array(seat.control_names)[np.nanargmax(ours["action"][:, 0, index], axis=1)]
        for index, seat in enumerate(world.seats)
    )
    said = [int(name.partition("_and_say_")[2]) for name in speaker]
    assert ours["message"][:, 0, 0].tolist() == said
    # The listener's last three features are the channel.
    assert (ours["observation"][:, 1, 1, -3:] == np.eye(3)[said]).all()
    assert (ours["communication"][:, 1, 0] == np.eye(3)[said]).all()
    pushes = [[int(level) for level in name[2:-1].split(",")] for name in listener]
    assert len(set(listener)) == 9
    assert np.sign(ours["velocity"][:, 1, 1]).tolist() == pushes


def assert_independent(world, episodes=12):
    whole = played(world, range(episodes))
    part = played(world, range(episodes - 3, episodes), lineups=2)
    for name, values in whole.items():
        np.testing.assert_array_equal(part[name], np.concatenate([values[-3:]] * 2), err_msg=name)
    return whole


@pytest.mark.parametrize(
    ("env", "settings", "start"),
    [
        # It draws again until no world has overlapping bodies.
        ("vmas:navigation", {"n_agents": 3, "collisions": False}, Start.TOGETHER),
        (own.Race, {"noise": 0.5}, Start.TOGETHER),
        (own.OneDrawForAll, {}, Start.IN_TURN),
        (own.DrawsOnlyInWholeResets, {}, Start.ALONE),
        (own.DrawsFromNumpy, {}, Start.ALONE),
        (own.ReadsOtherWorlds, {}, Start.ALONE),
    ],
)
def test_an_episode_depends_on_its_index_and_the_seed_alone(env, settings, start):
    world = world_of(env, **settings)
    assert world.method.start is start
    starts = assert_independent(world)["position"][:, 0, 0, 0]
    assert len({*starts, *played(world, range(3), seed=2)["position"][:, 0, 0, 0]}) == 15


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["balance", "transport", "discovery", "flocking", "passage", "give_way", "buzz_wire", "simple_world_comm"]
)
def test_vmas_own_scenarios_are_batched_and_independent(name):
    world = world_of(f"vmas:{name}")
    assert not world.one_by_one
    assert_independent(world, episodes=70)


def test_a_goal_that_vmas_draws_once_for_a_batch_is_drawn_for_each_episode():
    world = world_of("vmas:simple_speaker_listener", continuous=False)
    goals = assert_independent(world, episodes=300)["observation"][:, 0, 0, :3].argmax(axis=1)
    assert np.bincount(goals) == pytest.approx([100] * 3, abs=30)
    assert len(world.begin(Draws(0, range(300)), 1)._simulation.environments) == 3


def test_noise_is_new_at_each_step_and_for_each_agent():
    ours = played(world_of(own.Race, noise=0.5), range(400), steps=3)
    long = ours["length"] == 3
    # With a mass of 1 and no drag, a step adds a tenth of the force to the velocity.
    noise = (np.diff(ours["velocity"][long], axis=1) * 10 - ours["action"][long, :2]).reshape(long.sum(), -1)
    np.testing.assert_allclose(np.cov(noise.T), 0.25 * np.eye(8), atol=0.06)


@pytest.mark.parametrize(
    "draw",
    [
        lambda n: torch.empty(n, 2).uniform_(-3, 5),
        lambda n: torch.empty(n).uniform_(to=4),
        lambda n: torch.empty(n, 1).normal_(2, std=3),
        lambda n: torch.rand_like(torch.empty(n)),
        lambda n: torch.randn((n, 2)),
        lambda n: torch.randint(4, (n,)),
        lambda n: torch.randint(2, 5, size=(n,)),
        lambda n: torch.randint(low=-2, high=1, size=(n, 2)),
    ],
)
def test_answered_draws_have_torchs_distributions(draw):
    torch.manual_seed(0)
    before = torch.get_rng_state()
    ours = EpisodeDraws(Draws(0, range(2000)), np.arange(2000), "reset").run(lambda: draw(2000))
    assert torch.equal(torch.get_rng_state(), before)
    theirs = draw(2000)
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    assert stats.ks_2samp(ours.flatten(), theirs.flatten(), method="asymp").pvalue > 0.001


def test_episodes_that_end_early():
    forward = Player(lambda seen: torch.tensor([[1.0, 0.0]]).expand(len(seen), 2))
    data = collected(RACE, seats={"runner_0": forward, "runner_1": "random"}, episodes=30, steps=9).isel(lineup=0)
    # From rest, n steps at full force cover n (n + 1) / 200.
    covered = np.arange(1, 10) * np.arange(2, 11) / 200
    passed = data.position.values[:, :1, 0, 0] + covered > 1
    ended = passed.any(axis=1)
    length = np.where(ended, passed.argmax(axis=1) + 1, 9)
    assert 0 < ended.sum() < 30
    assert data.length.values.tolist() == length.tolist()
    assert (data.terminated.values == ended[:, None]).all()
    assert (data.truncated.values != ended[:, None]).all()
    assert (data.valid == (data.step < data.length)).all()
    for name in ("reward", "action", "position", "observation", "info_x", "info_body_velocity", "landmark_path"):
        assert (data[name].notnull() == data.valid.astype(bool)).all(), name
    final = data.final_position.values[:, 0, 0]
    np.testing.assert_allclose(final, data.position.values[:, 0, 0, 0] + covered[length - 1], atol=1e-5)
    assert (data.info_x.values[np.arange(30), length - 1, 0] == final).all()
    # The runners are opposed, so their returns must not be averaged.
    assert data.side.values.tolist() == ["runner_0", "runner_1"]


@pytest.mark.slow
def test_a_class_and_an_object_are_played_and_told_apart():
    of_class = collected(own.Race, seats=RUNNERS, out="class.zarr")
    of_object = collected(own.Race(pay=2.0), seats=RUNNERS, out="object.zarr")
    xr.testing.assert_equal(of_object.reward, 2 * of_class.reward)
    assert (of_class.scenario, of_class.rules) == ("vmas_Race", RACE)
    with pytest.warns(MarlStatsWarning, match="reported apart"):
        assert marl_stats.summarize("class.zarr", "object.zarr", metric="length").rules.nunique() == 2


@pytest.mark.parametrize(("outputs", "discrete"), [(9, True), (2, False)])
def test_the_kind_of_action_follows_the_checkpoints(outputs, discrete):
    teams = save_runs("simple", runs=(1, 2), sizes=[(4, outputs)], discrete=discrete)
    data = collected("vmas:simple")
    assert json.loads(data.env_args) == {"continuous_actions": not discrete}
    assert (data.position[0, :, 0] == data.position[1, :, 0]).all()
    with torch.no_grad():
        output = teams[2][0](torch.tensor(data.observation.values[1, :, 3, 0]))
    expected = np.eye(9)[output.argmax(1)] if discrete else output.tanh()
    np.testing.assert_allclose(data.action.values[1, :, 3, 0], expected, atol=1e-5)


def recording(monkeypatch, **description):
    """Have the checkpoints say this of themselves."""
    load = stages.load_checkpoint
    monkeypatch.setattr(stages, "load_checkpoint", lambda *args, **more: replace(load(*args, **more), **description))


def test_a_checkpoint_can_name_the_scenario_and_its_settings(monkeypatch):
    save_runs("anything", sizes=[(6, 9)])
    recording(monkeypatch, environment="vmas:simple_spread", env_args={"n_agents": 1, "max_steps": 3})
    data = collected(None, steps=None)
    assert (data.rules, data.sizes["agent"], data.sizes["step"]) == ("vmas:simple_spread", 1, 3)
    assert json.loads(data.env_args) == {"continuous_actions": False, "n_agents": 1}


def test_a_checkpoint_from_another_scenario_is_played_with_a_warning(monkeypatch):
    save_runs("anything", sizes=SIMPLE)
    recording(monkeypatch, environment="vmas:goal", env_args={"dt_delay": 1})
    with pytest.warns(MarlStatsWarning, match="trained on vmas:goal, but plays vmas:simple"):
        assert "dt_delay" not in collected("vmas:simple").env_args


def test_a_checkpoint_cannot_ask_for_an_import(monkeypatch):
    save_runs("anything", sizes=[(4, 9)] * 2)
    recording(monkeypatch, environment=RACE)
    with pytest.raises(MarlStatsError, match=r"asks to import .* name it with `env`"):
        collected(None)


def test_it_is_kept_apart_from_the_particle_scenario():
    options = {"seats": {"agent_0": "random"}, "episodes": 6, "steps": 5}
    stores = [marl_stats.collect("simple", **options), marl_stats.collect(env="vmas:simple", **options)]
    metrics = marl_stats.summarize(*stores).groupby("scenario").metric.agg(set)
    assert "final_distance" in metrics["simple"]
    assert metrics["vmas_simple"] == {"return", "mean_reward", "length", "terminated", "path_length"}


def test_bodies_are_drawn_in_their_shapes():
    data = collected(RACE, seats=RUNNERS)
    episode = pick_episode(data, 0).isel(lineup=0)
    axes = Figure().subplots()
    Arena(axes, scenes_of(pick_episode(data, 0))[0], 2).show(0)
    line, *runners = axes.patches
    np.testing.assert_allclose(line.get_corners()[:2], [[1, -0.25], [1, 1.25]], atol=1e-6)
    np.testing.assert_array_equal([runner.center for runner in runners], episode.position[0])


@pytest.mark.slow
def test_workers_replay_and_plots(cli):
    options = {"seats": {"team": "random"}, "episodes": 16400, "steps": 3}
    data = collected("vmas:simple_reference", out="one.zarr", **options)
    assert json.loads(data.plan)["block"] == [1, 8200]
    xr.testing.assert_equal(collected("vmas:simple_reference", out="two.zarr", workers=2, **options), data)
    with Image.open(marl_stats.replay("one.zarr")) as gif:
        assert gif.n_frames == 4
    for kind in ("trajectories", "occupancy", "actions", "symbols"):
        assert kind in cli("plot", kind, "one.zarr").stdout


def test_actions_beyond_the_bounds_are_clipped_with_a_warning():
    with pytest.warns(MarlStatsWarning, match=r"outside the environment's bounds.*agent_0"):
        data = collected("vmas:simple", seats={"agent_0": lambda seen: torch.full((len(seen), 2), 7.0)})
    assert (data.action == 7).all()
    np.testing.assert_allclose(data.velocity[0, :, 1], 0.1, atol=1e-6)


def test_what_cannot_be_independent_is_said():
    with pytest.warns(MarlStatsWarning, match="plays differently on the same seed"):
        world_of(own.Unseeded)
    with pytest.raises(MarlStatsError, match="every episode would start alike"):
        world_of(own.HasItsOwnSeed)
    with pytest.warns(MarlStatsWarning, match="Episodes are not independent"):
        collected(own.LateTrouble, seats=RUNNERS, env_args={"trouble": "draw"}, steps=30)


@pytest.mark.parametrize(("trouble", "cause"), [("raise", r"ValueError \(too long\)"), ("nan", "paid runner_0 nan")])
def test_a_failure_is_named_and_leaves_the_global_generators_alone(trouble, cause):
    def states():
        return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()

    before = states()
    with pytest.raises(MarlStatsError, match=rf"{cause}.* step 27"):
        played(world_of(own.LateTrouble, trouble=trouble), range(3), steps=30)
    assert states() == before


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["vmas:navigaton"], "did you mean 'navigation'"),
        (["vmas:json:loads"], "is no VMAS scenario"),
        (["vmas:absent:Scenario"], "cannot be imported"),
        (["tests.worlds.vmas_scenarios:Race"], "Put vmas: before"),
        (["vmas:tests.worlds.vmas_scenarios:SeesDicts"], "observations are dicts"),
        (["vmas:simple_spread", "--env-arg", "N=4"], "does not use {'N': 4}"),
        (["vmas:simple_spread", "--env-arg", "n_agents=many"], "raised TypeError in a trial"),
        (["vmas:simple", "--env-arg", "num_envs=4"], "sets VMAS's num_envs itself"),
        (["vmas:simple", "--env-arg", "max_steps=0"], "max_steps takes a whole number"),
        (["vmas:simple", "--env-arg", "continuous_actions=2"], "takes true or false"),
        (["vmas:simple", "--env-arg", "continuous_actions=true"], "its policy gives a discrete one of width 9"),
        (["vmas:simple", "--actions", "soft"], "no soft action"),
        (["vmas:simple", "--save-images"], "Drop --save-images"),
        (["vmas:simple", "--listening"], "Drop --listening"),
        (["vmas:simple", "--device", "cuda"], "--device is for the built-in simulator"),
    ],
)
def test_bad_input(refused, arguments, expected):
    save_runs("simple", sizes=SIMPLE)
    assert expected in refused("collect", "--env", *arguments)


def test_its_scenario_in_place_of_a_built_in_one(refused):
    assert "Give --env vmas:balance" in refused("collect", "--scenario", "vmas:balance", "--seat", "team=random")


@pytest.mark.slow
@pytest.mark.parametrize("discrete", [True, False])
def test_the_listening_tests_find_the_channel(discrete):
    # VMAS's listener observes its velocity, three landmarks and then the three symbols.
    def listener(seen):
        return seen[:, 8:].argmax(1) if discrete else seen[:, 8:10]

    world = world_of("vmas:simple_speaker_listener", continuous=not discrete)
    assert [dict(seat.channels) for seat in world.seats] == [{}, {0: slice(8, 11)}]
    seats = {world.seats[0].name: "random", world.seats[1].name: listener}
    data = collected(
        "vmas:simple_speaker_listener", seats=seats, listening=True, env_args={"continuous_actions": not discrete}
    )
    # Unheard, this listener never moves, so it is paid the same at every step.
    assert (data.muted_reward.std("step") < 1e-6).all()
    assert (data.reward.std("step") > 1e-4).any()
    if discrete:
        np.testing.assert_allclose(data.causal_influence[..., 0, 1], np.log2(3), rtol=1e-6)
