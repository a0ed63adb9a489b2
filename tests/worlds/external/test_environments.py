import shutil
import warnings
from pathlib import Path

import numpy as np
import pettingzoo
import pytest
import torch
import xarray as xr

import marl_stats
from marl_stats.store import blueprint
from marl_stats.worlds.particle.real import mpe2_modules
from tests.analysis.handmade import team_rows
from tests.support import SIZES, actors, constant_actor, reference, save_checkpoint, save_runs
from tests.worlds import environments

RELAY = "tests.worlds.environments:Relay"


def collected(**options):
    return marl_stats.open(marl_stats.collect(**{"episodes": 12, "overwrite": True, "workers": 1} | options)).load()


@pytest.mark.parametrize("discrete", [True, False])
@pytest.mark.parametrize("scenario", SIZES)
def test_the_two_engines_agree(scenario, discrete):
    joint = {15: 50, 9: 20} if discrete else {}
    save_runs(
        scenario, sizes=[(n, joint.get(k, k)) for n, k in SIZES[scenario]], discrete=discrete, record={"rules": "mpe2"}
    )
    ours, real = (collected(engine=engine, episodes=8, check_rules=False) for engine in ("builtin", "pettingzoo"))
    assert (real.engine, list(real)) == ("pettingzoo", list(ours))
    xr.testing.assert_allclose(
        ours.isel(step=slice(3))[["position", "observation", "action"]],
        real.isel(step=slice(3))[["position", "observation", "action"]],
        atol=1e-4,
    )
    np.testing.assert_allclose(
        ours.reward.sum("step").mean("episode"), real.reward.sum("step").mean("episode"), rtol=1e-3, atol=1e-3
    )


def test_the_real_engine_has_only_its_own_rules(refused):
    save_runs("simple")
    assert "play under the iqbal rules" in refused("collect", "--engine", "pettingzoo")


def assert_replays_in(env, data, episode):
    """The stored actions, played again in a fresh environment, give what was stored."""
    stored = data.isel(lineup=0, episode=episode)
    seen, _ = env.reset(seed=stored.reset_seed.item())
    for step in range(int(stored.length)):
        for agent in env.agents:
            np.testing.assert_array_equal(
                stored.observation.sel(agent=agent)[step, : seen[agent].size], seen[agent].ravel()
            )
        if "position" in stored:
            np.testing.assert_allclose(
                stored.position[step], [one.state.p_pos for one in env.unwrapped.world.agents], 1e-6
            )
        seen, rewards, *_ = env.step(
            {agent: int(stored.action.sel(agent=agent)[step].argmax("control")) for agent in env.agents}
        )
        np.testing.assert_allclose(stored.reward.sel(agent=list(rewards))[step], list(rewards.values()), 1e-6)
    assert not env.agents


@pytest.mark.parametrize("scenario", ["simple_line", "simple_formation", "collect_treasure"])
def test_the_newer_scenarios_of_mpe2(scenario):
    module = mpe2_modules()[scenario]
    env = module.parallel_env(max_cycles=6)
    save_runs(scenario, sizes=[(env.observation_space(agent).shape[0], 5) for agent in env.possible_agents])
    settings = {"max_cycles": 6} | ({"benchmark_data": True} if scenario == "collect_treasure" else {})
    data = collected(scenario=scenario, engine="pettingzoo", episodes=3, env_args=settings)
    assert_replays_in(env, data, 2)
    assert data.control_name[0].values.tolist() == ["stay", "move_-x", "move_+x", "move_-y", "move_+y"]
    assert ("info_benchmark_data" in data) == (scenario == "collect_treasure")
    assert marl_stats.plot("trajectories").axes[0].lines


def test_goals_and_messages_of_a_particle_world_through_the_aec_interface():
    module = mpe2_modules()["simple_speaker_listener"]
    save_runs("simple_speaker_listener")
    data = collected(env=f"{module.__name__}:env", episodes=4).isel(lineup=0)
    np.testing.assert_array_equal(data.message[..., 0], data.action[:, :, 0, :3].argmax("control"))
    np.testing.assert_array_equal(data.communication[:, 1:, 0], data.action[:, :-1, 0, :3])
    squared = ((data.final_position - data.goal_position) ** 2).sum("xy").sel(agent="listener_0")
    np.testing.assert_allclose(-squared, data.reward[:, -1, 0], rtol=1e-4)
    np.testing.assert_array_equal(data.assigned_goal[:, 0], data.observation[:, 0, 0, :3].argmax("feature"))


