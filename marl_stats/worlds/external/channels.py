"""Find where in its observation an agent hears a speaker, by playing the same episodes with other symbols."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np
import torch

from marl_stats.errors import MarlStatsError
from marl_stats.worlds.draws import Draws
from marl_stats.worlds.interface import Seat, World, WorldFailed

_EPISODES, _STEPS = 4, 6


def with_channels(world: World) -> list[Seat]:
    """The world's seats, with the features that hold a message named after it."""
    layout, seats = world.layout(_STEPS), list(world.seats)
    if "speaker" not in layout.coordinates or "feature" not in layout.coordinates:
        return seats
    names = [seat.name for seat in seats]
    speakers = [names.index(name) for name in np.asarray(layout.coordinates["speaker"]).tolist()]
    sayings = {seat: _sayings(seats[seat], bool(layout.coordinates["movable"][seat])) for seat in speakers}
    usual = _played(world, sayings, None)
    for speaker, source in enumerate(speakers):
        twin = _played(world, sayings, source)
        said = np.stack([own["communication"][:, :, speaker] for own in (usual, twin)])
        could_vary = not np.array_equal(said[0], said[1], equal_nan=True)
        for index in set(range(len(seats))) - {source}:
            seat = seats[index]
            seen = np.stack([own["observation"][:, :, index, : len(seat.feature_names)] for own in (usual, twin)])
            changed = np.flatnonzero((np.abs(seen[0] - seen[1]) > 0).any(axis=(0, 1)))
            if channel := _copy_of(said, seen, changed):
                features = list(seat.feature_names)
                features[channel] = [f"{names[source]}_symbol_{symbol}" for symbol in range(said.shape[-1])]
                seat = replace(seat, feature_names=tuple(features), channels={**seat.channels, speaker: channel})
                changed = changed[(changed < channel.start) | (changed >= channel.stop)]
            if len(changed) or not could_vary:
                seat = replace(seat, overhears=(*seat.overhears, names[source]))
            seats[index] = seat
    return seats


def _sayings(seat: Seat, movable: bool) -> list[int]:
    """Controls that differ in nothing but what a speaker says."""
    moves = {index: name.partition("say_")[0] for index, name in enumerate(seat.control_names) if "say_" in name}
    if not moves:
        return [0] if movable else list(range(seat.action_space.size))
    return [index for index, move in moves.items() if move == next(iter(moves.values()))]


def _played(world: World, sayings: Mapping[int, Sequence[int]], shifted: int | None) -> dict[str, np.ndarray]:
    """Episodes of fixed random actions, in which the speaker in the seat `shifted` always takes its next symbol."""
    random = np.random.default_rng(0)
    try:
        with closing(world.begin(Draws(0, range(_EPISODES)), _STEPS)) as batch:
            while not batch.finished:
                actions = []
                for index, seat in enumerate(world.seats):
                    controls = np.array(sayings.get(index, range(seat.action_space.size)))
                    turns = random.integers(len(controls), size=_EPISODES) + (index == shifted)
                    action = torch.eye(seat.action_space.size)[controls[turns % len(controls)]]
                    actions.append(_legal(action, batch.allowed(index)))
                batch.step(actions)
            return batch.recorded()
    except WorldFailed as failure:
        raise MarlStatsError(f"In a trial of its channel, the environment {failure}. Check `env_args`.") from failure


def _legal(action: torch.Tensor, allowed: torch.Tensor | None) -> torch.Tensor:
    return action if allowed is None else torch.eye(action.shape[1])[((action + 1) * allowed).argmax(1)]


def _copy_of(said: np.ndarray, seen: np.ndarray, changed: np.ndarray) -> slice | None:
    """The features that always equal the message. NaN is a step in which the agent did not act."""
    width = said.shape[-1]
    for start in range(seen.shape[-1] - width + 1):
        follows = ((changed >= start) & (changed < start + width)).any()
        if follows and not (np.abs(seen[..., start : start + width] - said) > 1e-6).any():
            return slice(start, start + width)
    return None
