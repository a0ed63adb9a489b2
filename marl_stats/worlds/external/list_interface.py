"""Copies of the 2017 particle simulator, whose environments take and give a list with an item for each agent."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from marl_stats import defaults
from marl_stats.worlds.external.adapter import Adapter, Turn
from marl_stats.worlds.external.old_gym import method_of
from marl_stats.worlds.external.spaces import action_space_of
from marl_stats.worlds.interface import ActionSpace


def _takes_a_vector(env: Any, space: Any) -> bool:
    """The simulator does, unless it is switched to indices. It has no Dict, so one of those wants its keys."""
    return not getattr(env, "discrete_action_input", False) and type(space).__name__ != "Dict"


def _action_space(env: Any, space: Any) -> ActionSpace:
    """In a vector, the parts of an agent that moves and speaks lie end to end, and may hold any numbers."""
    laid_out = action_space_of(space)
    return replace(laid_out, one_of_each=False, scored=()) if _takes_a_vector(env, space) else laid_out


class ListInterface(Adapter):
    """An environment with the list interface. It draws from the global generators, which the caller has seeded."""

    step_limit = defaults.PARTICLE_STEPS
    keeps_its_limit = False

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.action_spaces = [_action_space(env, space) for space in env.action_space]
        self.takes_vectors = all(_takes_a_vector(env, space) for space in env.action_space)
        self.names = [f"agent_{seat}" for seat in range(len(self.action_spaces))]

    def reset(self, seed: int) -> Turn:
        return Turn(dict(enumerate(map(np.array, method_of(self.env, "reset")()))), range(len(self.names)))

    def step(self, controls: Mapping[int, np.ndarray]) -> Turn:
        # The simulator scales the vectors in place, so it gets copies.
        actions = [
            controls[seat].astype(float)
            if _takes_a_vector(self.env, space)
            else self.native_action(space, controls[seat])
            for seat, space in enumerate(self.env.action_space)
        ]
        seen, rewards, dones, info = method_of(self.env, "step")(actions)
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
