"""Small environments of our own, as users would bring them."""

import os
import random
from types import SimpleNamespace

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv


class Relay(ParallelEnv):
    """The sprinter leaves after two steps, and the walker's episode ends after a random number of them."""

    possible_agents = ("sprinter", "walker")
    max_cycles = 6

    def __init__(self, pay=1.0):
        self.pay = pay

    def observation_space(self, agent):
        return spaces.Box(0, 9, (2,))

    def action_space(self, agent):
        return spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        self.agents, self.time = list(self.possible_agents), 0
        self.end, self.seed = int(np.random.default_rng(seed).integers(3, 9)), seed
        return self._seen(self.agents), {}

    def _seen(self, agents):
        return {agent: np.array([self.time, self.end], np.float32) for agent in agents}

    def step(self, actions):
        assert set(actions) == set(self.agents)
        self.time += 1
        if os.environ.get("RELAY_BREAKS") == str(self.seed) and self.time == 3:
            raise RuntimeError("tripped")
        ended = {agent: self.time == (2 if agent == "sprinter" else self.end) for agent in actions}
        out_of_time = dict.fromkeys(actions, self.time == self.max_cycles)
        self.agents = [agent for agent in actions if not (ended[agent] or out_of_time[agent])]
        rewards = {agent: self.pay * (1 + action) for agent, action in actions.items()}
        infos = {
            agent: {"lap": self.time, "gear": {"a/b": [action, True]}, "cheer": "go"}
            for agent, action in actions.items()
        }
        return self._seen(actions), rewards, ended, out_of_time, infos


class Lookout:
    """The 2017 simulator's interface: a lookout that sees an image and speaks, and a runner that hears it."""

    def __init__(self, benchmark):
        self.benchmark = benchmark
        self.action_space = [spaces.Discrete(5), spaces.Discrete(5)]
        bodies = [SimpleNamespace(state=SimpleNamespace(), action=SimpleNamespace(), size=0.05) for _ in range(3)]
        self.world = SimpleNamespace(agents=bodies[:2], landmarks=bodies[2:])
        for agent, movable in zip(self.world.agents, (False, True), strict=True):
            agent.movable = agent.silent = movable
        self.world.agents[1].goal_a = bodies[2]

    def reset(self):
        for body in (*self.world.agents, *self.world.landmarks):
            body.state.p_pos, body.state.p_vel, body.state.c = np.random.uniform(-1, 1, 2), np.zeros(2), np.zeros(5)
        return self._seen()

    def _seen(self):
        lookout, runner = self.world.agents
        image = np.zeros((1, 4, 16, 16))
        image[0, 0, *((self.world.landmarks[0].state.p_pos + 1) * 8).astype(int)] = 1
        return [image, np.concatenate([runner.state.p_pos, lookout.state.c])]

    def step(self, actions):
        lookout, runner = self.world.agents
        lookout.state.c = lookout.action.c = actions[0]
        runner.action.u = actions[1][1::2] - actions[1][2::2]
        actions[1] *= 5
        runner.state.p_vel = runner.action.u + np.random.normal(0, 0.1, 2) + random.gauss(0, 0.1)
        runner.state.p_pos += 0.1 * runner.state.p_vel
        distance = np.linalg.norm(runner.state.p_pos - self.world.landmarks[0].state.p_pos)
        data = [(distance, 7), 3] if self.benchmark else [{}, {}]
        return self._seen(), [-distance] * 2, [False] * 2, {"n": data}


def make_env(scenario_name, benchmark=False):
    if benchmark and scenario_name == "no_benchmark":
        raise AttributeError("'Scenario' object has no attribute 'benchmark_data'")
    return Lookout(benchmark)
