"""Record the bodies of a particle `world`, in many episodes side by side.

A step only notes where they are. Contacts and distances are worked out for many steps at once, and anew wherever a
scenario resizes or replaces a body or changes a goal.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from marl_stats.store.schema import CONTACTS
from marl_stats.worlds.external.bodies import DISCS, Bodies, Scene
from marl_stats.worlds.interface import Caveat

UNRECORDED = "Not stored, since they were absent or smaller in the environment's trial episodes"
CHANGED = (
    "Some bodies were not as in the environment's trial episodes. Pictures, and metrics that are worked out from "
    "radii or landmarks, do not follow that. What changed"
)
NEW_GOAL = (
    "A goal changed within an episode. Distances follow that, but pictures and the signalling measures take the first "
    "goal. It changed for"
)
_MOST_STATES = 256
_BEFORE_A_STEP = ("position", "velocity", "communication", *(f"{kind}_path" for kind in DISCS))


@dataclass
class _Stretch:
    """Consecutive states of one episode in one scene. `first` is the number of steps before the first of them."""

    bodies: Bodies  # Held so that no new body can take the id of one in `traits`.
    traits: list[Any]
    scene: Scene
    first: int
    states: list[dict[str, np.ndarray]] = field(default_factory=list)


class BodyLog:
    """Fills the variables of bodies in a batch's `log`, whose arrays have a row for each episode."""

    def __init__(self, log: dict[str, np.ndarray], coordinates: Mapping[str, Any], agents: Sequence[str]) -> None:
        self._log, self._coordinates, self._agents = log, coordinates, agents
        self._open: dict[int, _Stretch] = {}
        self.caveats: set[Caveat] = set()

    def add(self, row: int, steps: int, bodies: Bodies | None) -> None:
        """Note an episode's bodies after this many steps."""
        stretch, traits = self._open.get(row), bodies.traits() if bodies else []
        if stretch and (traits != stretch.traits or len(stretch.states) == _MOST_STATES):
            self.flush(row)
        if not bodies:
            return
        if steps == 0:
            for name, values in bodies.at_start().items():
                self._put(name, (row,), values)
        if row not in self._open:
            self._open[row] = _Stretch(bodies, traits, bodies.scene(), steps)
        self._open[row].states.append(bodies.state())

    def flush(self, row: int) -> None:
        """Write what has been noted of an episode."""
        if not (stretch := self._open.pop(row, None)):
            return
        first, count = stretch.first, len(stretch.states)
        states = {name: np.array([state[name] for state in stretch.states]) for name in stretch.states[0]}
        playable = min(count, self._log["valid"].shape[1] - first)
        for name, values in states.items():
            self._put(name, (row, slice(first, first + playable)), values[:playable])
        # The first state of an episode is the result of no step.
        after = {name: values[1:] if first == 0 else values for name, values in states.items()}
        if len(after["position"]):
            self._put_results(row, slice(max(first - 1, 0), first + count - 1), stretch.scene, after)

    def end(self, row: int, length: int) -> None:
        """Write the rest of an episode. Its last state is the final one, and comes before no step."""
        self.flush(row)
        for name in self._log.keys() & _BEFORE_A_STEP:
            self._log[name][row, length : length + 1] = np.nan

    def _put_results(self, row: int, steps: slice, scene: Scene, states: dict[str, np.ndarray]) -> None:
        log, results = self._log, scene.results(states)
        for name in CONTACTS:
            if name in results and name not in log:
                self.caveats.add((UNRECORDED, name))
            # An episode without bodies of some kind has no contact with them.
            if name in log and name not in results:
                log[name][row, steps] = 0
        for name, values in results.items():
            self._put(name, (row, steps), values)
        for name, values in (states | results).items():
            self._put(f"final_{name}", (row,), values[-1])
        self.caveats.update((CHANGED, name) for name in self._changes(row, scene, states))
        if "assigned_goal" in log:
            changed = np.flatnonzero(scene.assigned_goal != log["assigned_goal"][row])
            self.caveats.update((NEW_GOAL, self._agents[seat]) for seat in changed.tolist())
        if "message" in log:
            said = states["communication"]
            log["message"][row, steps] = np.where(said.any(axis=-1), said.argmax(axis=-1), -1)

    def _put(self, name: str, index: tuple[int] | tuple[int, slice], values: np.ndarray) -> None:
        """Store values for as many bodies as there is room for. With a slice of steps, those are their first axis."""
        if name not in self._log:
            return
        axis = len(index) - 1
        room, values = self._log[name][index].swapaxes(0, axis), values.swapaxes(0, axis)
        if len(values) > len(room):
            self.caveats.add((UNRECORDED, f"some of {name}"))
        room[: len(values)] = values[: len(room)]

    def _changes(self, row: int, scene: Scene, states: Mapping[str, np.ndarray]) -> Iterator[str]:
        """What the store takes to be fixed, and is not."""
        for name, radii in scene.radii.items():
            stored = np.asarray(self._coordinates.get(name, ()))[: len(radii)]
            if not np.array_equal(radii, stored, equal_nan=True):
                yield name
        for kind in DISCS:
            path, start = f"{kind}_path", f"{kind}_position"
            if path in states and start in self._log and path not in self._log:
                stored = self._log[start][row, : states[path].shape[1]]
                if stored.shape != states[path].shape[1:] or (states[path].astype(stored.dtype) != stored).any():
                    yield start
