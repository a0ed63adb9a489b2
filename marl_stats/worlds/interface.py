"""What the rollout loop needs from a world."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from torch import Tensor

from marl_stats.store.schema import Layout
from marl_stats.worlds.draws import Draws


@dataclass(frozen=True)
class Seat:
    """One agent's place in a world."""

    name: str
    side: str
    feature_names: tuple[str, ...]
    control_names: tuple[str, ...]
    # The features that hold each speaker's message, by the speaker's place among the speakers.
    channels: Mapping[int, slice] = field(default_factory=dict)


@dataclass(frozen=True)
class PolicyShape:
    """What a policy takes and gives, which decides whether it can take a seat."""

    inputs: int
    outputs: int
    discrete: bool


@dataclass(frozen=True)
class ActionSpace:
    """`size` choices, or a box of `size` numbers."""

    size: int
    discrete: bool
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()


class Batch(Protocol):
    """Episodes under way, side by side. Tensors have one row for each of them."""

    @property
    def finished(self) -> bool:
        """Whether every episode has ended or has used up its steps."""

    def observe(self) -> Sequence[Tensor]:
        """What each seat sees now."""

    def step(self, actions: Sequence[Tensor]) -> None:
        """Advance by each seat's controls. Rows whose episode has ended are ignored."""

    def recorded(self) -> dict[str, np.ndarray]:
        """The layout's variables, with one leading axis of rows in place of lineup and episode."""


class World(Protocol):
    """An environment's description. It holds no episode's state, so workers can share it."""

    @property
    def seats(self) -> Sequence[Seat]: ...

    def layout(self, steps: int) -> Layout:
        """The variables that a batch records, with all coordinates but those of lineups and episodes."""

    def action_space(self, seat: int, *, discrete: bool) -> ActionSpace:
        """What a random player draws from, of the wanted kind where the world has both."""

    def to_controls(self, seat: int, choice: Tensor) -> Tensor:
        """A policy's action, laid out as the seat's `control_names`."""

    def begin(self, draws: Draws, steps: int) -> Batch:
        """Start one episode for each row of the draws."""


def seat_coordinates(seats: Sequence[Seat], steps: int) -> dict[str, np.ndarray]:
    """The coordinates that every world has."""
    features = _padded([seat.feature_names for seat in seats])
    controls = _padded([seat.control_names for seat in seats])
    return {
        "step": np.arange(steps),
        "agent": np.array([seat.name for seat in seats]),
        "side": np.array([seat.side for seat in seats]),
        "feature": np.arange(features.shape[1]),
        "feature_name": features,
        "control": np.arange(controls.shape[1]),
        "control_name": controls,
    }


def _padded(rows: Sequence[tuple[str, ...]]) -> np.ndarray:
    width = max(len(row) for row in rows)
    return np.array([[*row, *[""] * (width - len(row))] for row in rows])
