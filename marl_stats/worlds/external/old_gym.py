"""The old gym's ways: methods named `_reset` and `_step`, no seed for `reset`, and four results of a step."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from marl_stats.worlds.external.adapter import Adapter, Turn, as_array, outermost_limit
from marl_stats.worlds.external.spaces import action_space_of


def method_of(env: Any, name: str) -> Callable[..., Any]:
    """An environment's `reset`, `step` or `seed`. Until 0.9.6, gym's own called one with an underscore before it."""
    return getattr(env, f"_{name}" if _has_only_underscored(env, name) else name)


def _has_only_underscored(env: Any, name: str) -> bool:
    is_own = getattr(getattr(env, name, None), "__module__", "gym.core") not in ("gym.core", "gymnasium.core")
    # A wrapper's methods are gym's own too, but they lead to the environment's.
    is_wrapper = getattr(env, "unwrapped", env) is not env
    return not (is_own or is_wrapper) and hasattr(env, f"_{name}")


def is_old_gym(env: Any) -> bool:
    """Whether this is a single agent's environment whose `reset` takes no seed."""
    if not hasattr(env, "action_space") or not (hasattr(env, "reset") or hasattr(env, "_reset")):
        return False
    parameters = inspect.signature(method_of(env, "reset")).parameters.values()
    return not any(one.name == "seed" or one.kind is one.VAR_KEYWORD for one in parameters)


class OldGym(Adapter):
    """An environment of the old gym, whose agent takes the only seat."""

    names = ("agent_0",)

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.step_limit = outermost_limit(env, "_max_episode_steps")
        self.action_spaces = [action_space_of(env.action_space)]

    def reset(self, seed: int) -> Turn:
        if hasattr(self.env, "seed") or hasattr(self.env, "_seed"):
            method_of(self.env, "seed")(seed)
        return Turn({0: as_array(self.env.observation_space, method_of(self.env, "reset")())}, [0])

    def step(self, controls: Mapping[int, np.ndarray]) -> Turn:
        seen, reward, done, info = method_of(self.env, "step")(self.native_action(self.env.action_space, controls[0]))
        out_of_time = bool(info.get("TimeLimit.truncated"))
        seen = as_array(self.env.observation_space, seen)
        turn = Turn.of_one_seat(seen, float(reward), bool(done) and not out_of_time, out_of_time)
        turn.infos[0] = info
        if (mask := self.legal_choices(0, None, info)) is not None:
            turn.allowed[0] = mask
        return turn
