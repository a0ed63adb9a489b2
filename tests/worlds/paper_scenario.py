"""A paper's own scenario in the style of the 2017 simulator: a guide directs a walker among obstacles."""

from types import SimpleNamespace

import gymnasium
import numpy as np
from gymnasium import spaces

LANDMARKS, SYMBOLS, STRIDE = 6, 5, 0.1
MOVES = np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])
# The walker observes its position, then the channel, then the way to each landmark.
HEARD = slice(2, 2 + SYMBOLS)


def body(size, **traits):
    state = SimpleNamespace(p_pos=np.zeros(2), p_vel=np.zeros(2), c=np.zeros(SYMBOLS))
    usual = {"movable": False, "collide": False, "color": None, "goal_a": None, "goal_b": None}
    return SimpleNamespace(size=size, state=state, action=SimpleNamespace(u=np.zeros(2), c=None), **usual | traits)


class Guided(gymnasium.Env):
    """It has only the old gym's `_reset` and `_step`. Each twist changes one thing, as a paper might."""

    def __init__(self, twist=None):
        self.twist = twist
        self.guide, self.walker = body(0.075, silent=False), body(0.075, silent=True, movable=True, collide=True)
        self.world = SimpleNamespace(
            agents=[self.guide, self.walker],
            landmarks=[body(0.04, color=np.array([index / 5, 0.5, 1 - index / 5])) for index in range(LANDMARKS)],
            obstacles=[body(0.2, collide=True, color=np.full(3, 0.6)) for _ in range(3)],
        )
        if twist == "furnished":
            self.world.walls = [SimpleNamespace(orient="V", axis_pos=0.3, endpoints=(-0.5, 0.9), width=0.2)]
            self.world.policy_agents = list(self.world.agents)
            self.world.agents.append(body(0.3, movable=True, collide=True))
            self.world.landmarks[5].collide, self.world.landmarks[5].size = True, 0.3
        self.action_space = [spaces.Discrete(SYMBOLS), spaces.Discrete(len(MOVES))]

    def _reset(self):
        world, self.time = self.world, 0
        for one in (*world.agents, *world.landmarks, *world.obstacles):
            one.state.p_pos, one.state.c = np.random.uniform(-1, 1, 2), np.zeros(SYMBOLS)
        self.goal = np.random.randint(LANDMARKS)
        self.guide.goal_a, self.guide.goal_b = self.walker, world.landmarks[self.goal]
        self.walker.color = self.guide.goal_b.color + 0.4
        if self.twist == "errand":
            self.guide.goal_b = world.obstacles[0]
        self.earlier, self.end = np.zeros(SYMBOLS), np.random.randint(2, 9) if self.twist == "short" else None
        return self._seen()

    def _seen(self):
        here = self.walker.state.p_pos
        ways = [landmark.state.p_pos - here for landmark in self.world.landmarks]
        echo = [self.earlier] if self.twist == "echo" else []
        return [np.eye(LANDMARKS)[self.goal], np.concatenate([here, self.guide.state.c, *ways, *echo])]

    def _step(self, actions):
        self.time += 1
        if self.twist == "fickle" and self.time == 4:
            self.goal = (self.goal + 1) % LANDMARKS
            self.guide.goal_b = self.world.landmarks[self.goal]
        self.earlier = self.guide.state.c
        self.guide.state.c = self.guide.action.c = actions[0]
        self.walker.action.u = actions[1] @ MOVES
        self.walker.state.p_pos = self.walker.state.p_pos + STRIDE * self.walker.action.u
        drifting = [self.guide.goal_b, *self.world.obstacles] if self.twist == "drift" else self.world.agents[2:]
        for one in drifting:
            one.state.p_pos = one.state.p_pos + 0.03
        distance = self._gap(self.guide.goal_b)
        hits = sum(self._gap(obstacle) < obstacle.size + self.walker.size for obstacle in self.world.obstacles)
        benchmark = [(distance + hits, distance, actions[0].argmax()), (distance + hits, distance, -1, hits)]
        return self._seen(), [-distance - hits] * 2, [self.time == self.end] * 2, {"n": benchmark}

    def _gap(self, other):
        return np.hypot(*(self.walker.state.p_pos - other.state.p_pos))


def make_env(scenario_name, twist=None):
    return Guided(twist)


def guide(seen):
    """The last two goals share a symbol."""
    return np.asarray(seen).argmax(1).clip(max=SYMBOLS - 1)


def walker(seen):
    """It waits for a symbol, and then steps towards that landmark."""
    seen = np.asarray(seen)
    ways = seen[:, HEARD.stop : HEARD.stop + 2 * LANDMARKS].reshape(len(seen), LANDMARKS, 2)
    way = ways[np.arange(len(seen)), seen[:, HEARD].argmax(1)] * seen[:, HEARD].any(1, keepdims=True)
    return np.linalg.norm(way[:, None] - STRIDE * MOVES, axis=-1).argmin(1)
