"""Interventions on what agents see."""

import math

import torch
from torch import Tensor

from marl_stats.defaults import MOST_STEPS
from marl_stats.rollout.intervention import Intervention
from marl_stats.rollout.moment import Moment

ORDER = 1
_ATTACK_STEPS = 5


class ObservationNoise(Intervention):
    name = "observation-noise"
    level_is, does = "a standard deviation", "Adds Gaussian noise to every feature that the agent sees"
    levels = (0, math.inf)

    def observation(self, seen: Tensor, moment: Moment) -> Tensor:
        return torch.add(seen, moment.normal("noise", moment.seat.inputs).view_as(seen), alpha=self.level)


class ObservationAttack(Intervention):
    name = "observation-attack"
    level_is = "the largest change of a feature"
    does = f"Takes {_ATTACK_STEPS} gradient-sign steps against the action that the policy would have taken"
    levels = (0, math.inf)
    needs_gradients = True

    def observation(self, seen: Tensor, moment: Moment) -> Tensor:
        slope = moment.policies.away_from(seen, moment.step, moment.batch.allowed(moment.index))
        # A continuous action's distance from itself has no slope, so the search starts a little way off.
        change = (moment.uniform("attack", moment.seat.inputs).float().view_as(seen) - 0.5) * (self.level / 10)
        for _ in range(_ATTACK_STEPS):
            change = (change + slope(seen + change).sign() * (self.level / 2)).clamp(-self.level, self.level)
        return seen + change


class Delay(Intervention):
    name = "delay"
    level_is, does = (
        "a number of steps",
        "The agent sees that many of its turns late, and its first observation until then",
    )
    levels, has_whole_levels = (0, MOST_STEPS), True

    def observation(self, seen: Tensor, moment: Moment) -> Tensor:
        memory, rows = moment.memory, torch.arange(len(seen))
        if not memory:
            memory |= {"seen": seen.new_zeros(1, *seen.shape), "turns": torch.zeros_like(rows)}
        # A ring that grows with the episode, so that a long delay costs no more than the steps that are played.
        if len(memory["seen"]) <= min(moment.step, self.level):
            room = min(len(memory["seen"]), self.level + 1 - len(memory["seen"]))
            memory["seen"] = torch.cat([memory["seen"], seen.new_zeros(room, *seen.shape)])
        ring, turns = memory["seen"], memory["turns"]
        ring[turns % len(ring), rows] = seen
        memory["turns"] = turns + moment.acting
        return ring[(turns - self.level).clamp(min=0) % len(ring), rows]
