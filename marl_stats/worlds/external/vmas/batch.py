"""A batch of VMAS episodes, and the record of what they did."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from marl_stats.store.schema import EPISODE, STEP, Layout
from marl_stats.worlds.draws import Draws
from marl_stats.worlds.external.body_log import UNRECORDED
from marl_stats.worlds.external.copies import CLIPPED
from marl_stats.worlds.external.vmas.maker import Maker
from marl_stats.worlds.external.vmas.readings import Reading
from marl_stats.worlds.external.vmas.simulation import Method, Simulation
from marl_stats.worlds.interface import Batch, Seat, WorldFailed

_ENTANGLED = (
    "Episodes are not independent and intervals may be too narrow, since a scenario drew random numbers that were "
    "not each episode's own. Draw with torch, and make the worlds the first axis of each draw, in"
)
_STATE = ("position", "velocity", "rotation", "communication", "landmark_path", "landmark_rotation", "landmark_visible")


class VmasBatch(Batch):
    """Episodes side by side. VMAS steps a world on after it is done, so what follows an episode's end is blanked."""

    def __init__(self, maker: Maker, method: Method, seats: Sequence[Seat], layout: Layout, draws: Draws) -> None:
        self._name, self._seats = maker.name, seats
        self._steps, self._step = len(layout.coordinates["step"]), 0
        self._running = np.ones(draws.rows, bool)
        self._log: dict[str, np.ndarray] = {}
        for variable in layout.variables:
            shape = (draws.rows, *layout.shape(variable.dims[len(EPISODE) :]))
            self._log[variable.name] = np.full(shape, variable.fill_value, variable.dtype)
        self._by_step = [variable for variable in layout.variables if variable.dims[: len(STEP)] == STEP]
        with self._guarded():
            self._simulation = Simulation(maker, method, draws)

    @property
    def finished(self) -> bool:
        return not self._running.any()

    def observe(self) -> list[Tensor]:
        return [self._simulation.reading[f"observation/{seat}"] for seat in range(len(self._seats))]

    def replace_observation(self, seat: int, seen: Tensor) -> Tensor:
        # The scenario may still hold the tensor that it gave.
        self._simulation.reading[f"observation/{seat}"] = seen
        return seen

    def acting(self, seat: int) -> Tensor | None:
        return None if self._running.all() else torch.from_numpy(self._running)

    def step(self, actions: Sequence[Tensor]) -> None:
        self._log_state(self._simulation.reading, actions)
        native = [self._native(seat, action) for seat, action in zip(self._seats, actions, strict=True)]
        with self._guarded():
            self._simulation.step(native, self._running)
        reading = self._simulation.reading
        self._log_results(reading)
        self._step += 1
        ending = self._running & (reading["done"].numpy() | (self._step == self._steps))
        if ending.any():
            self._log_end(reading, ending)
            self._running = self._running & ~ending

    def recorded(self) -> dict[str, np.ndarray]:
        log = self._log
        played = np.arange(self._steps) < log["length"][:, None]
        for variable in self._by_step:
            log[variable.name][~played] = variable.fill_value
        log["valid"][...] = played
        if "landmark_path" in log:
            log["landmark_position"][...] = log["landmark_path"][:, 0]
        if self._simulation.is_entangled:
            self.caveats |= {(_ENTANGLED, self._name)}
        return log

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause = f"raised {type(error).__name__} ({error}) for a batch whose first episode is"
            raise WorldFailed(0, cause) from error

    def _native(self, seat: Seat, controls: Tensor) -> Tensor:
        space = seat.action_space
        if space.discrete:
            # NumPy is several times as fast as torch over so few columns.
            return torch.from_numpy(controls.numpy().argmax(1)[:, None])
        # A policy may give anything for an episode that has ended, and VMAS refuses NaN.
        sent = torch.where(torch.from_numpy(self._running)[:, None], controls, 0).float()
        low, high = torch.tensor(space.low), torch.tensor(space.high)
        if ((sent < low - 1e-6) | (sent > high + 1e-6)).any():
            self.caveats |= {(CLIPPED, seat.name)}
        return sent

    def _log_state(self, reading: Reading, actions: Sequence[Tensor]) -> None:
        log, step = self._log, self._step
        for name in _STATE:
            if name in log:
                log[name][:, step] = reading[name].numpy()
        for seat, (seen, action) in enumerate(zip(self.observe(), actions, strict=True)):
            log["observation"][:, step, seat, : seen.shape[1]] = seen.numpy()
            log["action"][:, step, seat, : action.shape[1]] = action.numpy()

    def _log_results(self, reading: Reading) -> None:
        log, step, reward = self._log, self._step, reading["reward"].numpy()
        if (broken := ~np.isfinite(reward) & self._running[:, None]).any():
            row, seat = np.argwhere(broken)[0]
            raise WorldFailed(int(row), f"paid {self._seats[seat].name} {reward[row, seat]}")
        log["reward"][:, step] = reward
        if "message" in log:
            said = reading["communication"].numpy()
            log["message"][:, step] = np.where(said.any(axis=2), said.argmax(axis=2), -1)
        for key, values in reading.items():
            if key.startswith("info_"):
                self._log_info(key, values.numpy())

    def _log_info(self, key: str, values: np.ndarray) -> None:
        name, _, seat = key.partition("/")
        if name in self._log:
            stored = self._log[name][:, self._step, int(seat)]
            room = stored if stored.ndim == 2 else stored[:, None]
            if values.shape[1] <= room.shape[1]:
                room[:, : values.shape[1]] = values
                return
        self.caveats |= {(UNRECORDED, name)}

    def _log_end(self, reading: Reading, rows: np.ndarray) -> None:
        log = self._log
        log["length"][rows] = self._step
        log["terminated"][rows] = reading["done"].numpy()[rows, None]
        log["truncated"][rows] = 1 - log["terminated"][rows]
        for name in _STATE:
            if f"final_{name}" in log:
                log[f"final_{name}"][rows] = reading[name].numpy()[rows]
        for seat, seen in enumerate(self.observe()):
            log["final_observation"][rows, seat, : seen.shape[1]] = seen.numpy()[rows]
