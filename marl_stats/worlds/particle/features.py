"""The parts that observations are made of. Each carries its names, so labels cannot drift from values."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from marl_stats.worlds.particle.state import Agent, Landmark, State

RGB = ("red", "green", "blue")


@dataclass(frozen=True)
class Features:
    """A part of an observation: the names of its numbers, and how to read them from a state."""

    names: tuple[str, ...]
    read: Callable[[State], Tensor]  # feature, episode; or feature, 1 for constants
    speaker: int | None = None
    # For points that are seen in a random order: how to read them in their own.
    unshuffled: Callable[[State], Tensor] | None = None


def _xy_names(stems: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"{stem}_{axis}" for stem in stems for axis in "xy")


def symbol_names(stem: str, symbols: int) -> tuple[str, ...]:
    """Numbered names, one for each symbol."""
    return tuple(f"{stem}_{symbol}" for symbol in range(symbols))


def colour_names(stem: str) -> tuple[str, ...]:
    """The names of a colour's red, green and blue."""
    return tuple(f"{stem}_{channel}" for channel in RGB)


def own_velocity(seat: int) -> Features:
    """The agent's own velocity."""
    return Features(_xy_names(["velocity"]), lambda state: state.velocity[seat])


def own_position(seat: int) -> Features:
    """The agent's own position."""
    return Features(_xy_names(["position"]), lambda state: state.position[seat])


def landmark_offsets(seat: int, landmarks: Sequence[Landmark]) -> Features:
    """Where each landmark is, seen from the agent."""
    names = _xy_names(f"{landmark.name}_offset" for landmark in landmarks)
    return Features(names, lambda state: (state.landmark_position - state.position[seat]).flatten(0, 1))


def obstacle_offsets(seat: int, obstacles: Sequence[Landmark]) -> Features:
    """Where each obstacle is, seen from the agent."""
    names = _xy_names(f"{obstacle.name}_offset" for obstacle in obstacles)
    return Features(names, lambda state: (state.obstacle_position - state.position[seat]).flatten(0, 1))


def shuffled(points: Features, stem: str) -> Features:
    """Pairs of x and y in a new random order at every step. Parts with the same `stem` share that order."""
    count = len(points.names) // 2

    def read(state: State) -> Tensor:
        order = state.random.permutation(stem, count)[:, None].expand(-1, 2, -1)
        return points.read(state).unflatten(0, (count, 2)).expand_as(order).gather(0, order).flatten(0, 1)

    return Features(_xy_names(symbol_names(stem, count)), read, unshuffled=points.read)


def goal_offset(seat: int) -> Features:
    """Where the agent's goal is, seen from the agent."""
    names = _xy_names(["goal_offset"])
    return Features(names, lambda state: state.landmark_at(state.assigned_goal[seat]) - state.position[seat])


def others(seat: int, agents: Sequence[Agent], side: str | None = None) -> list[int]:
    """The other seats, or the other seats of one side."""
    return [index for index, agent in enumerate(agents) if index != seat and side in (None, agent.side)]


def agent_offsets(seat: int, agents: Sequence[Agent]) -> Features:
    """Where each other agent is, seen from the agent."""
    seen = others(seat, agents)
    index = torch.tensor(seen, dtype=torch.long)
    names = _xy_names(f"{agents[other].name}_offset" for other in seen)
    return Features(names, lambda state: state.position.index_select(0, index).sub_(state.position[seat]).flatten(0, 1))


def prey_velocities(seat: int, agents: Sequence[Agent]) -> Features:
    """The velocity of each good agent, other than this one."""
    seen = others(seat, agents, "good")
    index = torch.tensor(seen, dtype=torch.long)
    names = _xy_names(f"{agents[other].name}_velocity" for other in seen)
    return Features(names, lambda state: state.velocity.index_select(0, index).flatten(0, 1))


def heard(speaker: int, name: str, symbols: int) -> Features:
    """The channel of a speaker, counted among the speakers."""
    return Features(symbol_names(f"{name}_symbol", symbols), lambda state: state.communication[speaker], speaker)


def constant(names: Sequence[str], values: Sequence[float]) -> Features:
    """Numbers that are the same in every state."""
    column = torch.tensor(values)[:, None]
    return Features(tuple(names), lambda state: column)


def looked_up(names: Sequence[str], table: Sequence[Sequence[float]], row: Callable[[State], Tensor]) -> Features:
    """A row of a table that differs by episode, such as the goal's colour."""
    columns = torch.tensor(table).T.contiguous()
    return Features(tuple(names), lambda state: columns.index_select(1, row(state)))


def goal_colour(seat: int, colours: Sequence[Sequence[float]]) -> Features:
    """The colour of the landmark that is assigned to a seat, given each landmark's colour."""
    return looked_up(colour_names("goal"), colours, lambda state: state.assigned_goal[seat])


def highlighted(size: int, high: float, low: float) -> list[list[float]]:
    """A square table with `high` on the diagonal, which is how the scenarios colour their landmarks."""
    return [[high if row == column else low for column in range(size)] for row in range(size)]
