"""Composite actions, the old gym's methods, sides, and flags in infos."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from pettingzoo import ParallelEnv

import marl_stats

SPACES = {
    "several": spaces.MultiDiscrete([2, 3]),
    "square": spaces.MultiDiscrete([2, 2], start=[1, 5]),
    "dict": spaces.Dict({"gear": spaces.Discrete(3), "steer": spaces.Box(-1, 1, (2,))}),
    "nested": spaces.Tuple([spaces.Box(0, 2, (1,), int), spaces.Dict({"keys": spaces.MultiDiscrete([2, 2])})]),
}


def collected(env, seats, **options):
    usual = {"episodes": 20, "workers": 1, "overwrite": True}
    return marl_stats.open(marl_stats.collect(env=env, seats=seats, **usual | options)).load()


class Echo(gymnasium.Env):
    """Its info is the action that it was sent, in Gymnasium's own flat form."""

    observation_space = spaces.Box(0, 1, (1,))

    def __init__(self, kind):
        self.action_space = SPACES[kind]

    def reset(self, seed=None, options=None):
        return np.zeros(1), {}

    def step(self, action):
        assert self.action_space.contains(action)
        return np.zeros(1), 0.0, False, False, {"sent": spaces.flatten(self.action_space, action)}


def echoed(kind, player):
    return collected(Echo, {"agent_0": player}, env_args={"kind": kind}, steps=20)


@pytest.mark.parametrize(
    ("kind", "means"),
    [
        ("several", {"part_0=0": 0.5, "part_0=1": 0.5, "part_1=0": 1 / 3, "part_1=1": 1 / 3, "part_1=2": 1 / 3}),
        ("square", dict.fromkeys(["part_0=1", "part_0=2", "part_1=5", "part_1=6"], 0.5)),
        ("dict", {"gear=0": 1 / 3, "gear=1": 1 / 3, "gear=2": 1 / 3, "steer_0": 0, "steer_1": 0}),
        ("nested", {"part_0": 1} | {f"part_1.keys.part_{key}={value}": 0.5 for key in (0, 1) for value in (0, 1)}),
    ],
)
def test_each_part_of_a_composite_action_is_played_and_labelled(kind, means):
    data = echoed(kind, "random")
    assert data.control_name[0].values.tolist() == list(means)
    np.testing.assert_array_equal(data.action.values, data.info_sent.values)
    np.testing.assert_allclose(data.action.values.mean((0, 1, 2, 3)), list(means.values()), atol=0.1)


@pytest.mark.parametrize(
    ("kind", "output", "sent"),
    [
        ("several", [0.0, 1.0, 9.0, 7.0, 8.0], [0, 1, 1, 0, 0]),
        ("square", [1, 0], [0, 1, 1, 0]),
        ("dict", [0.1, 3.0, 0.2, -0.5, 0.25], [0, 1, 0, -0.5, 0.25]),
    ],
)
def test_a_policy_chooses_in_every_part(kind, output, sent):
    data = echoed(kind, lambda seen: torch.tensor([output] * len(seen)))
    assert (data.info_sent.values == sent).all()
    assert (data.action.values == sent).all()


def test_one_index_is_not_enough_for_two_choices():
    with pytest.raises(marl_stats.MarlStatsError, match="not 2 integers or a row of floats"):
        echoed("square", lambda seen: torch.ones(len(seen), dtype=int))


class ByIndex:
    """It has the list interface, with the 2017 simulator's switch from vectors to indices."""

    discrete_action_input = True
    action_space = (spaces.Discrete(4), spaces.MultiDiscrete([2, 3]))

    def reset(self):
        return [np.zeros(1), np.zeros(1)]

    def step(self, actions):
        return self.reset(), [0.0, 0.0], [False, False], {"n": [{"sent": action} for action in actions]}


def test_a_list_environment_that_asks_for_indices_gets_them():
    seats = {"agent_0": lambda seen: np.full(len(seen), 3), "agent_1": lambda seen: np.tile([1, 2], (len(seen), 1))}
    sent = collected(ByIndex, seats, episodes=2, steps=2).info_sent.values
    np.testing.assert_array_equal(sent[0, 0, 0], [[3, np.nan], [1, 2]])


