"""Find the bodies of a particle `world`, and read where they are and what they touch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from marl_stats.worlds.external import readings

# The kinds of round body that take no seat.
DISCS = ("landmark", "obstacle", "body")
_LISTS = (list, tuple)


@dataclass(frozen=True)
class Bodies:
    """What a particle world holds now. `others` are scripted agents, and any further bodies that have a position."""

    agents: Sequence[Any]
    landmarks: Sequence[Any]
    obstacles: Sequence[Any]
    walls: Sequence[Any]
    others: Sequence[Any]
    collaborative: bool

    @classmethod
    def of(cls, world: Any, agents: Sequence[Any]) -> "Bodies":
        landmarks = getattr(world, "landmarks", ())
        lists = [own for own in getattr(world, "__dict__", {}).values() if isinstance(own, _LISTS)]
        obstacles = [body for body in _listed(world, "obstacles") if _is_disc(body)]
        known = set(map(id, (*agents, *landmarks, *obstacles)))
        others = {id(body): body for own in lists for body in own if id(body) not in known and _is_disc(body)}
        walls = [wall for wall in _listed(world, "walls") if hasattr(wall, "endpoints") and hasattr(wall, "axis_pos")]
        collaborative = bool(getattr(world, "collaborative", False))
        return cls(agents, landmarks, obstacles, walls, list(others.values()), collaborative)

    @property
    def by_kind(self) -> dict[str, Sequence[Any]]:
        """The bodies along each of a store's dimensions, without the kinds that are absent."""
        kinds = {"agent": self.agents, "landmark": self.landmarks, "obstacle": self.obstacles}
        return {kind: own for kind, own in (kinds | {"body": self.others, "wall": self.walls}).items() if own}

    def radii(self) -> dict[str, np.ndarray]:
        return {f"{kind}_radius": _radii(own) for kind, own in self.by_kind.items() if kind != "wall"}

    def solid_landmarks(self) -> list[bool]:
        obstacles = set(map(id, self.obstacles))
        return [is_solid(landmark) or id(landmark) in obstacles for landmark in self.landmarks]

    def goals(self) -> dict[str, np.ndarray]:
        return readings.goals_of(self.agents, self.landmarks, [*self.obstacles, *self.others])

    def at_start(self) -> dict[str, np.ndarray]:
        """What is stored once for an episode, by variable name."""
        found = self.goals()
        for kind, own in self.by_kind.items():
            found[f"{kind}_colour"] = np.array([_colour(body) for body in own])
            if kind in DISCS:
                found[f"{kind}_position"] = _positions(own)
        if self.walls:
            found["wall_position"], found["wall_size"] = _boxes(self.walls)
        return found

    def state(self) -> dict[str, np.ndarray]:
        """Where the round bodies are now, and what is on the channel, by variable name."""
        agents = self.agents
        state = {
            "position": _positions(agents),
            "velocity": np.array([agent.state.p_vel for agent in agents]),
            "communication": np.array([agents[seat].state.c for seat in readings.speakers_among(agents)]),
        }
        for kind, own in zip(DISCS, (self.landmarks, self.obstacles, self.others), strict=True):
            if own:
                state[f"{kind}_path"] = _positions(own)
        return state

    def traits(self) -> list[Any]:
        """All that `scene` depends on, in a form that is quick to read and to compare."""
        discs = (*self.agents, *self.landmarks, *self.obstacles, *self.others)
        return [
            (len(self.landmarks), len(self.obstacles)),
            [(id(one), float(getattr(one, "size", 0)), is_solid(one)) for one in discs],
            [(id(readings.named_goal(one, "goal_a")), id(readings.named_goal(one, "goal_b"))) for one in self.agents],
            [(bool(getattr(one, "movable", True)), bool(getattr(one, "silent", True))) for one in self.agents],
            [(*wall.endpoints, wall.axis_pos, wall.width, wall.orient) for wall in self.walls],
        ]

    def scene(self) -> "Scene":
        _, goals = readings.goal_indices(self.agents, [*self.landmarks, *self.obstacles, *self.others])
        walls = _boxes(self.walls) if self.walls else None
        return Scene(self.radii(), dict(self._in_the_way()), walls, goals, self.goals()["assigned_goal"])

    def _in_the_way(self) -> Iterator[tuple[str, list[int]]]:
        """An obstacle counts even if agents pass through it, since scenarios also charge for entering one."""
        obstacles = set(map(id, self.obstacles))
        kinds = {
            "obstacle": dict(enumerate(self.obstacles)),
            "landmark": {
                index: one for index, one in enumerate(self.landmarks) if is_solid(one) and id(one) not in obstacles
            },
            "body": {index: one for index, one in enumerate(self.others) if is_solid(one)},
        }
        return ((kind, list(own)) for kind, own in kinds.items() if own and np.isfinite(_radii([*own.values()])).all())


