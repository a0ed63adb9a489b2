"""One copy of an external environment, whatever its own interface."""

import importlib
import numbers
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from marl_stats.errors import MarlStatsError
from marl_stats.worlds.external import spaces
from marl_stats.worlds.external.bodies import Bodies
from marl_stats.worlds.interface import ActionSpace, Starts

# What wrappers call the environment inside them. The last skips any wrappers that use another name.
_INNER = ("aec_env", "par_env", "env", "unwrapped")


@dataclass
class Turn:
    """What an environment says after a reset or a step. Seats are left out where it says nothing of them."""

    # What each seat sees, and the seats that are to act on it. Nobody acting is the end of the episode.
    observations: dict[int, np.ndarray]
    acting: Sequence[int]
    rewards: dict[int, float] = field(default_factory=dict)
    terminated: Sequence[int] = ()
    infos: dict[int, Mapping[Any, Any]] = field(default_factory=dict)
    allowed: dict[int, np.ndarray] = field(default_factory=dict)
    lost_life: bool = False
    truncated: Sequence[int] = ()

    @classmethod
    def of_one_seat(cls, seen: np.ndarray | None, reward: float, terminated: bool, truncated: bool = False) -> "Turn":
        """The result of a step in a single-agent environment."""
        return cls(
            observations={} if seen is None else {0: seen},
            acting=[] if terminated or truncated else [0],
            rewards={0: reward},
            terminated=[0] if terminated else [],
            truncated=[0] if truncated else [],
        )


class NotMovable(MarlStatsError):
    """An environment's bodies cannot be given other starts."""


class Adapter(ABC):
    """One copy of an external environment, behind the interface that all kinds of them share."""

    names: Sequence[str]
    action_spaces: Sequence[ActionSpace]
    # The environment's own limit, where it has one.
    step_limit: int | None = None
    # False where that is only a customary length, and the environment would go on.
    keeps_its_limit = True
    # Whether a discrete seat also takes any vector of its width.
    takes_vectors = False
    control_names: Sequence[Sequence[str]] = ()
    # Whether continuous actions are clipped to their bounds. Whole numbers always are, since they could wrap around.
    clips_floats = False
    # The paddings under which `restarted_stack` changes what is seen.
    telling_paddings: Sequence[str] = ()

    def __init__(self, env: Any) -> None:
        self.env = env
        # The corrections to how environments are played that have mattered here. They keep earlier stores apart.
        self.revisions: set[str] = set()

    @abstractmethod
    def reset(self, seed: int) -> Turn: ...

    @abstractmethod
    def step(self, controls: Mapping[int, np.ndarray]) -> Turn: ...

    def clips(self, seat: int, controls: np.ndarray) -> bool:
        """Whether the environment would be given other numbers than these (row, control), by more than rounding."""
        space = self.action_spaces[seat]
        if space.discrete:
            return False
        bounded = slice(None) if self.clips_floats or space.integral else list(space.whole)
        clipped = controls.clip(space.low, space.high)
        if (clipped == controls).all():
            return False
        return not np.allclose(clipped[:, bounded], controls[:, bounded], rtol=1e-6, atol=1e-6)

    def native_action(self, space: Any, controls: np.ndarray) -> Any:
        """A seat's controls as the action that the environment's space takes."""
        return spaces.native_action(space, controls, clip=self.clips_floats)

    def legal_choices(self, seat: int, observation: Any, info: Any) -> np.ndarray | None:
        """The action mask in a seat's observation, or else in its info, where it has one and chooses discretely."""
        mask, space = _mask_in(observation), self.action_spaces[seat]
        if mask is None and (mask := _mask_in(info)) is None:
            return None
        if space.scored:
            raise MarlStatsError(
                f"{self.names[seat]} has an action_mask, which is not supported where an action joins choices and "
                "numbers. Give the mask another name to play without it."
            )
        if not space.discrete:
            return None
        if space.parts and isinstance(mask, list | tuple):
            mask = np.concatenate([np.ravel(part) for part in mask])
        if np.size(mask) != space.size:
            raise MarlStatsError(
                f"The action_mask of {self.names[seat]} has {np.size(mask)} entries for {space.size} actions. "
                "Give it one for each action, or another name."
            )
        return np.array(mask, dtype=bool).ravel()

    def bodies(self) -> Bodies | None:
        """The seats' agents and all other bodies, where the environment has a particle world."""
        world = getattr(getattr(self.env, "unwrapped", self.env), "world", None)
        agents = list(getattr(world, "policy_agents", None) or getattr(world, "agents", ()))
        have_positions = all(hasattr(getattr(agent, "state", None), "p_pos") for agent in agents)
        if len(agents) != len(self.names) or not have_positions:
            return None
        named = {getattr(agent, "name", None): agent for agent in agents}
        if set(self.names) == set(named):
            agents = [named[name] for name in self.names]
        return Bodies.of(world, agents)

    def with_bodies_at(self, pins: Starts, first: Turn) -> Turn:
        """Move bodies just after a reset, and give the first turn as it then is."""
        bodies, before = self.bodies(), self.observe_again()
        # A wrapper may stand between the world and its observations.
        if not (
            bodies and before and all(np.array_equal(before[seat], one) for seat, one in first.observations.items())
        ):
            raise NotMovable(
                "`start` cannot be used here: this environment's first observation cannot be made again. It needs "
                "PettingZoo's observe(name), or the 2017 simulator's agents and _get_obs(agent), and no wrapper that "
                "changes observations."
            )
        for (kind, index), place in pins.items():
            bodies.by_kind[kind][index].state.p_pos = np.array(place, float)
        return replace(first, observations=self.observe_again())

    def observe_again(self) -> dict[int, np.ndarray]:
        """Every seat's observation of a particle world as it is now, if the environment can give that."""
        inner = getattr(self.env, "unwrapped", self.env)
        if hasattr(inner, "observe"):
            return {seat: np.array(inner.observe(name)) for seat, name in enumerate(self.names)}
        if hasattr(inner, "_get_obs") and hasattr(inner, "agents"):
            return {seat: np.array(inner._get_obs(agent)) for seat, agent in enumerate(inner.agents)}
        return {}

    def restarted_stack(self, padding: str) -> np.ndarray | None:
        """The observation once all but its newest frame are forgotten, where it is a stack of frames."""
        return None

    def picture(self) -> np.ndarray | None:
        """What a person would see now, in RGB, where the environment can show that."""
        return None

    def close(self) -> None:
        getattr(self.env, "close", lambda: None)()


def _mask_in(holder: Any) -> Any:
    return holder.get("action_mask") if isinstance(holder, Mapping) else None


def outermost_limit(env: Any, attribute: str) -> int | None:
    """The limit on steps that an environment's outermost wrapper states, or else the next one within, and so on."""
    layers = [env]
    for layer in layers:
        limit = getattr(layer, attribute, None)
        if isinstance(limit, numbers.Integral):
            return int(limit)
        inner = next((getattr(layer, name) for name in _INNER if getattr(layer, name, layer) is not layer), None)
        if inner is not None and not any(inner is seen for seen in layers):
            layers.append(inner)
    return None


def as_array(space: Any, observation: Any) -> np.ndarray:
    """An observation as an array. A Box keeps its shape, and other spaces are flattened as Gymnasium does it."""
    if type(space).__name__ == "Box":
        return np.array(observation)
    return np.array(importlib.import_module("gymnasium.spaces").flatten(space, observation))
