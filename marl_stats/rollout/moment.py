"""One seat at one step, as an intervention meets it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from marl_stats.errors import MarlStatsError
from marl_stats.rollout.intervention import Intervention, is_built_in
from marl_stats.rollout.seat_policies import SeatPolicies, random_policy
from marl_stats.worlds.draws import Draws
from marl_stats.worlds.interface import Batch, Seat, World


@dataclass(frozen=True)
class Moment:
    """`memory` is the intervention's own for this seat, and lasts from step to step.

    Random numbers depend only on the seed, the episode, the step, the seat and their purpose. So all levels and
    lineups share their noise.
    """

    world: World
    index: int
    step: int
    memory: dict[str, Any]
    policies: SeatPolicies
    batch: Batch
    draws: Draws

    @property
    def seat(self) -> Seat:
        return self.world.seats[self.index]

    @property
    def acting(self) -> Tensor:
        """The rows in which it is this seat's turn."""
        acting = self.batch.acting(self.index)
        return torch.ones(self.draws.rows, dtype=torch.bool) if acting is None else acting

    @property
    def allowed(self) -> Tensor:
        """The legal choices as (row, control). Without an action mask, that is all of them."""
        allowed, shape = self.batch.allowed(self.index), (self.draws.rows, len(self.seat.control_names))
        return torch.ones(shape, dtype=torch.bool) if allowed is None else allowed

    def uniform(self, purpose: str, width: int = 1) -> Tensor:
        """Numbers from 0 to 1, as (row, width)."""
        return torch.as_tensor(self.draws.uniform(self._keyed(purpose), width))

    def normal(self, purpose: str, width: int = 1) -> Tensor:
        """Standard normal numbers, as (row, width)."""
        return torch.as_tensor(self.draws.normal(self._keyed(purpose), width))

    def random_action(self) -> Tensor:
        """What random play would do in this seat now."""
        policies = SeatPolicies(self.world, self.index, [random_policy(self.seat)], self.draws, "greedy")
        return policies.act(torch.empty(self.draws.rows, 0), self.step, None, self.batch.allowed(self.index))

    def _keyed(self, purpose: str) -> str:
        return f"intervention/{purpose}/{self.index}/{self.step}"


class DisturbedSeat:
    """A seat's policies under any number of interventions, through the steps of one batch."""

    def __init__(
        self, world: World, index: int, policies: SeatPolicies, interventions: Sequence[Intervention], draws: Draws
    ) -> None:
        self._world, self._index, self._policies, self._draws = world, index, policies, draws
        self._interventions: list[tuple[Intervention, dict[str, Any]]] = [(one, {}) for one in interventions]

    def act(self, batch: Batch, seen: Tensor, step: int) -> Tensor:
        """The seat's controls. The batch is told what the policy was shown, so that it records that."""
        shown = self._changed("observation", seen, batch, step)
        if shown is not seen:
            shown = batch.replace_observation(self._index, shown)
        action = self._policies.act(shown, step, batch.acting(self._index), batch.allowed(self._index))
        return self._changed("action", action, batch, step)

    def _changed(self, hook: str, values: Tensor, batch: Batch, step: int) -> Tensor:
        for intervention, memory in self._interventions:
            if getattr(type(intervention), hook) is getattr(Intervention, hook):
                continue
            moment = Moment(self._world, self._index, step, memory, self._policies, batch, self._draws)
            where = f"The intervention {intervention.name}, for the {hook} of {moment.seat.name} in step {step},"
            # The world overwrites and keeps these tensors, and a user's intervention may do both too.
            needs_copies = not is_built_in(type(intervention))
            try:
                changed = getattr(intervention, hook)(values.clone() if needs_copies else values, moment)
            except MarlStatsError:
                raise
            except Exception as error:
                raise MarlStatsError(f"{where} raised {type(error).__name__}: {error}.") from error
            if not isinstance(changed, Tensor) or changed.shape != values.shape:
                given = f"the shape {tuple(changed.shape)}" if isinstance(changed, Tensor) else type(changed).__name__
                raise MarlStatsError(f"{where} gave {given}, and should give a tensor of {tuple(values.shape)}.")
            if not changed.sum().isfinite() and not changed[moment.acting].isfinite().all():
                raise MarlStatsError(f"{where} gave NaN or infinity.")
            values = changed.to(values.dtype, copy=needs_copies)
        return values