def test_pursuit_which_is_not_mpe():
    def pursuit():
        return pettingzoo.make("parallel", "sisl/pursuit_v6", max_cycles=5, n_pursuers=2, n_evaders=3)

    data = collected(
        env=pursuit, checkpoint=save_checkpoint(Path("m/run1/model.pt"), actors([(147, 5)] * 2)), episodes=2
    )
    assert "position" not in data
    assert_replays_in(pursuit(), data, 1)


def test_turns_and_legal_moves_in_tic_tac_toe():
    def game():
        return pettingzoo.make("aec", "classic/tictactoe_v3")

    first_free = constant_actor(18, np.arange(9.0, 0, -1))
    data = collected(env=game, seats={"player_1": first_free, "player_2": first_free}, steps=9, episodes=2).isel(
        lineup=0, episode=0
    )
    # Taking squares 0 to 6 in turn gives the first player the diagonal 2, 4, 6.
    assert data.action.sum("agent").argmax("control")[:7].values.tolist() == list(range(7))
    assert data.action.notnull().all("control").sum("step").values.tolist() == [4, 3]
    assert (data.length, data.reward.sum("step").values.tolist(), data.terminated.values.tolist()) == (
        7,
        [1, -1],
        [1, 1],
    )
    assert marl_stats.summarize(metric="return").agent.tolist() == ["player_1", "player_2"]
    at_random = collected(env=game, seats={"player_1": "random", "player_2": "random"}, steps=9, episodes=40)
    assert at_random.action.sum(["step", "agent"]).max() == 1


@pytest.fixture
def relay():
    return {"env": RELAY, "checkpoint": save_checkpoint(Path("m/run1/model.pt"), [constant_actor(2, [0, 0, 1])] * 2)}


def test_early_ends_agents_that_leave_and_infos(relay):
    data = collected(**relay, episodes=30).isel(lineup=0)
    end = data.observation[:, 0, 0, 1]
    np.testing.assert_array_equal(data.length, np.minimum(end, 6))
    assert (data.valid == (data.step < data.length)).all()
    assert (data.reward.count("step") == np.c_[[2] * 30, data.length]).all()
    assert (data.action.isnull().all("control") == data.reward.isnull()).all()
    np.testing.assert_array_equal(data.final_observation[..., 0], np.c_[[2] * 30, data.length])
    np.testing.assert_array_equal(data.terminated, np.c_[[1] * 30, end <= 6])
    np.testing.assert_array_equal(data.truncated, np.c_[[0] * 30, end >= 6])
    assert [name for name in data if name.startswith("info")] == ["info_gear_a_b", "info_lap"]
    assert data.info_gear_a_b[0, 0, 0].values.tolist() == [2, 1]
    rows = marl_stats.summarize(metric=["return", "mean_reward", "info_lap"]).set_index(["metric", "agent"]).estimate
    assert rows["return"].to_dict() == pytest.approx({"sprinter": 6, "walker": 3 * data.length.mean().item()})
    assert (rows["mean_reward", "sprinter"], rows["info_lap", "sprinter"]) == (3, 3)


def test_an_environment_that_raises_names_the_place_and_resumes(relay, monkeypatch):
    whole = collected(**relay, episodes=150, out="whole.zarr")
    monkeypatch.setenv("RELAY_BREAKS", str(whole.reset_seed[0, 70].item()))
    with pytest.raises(marl_stats.MarlStatsError, match=r"RuntimeError \(tripped\) in lineup run1, episode 70, step 2"):
        collected(**relay, episodes=150, out="broken.zarr")
    assert len(list(Path("broken.zarr.partial").glob("done-*/c.*"))) >= 1
    monkeypatch.delenv("RELAY_BREAKS")
    xr.testing.assert_identical(collected(**relay, episodes=150, out="broken.zarr"), whole)


