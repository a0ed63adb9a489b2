"""A paper's own scenario as it usually comes: one episode at a time, in the style of OpenAI's 2017 simulator.

A speaker sees the colour of one of six landmarks, and has five symbols to tell it. A listener has to get there without
touching any of four obstacles. This file knows nothing of marl-stats.
"""

from types import SimpleNamespace

import numpy as np
from gymnasium.spaces import Discrete

SYMBOLS = 5
COLOURS = [(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0), (0, 1, 1), (1, 0, 1)]


class Body:
    def __init__(self, name, size, collide=False, movable=False, silent=True, color=(0.2, 0.2, 0.2)):
        self.name, self.size, self.color = name, size, np.array(color, dtype=float)
        self.collide, self.movable, self.silent = collide, movable, silent
        self.goal_a = self.goal_b = None
        self.state = SimpleNamespace(p_pos=np.zeros(2), p_vel=np.zeros(2), c=np.zeros(SYMBOLS))
        self.action = SimpleNamespace(u=np.zeros(2), c=np.zeros(SYMBOLS))


def distance(first, second):
    return np.linalg.norm(first.state.p_pos - second.state.p_pos)


class World:
    dim_c, dt, damping, contact_force, contact_margin = SYMBOLS, 0.1, 0.25, 100, 0.001

    def __init__(self):
        speaker, listener = Body("speaker", 0.075, silent=False), Body("listener", 0.075, collide=True, movable=True)
        self.agents = [speaker, listener]
        self.landmarks = [Body(f"landmark {index}", 0.04, color=colour) for index, colour in enumerate(COLOURS)]
        self.obstacles = [Body(f"obstacle {index}", 0.12, collide=True) for index in range(4)]

    def step(self):
        for agent in self.agents:
            if agent.movable:
                force = agent.action.u + sum(self.push(obstacle, agent) for obstacle in self.obstacles)
                agent.state.p_vel = agent.state.p_vel * (1 - self.damping) + force * self.dt
                agent.state.p_pos = agent.state.p_pos + agent.state.p_vel * self.dt
            if not agent.silent:
                agent.state.c = agent.action.c

    def push(self, obstacle, agent):
        apart = distance(obstacle, agent)
        depth = np.logaddexp(0, (obstacle.size + agent.size - apart) / self.contact_margin) * self.contact_margin
        return self.contact_force * depth * (agent.state.p_pos - obstacle.state.p_pos) / apart


class Scenario:
    def reset_world(self, world):
        speaker, listener = world.agents
        speaker.goal_a, speaker.goal_b = listener, world.landmarks[np.random.randint(len(world.landmarks))]
        for body in world.agents + world.landmarks:
            body.state.p_pos, body.state.p_vel, body.state.c = (
                np.random.uniform(-1, 1, 2),
                np.zeros(2),
                np.zeros(SYMBOLS),
            )
        for obstacle in world.obstacles:
            obstacle.state.p_pos = np.random.uniform(-0.7, 0.7, 2)

    def hits(self, agent, world):
        return sum(agent.collide and distance(agent, one) < agent.size + one.size for one in world.obstacles)

    def reward(self, agent, world):
        speaker, listener = world.agents
        return -(distance(listener, speaker.goal_b) ** 2) - 0.5 * self.hits(listener, world)

    def observation(self, agent, world):
        speaker = world.agents[0]
        if agent is speaker:
            return speaker.goal_b.color
        offsets = [body.state.p_pos - agent.state.p_pos for body in world.landmarks + world.obstacles]
        return np.concatenate([agent.state.p_vel, *offsets, speaker.state.c])

    def benchmark_data(self, agent, world):
        speaker, listener = world.agents
        return distance(listener, speaker.goal_b), self.hits(agent, world)


class Environment:
    def __init__(self, benchmark):
        self.world, self.scenario, self.benchmark = World(), Scenario(), benchmark
        self.agents, self.action_space = self.world.agents, [Discrete(SYMBOLS), Discrete(5)]

    def reset(self):
        self.scenario.reset_world(self.world)
        return self.each(self.scenario.observation)

    def step(self, actions):
        speaker, listener = self.world.agents
        speaker.action.c, (_, right, left, up, down) = actions
        listener.action.u = 5 * np.array([right - left, up - down])
        self.world.step()
        infos = self.each(self.scenario.benchmark_data) if self.benchmark else [{}, {}]
        return self.each(self.scenario.observation), self.each(self.scenario.reward), [False, False], {"n": infos}

    def _get_obs(self, agent):
        return self.scenario.observation(agent, self.world)

    def each(self, function):
        return [function(agent, self.world) for agent in self.world.agents]


def make_env(scenario_name, benchmark=False):
    if scenario_name != "detour":
        raise ValueError(f"There is no scenario {scenario_name}.")
    return Environment(benchmark)
