"""Read numbers out of infos and out of a particle world's bodies."""

import numbers
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

LARGEST_INFO = 256
_NUMBERS = (float, int, np.ndarray, np.bool_, numbers.Real)


@lru_cache(maxsize=4096, typed=True)
def info_name(prefix: str, key: Hashable) -> str:
    """The name of the variable for an entry of an info."""
    return f"{prefix}_{re.sub(r'[^A-Za-z0-9_]', '_', str(key))}"[:100]


def info_values(info: Any, prefix: str = "info") -> Iterator[tuple[str, np.ndarray]]:
    """Each entry that is made of numbers, flattened, under its variable's name. None counts as NaN."""
    if not isinstance(info, Mapping):
        return
    for key, value in info.items():
        name = info_name(prefix, key)
        if isinstance(value, Mapping):
            yield from info_values(value, name)
        elif key != "action_mask" and (flat := _flattened(value)) is not None and 0 < len(flat) <= LARGEST_INFO:
            yield name, flat


def _flattened(value: Any) -> np.ndarray | None:
    if value is None:
        return np.array([np.nan])
    if isinstance(value, _NUMBERS):
        flat = np.array(value).reshape(-1)
        return flat.astype(float, copy=False) if flat.dtype.kind in "biuf" else None
    if not isinstance(value, list | tuple) or not value:
        return None
    parts = [part for part in map(_flattened, value) if part is not None]
    return np.concatenate(parts) if len(parts) == len(value) else None


def speakers_among(agents: Sequence[Any]) -> list[int]:
    """The seats of the agents that can speak."""
    return [seat for seat, agent in enumerate(agents) if not getattr(agent, "silent", True) and np.size(agent.state.c)]


def named_goal(agent: Any, attribute: str) -> Any:
    """The agent's goal_a or goal_b. mpe2 keeps these behind properties that raise where they are unset."""
    own = vars(agent)
    return own.get(attribute, own.get(f"_{attribute}"))


def goal_indices(agents: Sequence[Any], targets: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Among the targets: the goal that each agent is told, and the one that it should reach. -1 is none.

    In the simulator, goal_a is a body to go to, or an agent that should go to goal_b.
    """

    def place(agent: Any, attribute: str, among: Sequence[Any]) -> int:
        target = named_goal(agent, attribute)
        return next((index for index, other in enumerate(among) if other is target), -1)

    assigned = np.array([max(place(agent, "goal_a", targets), place(agent, "goal_b", targets)) for agent in agents])
    goal = np.array([place(agent, "goal_a", targets) if getattr(agent, "movable", True) else -1 for agent in agents])
    for seat, agent in enumerate(agents):
        if (mover := place(agent, "goal_a", agents)) >= 0:
            goal[mover] = assigned[seat]
    return assigned, goal


def goals_of(agents: Sequence[Any], landmarks: Sequence[Any], others: Sequence[Any] = ()) -> dict[str, np.ndarray]:
    """The agents' goals, by variable name. A goal among the `others` has a position, but no landmark's number."""
    targets = [*landmarks, *others]
    assigned, goal = goal_indices(agents, targets)
    where = [targets[index].state.p_pos if index >= 0 else (np.nan, np.nan) for index in goal]
    assigned[assigned >= len(landmarks)] = -1
    goal[goal >= len(landmarks)] = -1
    return {"assigned_goal": assigned, "goal": goal, "goal_position": np.array(where)}


def control_name(agent: Any) -> str | None:
    """What the agent's last action did, as the simulator understood it."""
    action = getattr(agent, "action", None)
    if action is None:
        return None
    words = []
    if getattr(agent, "movable", True) and np.any(action.u):
        axis = int(np.abs(action.u).argmax())
        words.append(f"move_{'+' if action.u[axis] > 0 else '-'}{'xy'[axis]}")
    if not getattr(agent, "silent", True) and np.any(action.c):
        words.append(f"say_{np.argmax(action.c)}")
    return "_and_".join(words) or "stay"
