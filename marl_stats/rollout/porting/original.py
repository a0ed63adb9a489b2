"""Play the original environment at random, and read the states of its particle world."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from marl_stats.errors import MarlStatsError
from marl_stats.worlds.external.adapter import Adapter
from marl_stats.worlds.external.own_randomness import OwnRandomness
from marl_stats.worlds.external.readings import goals_of
from marl_stats.worlds.interface import ActionSpace
from marl_stats.worlds.particle.declarations import blaming
from marl_stats.worlds.particle.scenario import Scenario

# Keeping an action for a while takes agents to the edges and to their top speeds, where random steps seldom lead.
_KEPT_ACTIONS = 0.7

Reading = dict[str, np.ndarray]


@dataclass
class Episode:
    """What the original did. It has one more state and observation than it has actions and rewards."""

    states: list[Reading]
    observations: list[Sequence[np.ndarray]]
    actions: list[Sequence[np.ndarray]]
    rewards: list[Sequence[float]]


@contextmanager
def blaming_the_original() -> Iterator[None]:
    """Turn whatever the user's environment raises into one line."""
    try:
        yield
    except MarlStatsError:
        raise
    except Exception as error:
        raise MarlStatsError(f"The original raised {error!r}. Check `env` and `env_args`.") from error


class Original:
    """One copy of the user's environment, read in the terms of its port."""

    def __init__(self, adapter: Adapter, port: Scenario) -> None:
        self.adapter, self._port = adapter, port
        with blaming_the_original(), OwnRandomness(0).active():
            adapter.reset(0)
        if adapter.bodies() is None:
            raise MarlStatsError("`env` has no particle world, with agents and their state.p_pos, to take states from.")

    @property
    def world(self) -> Any:
        return getattr(self.adapter.env, "unwrapped", self.adapter.env).world

    def bodies(self) -> dict[str, Sequence[Any]]:
        """The agents, the landmarks, and the obstacles, as a store of the original has them."""
        found = self.adapter.bodies()
        assert found
        return {"agents": found.agents, "landmarks": found.landmarks, "obstacles": found.obstacles}

    def starts(self, seeds: Sequence[int]) -> list[Reading]:
        """The first state of an episode for each seed."""
        states = []
        with blaming_the_original(), OwnRandomness(seeds[0]).active():
            for seed in seeds:
                self.adapter.reset(seed)
                states.append(self._state())
        return states

    def play(self, seed: int, steps: int) -> Episode:
        """An episode of random actions. It is shorter than `steps` if an agent's part in it ends."""
        random, spaces = np.random.default_rng(seed), self.adapter.action_spaces
        seats = range(len(spaces))
        actions = [_random_action(space, random) for space in spaces]
        with blaming_the_original(), OwnRandomness(seed).active():
            turn = self.adapter.reset(seed)
            episode = Episode([self._state()], [[turn.observations[seat] for seat in seats]], [], [])
            while len(episode.actions) < steps and len(turn.acting) == len(seats):
                actions = [
                    kept if random.random() < _KEPT_ACTIONS else _random_action(space, random)
                    for kept, space in zip(actions, spaces, strict=True)
                ]
                turn = self.adapter.step(dict(enumerate(actions)))
                episode.actions.append(actions)
                episode.states.append(self._state())
                episode.observations.append([turn.observations[seat] for seat in seats])
                episode.rewards.append([turn.rewards[seat] for seat in seats])
        return episode

    def _state(self) -> Reading:
        agents, landmarks, obstacles = self.bodies().values()
        speakers = [theirs for theirs, agent in zip(agents, self._port.agents, strict=True) if agent.speaks]
        goals = goals_of(agents, landmarks)
        # mpe2 keeps the key behind a property that raises where it is unset.
        keys = [vars(agent).get("key", vars(agent).get("_key")) for agent in agents if self._port.has_key]
        state = {
            "position": _positions(agents),
            "velocity": [agent.state.p_vel for agent in agents],
            "communication": np.reshape([agent.state.c for agent in speakers], (len(speakers), self._port.symbols)),
            "landmark_position": _positions(landmarks),
            "obstacle_position": _positions(obstacles),
            "assigned_goal": goals["assigned_goal"],
            "goal": goals["goal"],
            "key": next((np.argmax(key) for key in keys if key is not None), 0),
        }
        with blaming(type(self._port), "read_original"):
            return {name: np.array(value) for name, value in (state | self._port.read_original(self.world)).items()}


def _positions(bodies: Sequence[Any]) -> np.ndarray:
    return np.reshape([body.state.p_pos for body in bodies], (len(bodies), 2))


def _random_action(space: ActionSpace, random: np.random.Generator) -> np.ndarray:
    if space.discrete:
        return np.concatenate(
            [np.eye(size, dtype=np.float32)[random.integers(size)] for size in space.parts or [space.size]]
        )
    return random.uniform(np.maximum(space.low, -1), np.minimum(space.high, 1)).astype(np.float32)
