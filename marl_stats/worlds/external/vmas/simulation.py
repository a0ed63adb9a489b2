"""Step the rows of a batch in as few real VMAS environments as keep their episodes independent."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marl_stats.worlds.draws import Draws
from marl_stats.worlds.external.vmas.maker import Maker
from marl_stats.worlds.external.vmas.randomness import EpisodeDraws, OwnGenerators
from marl_stats.worlds.external.vmas.readings import Reading, results_of, state_of

# Worlds that are played and thrown away. Torch rounds the last few numbers of a tensor in another way than the rest,
# and a small batch could be mistaken for another axis of a draw, such as xy.
_SPARE_WORLDS = 37


class Start(Enum):
    """How episodes get starts of their own. The fastest way comes first."""

    # One reset of all worlds. Episodes that differ in a shared draw, such as the goal, get different environments.
    TOGETHER = auto()
    # One environment, whose worlds are reset one by one.
    IN_TURN = auto()
    # An environment for each row.
    ALONE = auto()


@dataclass(frozen=True)
class Method:
    """How a scenario is batched."""

    start: Start
    # Answering draws slows every torch operation, so steps are spared it where they draw nothing.
    steps_draw: bool


class _Environment:
    """One real environment, which plays some of a batch's rows."""

    def __init__(self, maker: Maker, method: Method, draws: Draws, rows: np.ndarray) -> None:
        self.rows, self._method, self._draws, self._step = rows, method, draws, 0
        worlds = np.pad(rows, (0, 0 if method.start is Start.ALONE else _SPARE_WORLDS), mode="edge")
        self._worlds = torch.from_numpy(worlds)
        self._episodes = draws.episodes.start + worlds % len(draws.episodes)
        self._generators = OwnGenerators()
        seed = int(draws.uniform("reset", 1)[rows[0], 0] * 2**31)
        with self._generators.active():
            self.env = maker(len(worlds), seed)
        self._untouched = self._generators.mark()
        self._shared_a_draw = False
        self.reading: Reading = {}

    @property
    def is_entangled(self) -> bool:
        """Whether the scenario has drawn numbers that were not each episode's own."""
        if self._method.start is Start.ALONE:
            return False
        return self._shared_a_draw or self._generators.mark() != self._untouched

    def reset(self) -> list[np.ndarray]:
        """Start the episodes. Returns the rows in groups, within which all shared draws should be the same."""
        groups = np.zeros(len(self.rows), int)
        with self._generators.active():
            if self._method.start is Start.TOGETHER:
                answers = EpisodeDraws(self._draws, self._episodes, "reset")
                answers.run(partial(self.env.reset, return_observations=False))
                if answers.shared:
                    wanted = np.hstack(answers.shared)[: len(self.rows)]
                    groups = np.unique(wanted, axis=0, return_inverse=True)[1].ravel()
            elif self._method.start is Start.IN_TURN:
                for world in range(len(self.rows)):
                    answers = EpisodeDraws(self._draws, self._episodes[[world]], "reset")
                    answers.run(partial(self.env.reset_at, world, return_observations=False))
            else:
                self.env.reset(return_observations=False)
        wanted_parts = {"get_observations": True, "get_rewards": False, "get_infos": False, "get_dones": False}
        (seen,) = self._run(partial(self.env.get_from_scenario, **wanted_parts))
        self._keep(state_of(self.env, seen))
        return [self.rows[groups == group] for group in range(groups.max() + 1)]

    def step(self, actions: Sequence[Tensor]) -> None:
        self._step += 1
        own = [action.index_select(0, self._worlds) for action in actions]
        seen, *results = self._run(partial(self.env.step, own))
        self._keep(state_of(self.env, seen) | results_of(*results))

    def _run(self, call: Callable[[], Any]) -> Any:
        with self._generators.active():
            if not self._method.steps_draw:
                return call()
            answers = EpisodeDraws(self._draws, self._episodes, f"step/{self._step}")
            result = answers.run(call)
        self._shared_a_draw |= bool(answers.shared)
        return result

    def _keep(self, reading: Reading) -> None:
        self.reading = {name: values[: len(self.rows)] for name, values in reading.items()}


class Simulation:
    """All rows of a batch, started. `reading` has them in their order."""

    def __init__(self, maker: Maker, method: Method, draws: Draws) -> None:
        rows = np.arange(draws.rows)
        groups = list(rows[:, None]) if method.start is Start.ALONE else [rows]
        self.environments = list(_started(maker, method, draws, groups))
        self._order = torch.from_numpy(np.concatenate([one.rows for one in self.environments]).argsort())
        self.reading = self._joined()

    @property
    def is_entangled(self) -> bool:
        return any(one.is_entangled for one in self.environments)

    def step(self, actions: Sequence[Tensor], running: np.ndarray | None = None) -> None:
        """Advance by VMAS's own kind of action. Rows that are not `running` may stand still."""
        for one in self.environments:
            if running is None or running[one.rows].any():
                one.step(actions)
        self.reading = self._joined()

    def _joined(self) -> Reading:
        if len(self.environments) == 1:
            return self.environments[0].reading
        # An info can be given in some environments only.
        examples = {name: values for one in self.environments for name, values in one.reading.items()}

        def part(one: _Environment, name: str) -> Tensor:
            if name in one.reading:
                return one.reading[name]
            return torch.full((len(one.rows), *examples[name].shape[1:]), torch.nan)

        joined = {name: torch.cat([part(one, name) for one in self.environments]) for name in examples}
        return {name: values.index_select(0, self._order) for name, values in joined.items()}


def _started(maker: Maker, method: Method, draws: Draws, groups: Sequence[np.ndarray]) -> Iterator[_Environment]:
    for rows in groups:
        environment = _Environment(maker, method, draws, rows)
        agreeing = environment.reset()
        if len(agreeing) == 1:
            yield environment
        else:
            yield from _started(maker, method, draws, agreeing)
