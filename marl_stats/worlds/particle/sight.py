"""mpe2's limits on what an agent sees: only its nearest neighbours, or only those within a radius."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from marl_stats.worlds.particle import features
from marl_stats.worlds.particle.features import Features
from marl_stats.worlds.particle.scenario import Scenario
from marl_stats.worlds.particle.settings import edit
from marl_stats.worlds.particle.state import State, squared_length

Reading = Callable[[State], Tensor]


@dataclass(frozen=True)
class View:
    """An observation's slots for one kind of body. A slot in which no body is seen holds zeros."""

    slots: tuple[str, ...]
    # Whether the slots go from near to far, where otherwise each body has its own.
    is_by_distance: bool
    offset: Reading  # body, xy, episode
    shown: Reading  # slot, episode: a body's index, or the number of bodies for none

    def of(self, endings: Sequence[str], values: Reading) -> Features:
        """What the slots show of a value (body, ending, episode) that each body has."""

        def read(state: State) -> Tensor:
            shown = self.shown(state)
            own = values(state).expand(-1, -1, shown.shape[-1])
            with_empty = torch.cat([own, own.new_zeros(1, *own.shape[1:])])
            return with_empty.gather(0, shown[:, None].expand(-1, len(endings), -1)).flatten(0, 1)

        return Features(tuple(f"{slot}_{ending}" for slot in self.slots for ending in endings), read)

    def offsets(self) -> Features:
        """Where the bodies are, seen from the agent."""
        return self.of(("offset_x", "offset_y"), self.offset)

    def table(self, endings: Sequence[str], rows: Sequence[Sequence[float]]) -> Features:
        """Numbers that each body always has, such as its colour."""
        values = torch.tensor(rows).view(len(rows), len(endings), 1)
        return self.of(endings, lambda state: values)


@dataclass(frozen=True)
class LimitedSight(Scenario):
    """A scenario that takes mpe2's settings for partial observability."""

    num_agent_neighbors: int | None = edit(None, int, low=1)
    num_landmark_neighbors: int | None = edit(None, int, low=1)
    radius: float | None = edit(None, float, low=0.001)
    knn_mode: str = edit("compact", str, choices=("compact", "masked"))

    @classmethod
    def teams_of(cls, agents: int) -> Iterator[dict[str, int]]:
        """The counts with which mpe2 makes this many agents."""
        yield {}

    @property
    def hides_counts(self) -> bool:
        """Whether the observations' widths no longer follow from the counts alone."""
        return self.knn_mode == "compact" and any((self.num_agent_neighbors, self.num_landmark_neighbors, self.radius))

    def landmark_view(self, seat: int) -> View | None:
        """The landmarks that a seat sees, or None where it sees them all."""
        names = [landmark.name for landmark in self.landmarks]
        return self._view(
            "landmark", names, self.num_landmark_neighbors, lambda state: state.landmark_position - state.position[seat]
        )

    def agent_view(self, seat: int, visible: Reading | None = None) -> View | None:
        """The same for the other agents. Only those that are `visible` (other, episode) count."""
        agents = self.agents
        others = features.others(seat, agents)
        names = [agents[other].name for other in others]
        return self._view(
            "agent", names, self.num_agent_neighbors, lambda now: now.position[others] - now.position[seat], visible
        )

    def seen_landmarks(self, seat: int) -> Features:
        """The offsets of the landmarks in sight."""
        view = self.landmark_view(seat)
        return view.offsets() if view else features.landmark_offsets(seat, self.landmarks)

    def seen_agents(self, seat: int) -> Features:
        """The offsets of the other agents in sight."""
        view = self.agent_view(seat)
        return view.offsets() if view else features.agent_offsets(seat, self.agents)

    def seen_prey_velocities(self, seat: int, view: View | None) -> Features:
        """The velocities of the good agents in sight. Slots by distance hold zeros for an adversary."""
        agents = self.agents
        if view is None:
            return features.prey_velocities(seat, agents)
        others = features.others(seat, agents)
        is_prey = torch.tensor([agents[other].side == "good" for other in others])
        every = view.of(("velocity_x", "velocity_y"), lambda state: state.velocity[others] * is_prey[:, None, None])
        if view.is_by_distance:
            return every
        kept = is_prey.repeat_interleave(2)
        return Features(features.prey_velocities(seat, agents).names, lambda state: every.read(state)[kept])

    def _view(
        self, noun: str, names: Sequence[str], most: int | None, offset: Reading, visible: Reading | None = None
    ) -> View | None:
        if most is None and self.radius is None:
            return None
        count, is_by_distance = len(names), self.knn_mode == "compact"
        most = count if most is None else most

        def shown(state: State) -> Tensor:
            distance = squared_length(offset(state), 1).sqrt_()
            if self.radius is not None:
                distance[distance > self.radius] = torch.inf
            if visible:
                distance[~visible(state)] = torch.inf
            ordered, order = distance.sort(dim=0, stable=True)
            nearest = torch.where(ordered.isinf(), count, order)[:most]
            if is_by_distance:
                return torch.cat([nearest, nearest.new_full((most - len(nearest), nearest.shape[1]), count)])
            own_slots = nearest.new_full((count + 1, nearest.shape[1]), count)
            return own_slots.scatter_(0, nearest, nearest)[:count]

        slots = features.symbol_names(f"nearest_{noun}", most) if is_by_distance else tuple(names)
        return View(slots, is_by_distance, offset, shown)
