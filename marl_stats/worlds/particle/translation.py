"""Take an action that was learned under one rule set into another, so that it pushes and says the same."""

from dataclasses import dataclass

import torch
from torch import Tensor

from marl_stats.worlds.interface import PolicyShape
from marl_stats.worlds.particle.controls import Controls, accepted_controls
from marl_stats.worlds.particle.fitting import fit_controls
from marl_stats.worlds.particle.rules import REWARD_RULES, Rules
from marl_stats.worlds.particle.scenario import Scenario


@dataclass(frozen=True)
class Translation:
    """From a policy's action (row, output) to the world's controls."""

    own: Controls
    target: Controls
    # Whether its own simulator cut continuous actions to [0, 1], and the world's does not.
    clips: bool = False
    # Whether opposite moves are set against each other first, so that the world's cut keeps their difference.
    nets: bool = False

    def __call__(self, action: Tensor) -> Tensor:
        action = self.own.action_space.laid_out(action)
        entries = dict(zip(self.own.names, (action.clamp(0, 1) if self.clips else action).T, strict=True))
        for axis in "xy" if self.own.moves and self.nets else "":
            forward, back = f"move_+{axis}", f"move_-{axis}"
            force = entries[forward] - entries[back] if forward in entries else entries[f"force_{axis}"]
            entries[forward], entries[back] = force.relu(), (-force).relu()
        still = action.new_zeros(len(action))
        return torch.stack([entries.get(name, still) for name in self.target.names]).T


def translation_for(
    scenario: Scenario, seat: int, shape: PolicyShape, own: Rules, world: Rules
) -> tuple[Translation, int] | None:
    """The translation and the width that the world takes it for, or None where the action means the same in both."""
    controls = fit_controls(scenario, seat, shape, own)
    accepted = accepted_controls(scenario.agents[seat], scenario.symbols, world, discrete=shape.discrete)
    alike = [width for width, other in accepted.items() if len(other.moves) == len(controls.moves)]
    width = alike[0] if alike else max(accepted)
    is_continuous, target = not shape.discrete, accepted[width]
    clips = is_continuous and own.pettingzoo_actions and not world.pettingzoo_actions
    nets = is_continuous and (not alike or (world.pettingzoo_actions and not own.pettingzoo_actions))
    if (target, width) == (controls, shape.outputs) and not (clips or nets):
        return None
    return Translation(controls, target, clips, nets), width


def lasting_differences(scenario: Scenario, own: Rules, world: Rules, *, continuous: bool) -> list[str]:
    """What a policy from `own` meets in `world` that no translation of its actions makes up for."""
    differences = []
    if own.moves_with_new_velocity != world.moves_with_new_velocity:
        differences.append(f"a push moves a body one step {'sooner' if world.moves_with_new_velocity else 'later'}")
    if own.acceleration_power != world.acceleration_power and any(agent.acceleration for agent in scenario.agents):
        differences.append(f"pushes are {'stronger' if world.acceleration_power == 2 else 'weaker'}")
    if own.narrows_landmark_range != world.narrows_landmark_range and scenario.narrow_landmark_range:
        differences.append(f"landmarks start in a {'narrower' if world.narrows_landmark_range else 'wider'} range")
    if continuous and world.pettingzoo_actions and not own.pettingzoo_actions:
        differences.append("forces beyond 1 and messages outside 0 to 1 are cut")
    if any(getattr(own, name) != getattr(world, name) for name in REWARD_RULES):
        differences.append("rewards may differ from those that it learned from")
    return differences