@dataclass(frozen=True)
class Scene:
    """What holds of a world's bodies while they only move. It keeps no live body."""

    radii: Mapping[str, np.ndarray]  # By coordinate name.
    in_the_way: Mapping[str, Sequence[int]]  # By kind.
    walls: tuple[np.ndarray, np.ndarray] | None
    goals: np.ndarray  # For each agent, an index into all DISCS in turn, or -1.
    assigned_goal: np.ndarray

    def results(self, state: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Each agent's contacts and its distance to its goal, by variable name. States may be stacked."""
        places, radii = state["position"], self.radii["agent_radius"][:, None]
        if places.shape[-1] != 2:  # Not a plane.
            return {}
        found = {"goal_distance": np.full(places.shape[:-1], np.nan)}
        if (self.goals >= 0).any():
            targets = np.concatenate([state[f"{kind}_path"] for kind in DISCS if f"{kind}_path" in state], axis=-2)
            distances = np.linalg.norm(places - targets[..., self.goals, :], axis=-1)
            found["goal_distance"] = np.where(self.goals >= 0, distances, np.nan)
        for kind, indices in self.in_the_way.items():
            gaps = np.linalg.norm(places[..., None, :] - state[f"{kind}_path"][..., None, indices, :], axis=-1)
            found[f"{kind}_contacts"] = (gaps < radii + self.radii[f"{kind}_radius"][indices]).sum(axis=-1)
        if self.walls:
            centres, sizes = self.walls
            gaps = np.linalg.norm((np.abs(places[..., None, :] - centres) - sizes / 2).clip(min=0), axis=-1)
            found["wall_contacts"] = (gaps < radii).sum(axis=-1)
        return found


def is_solid(body: Any) -> bool:
    """Whether other bodies bounce off it."""
    return bool(getattr(body, "collide", False))


def _listed(world: Any, name: str) -> Sequence[Any]:
    found = getattr(world, name, ())
    return found if isinstance(found, _LISTS) else ()


def _attribute(holder: Any, name: str) -> Any:
    """mpe2 keeps some attributes behind properties that raise where they are unset."""
    own = getattr(holder, "__dict__", {})
    return own.get(name, own.get(f"_{name}"))


def _is_disc(body: Any) -> bool:
    position = _attribute(getattr(body, "state", None), "p_pos")
    return position is not None and np.shape(position) == (2,) and np.isscalar(getattr(body, "size", None))


def _positions(bodies: Sequence[Any]) -> np.ndarray:
    return np.array([body.state.p_pos for body in bodies], float)


def _radii(bodies: Sequence[Any]) -> np.ndarray:
    return np.array([float(getattr(body, "size", np.nan)) for body in bodies])


def _colour(body: Any) -> np.ndarray:
    """Scenarios add to colours freely, and their viewers clip the result."""
    colour = np.ravel(_attribute(body, "color"))
    return colour[:3].clip(0, 1).astype(float) if colour.dtype.kind in "fiu" and len(colour) > 2 else np.full(3, np.nan)


def _boxes(walls: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
    """The walls' centres, and their extents in x and y."""
    centres, sizes = [], []
    for wall in walls:
        first, last = wall.endpoints
        order = 1 if wall.orient == "H" else -1
        centres.append([(first + last) / 2, wall.axis_pos][::order])
        sizes.append([abs(last - first), wall.width][::order])
    return np.array(centres, float), np.array(sizes, float)
