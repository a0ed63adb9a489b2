"""One lineup's episode as bodies that move, and as words for each step. Figures, videos and reports all draw these."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import xarray as xr
from toolz import unique

from marl_stats.report.palette import colour_of

# A name such as "#0072B2", or red, green and blue from 0 to 1.
Colour = str | tuple[float, ...]
AGENT, LANDMARK = "agent", "landmark"
# The bodies that are neither agents nor landmarks, with their usual colours.
SCENERY = {"obstacle": "#8a8a8a", "wall": "#555555", "body": "#c9a66b"}
_GROUND = {"forest": "#cfe8d5", "food": "#6b5b2a", "obstacle": SCENERY["obstacle"]}
# For any other kinds of landmark, in the order in which they come. They are duller than the agents.
_PLAIN_LANDMARKS = ("#666666", "#b08968", "#9d8fbf", "#7f9c96", "#b5b56a")
_MARGIN = 0.15


@dataclass(frozen=True)
class Body:
    """A disc or a box. Its arrays run over the steps, and their last entry holds for all later ones."""

    kind: str
    name: str  # In a legend.
    colour: Colour
    size: tuple[float, ...]  # A disc's radius, or a box's length and width.
    path: np.ndarray
    angles: np.ndarray
    visible: np.ndarray
    # An agent's seat has a colour, whatever its body's. A goal has that of the agent that seeks it.
    seat_colour: str | None = None
    can_move: bool = False
    seat: int | None = None

    @property
    def layer(self) -> int:
        """Higher ones are drawn on top. A small landmark stays visible under an agent that has reached it."""
        if self.kind == LANDMARK:
            return 4 if len(self.size) == 1 and self.size[0] < 0.1 else 1
        return 3 if self.kind == AGENT else 2

    @property
    def is_still(self) -> bool:
        return len(self.path) == 1


def at_step(values: np.ndarray, step: int | np.ndarray) -> np.ndarray:
    """One of a body's arrays at a step, or at several."""
    return values[np.minimum(step, len(values) - 1)]


class Scene:
    """`values` holds the variables and coordinates of one lineup on one start."""

    def __init__(self, values: Mapping[str, np.ndarray]) -> None:
        self._values = values
        self._length = int(values["length"]) if "length" in values else len(values["position"])

    @property
    def last_step(self) -> int:
        """A stored final position adds the state after the last step."""
        return self._length - ("final_position" not in self._values)

    @cached_property
    def bodies(self) -> list[Body]:
        """The scenery, the landmarks and then the agents."""
        return [*self._scenery(), *self._landmarks(), *self._agents()]

    @property
    def bounds(self) -> np.ndarray:
        """The left, bottom, right and top of a box that holds every place, and the square of the starts."""
        places = np.concatenate([[[-1.0, -1.0], [1.0, 1.0]], *(body.path for body in self.bodies)])
        places = places[np.isfinite(places).all(axis=1)]
        return np.concatenate([places.min(axis=0) - _MARGIN, places.max(axis=0) + _MARGIN])

    def caption(self, step: int) -> str:
        """The step, the returns so far, and the messages that are chosen in this state."""
        step = min(step, self.last_step)
        lines = [", ".join([f"step {step}", *(f"{name} {own[step]:z.1f}" for name, own in self._returns.items())])]
        if "message" in self._values:
            symbols = self._values["message"][min(step, self._length - 1)].tolist()
            for name, symbol in zip(self._values["speaker"], symbols, strict=True):
                lines.append(f"{name} says {int(symbol) if symbol >= 0 else 'nothing'}")
        return "\n".join(lines)

    @cached_property
    def _returns(self) -> dict[str, list[float]]:
        """What each side's agents have earned on average, before each step."""
        if "reward" not in self._values:
            return {}
        earned, sides = np.nancumsum(self._values["reward"], axis=0, dtype=float), self._values["side"]
        names = dict.fromkeys(sides.tolist())
        return {
            side if len(names) > 1 else "return": [0.0, *earned[:, sides == side].mean(axis=1).tolist()]
            for side in names
        }

    def _scenery(self) -> Iterator[Body]:
        for kind, usual in SCENERY.items():
            for index in range(len(self._values.get(f"{kind}_position", ()))):
                yield self._body(kind, index, kind, usual)

    def _landmarks(self) -> Iterator[Body]:
        if "landmark_position" not in self._values:
            return
        names, plain = [name.partition("_")[0] for name in self._values[LANDMARK]], itertools.cycle(_PLAIN_LANDMARKS)
        colours = {name: _GROUND.get(name) or next(plain) for name in dict.fromkeys(names)}
        for index, name in enumerate(names):
            body = self._body(LANDMARK, index, name, colours[name])
            if len(seekers := np.flatnonzero(self._values.get("goal", np.empty(0)) == index)):
                body = replace(body, seat_colour=colour_of(seekers[0]) if len(seekers) == 1 else "#000000")
            yield body

    def _agents(self) -> Iterator[Body]:
        paths = self._values["position"][: self._length]
        if "final_position" in self._values:
            paths = np.concatenate([paths, self._values["final_position"][None]])
        for seat, name in enumerate(self._values[AGENT].tolist()):
            colour, size = self._colour(AGENT, seat, colour_of(seat)), self._size(AGENT, seat)
            angles, can_move = self._over_steps("rotation", seat, 0.0), bool(self._values["movable"][seat])
            yield Body(AGENT, name, colour, size, paths[:, seat], angles, np.ones(1), colour_of(seat), can_move, seat)

    def _body(self, kind: str, index: int, name: str, usual_colour: str) -> Body:
        return Body(
            kind,
            name,
            self._colour(kind, index, usual_colour),
            self._size(kind, index),
            self._over_steps(f"{kind}_path", index, self._values[f"{kind}_position"][index]),
            self._over_steps(f"{kind}_rotation", index, 0.0),
            self._over_steps(f"{kind}_visible", index, 1.0),
        )

    def _over_steps(self, variable: str, index: int, usual: float | np.ndarray) -> np.ndarray:
        return self._values[variable][: self._length, index] if variable in self._values else np.array([usual])

    def _colour(self, kind: str, index: int, usual: str) -> Colour:
        """The colour that the scenario gave a body, or else the usual one."""
        if f"{kind}_colour" not in self._values or np.isnan(own := self._values[f"{kind}_colour"][index]).any():
            return usual
        return tuple(own.tolist())

    def _size(self, kind: str, index: int) -> tuple[float, ...]:
        if kind == "wall":
            return tuple(self._values["wall_size"][index].tolist())
        radius = float(self._values[f"{kind}_radius"][index])
        if f"{kind}_length" in self._values and np.isnan(radius):
            return float(self._values[f"{kind}_length"][index]), float(self._values[f"{kind}_width"][index])
        return (radius,)


def scenes_of(picked: xr.Dataset) -> list[Scene]:
    """A scene for each lineup of one start that is in memory."""
    variables = picked.transpose("lineup", "step", ..., "xy", missing_dims="ignore").variables
    shared = {str(name): one.values for name, one in variables.items() if "lineup" not in one.dims}
    own = {str(name): one.values for name, one in variables.items() if "lineup" in one.dims}
    rows = range(picked.sizes["lineup"])
    return [Scene(shared | {name: values[row] for name, values in own.items()}) for row in rows]


def legend_of(scenes: Sequence[Scene]) -> list[Body]:
    """A body for each entry of a legend: the agents, and then the first of each other name."""
    in_order = sorted(scenes[0].bodies, key=lambda body: (body.kind != AGENT, body.kind != LANDMARK))
    return list(unique(in_order, key=lambda body: (body.kind, body.name)))
