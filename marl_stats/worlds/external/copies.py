"""A batch of an external environment: one copy for each row, and the record of what they did."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from marl_stats.store.schema import CONTACTS, EPISODE, PICTURE, Layout, image_name
from marl_stats.worlds.draws import Draws
from marl_stats.worlds.external import readings
from marl_stats.worlds.external.adapter import Adapter, NotMovable, OwnRandomness, Turn
from marl_stats.worlds.external.bodies import DISCS, Bodies
from marl_stats.worlds.external.factory import Factory
from marl_stats.worlds.interface import Batch, ImageSink, Seat, Starts, WorldFailed

UNRECORDED = "Not stored, since they were absent or smaller in the environment's trial episodes"
CLIPPED = (
    "Actions were outside the environment's bounds. It was given them clipped, and the store holds them unclipped. "
    "Check the range of the policy of"
)
CHANGED = (
    "Some bodies were not as in the environment's trial episodes. Pictures, and metrics that are worked out from "
    "radii or landmarks, do not follow that. What changed"
)
NEW_GOAL = (
    "A goal changed within an episode. Distances follow that, but pictures and the signalling measures take the first "
    "goal. It changed for"
)


class Copies(Batch):
    """A batch that steps one copy of an external environment for each row, and records what they do."""

    def __init__(
        self,
        factory: Factory,
        seats: Sequence[Seat],
        layout: Layout,
        draws: Draws,
        image_scales: Mapping[int, float],
        images: ImageSink | None,
    ) -> None:
        self._factory, self._seats, self._image_scales, self._images = factory, seats, image_scales, images
        self._steps, self._step = len(layout.coordinates["step"]), 0
        self._coordinates = layout.coordinates
        self._log: dict[str, np.ndarray] = {}
        for variable in layout.variables:
            if not variable.is_image:
                shape = (draws.rows, *layout.shape(variable.dims[len(EPISODE) :]))
                self._log[variable.name] = np.full(shape, variable.fill_value, variable.dtype)
        for name in ("valid", "length", "terminated", "truncated"):
            self._log[name][...] = 0
        self._log["reset_seed"][...] = draws.uniform("reset", 1)[:, 0] * 2**31
        self._seen = [np.zeros((draws.rows, *seat.observation_shape), np.float32) for seat in seats]
        self._acting = np.zeros((len(seats), draws.rows), bool)
        self._lost_life = np.zeros(draws.rows, bool)
        self._wants_pictures = any(variable.name == PICTURE for variable in layout.variables)
        self._allowed: dict[int, np.ndarray] = {}
        self._randomness = [OwnRandomness(int(seed)) for seed in self._log["reset_seed"]]
        self._copies: list[Adapter] = []

    def start(self, pins: Starts | None = None) -> None:
        for row, seed in enumerate(self._log["reset_seed"].tolist()):
            with self._guarded(row):
                self._copies.append(self._factory())
                turn = self._copies[row].reset(seed)
                self._take(row, self._copies[row].with_bodies_at(pins, turn) if pins else turn)
                if bodies := self._copies[row].bodies():
                    self._put(row, bodies.at_start())

    @property
    def finished(self) -> bool:
        return self._step >= self._steps or not self._acting.any()

    def observe(self) -> list[Tensor]:
        return [torch.from_numpy(seen) for seen in self._seen]

    def acting(self, seat: int) -> Tensor:
        return torch.from_numpy(self._acting[seat])

    def allowed(self, seat: int) -> Tensor | None:
        return torch.from_numpy(self._allowed[seat]) if seat in self._allowed else None

    def lost_life(self) -> Tensor | None:
        return torch.from_numpy(self._lost_life) if self._lost_life.any() else None

    def restart_stack(self, rows: Tensor, padding: str) -> None:
        for row in rows.tolist():
            if (stack := self._copies[row].restarted_stack(padding)) is not None:
                self._seen[0][row] = stack

    def step(self, actions: Sequence[Tensor]) -> None:
        log, step = self._log, self._step
        controls = [action.numpy() for action in actions]
        for row in np.flatnonzero(self._acting.any(axis=0)).tolist():
            sent = {seat: controls[seat][row] for seat in np.flatnonzero(self._acting[:, row]).tolist()}
            for seat, action in sent.items():
                log["action"][row, step, seat, : len(action)] = action
                self._log_observation(row, seat)
                if self._copies[row].clips(seat, action):
                    self.caveats |= {(CLIPPED, self._seats[seat].name)}
            with self._guarded(row):
                if bodies := self._copies[row].bodies():
                    self._put((row, step), bodies.state())
                picture = self._copies[row].picture() if self._wants_pictures else None
                turn = self._copies[row].step(sent)
                self._take(row, turn)
                self._log_result(row, turn)
            if self._images and picture is not None:
                self._images(PICTURE, row, step, picture)
        self._step += 1

    def recorded(self) -> dict[str, np.ndarray]:
        # Our own limit on steps truncates too.
        self._log["truncated"][self._log["terminated"] == 0] = 1
        return self._log

    def close(self) -> None:
        while self._copies:
            self._copies.pop().close()

    @contextmanager
    def _guarded(self, row: int) -> Iterator[None]:
        try:
            with self._randomness[row].active():
                yield
        except (WorldFailed, NotMovable):
            raise
        except Exception as error:
            raise WorldFailed(row, f"raised {type(error).__name__} ({error})") from error

    def _put(self, index: int | tuple[int, int], values: Mapping[str, np.ndarray]) -> None:
        for name, value in values.items():
            if name not in self._log:
                continue
            room = self._log[name][index]
            if len(value) > len(room):
                self.caveats |= {(UNRECORDED, f"some of {name}")}
            room[: len(value)] = value[: len(room)]

    def _take(self, row: int, turn: Turn) -> None:
        """Hold a turn's observations for the policies, and as the final ones until there are later ones."""
        self._acting[:, row], self._lost_life[row] = False, turn.lost_life
        self._acting[list(turn.acting), row] = True
        for seat, seen in turn.observations.items():
            self._seen[seat][row] = seen.reshape(self._seats[seat].observation_shape)
            if self._seats[seat].feature_names:
                self._log["final_observation"][row, seat, : seen.size] = seen.ravel()
            # A mask holds only for the observation that it came with.
            if seat in self._allowed:
                self._allowed[seat][row] = True
        for seat, mask in turn.allowed.items():
            allowed = self._allowed.setdefault(seat, np.ones((len(self._randomness), mask.size), bool))
            allowed[row] = mask if mask.any() else True

    def _log_observation(self, row: int, seat: int) -> None:
        seen = self._seen[seat][row]
        if self._seats[seat].feature_names:
            self._log["observation"][row, self._step, seat, : len(seen)] = seen
        elif self._images and seat in self._image_scales:
            image = (seen * self._image_scales[seat]).round()
            if image.min() < 0 or image.max() > 255:
                raise WorldFailed(row, "gave an image outside the range that its first episodes had")
            self._images(image_name(self._seats[seat].name), row, self._step, image.astype(np.uint8))

    def _log_result(self, row: int, turn: Turn) -> None:
        log, step = self._log, self._step
        log["valid"][row, step], log["length"][row] = 1, step + 1
        log["terminated"][row, list(turn.terminated)] = 1
        log["truncated"][row, list(turn.truncated)] = 1
        for seat, reward in turn.rewards.items():
            if not np.isfinite(reward):
                raise WorldFailed(row, f"paid {self._seats[seat].name} {reward}")
            log["reward"][row, step, seat] = reward
        for seat, info in turn.infos.items():
            for name, values in readings.info_values(info):
                room = log[name][row, step, seat : seat + 1].reshape(-1) if name in log else np.empty(0)
                if len(values) > len(room):
                    self.caveats |= {(UNRECORDED, name)}
                else:
                    room[: len(values)] = values
        if bodies := self._copies[row].bodies():
            state, results = bodies.state(), bodies.results()
            # An episode without bodies of some kind has no contact with them.
            none = {name: np.zeros(len(self._seats)) for name in CONTACTS if name in log}
            self._put((row, step), none | results)
            self._put(row, {f"final_{name}": values for name, values in (state | results).items()})
            self.caveats |= {(UNRECORDED, name) for name in CONTACTS if name in results and name not in log}
            self.caveats |= {(CHANGED, name) for name in self._changes(row, bodies, state)}
            if "assigned_goal" in log:
                changed = np.flatnonzero(bodies.goals()["assigned_goal"] != log["assigned_goal"][row])
                self.caveats |= {(NEW_GOAL, self._seats[seat].name) for seat in changed.tolist()}
            if "message" in log:
                said = state["communication"]
                log["message"][row, step] = np.where(said.any(axis=1), said.argmax(axis=1), -1)

    def _changes(self, row: int, bodies: Bodies, state: Mapping[str, np.ndarray]) -> Iterator[str]:
        """What the store takes to be fixed, and is not."""
        for name, radii in bodies.radii().items():
            stored = np.asarray(self._coordinates.get(name, ()))[: len(radii)]
            if not np.array_equal(radii, stored, equal_nan=True):
                yield name
        for kind in DISCS:
            path, start = f"{kind}_path", f"{kind}_position"
            if path in state and start in self._log and path not in self._log:
                stored = self._log[start][row, : len(state[path])]
                if not np.array_equal(state[path].astype(stored.dtype), stored):
                    yield start
