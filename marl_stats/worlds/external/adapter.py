"""One copy of an external environment, whatever its own interface."""

import importlib
import numbers
import random
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from marl_stats.errors import MarlStatsError
from marl_stats.worlds.interface import ActionSpace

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
        """Whether the environment would be given other numbers than these, by more than rounding."""
        space = self.action_spaces[seat]
        if space.discrete or not (self.clips_floats or space.integral):
            return False
        return not np.allclose(controls.clip(space.low, space.high), controls, rtol=1e-6, atol=1e-6)

    def native_action(self, space: Any, controls: np.ndarray) -> Any:
        """A seat's controls as the action that the environment's space takes."""
        if type(space).__name__ == "Discrete":
            return int(controls.argmax()) + int(getattr(space, "start", 0))
        action = controls.reshape(space.shape)
        if _is_integral(space):
            return action.round().clip(space.low, space.high).astype(space.dtype)
        action = action.astype(space.dtype)
        return action.clip(space.low, space.high) if self.clips_floats else action

    def legal_choices(self, seat: int, observation: Any, info: Any) -> np.ndarray | None:
        """The action mask in a seat's observation, or else in its info, where it has one and chooses discretely."""
        masks = (holder.get("action_mask") for holder in (observation, info) if isinstance(holder, Mapping))
        mask, space = next((mask for mask in masks if mask is not None), None), self.action_spaces[seat]
        if mask is None or not space.discrete:
            return None
        if np.size(mask) != space.size:
            raise MarlStatsError(
                f"The action_mask of {self.names[seat]} has {np.size(mask)} entries for {space.size} actions. "
                "Give it one for each action, or another name."
            )
        return np.array(mask, dtype=bool).ravel()

    def bodies(self) -> tuple[Sequence[Any], Sequence[Any]] | None:
        """The seats' agents and the landmarks, where the environment has a particle world."""
        world = getattr(getattr(self.env, "unwrapped", self.env), "world", None)
        agents = list(getattr(world, "policy_agents", None) or getattr(world, "agents", ()))
        have_positions = all(hasattr(getattr(agent, "state", None), "p_pos") for agent in agents)
        if len(agents) != len(self.names) or not have_positions:
            return None
        named = {getattr(agent, "name", None): agent for agent in agents}
        if set(self.names) == set(named):
            agents = [named[name] for name in self.names]
        return agents, getattr(world, "landmarks", ())

    def restarted_stack(self, padding: str) -> np.ndarray | None:
        """The observation once all but its newest frame are forgotten, where it is a stack of frames."""
        return None

    def picture(self) -> np.ndarray | None:
        """What a person would see now, in RGB, where the environment can show that."""
        return None

    def close(self) -> None:
        getattr(self.env, "close", lambda: None)()


class OwnRandomness:
    """Gives one copy the global generators to itself, so that copies and workers cannot disturb each other."""

    def __init__(self, seed: int) -> None:
        self._states: tuple[Any, Any] = np.random.RandomState(seed).get_state(), random.Random(seed).getstate()

    @contextmanager
    def active(self) -> Iterator[None]:
        outer = self._swap(self._states)
        try:
            yield
        finally:
            self._states = self._swap(outer)

    @staticmethod
    def _swap(states: tuple[Any, Any]) -> tuple[Any, Any]:
        old = np.random.get_state(), random.getstate()
        np.random.set_state(states[0])
        random.setstate(states[1])
        return old


def action_space_of(space: Any) -> ActionSpace:
    """Our description of a Discrete or Box space, from Gymnasium or the old gym."""
    if type(space).__name__ == "Discrete":
        return ActionSpace(int(space.n), discrete=True)
    if type(space).__name__ != "Box":
        raise MarlStatsError(
            f"The environment's action space {space} is neither Discrete nor Box, which is not supported."
        )
    low, high = (tuple(np.ravel(bound).astype(float).tolist()) for bound in (space.low, space.high))
    return ActionSpace(len(low), discrete=False, low=low, high=high, integral=_is_integral(space))


def _is_integral(box: Any) -> bool:
    return np.dtype(getattr(box, "dtype", float)).kind in "biu"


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
