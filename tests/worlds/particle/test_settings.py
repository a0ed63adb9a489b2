"""Radii, speeds, damping and mpe2's newer options, as settings of the built-in scenarios."""

import inspect
import json

import numpy as np
import pytest

import marl_stats
from marl_stats.worlds.particle.real import mpe2_modules
from marl_stats.worlds.particle.rules import MPE2
from marl_stats.worlds.particle.scenario import SCENARIOS
from marl_stats.worlds.particle.settings import checked_settings, fields_of
from tests.support import save_runs
from tests.worlds.conformance import assert_replays, simulator_for
from tests.worlds.particle.test_against_mpe2 import real_environment, record

SPREAD, TAG = "simple_spread", "simple_tag"
SIGHTS = [
    {"num_agent_neighbors": 1, "num_landmark_neighbors": 1},
    {"num_agent_neighbors": 7},
    {"num_landmark_neighbors": 7},
    {"radius": 0.8},
    {"radius": 0.9, "num_agent_neighbors": 2, "num_landmark_neighbors": 1, "knn_mode": "masked"},
    {"num_agent_neighbors": 1, "knn_mode": "masked"},
]
BODIES = {
    "damping": 0.1,
    "agent_radius": 0.21,
    "agent_accel": 7.0,
    "agent_max_speed": 0.9,
    "adversary_radius": 0.12,
    "adversary_accel": 2.0,
    "adversary_max_speed": 0.4,
    "landmark_radius": 0.11,
    # Deep enough in a contact for a plain exp to overflow.
    "obstacle_radius": 0.9,
    "food_radius": 0.15,
    "forest_radius": 0.5,
}


def names_of(name):
    return {field.name for field in fields_of(SCENARIOS[name])}


def assert_agrees(name, settings, env, seeds=range(3)):
    simulator = simulator_for(SCENARIOS[name](**checked_settings(SCENARIOS[name], settings)), MPE2)
    for seed in seeds:
        assert_replays(simulator, record(env, simulator, seed, discrete=True, steps=6))


def with_benchmark(name, settings):
    return real_environment(name, {}, **settings, benchmark_data=bool(SCENARIOS[name].benchmark_names))


@pytest.mark.parametrize("name", [name for name in SCENARIOS if "knn_mode" in names_of(name)])
@pytest.mark.parametrize("sight", SIGHTS, ids=str)
def test_limits_on_sight_agree_with_mpe2(name, sight):
    assert_agrees(name, sight, with_benchmark(name, sight), seeds=[1, 11])


@pytest.mark.parametrize("name", [name for name in SCENARIOS if name != "simple_crypto"])
def test_edited_bodies_agree_with_an_edited_mpe2(name):
    env = with_benchmark(name, {})
    world = env.unwrapped.world
    world.damping = BODIES["damping"]
    for agent in world.agents:
        role = "adversary" if getattr(agent, "adversary", False) else "agent"
        agent.size, agent.accel, agent.max_speed = (BODIES[f"{role}_{key}"] for key in ("radius", "accel", "max_speed"))
    for landmark in world.landmarks:
        landmark.size = BODIES["obstacle_radius" if landmark.collide else f"{landmark.name.split()[0]}_radius"]
    settings = {key: value for key, value in BODIES.items() if key in names_of(name)}
    assert_agrees(name, settings, env)
    scenario = SCENARIOS[name](**settings)
    assert [body.radius for body in (*scenario.agents, *scenario.landmarks)] == [body.size for body in world.entities]


@pytest.mark.parametrize("name", [SPREAD, TAG])
def test_curricula_agree_with_mpe2(name):
    env = with_benchmark(name, {"curriculum": True})
    assert_agrees(name, {"curriculum": True}, env, seeds=[11])


@pytest.mark.parametrize("name", SCENARIOS)
def test_every_argument_of_mpe2_is_a_setting_or_is_refused_by_name(name):
    for key in inspect.signature(mpe2_modules()[name].raw_env).parameters.keys() - names_of(name):
        with pytest.raises(marl_stats.MarlStatsError, match=f"mpe2's {key} is no setting"):
            checked_settings(SCENARIOS[name], {key: True})


