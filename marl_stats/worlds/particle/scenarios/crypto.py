"""Alice tells Bob a secret over a channel that Eve hears too. Alice and Bob share a key."""

from dataclasses import dataclass

import torch
from torch import Tensor

from marl_stats.worlds.particle import features
from marl_stats.worlds.particle.rules import Rules
from marl_stats.worlds.particle.scenario import Scenario, numbered_landmarks
from marl_stats.worlds.particle.state import Agent, Landmark, State

EVE, BOB, ALICE = range(3)


@dataclass(frozen=True)
class Crypto(Scenario):
    """simple_crypto: three agents that speak and cannot move."""

    name = "simple_crypto"
    symbols = 4
    has_goals = True
    has_key = True
    benchmark_names = ("utterance", "plaintext")

    @property
    def agents(self) -> tuple[Agent, ...]:
        sides = {"eve_0": "adversary", "bob_0": "good", "alice_0": "good"}
        return tuple(Agent(name, side, movable=False, speaks=True) for name, side in sides.items())

    @property
    def landmarks(self) -> tuple[Landmark, ...]:
        return numbered_landmarks(2)

    def features(self, seat: int) -> list[features.Features]:
        one_hot = features.highlighted(self.symbols, 1.0, 0.0)
        goal_names = features.symbol_names("goal", self.symbols)
        secret = features.looked_up(goal_names, one_hot, lambda state: state.assigned_goal[ALICE])
        key = features.looked_up(features.symbol_names("key", self.symbols), one_hot, lambda state: state.key)
        cipher = features.heard(ALICE, "alice_0", self.symbols)
        return {EVE: [cipher], BOB: [key, cipher], ALICE: [secret, key]}[seat]

    def assign_goals(self, picks: Tensor) -> Tensor:
        return picks[:1].expand_as(picks)

    def scored_goals(self, assigned: Tensor) -> Tensor:
        return torch.full_like(assigned, -1)

    def score(self, state: State, rules: Rules) -> dict[str, Tensor]:
        said = state.communication
        plaintext = torch.nn.functional.one_hot(state.assigned_goal[ALICE], self.symbols).movedim(-1, 0)
        # Silence is neither right nor wrong: it costs nothing.
        error = (said - plaintext).square().sum(1) * (said != 0).any(1)
        lead = error[EVE] - error[BOB]
        return {
            "reward": torch.stack([-error[EVE], lead, lead]),
            "utterance": said,
            "plaintext": plaintext.to(said.dtype).expand_as(said[ALICE]),
        }
