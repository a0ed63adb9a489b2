"""Interventions on what agents do."""

import math
import re

import torch
from torch import Tensor

from marl_stats.defaults import MOST_STEPS
from marl_stats.rollout.intervention import Intervention, Stage
from marl_stats.rollout.moment import Moment
from marl_stats.worlds.interface import Seat

ORDER = 2
# What the particle worlds, Atari and VMAS call the choice that does nothing.
_IDLE = re.compile(r"stay|NOOP|u\(0(,0)*\)")


class RandomAction(Intervention):
    name = "random-action"
    level_is, does = "a probability", "Replaces the action by a uniform legal one. At 1 it is random play"
    levels = (0, 1)

    def misfit(self, seat: Seat, stage: Stage) -> str | None:
        space = seat.action_space
        return None if all(map(math.isfinite, (*space.low, *space.high))) else "has actions without bounds"

    def action(self, action: Tensor, moment: Moment) -> Tensor:
        return torch.where(moment.uniform("replace") < self.level, moment.random_action(), action)


class ActionNoise(Intervention):
    name = "action-noise"
    level_is, does = "a standard deviation", "Adds Gaussian noise to a continuous action, within its bounds"
    levels = (0, math.inf)

    def misfit(self, seat: Seat, stage: Stage) -> str | None:
        return (
            "chooses among discrete actions, for which there is random-action" if seat.action_space.discrete else None
        )

    def action(self, action: Tensor, moment: Moment) -> Tensor:
        low, high = map(torch.tensor, moment.world.action_bounds(moment.index))
        noisy = action + self.level * moment.normal("noise", action.shape[1])
        # An action that was already outside the bounds is the world's to deal with, as it is without noise.
        return moment.world.to_controls(moment.index, noisy.clamp(action.minimum(low), action.maximum(high)))


class Freeze(Intervention):
    name = "freeze"
    level_is = "the first step"
    does = "From then on the agent takes no move and says nothing. It still coasts, and can be pushed"
    levels, has_whole_levels = (0, MOST_STEPS), True

    def harmless_level(self, stage: Stage) -> float:
        return stage.steps

    def misfit(self, seat: Seat, stage: Stage) -> str | None:
        space, idle = seat.action_space, _idle(seat)
        if not space.discrete:
            can_rest = not space.scored and all(
                low <= 0 <= high for low, high in zip(space.low, space.high, strict=True)
            )
        elif stage.world.takes_vectors:
            can_rest = any(idle) or all(name.startswith("say_") for name in seat.control_names)
        else:
            can_rest = sum(idle) == max(len(space.parts), 1)
        return None if can_rest else "has no action that is known to do nothing. Knock it out with random-action"

    def action(self, action: Tensor, moment: Moment) -> Tensor:
        return (
            action if moment.step < self.level else torch.tensor(_idle(moment.seat)).float().expand_as(action).clone()
        )


def _idle(seat: Seat) -> list[bool]:
    return [seat.action_space.discrete and bool(_IDLE.fullmatch(name)) for name in seat.control_names]