def at_random(name, out="store.zarr", **options):
    sides = {agent.side for agent in SCENARIOS[name]().agents}
    return marl_stats.collect(name, seats=dict.fromkeys(sides, "random"), episodes=3, steps=8, out=out, **options)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        (TAG, {"curriculum": True, "radius": 0.7}),
        (TAG, {"damping": 0.1, "adversary_max_speed": 0.2, "obstacle_radius": 0.6, "agent_accel": 2}),
    ],
)
@pytest.mark.slow
def test_the_real_engine_and_verify_take_the_settings(name, settings):
    ours = at_random(name, env_args=settings)
    theirs = marl_stats.open(at_random(name, "real.zarr", env_args=settings, engine="pettingzoo"))
    for variable in ("position", "observation", "reward"):
        np.testing.assert_allclose(marl_stats.open(ours)[variable], theirs[variable], atol=1e-5)
    verified = marl_stats.verify(ours, sample=8)
    assert verified.ok
    assert verified.replayed_steps == 8


def test_usual_values_are_not_recorded_and_edits_are_never_pooled(cli):
    save_runs(SPREAD)
    command = ["collect", "--episodes", 3, "--steps", 3, "--rules", "mpe2", "--no-check-rules"]
    cli(*command, "--out", "stock.zarr")
    assert json.loads(marl_stats.open("stock.zarr").env_args) == {"N": 3, "num_landmarks": 3, "local_ratio": 0.5}
    usual = ["agent_radius=0.15", "radius=none", "agent_accel=5", "terminate_on_success=false", "knn_mode=compact"]
    assert "is up to date" in cli(*command, "--out", "stock.zarr", *(f"--env-arg={one}" for one in usual)).stderr
    cli(*command, "--out", "edited.zarr", "--env-arg", "agent_radius=0.3")
    assert (marl_stats.open("edited.zarr").agent_radius == 0.3).all()
    rows = marl_stats.summarize("stock.zarr", "edited.zarr", metric="return").query("agent.isna()")
    assert list(rows.episodes) == [3, 3]
    assert cli("summarize", "stock.zarr", "edited.zarr").stdout.count("agent_radius=0.3") == 1


@pytest.mark.parametrize(
    ("agents", "inputs", "counted", "limit"),
    [(3, 16, "num_landmarks=2", "num_landmark_neighbors=2"), (3, 14, "num_landmarks=1", "num_agent_neighbors=1")],
)
def test_the_warning_names_both_readings_and_a_limit_keeps_the_landmarks(cli, agents, inputs, counted, limit):
    save_runs(SPREAD, sizes=[(inputs, 5)] * agents)
    command = ["collect", "--episodes", 2, "--steps", 2, "--no-check-rules", "--out"]
    said = " ".join(cli(*command, "guessed.zarr").stderr.split())
    assert f"played with {counted}." in said
    assert f"--env-arg {limit}" in said
    assert "not for the usual" not in cli(*command, "limited.zarr", "--env-arg", limit).stderr
    assert marl_stats.open("limited.zarr").sizes["landmark"] == 3


def test_sizes_that_fit_only_under_a_limit_are_told_it(refused):
    save_runs(TAG, sizes=[(12, 5)] * 4)
    assert refused("collect").endswith("its sizes fit --env-arg num_agent_neighbors=1.")


@pytest.mark.parametrize("given", [[], ["--env-arg", "N=4"]])
def test_under_a_limit_there_is_a_landmark_for_each_agent_as_in_mpe2(cli, given):
    save_runs(SPREAD, sizes=[(20, 5)] * 4)
    cli("collect", "--episodes", 2, "--no-check-rules", "--env-arg=num_landmark_neighbors=2", "--out=s.zarr", *given)
    assert marl_stats.open("s.zarr").sizes["landmark"] == 4


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("terminate_on_success=true", "cannot play terminate_on_success. Add --env mpe2.simple_spread_v4:parallel_env"),
        ("curriculum=1", "curriculum takes true or false"),
        ("knn_mode=near", "knn_mode takes compact or masked"),
        ("num_agent_neighbors=0", "takes a whole number from 1"),
        ("damping=2", "takes a number from 0 to 1"),
        ("max_cycles=50", "Use --steps"),
    ],
)
def test_what_cannot_be_played_is_refused(refused, setting, expected):
    assert expected in refused("collect", "--scenario", SPREAD, "--seat", "team=random", "--env-arg", setting)


def test_the_way_out_for_terminate_on_success_names_modules_that_exist():
    for name in (SPREAD, TAG):
        assert mpe2_modules()[name].__name__ == f"mpe2.{SCENARIOS[name].mpe2_module}"