def test_an_edited_environment_is_another_plan(relay, monkeypatch):
    marl_stats.collect(**relay, episodes=2)
    monkeypatch.setattr(environments.Relay.__init__, "__defaults__", (2.0,))
    with pytest.raises(marl_stats.MarlStatsError, match="the environment differs"):
        marl_stats.collect(**relay, episodes=2)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--env absent:make", "No module named 'absent'"),
        ("--env builtins:dict", "neither a PettingZoo environment nor"),
        (f"--env {RELAY} --env-arg laps=3", "unexpected keyword argument 'laps'"),
        (f"--env {RELAY} --rules mpe2", "has its own rules"),
        (f"--env {RELAY}", "sprinter observes 2 numbers, but its policy takes 3"),
    ],
)
def test_bad_environments(refused, arguments, expected):
    save_runs("simple_speaker_listener")
    assert expected in refused("collect", *arguments.split())


@pytest.mark.slow
def test_a_copy_of_the_2017_simulator_gives_the_same_data_for_any_workers(monkeypatch):
    shutil.copy(environments.__file__, "my_simulator.py")
    monkeypatch.setattr(blueprint, "IMAGE_CHUNK_BYTES", 3000)
    contents = torch.load(reference("checkpoints/network-variants/convolutional.pt"))
    contents["agent_params"] = [
        {"policy": contents["agent_params"][0]["policy"]},
        {"policy": actors([(7, 5)])[0].state_dict()},
    ]
    Path("models/lookout/m/run1").mkdir(parents=True)
    torch.save(contents, "models/lookout/m/run1/model.pt")

    before = np.random.get_state()[1].copy()
    options = {"env": "my_simulator:make_env", "episodes": 70, "steps": 5, "save_images": True, "actions": "sample"}
    one, two = (collected(**options, workers=workers) for workers in (1, 2))
    xr.testing.assert_identical(one, two)
    np.testing.assert_array_equal(np.random.get_state()[1], before)
    xr.testing.assert_equal(collected(**options | {"episodes": 3}), one.isel(episode=slice(3)))

    assert (one.scenario, one.image_agent_0.dtype, one.image_agent_0.shape[2:]) == (
        "lookout",
        np.uint8,
        (5, 1, 4, 16, 16),
    )
    row, column = ((one.landmark_position[0, 69, 0].values + 1) * 8).astype(int)
    assert (one.image_agent_0[0, 69, :, 0, 0, row, column] == 255).all()
    assert one.image_agent_0.astype(int).sum() == 255 * 70 * 5
    assert one.observation.sel(agent="agent_0").isnull().all()
    assert one.action.max() == 1
    assert one.control_name[1].values.tolist() == ["stay", "move_+x", "move_-x", "move_+y", "move_-y"]
    np.testing.assert_allclose(one.info_benchmark_data[..., 0, 0], -one.reward[..., 0])
    assert team_rows(marl_stats.summarize())["self-play"].episodes == 3


def test_a_scenario_without_benchmark_data_still_plays():
    data = collected(
        env="tests.worlds.environments:make_env", scenario="no_benchmark", seats={"team": "random"}, episodes=2
    )
    assert "info_benchmark_data" not in data
    assert data.reward.notnull().all()


def test_mirrored_agents_are_noticed_in_an_outside_world():
    world = {"env": "mpe2.simple_speaker_listener_v4:parallel_env", "scenario": "simple_speaker_listener", "run": 1}
    with pytest.warns(marl_stats.MarlStatsWarning, match="clearly worse than random play.*mirrored"):
        collected(models=reference("checkpoints/five-runs/models"), episodes=1, **world)
    with warnings.catch_warnings(action="error", category=marl_stats.MarlStatsWarning):
        collected(episodes=1, **world)


def test_steps_above_an_environments_limit_raise_it_or_warn():
    at_random = {"seats": {"team": "random"}, "episodes": 1, "steps": 30}
    assert collected(engine="pettingzoo", scenario="simple_line", **at_random).length.item() == 30
    with pytest.warns(marl_stats.MarlStatsWarning, match="after 6 steps, whatever `steps` says"):
        collected(env=RELAY, **at_random | {"seats": {"sprinter": "random", "walker": "random"}})


def test_the_listening_tests_say_what_they_need(refused):
    arguments = "--env", "mpe2.simple_spread_v4:parallel_env", "--seat", "team=random", "--listening"
    assert "No agent hears messages" in refused("collect", *arguments)


def test_the_2017_simulator_has_no_limit_to_warn_of():
    seats = {"agent_0": "random", "agent_1": "random"}
    data = collected(env=environments.make_env, scenario="lookout", seats=seats, episodes=1, steps=30)
    assert (data.sizes["step"], data.env_args) == (30, "{}")
