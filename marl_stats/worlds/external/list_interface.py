"""Copies of the 2017 particle simulator, whose environments take and give a list with an item for each agent."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from marl_stats import defaults
from marl_stats.worlds.external.adapter import Adapter, Turn, action_space_of
from marl_stats.worlds.interface import ActionSpace


def _vector_space(space: Any) -> ActionSpace:
    """An agent's action space as one vector. For an agent that moves and speaks, both parts lie end to end."""
    kind = type(space).__name__
    if kind == "MultiDiscrete":
        sizes = space.nvec if hasattr(space, "nvec") else np.subtract(space.high, space.low) + 1
        return ActionSpace(int(np.sum(sizes)), discrete=True, parts=tuple(map(int, sizes)))
    if kind != "Tuple":
        return action_space_of(space)
    parts = [_vector_space(part) for part in space.spaces]
    if all(part.discrete for part in parts):
        return ActionSpace(sum(part.size for part in parts), discrete=True, parts=tuple(part.size for part in parts))
    low = tuple(bound for part in parts for bound in part.low or (0.0,) * part.size)
    high = tuple(bound for part in parts for bound in part.high or (1.0,) * part.size)
    return ActionSpace(len(low), discrete=False, low=low, high=high)


class ListInterface(Adapter):
    """An environment with the list interface. It draws from the global generators, which the caller has seeded."""

    step_limit = defaults.PARTICLE_STEPS
    takes_vectors = True
    keeps_its_limit = False

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.action_spaces = [_vector_space(space) for space in env.action_space]
        self.names = [f"agent_{seat}" for seat in range(len(self.action_spaces))]

    def reset(self, seed: int) -> Turn:
        return Turn(dict(enumerate(map(np.array, self.env.reset()))), range(len(self.names)))

    def step(self, controls: Mapping[int, np.ndarray]) -> Turn:
        # The simulator scales the vectors in place, so it gets copies.
        seen, rewards, dones, info = self.env.step([controls[seat].astype(float) for seat in range(len(self.names))])
        infos = [own if isinstance(own, Mapping) else {"benchmark_data": own} for own in info.get("n", ())]
        # It wants every agent's action at every step, so an episode goes on until all are done.
        return Turn(
            observations=dict(enumerate(map(np.array, seen))),
            acting=() if all(dones) else range(len(self.names)),
            rewards=dict(enumerate(map(float, rewards))),
            terminated=range(len(self.names)) if all(dones) else (),
            infos=dict(enumerate(infos)),
        )

    def close(self) -> None:
        """Old gym's close renders, and nothing here holds a resource."""
