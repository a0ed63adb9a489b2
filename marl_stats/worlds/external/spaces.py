"""Lay an action space of Gymnasium or the old gym out as one row of numbers, and turn such a row into its action."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from marl_stats.errors import MarlStatsError
from marl_stats.worlds.interface import ActionSpace

_SIMPLE = ("Discrete", "Box")


def action_space_of(space: Any) -> ActionSpace:
    """Our description of a space. The parts of a composite one lie end to end, with a number for each choice."""
    parts = list(_parts(space, ""))
    if not parts:
        raise MarlStatsError(f"The environment's action space {space} is empty. Give every agent an action.")
    if type(space).__name__ in _SIMPLE:
        return parts[0][0]
    spaces = [part for part, _ in parts]
    sizes, labels = tuple(part.size for part in spaces), tuple(label for _, own in parts for label in own)
    if all(part.discrete for part in spaces):
        return ActionSpace(len(labels), discrete=True, parts=sizes, one_of_each=True, labels=labels)
    spans = list(zip(spaces, itertools.pairwise([0, *itertools.accumulate(sizes)]), strict=True))
    return ActionSpace(
        len(labels),
        discrete=False,
        low=tuple(bound for part in spaces for bound in part.low or (0.0,) * part.size),
        high=tuple(bound for part in spaces for bound in part.high or (1.0,) * part.size),
        labels=labels,
        scored=tuple(span for part, span in spans if part.discrete),
        whole=tuple(index for part, span in spans if part.integral for index in range(*span)),
    )


def _parts(space: Any, path: str) -> Iterator[tuple[ActionSpace, list[str]]]:
    """Each choice and each box within a space, with the labels of its numbers."""
    kind = type(space).__name__
    if kind in ("Dict", "Tuple"):
        for key, inner in _members(space).items():
            yield from _parts(inner, _within(path, key))
    elif kind == "MultiDiscrete":
        for index, values in enumerate(_choices(space)):
            yield ActionSpace(len(values), discrete=True), [f"{_within(path, index)}={value}" for value in values]
    elif kind == "Discrete":
        (values,) = _choices(space)
        yield ActionSpace(len(values), discrete=True), [f"{path}={value}" for value in values]
    elif kind == "Box":
        low, high = (tuple(np.ravel(bound).astype(float).tolist()) for bound in (space.low, space.high))
        labels = [f"{path}_{index}" for index in range(len(low))] if len(low) > 1 else [path]
        yield ActionSpace(len(low), discrete=False, low=low, high=high, integral=_is_integral(space)), labels
    else:
        raise MarlStatsError(
            f"The action space {space} is not supported. Wrap the environment so that it takes Discrete, Box, "
            "MultiDiscrete, Dict or Tuple actions."
        )


def _members(space: Any) -> Mapping[Any, Any]:
    return space.spaces if isinstance(space.spaces, Mapping) else dict(enumerate(space.spaces))


def _within(path: str, key: object) -> str:
    name = f"part_{key}" if isinstance(key, int) else str(key)
    return f"{path}.{name}" if path else name


def _choices(space: Any) -> list[range]:
    """The values of each choice in a Discrete or a MultiDiscrete."""
    if hasattr(space, "low"):  # The old gym's MultiDiscrete has bounds in place of counts.
        return [range(int(low), int(high) + 1) for low, high in zip(space.low, space.high, strict=True)]
    counts = np.ravel(space.nvec if hasattr(space, "nvec") else space.n)
    starts = np.broadcast_to(np.ravel(getattr(space, "start", 0)), counts.shape)
    return [range(start, start + count) for start, count in zip(starts.tolist(), counts.tolist(), strict=True)]


def _is_integral(box: Any) -> bool:
    return np.dtype(getattr(box, "dtype", float)).kind in "biu"


def native_action(space: Any, controls: np.ndarray, *, clip: bool) -> Any:
    """A row of controls as the action that the space takes. Whole numbers are clipped even without `clip`."""
    return _taken(space, controls, clip)[0]


def _taken(space: Any, controls: np.ndarray, clip: bool) -> tuple[Any, np.ndarray]:
    """The action that the first of these controls make, and the controls that are left."""
    kind = type(space).__name__
    if kind in ("Dict", "Tuple"):
        actions = {}
        for key, inner in _members(space).items():
            actions[key], controls = _taken(inner, controls, clip)
        return actions if kind == "Dict" else tuple(actions.values()), controls
    if kind == "Box":
        action, rest = controls[: space.low.size].reshape(space.shape), controls[space.low.size :]
        if _is_integral(space):
            return action.round().clip(space.low, space.high).astype(space.dtype), rest
        action = action.astype(space.dtype)
        return action.clip(space.low, space.high) if clip else action, rest
    if kind == "Discrete":
        return int(getattr(space, "start", 0)) + int(controls[: space.n].argmax()), controls[space.n :]
    chosen = []
    for values in _choices(space):
        chosen.append(values[int(controls[: len(values)].argmax())])
        controls = controls[len(values) :]
    return np.array(chosen, getattr(space, "dtype", None)).reshape(np.shape(getattr(space, "nvec", chosen))), controls
