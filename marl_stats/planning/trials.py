"""Play teams beside random play, on the same starts."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from marl_stats import defaults
from marl_stats.errors import MarlStatsError
from marl_stats.policies.policy import Policy
from marl_stats.rollout.play import Game, play
from marl_stats.rollout.seat_policies import random_policy
from marl_stats.rollout.workers import one_torch_thread
from marl_stats.worlds.interface import PolicyShape, Seat, World
from marl_stats.worlds.particle.rules import RULES, Rules, paid_like_mpe2
from marl_stats.worlds.particle.scenario import Scenario
from marl_stats.worlds.particle.world import ParticleWorld

EPISODES = 300
MOST_AGENTS = 20
# A policy for each seat, or None where there is none.
Team = Sequence[Policy | None]


@dataclass(frozen=True)
class Trial:
    """One side's return by mpe2's rewards, against random opponents, and that of random play on the same starts."""

    side: str
    score: float
    random: float
    # Of their paired difference.
    standard_error: float
    episodes: int

    @property
    def is_worse(self) -> bool:
        return self.score < self.random and self._is_clear

    @property
    def is_better(self) -> bool:
        return self.score > self.random and self._is_clear

    @property
    def _is_clear(self) -> bool:
        """Whether the 95% interval of the difference leaves out zero."""
        return abs(self.score - self.random) > self._reach

    @property
    def _reach(self) -> float:
        # A collect whose teams beat random play is spared this import.
        from scipy import special

        return float(special.stdtrit(self.episodes - 1, 0.975) * self.standard_error)

    def as_row(self) -> dict[str, str | float]:
        """What `inspect` gives. `low` and `high` are the ends of the difference's interval."""
        lead = self.score - self.random
        ends = {"low": lead - self._reach, "high": lead + self._reach}
        return {"side": self.side, "score": self.score, "random": self.random, **ends}


def shapes_of(team: Team, seats: Sequence[Seat], owner: str) -> list[PolicyShape | None]:
    """What a team's policies give. In a seat without one, random play acts in the team's kind of action."""
    is_continuous = any(team) and not any(policy.discrete for policy in team if policy)
    shapes: list[PolicyShape | None] = []
    for policy, seat in zip(team, seats, strict=True):
        if policy:
            shapes.append(PolicyShape(policy.outputs, policy.discrete, owner))
        else:
            shapes.append(PolicyShape(seat.action_space.size, False, owner) if is_continuous else None)
    return shapes


def trials(
    scenario: Scenario, rules: Rules, teams: Sequence[Team], mode: str = "greedy", episodes: int = EPISODES
) -> list[list[Trial]]:
    """For teams of one kind of action, in the same seats. Raises where the rule set does not take that kind."""
    usual = replace(scenario, **{"local_ratio": 0.5} if "local_ratio" in vars(scenario) else {})  # type: ignore[type-var]
    world = ParticleWorld(usual, paid_like_mpe2(rules))
    world = world.played_by([[shape] if shape else [] for shape in shapes_of(teams[0], world.seats, "It")])
    return trials_in(world, [seat.side for seat in world.seats], teams, mode, episodes)


def trials_in(world: World, sides: Sequence[str], teams: Sequence[Team], mode: str, episodes: int) -> list[list[Trial]]:
    """For each team, a trial of each side that it has policies for."""
    at_random = [random_policy(seat) for seat in world.seats]
    # A side that its trainer played at random has nothing to show.
    tried = list(dict.fromkeys(side for side, policy in zip(sides, teams[0], strict=True) if policy and policy.inputs))
    lineups = [
        [own if own and side == one else other for own, other, side in zip(team, at_random, sides, strict=True)]
        for team in teams
        for one in tried
    ]
    labels = [*tried * len(teams), "random"]
    game = Game(world, labels, [*lineups, at_random], defaults.PARTICLE_STEPS, defaults.SEED, mode)
    with one_torch_thread():
        rewards = play(game, range(len(labels)), range(episodes)).variables["reward"]
    returns = np.nansum(rewards, axis=1, dtype=float).reshape(len(labels), episodes, -1)
    results = []
    for place, side in enumerate(labels[:-1]):
        own, baseline = returns[[place, -1]][..., np.array(sides) == side].mean(axis=-1)
        error = (own - baseline).std(ddof=1) / np.sqrt(episodes)
        results.append(Trial(side, float(own.mean()), float(baseline.mean()), float(error), episodes))
    return [results[index * len(tried) : (index + 1) * len(tried)] for index in range(len(teams))]


def trials_under_all(scenario: Scenario, team: Team, mode: str = "greedy") -> dict[str, list[Trial]]:
    """For the rule sets that take the team's kind of action."""
    found = {}
    for rules in RULES.values():
        with suppress(MarlStatsError):
            (found[rules.name],) = trials(scenario, rules, [team], mode)
    return found
