"""A batch of an external environment: one copy for each row, and the record of what they did."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from marl_stats.store.schema import EPISODE, PICTURE, Layout, image_name
from marl_stats.worlds.draws import Draws
from marl_stats.worlds.external import readings
from marl_stats.worlds.external.adapter import Adapter, NotMovable, Turn
from marl_stats.worlds.external.body_log import UNRECORDED, BodyLog
from marl_stats.worlds.external.factory import Factory
from marl_stats.worlds.external.own_randomness import OwnRandomness, restoring_generators
from marl_stats.worlds.interface import Batch, ImageSink, Seat, Starts, WorldFailed

CLIPPED = (
    "Actions were outside the environment's bounds. It was given them clipped, and the store holds them unclipped. "
    "Check the range of the policy of"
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
        self._bodies = BodyLog(self._log, layout.coordinates, [seat.name for seat in seats])

    def start(self, pins: Starts | None = None) -> None:
        def start_one(row: int) -> None:
            self._copies.append(copy := self._factory())
            turn = copy.reset(int(self._log["reset_seed"][row]))
            self._take(row, copy.with_bodies_at(pins, turn) if pins else turn, steps=0)

        self._in_each(range(len(self._randomness)), start_one)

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
        controls, acting = [action.numpy() for action in actions], self._acting.T.tolist()
        for seat, own in enumerate(controls):
            self._log_choice(seat, np.flatnonzero(self._acting[seat]), own)
        rows, pictures = np.flatnonzero(self._acting.any(axis=0)), {}

        def step_one(row: int) -> None:
            copy = self._copies[row]
            if self._wants_pictures:
                pictures[row] = copy.picture()
            turn = copy.step({seat: own[row] for seat, own in enumerate(controls) if acting[row][seat]})
            self._take(row, turn, steps=step + 1)
            self._log_result(row, turn)

        self._in_each(rows.tolist(), step_one)
        log["valid"][rows, step], log["length"][rows] = 1, step + 1
        for row, picture in pictures.items():
            if self._images and picture is not None:
                self._images(PICTURE, row, step, picture)
        self._step += 1

    def recorded(self) -> dict[str, np.ndarray]:
        # Our own limit on steps truncates too.
        self._log["truncated"][self._log["terminated"] == 0] = 1
        self.caveats |= self._bodies.caveats
        return self._log

    def close(self) -> None:
        while self._copies:
            self._copies.pop().close()

    def _in_each(self, rows: Iterable[int], work: Callable[[int], None]) -> None:
        """Run the environment's own code in these rows, each under its own global generators."""
        with restoring_generators():
            for row in rows:
                self._randomness[row].install()
                try:
                    work(row)
                except (WorldFailed, NotMovable):
                    raise
                except Exception as error:
                    raise WorldFailed(row, f"raised {type(error).__name__} ({error})") from error
                self._randomness[row].keep()

    def _take(self, row: int, turn: Turn, steps: int) -> None:
        """Hold a turn's observations for the policies, and as the final ones until there are later ones."""
        self._lost_life[row] = turn.lost_life
        for seat in range(len(self._seats)):
            self._acting[seat, row] = seat in turn.acting
        for seat, seen in turn.observations.items():
            self._seen[seat][row] = shaped = seen.reshape(self._seats[seat].observation_shape)
            if self._seats[seat].feature_names:
                self._log["final_observation"][row, seat, : seen.size] = shaped
            # A mask holds only for the observation that it came with.
            if seat in self._allowed:
                self._allowed[seat][row] = True
        for seat, mask in turn.allowed.items():
            if seat not in self._allowed:
                self._allowed[seat] = np.ones((len(self._randomness), mask.size), bool)
            self._allowed[seat][row] = mask if mask.any() else True
        if "position" in self._log:
            self._bodies.add(row, steps, self._copies[row].bodies())
            if steps == self._steps or not turn.acting:
                self._bodies.end(row, steps)

    def _log_choice(self, seat: int, rows: np.ndarray, controls: np.ndarray) -> None:
        """Log what a seat saw and does, in the rows where it is to act."""
        name, seen = self._seats[seat].name, self._seen[seat]
        self._log["action"][rows, self._step, seat, : controls.shape[1]] = controls[rows]
        if self._copies[0].clips(seat, controls[rows]):
            self.caveats |= {(CLIPPED, name)}
        if self._seats[seat].feature_names:
            self._log["observation"][rows, self._step, seat, : seen.shape[1]] = seen[rows]
        elif self._images and seat in self._image_scales:
            for row in rows.tolist():
                image = (seen[row] * self._image_scales[seat]).round()
                if image.min() < 0 or image.max() > 255:
                    raise WorldFailed(row, "gave an image outside the range that its first episodes had")
                self._images(image_name(name), row, self._step, image.astype(np.uint8))

    def _log_result(self, row: int, turn: Turn) -> None:
        log, step = self._log, self._step
        for seat in turn.terminated:
            log["terminated"][row, seat] = 1
        for seat in turn.truncated:
            log["truncated"][row, seat] = 1
        for seat, reward in turn.rewards.items():
            if not math.isfinite(reward):
                raise WorldFailed(row, f"paid {self._seats[seat].name} {reward}")
            log["reward"][row, step, seat] = reward
        for seat, info in turn.infos.items():
            for name, values in readings.info_values(info):
                room = log[name][row, step, seat : seat + 1].reshape(-1) if name in log else np.empty(0)
                if len(values) > len(room):
                    self.caveats |= {(UNRECORDED, name)}
                else:
                    room[: len(values)] = values
