"""Forces and motion."""

import itertools
import math

import torch
from torch import Tensor

from marl_stats.worlds.particle.rules import Rules
from marl_stats.worlds.particle.scenario import Scenario
from marl_stats.worlds.particle.state import Agent, Landmark, State, squared_length

TIME_STEP = 0.1
CONTACT_FORCE = 100.0
CONTACT_MARGIN = 1e-3
# exp(-200) is zero in any stored value, and stopping there avoids slow subnormal arithmetic.
_FARTHEST_MARGINS = 200.0
# exp overflows a little beyond this.
_DEEPEST_MARGINS = 700.0


class Physics:
    """Moves a scenario's agents under their own forces, contacts, damping and speed limits."""

    def __init__(self, scenario: Scenario, rules: Rules) -> None:
        agents = scenario.agents
        bodies: list[Agent | Landmark] = [*agents, *scenario.landmarks, *scenario.obstacles]
        pairs = [
            (first, second)
            for first, second in itertools.combinations(range(len(bodies)), 2)
            if first < len(agents) and bodies[first].solid and bodies[second].solid
        ]
        # A row for each pair that can touch: it takes positions to offsets, and its transpose sums forces.
        incidence = torch.zeros(len(pairs), len(bodies), dtype=torch.float64)
        for row, (first, second) in enumerate(pairs):
            incidence[row, first], incidence[row, second] = 1, -1
        self._agent_pairs = incidence[:, : len(agents)].contiguous()
        fixed = incidence[:, len(agents) :].split([len(scenario.landmarks), len(scenario.obstacles)], 1)
        self._landmark_pairs, self._obstacle_pairs = (part.contiguous() for part in fixed)
        first_obstacle = len(agents) + len(scenario.landmarks)
        self._meets_landmarks = any(len(agents) <= second < first_obstacle for _, second in pairs)
        self._meets_obstacles = any(second >= first_obstacle for _, second in pairs)
        movable = _column([agent.movable for agent in agents])
        self._pair_forces = (self._agent_pairs.T * movable * CONTACT_FORCE * CONTACT_MARGIN).contiguous()
        reach = [bodies[first].radius + bodies[second].radius for first, second in pairs]
        self._reach_in_margins = _column(reach) / CONTACT_MARGIN
        self._has_large_bodies = max(reach, default=0) / CONTACT_MARGIN > _DEEPEST_MARGINS
        self._kept_velocity = 1 - scenario.damping
        self._has_speed_limit = any(agent.max_speed for agent in agents)
        self._max_speed = _column([agent.max_speed or math.inf for agent in agents])
        self._moves_with_new_velocity = rules.moves_with_new_velocity

    def advance(self, state: State, force: Tensor) -> tuple[Tensor, Tensor]:
        """Position and velocity after one step under the agents' own forces (agent, xy, episode)."""
        if len(self._reach_in_margins):
            force = force + self._contact_forces(state)
        velocity = (state.velocity * self._kept_velocity).add_(force, alpha=TIME_STEP)
        if self._has_speed_limit:
            speed = squared_length(velocity, 1).sqrt_()
            velocity *= (self._max_speed / speed).clamp_(max=1)[:, None]
        moving = velocity if self._moves_with_new_velocity else state.velocity
        return torch.add(state.position, moving, alpha=TIME_STEP), velocity

    def _contact_forces(self, state: State) -> Tensor:
        offset = self._agent_pairs @ state.position.flatten(1)
        if self._meets_landmarks:
            offset.addmm_(self._landmark_pairs, state.landmark_position.flatten(1))
        if self._meets_obstacles:
            offset.addmm_(self._obstacle_pairs, state.obstacle_position.flatten(1))
        offset = offset.unflatten(1, (2, -1))
        distance = squared_length(offset, 1).sqrt_()
        margins = torch.add(self._reach_in_margins, distance, alpha=-1 / CONTACT_MARGIN).clamp_(min=-_FARTHEST_MARGINS)
        if self._has_large_bodies:
            depth = torch.logaddexp(margins, margins.new_zeros(()))
        else:
            depth = margins.exp_().add_(1).log_()  # The same softplus, at twice the speed.
        offset *= depth.div_(distance)[:, None]
        return (self._pair_forces @ offset.flatten(1)).view_as(state.position)


def _column(values: list[float] | list[bool]) -> Tensor:
    return torch.tensor(values, dtype=torch.float64)[:, None]