class Trials(gymnasium.Env):
    """In the old gym's style. Success holds for the last three steps of the episodes whose seeds are `lucky`."""

    observation_space, action_space = spaces.Box(0, 9, (1,)), spaces.Discrete(2)

    def __init__(self, lucky=()):
        self.lucky = {0, *lucky}

    def _seed(self, seed):
        self.wins = seed in self.lucky

    def _reset(self):
        self.time = 0
        return np.zeros(1)

    def _step(self, action):
        self.time += 1
        info = {"success": self.wins and self.time > 2} | ({"scored": True} if self.wins and self.time == 2 else {})
        return np.array([self.time]), 2.0, self.time == 5, info


def test_a_flag_is_a_share_of_episodes_in_an_old_gym_environment():
    seeds = collected(Trials, {"agent_0": "random"}).reset_seed.values[0].tolist()
    data = collected(Trials, {"agent_0": "random"}, env_args={"lucky": seeds[:7]})
    expected = {"return": 10, "terminated": 1, "info_success": 1.05, "info_success:mean": 0.21}
    expected |= dict.fromkeys(["info_success:any", "info_success:last", "info_success:max", "info_scored:any"], 0.35)
    rows = marl_stats.summarize(data, metric=list(expected))
    assert dict(zip(rows.metric, rows.estimate, strict=True)) == pytest.approx(expected)


class Fallout(ParallelEnv):
    """Three agents are paid alike until the eighth step."""

    possible_agents = ("red_0", "red_1", "blue_0")

    def __init__(self, max_cycles=10):
        self.max_cycles = max_cycles

    def observation_space(self, agent):
        return spaces.Box(0, 1, (1,))

    def action_space(self, agent):
        return SPACES["several"]

    def reset(self, seed=None, options=None):
        self.agents, self.time = list(self.possible_agents), 0
        return dict.fromkeys(self.agents, np.zeros(1)), {}

    def step(self, actions):
        self.time += 1
        rewards = dict(zip(actions, (1, 3, -4) if self.time == 8 else (1, 1, 1), strict=True))
        ended = dict.fromkeys(actions, self.time == self.max_cycles)
        return dict.fromkeys(actions, np.zeros(1)), rewards, dict.fromkeys(actions, False), ended, {}


@pytest.mark.parametrize("length", [{"steps": 5}, {"steps": 10}, {"env_args": {"max_cycles": 5}}])
def test_sides_do_not_depend_on_the_length(length):
    data = collected(Fallout, dict.fromkeys(Fallout.possible_agents, "random"), episodes=1, **length)
    assert data.side.values.tolist() == list(Fallout.possible_agents)


def test_stated_sides_seat_and_average_and_are_another_plan():
    seats = dict.fromkeys(Fallout.possible_agents, "random")
    stated = {"sides": {"red_*": "red", "blue_0": "blue"}, "episodes": 2, "out": "sides.zarr"}
    data = collected(Fallout, {"red": "random", "blue": "random"}, **stated)
    rows = marl_stats.summarize(data, metric="return").set_index("agent").estimate
    assert (rows["red"], rows["blue_0"]) == (11, 5)
    with pytest.raises(marl_stats.MarlStatsError, match="the environment differs"):
        collected(Fallout, seats, **stated | {"sides": {"*": "team"}, "overwrite": False})


@pytest.mark.parametrize(
    ("sides", "expected"),
    [
        ("red_*=red", "leaves out blue_0"),
        ("*=all red_0=red", "red_0 on two sides"),
        ("green=a", "green"),
        ("*=red_0", "an agent's name"),
    ],
)
def test_badly_stated_sides(refused, sides, expected):
    flags = [word for side in sides.split() for word in ("--side", side)]
    assert expected in refused("collect", "--env", f"{__name__}:Fallout", "--seat", "team=random", *flags)


def test_a_built_in_scenario_keeps_its_sides(refused):
    assert "--side is for an environment from --env" in refused("collect", "--run", 1, "--side", "*=team")
