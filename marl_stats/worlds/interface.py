"""What the rollout loop needs from a world."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from marl_stats.errors import MarlStatsError
from marl_stats.store.schema import Layout
from marl_stats.worlds.draws import Draws

# Takes a variable's name, a row, a step and an image, for variables that are too large to keep until the end.
ImageSink = Callable[[str, int, int, np.ndarray], None]
# For "agent" or "landmark", and its index: a place.
Starts = Mapping[tuple[str, int], tuple[float, float]]


@dataclass(frozen=True)
class ActionSpace:
    """The actions that a seat takes: `size` choices, or a box of `size` numbers."""

    size: int
    discrete: bool
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    # The sizes of several choices that are made at once, such as a move and a symbol, laid end to end.
    parts: tuple[int, ...] = ()
    # Whether the box holds only whole numbers.
    integral: bool = False
    # Whether the world needs one choice in every part. The particle simulators take any vector.
    one_of_each: bool = False
    # Where a box joins parts of several kinds: the spans that score a choice, and the places of whole numbers.
    scored: tuple[tuple[int, int], ...] = ()
    whole: tuple[int, ...] = ()
    # What each number of a composite action stands for.
    labels: tuple[str, ...] = ()

    @property
    def choices(self) -> int:
        """The outputs of a policy that chooses among all combinations of parts, where the world takes that."""
        return math.prod(self.parts) if self.parts and not self.one_of_each else self.size

    def laid_out(self, choice: Tensor) -> Tensor:
        """A policy's action (row, output), with a choice among combinations taken apart."""
        if self.scored or self.whole:
            choice = choice.clone()
            choice[:, list(self.whole)] = choice[:, list(self.whole)].round()
            for start, stop in self.scored:
                choice[:, start:stop] = torch.eye(stop - start)[choice[:, start:stop].argmax(1)]
        if choice.shape[1] == self.size:
            return choice.round() if self.integral else choice
        # The first part changes fastest, as in PettingZoo's move + 5 * symbol.
        joint = choice.unflatten(1, self.parts[::-1])
        return torch.cat([joint.movedim(-axis, 1).flatten(2).sum(2) for axis in range(1, joint.ndim)], 1)


@dataclass(frozen=True)
class Seat:
    """One agent's place in a world."""

    name: str
    side: str
    observation_shape: tuple[int, ...]
    # Empty for an agent that sees images.
    feature_names: tuple[str, ...]
    control_names: tuple[str, ...]
    action_space: ActionSpace
    # The features that hold each speaker's message, by the speaker's place among the speakers.
    channels: Mapping[int, slice] = field(default_factory=dict)
    # The speakers whose messages may reach it in some other way than through `channels`.
    overhears: tuple[str, ...] = ()

    @property
    def inputs(self) -> int:
        return math.prod(self.observation_shape)


@dataclass(frozen=True)
class PolicyShape:
    """What a policy gives, which decides whether it can take a seat. `owner` names it in messages."""

    outputs: int
    discrete: bool
    owner: str


class WorldFailed(Exception):
    """An environment raised, or gave something that cannot be stored. The message completes "The environment"."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


# Where a store differs from what happened: a warning that ends in a list of names, and one of those names.
Caveat = tuple[str, str]


class Batch(ABC):
    """Episodes under way, side by side. Tensors have one row for each of them."""

    caveats: frozenset[Caveat] = frozenset()

    @property
    @abstractmethod
    def finished(self) -> bool:
        """Whether every episode has ended or has used up its steps."""

    @abstractmethod
    def observe(self) -> Sequence[Tensor]:
        """What each seat sees now."""

    @abstractmethod
    def step(self, actions: Sequence[Tensor]) -> None:
        """Advance by each seat's controls. Rows in which a seat is not to act are ignored."""

    @abstractmethod
    def recorded(self) -> dict[str, np.ndarray]:
        """The layout's variables, with one leading axis of rows in place of lineup and episode."""

    def replace_observation(self, seat: int, seen: Tensor) -> Tensor:
        """Record that the seat was shown this in place of what `observe` gave. Returns what is recorded."""
        return self.observe()[seat].copy_(seen)

    def acting(self, seat: int) -> Tensor | None:
        """The rows in which it is this seat's turn, where that is not all of them."""
        return None

    def allowed(self, seat: int) -> Tensor | None:
        """(row, choice): the legal choices, where some are not."""
        return None

    def lost_life(self) -> Tensor | None:
        """The rows in which the last step cost a life, in games that have lives."""
        return None

    def restart_stack(self, rows: Tensor, padding: str) -> None:  # noqa: B027 - most have no stack
        """Replace all but the newest of the stacked frames in these rows, with "zeros" or with the "newest"."""

    def close(self) -> None:  # noqa: B027 - most batches hold nothing
        """Release what the episodes held."""


class World(ABC):
    """An environment's description. It holds no episode's state, so workers can share it."""

    seats: Sequence[Seat]
    # A world that runs other people's Python, which may use the global generators, gets processes and not threads.
    holds_the_gil = False
    # A world that steps its episodes one by one gets small blocks.
    one_by_one = False
    # A world whose every step has a large fixed cost gets blocks of this many times the usual size.
    block_factor = 1
    # Whether its recordings have the rows last in memory. They are then stored so.
    episodes_last = False
    # Whether a discrete seat also takes any vector of its width, such as one of zeros.
    takes_vectors = False

    @abstractmethod
    def layout(self, steps: int) -> Layout:
        """The variables that a batch records, with all coordinates but those of lineups and episodes."""

    @abstractmethod
    def begin(self, draws: Draws, steps: int, images: ImageSink | None = None) -> Batch:
        """Start one episode for each row of the draws."""

    @abstractmethod
    def played_by(self, shapes: Sequence[Sequence[PolicyShape]]) -> "World":
        """This world, taking the actions of these policies in each seat. Raises if it cannot."""

    def pinned(self, starts: Starts) -> "World":
        """This world, with these agents and landmarks always starting at these places. Raises if it cannot."""
        raise MarlStatsError("`start` is for the particle worlds, and this one cannot have a body moved. Drop it.")

    def action_bounds(self, seat: int) -> tuple[Sequence[float], Sequence[float]]:
        """The lowest and the highest value of each continuous control."""
        space = self.seats[seat].action_space
        return space.low, space.high

    def is_changed_by(self, padding: str) -> bool:
        """Whether restarting the stack of frames so at each life changes what is seen."""
        return False

    def to_controls(self, seat: int, choice: Tensor) -> Tensor:
        """A policy's action, laid out as the seat's `control_names`."""
        return self.seats[seat].action_space.laid_out(choice)


def seat_coordinates(seats: Sequence[Seat], steps: int) -> dict[str, np.ndarray]:
    """The coordinates that every world has."""
    coordinates = {
        "step": np.arange(steps),
        "agent": np.array([seat.name for seat in seats]),
        "side": np.array([seat.side for seat in seats]),
    }
    names = {"feature": [seat.feature_names for seat in seats], "control": [seat.control_names for seat in seats]}
    for dim, rows in names.items():
        if width := max(len(row) for row in rows):
            coordinates[dim] = np.arange(width)
            coordinates[f"{dim}_name"] = np.array([[*row, *[""] * (width - len(row))] for row in rows])
    return coordinates
