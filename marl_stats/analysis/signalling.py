"""Count what speakers send, beside their goals and what they and their listeners do."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from marl_stats.measures.kernels import Chunk
from marl_stats.stats.information import joint_counts
from marl_stats.store.schema import DIRECTIONS

MOVES = ("stay", "+x", "-x", "+y", "-y")
GOAL_INFORMATION, CONSISTENCY, COORDINATION = "goal_information", "speaker_consistency", "instantaneous_coordination"
MEASURES = {
    "entropy": ("bits", "The entropy of the symbols that a speaker sends. Silence counts as a symbol."),
    "switching_rate": ("share of steps", "How often a symbol differs from the one before it."),
    GOAL_INFORMATION: ("bits", "The mutual information of the goal that a speaker has to convey and its symbol."),
    CONSISTENCY: ("bits", "The mutual information of a speaker's symbol and its own move, where it can move."),
    COORDINATION: (
        "bits",
        "The mutual information of a symbol and a listener's next move, or its next symbol where it cannot move.",
    ),
}
_FEWEST_SHUFFLED = 64


def with_room_to_shuffle(dataset: xr.Dataset) -> xr.Dataset:
    """Episodes are shuffled within a chunk, and a small one would keep too many in their places."""
    chunks = dataset["message"].chunksizes.get("episode") if "message" in dataset else None
    return dataset.chunk(episode=_FEWEST_SHUFFLED) if chunks and max(chunks) < _FEWEST_SHUFFLED else dataset


def pushes_of(dataset: xr.Dataset) -> np.ndarray | None:
    """(agent, xy, control): the direction in which each control pushes, where that is known of all who move."""
    names = dataset["control_name"].transpose("agent", "control").values.tolist()
    pushes = np.array(
        [[DIRECTIONS.get(name.partition("_and_")[0], (0, 0)) for name in own] for own in names], np.float32
    )
    return pushes.transpose(0, 2, 1) if np.all(pushes[dataset["movable"].values].any(axis=(1, 2))) else None


def moves_of(e: Chunk, pushes: np.ndarray, seat: int) -> np.ndarray:
    """(step, episode): an index into MOVES, by the push's stronger axis; -1 where the agent did not act."""
    action = e["action"][:, seat]
    x, y = np.moveaxis(pushes[seat] @ np.nan_to_num(action), 1, 0)
    move = np.where(np.abs(x) >= np.abs(y), np.where(x > 0, 1, 2), np.where(y > 0, 3, 4))
    return np.where(np.isnan(action[:, 0]), -1, np.where((x == 0) & (y == 0), 0, move))


def symbols_of(e: Chunk, speaker: int, symbols: int) -> np.ndarray:
    """(step, episode): the symbol sent, `symbols` for silence, and -1 for a step that was not played."""
    message = e["message"][:, speaker].astype(int)
    return np.where(e.played, np.where(message < 0, symbols, message), -1)


@dataclass(frozen=True)
class SignalTally:
    """Joint counts have a first axis: the episodes as played, then shuffled against each other."""

    symbols: int
    goals: int
    pushes: np.ndarray | None
    shuffles: int

    def __call__(self, e: Chunk) -> dict[Any, np.ndarray]:
        world = e.world
        counts: dict[tuple[str, str, str | None], np.ndarray] = {}
        episodes = len(e["length"])
        # Steps of an episode share a goal, so whole episodes are shuffled and never single steps.
        random = np.random.default_rng(episodes)
        orders = [np.arange(episodes), *(random.permutation(episodes) for _ in range(self.shuffles))]

        def against(sent: np.ndarray, other: np.ndarray, size: int) -> np.ndarray:
            return np.stack([joint_counts(other[:, order], sent, (size, self.symbols + 1)) for order in orders])

        for speaker, name in enumerate(world.speakers):
            seat, sent = world.agents.index(name), symbols_of(e, speaker, self.symbols)
            counts["symbols", name, None] = np.bincount(sent[sent >= 0], minlength=self.symbols + 1)
            following = sent[1:] >= 0
            counts["switches", name, None] = np.array([((sent[1:] != sent[:-1]) & following).sum(), following.sum()])
            if self.goals and (goal := e["assigned_goal"][seat].astype(int)).max() >= 0:
                counts[GOAL_INFORMATION, name, None] = against(sent, goal[None], self.goals)
            if self.pushes is not None and world.movable[seat]:
                counts[CONSISTENCY, name, None] = against(sent, moves_of(e, self.pushes, seat), len(MOVES))
            for listener in np.flatnonzero(world.hears[speaker]).tolist():
                if (response := self._response(e, listener)) is not None:
                    acts, size = response
                    counts[COORDINATION, name, world.agents[listener]] = against(sent[:-1], acts[1:], size)
        return counts

    def _response(self, e: Chunk, seat: int) -> tuple[np.ndarray, int] | None:
        """A listener's moves, or its symbols where it cannot move."""
        if e.world.movable[seat]:
            return None if self.pushes is None else (moves_of(e, self.pushes, seat), len(MOVES))
        if e.world.agents[seat] not in e.world.speakers:
            return None
        return symbols_of(e, e.world.speakers.index(e.world.agents[seat]), self.symbols), self.symbols + 1
