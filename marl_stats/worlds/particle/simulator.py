"""One scenario under one rule set, as pure functions of a batched state."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from marl_stats.store.schema import DIRECTIONS
from marl_stats.worlds.draws import Draws
from marl_stats.worlds.interface import Starts
from marl_stats.worlds.particle.controls import Controls, strength
from marl_stats.worlds.particle.features import Features
from marl_stats.worlds.particle.physics import Physics
from marl_stats.worlds.particle.randomness import StepDraws
from marl_stats.worlds.particle.rules import Rules
from marl_stats.worlds.particle.scenario import Scenario
from marl_stats.worlds.particle.state import State


class Simulator:
    """Starts, steps, observes and scores a scenario. Physics is float64, as in the originals."""

    def __init__(self, scenario: Scenario, rules: Rules, controls: Sequence[Controls]) -> None:
        self.scenario, self.rules, self.controls = scenario, rules, tuple(controls)
        agents = scenario.agents
        self.speakers = [seat for seat, agent in enumerate(agents) if agent.speaks]
        self.features = [scenario.features(seat) for seat in range(len(agents))]
        self.feature_names = [tuple(name for part in parts for name in part.names) for parts in self.features]
        self.feature_width = max(len(names) for names in self.feature_names)
        self.control_width = max(len(seat.names) for seat in controls)
        self._physics = Physics(scenario, rules)
        self._forces = torch.zeros(len(agents), 2, self.control_width, dtype=torch.float64)
        for seat, agent in enumerate(agents):
            for control, move in enumerate(controls[seat].moves):
                self._forces[seat, :, control] = strength(agent, rules) * torch.tensor(DIRECTIONS[move])

    def start(self, draws: Draws, pins: Starts | None = None) -> State:
        scenario = self.scenario
        agents, landmarks = len(scenario.agents), len(scenario.landmarks)

        def uniform(purpose: str, width: int) -> Tensor:
            return torch.as_tensor(draws.uniform(purpose, width).T.copy())

        def places(purpose: str, count: int, limit: float) -> Tensor:
            return ((uniform(purpose, 2 * count) * 2 - 1) * limit).view(count, 2, draws.rows)

        narrow_range = scenario.narrow_landmark_range if self.rules.narrows_landmark_range else None
        picks = (uniform("goals", agents + 1) * landmarks).long()
        position = places("agents", agents, 1.0)
        obstacles = len(scenario.obstacles)
        usual = State(
            position=position,
            velocity=torch.zeros_like(position),
            communication=position.new_zeros(len(self.speakers), scenario.symbols, draws.rows),
            landmark_position=places("landmarks", landmarks, narrow_range or scenario.landmark_range),
            assigned_goal=scenario.assign_goals(picks[:-1]),
            key=picks[-1],
            obstacle_position=places("obstacles", obstacles, scenario.landmark_range),
            random=StepDraws(draws),
        )
        # A scenario's own start sees the pinned places, and cannot move them.
        return _pinned(self._started(_pinned(usual, pins)), pins)

    def observe(self, state: State, out: Tensor | None = None) -> Tensor:
        """(agent, feature, episode), with NaN past a narrow agent's last feature."""
        if out is None:
            out = torch.empty(len(self.features), self.feature_width, state.position.shape[-1])
        for seat, parts in enumerate(self.features):
            row = 0
            for part in parts:
                out[seat, row : row + len(part.names)] = self._read(part, state)
                row += len(part.names)
            if row < self.feature_width:
                out[seat, row:] = torch.nan
        return out

    def advance(self, state: State, action: Tensor) -> State:
        """One step. `action` is (agent, control, episode), with zeros past a narrow agent's last control."""
        action = (action.clamp(0, 1) if self.rules.pettingzoo_actions else action).double()
        position, velocity = self._physics.advance(state, self._pushed(state, self._forces @ action))
        said = [action[seat, len(self.controls[seat].moves) :][: self.scenario.symbols] for seat in self.speakers]
        communication = torch.stack(said) if said else state.communication
        random = StepDraws(state.random.draws, state.step + 1)
        moved = replace(state, position=position, velocity=velocity, communication=communication, random=random)
        return self._stepped(moved)

    def score(self, state: State) -> dict[str, Tensor]:
        """The reward and benchmark data of the step that led to this state."""
        return self.scenario.score(state, self.rules)

    # The scenario's own code is called through these, which `GuardedSimulator` checks.

    def _started(self, state: State) -> State:
        return self.scenario.start(state)

    def _read(self, part: Features, state: State) -> Tensor:
        return part.read(state)

    def _pushed(self, state: State, force: Tensor) -> Tensor:
        return self.scenario.forces(state, force)

    def _stepped(self, state: State) -> State:
        return self.scenario.after_step(state)


def _pinned(state: State, pins: Starts | None) -> State:
    if not pins:
        return state
    places = {"agent": state.position.clone(), "landmark": state.landmark_position.clone()}
    for (kind, index), place in pins.items():
        places[kind][index] = torch.tensor(place, dtype=torch.float64)[:, None]
    return replace(state, position=places["agent"], landmark_position=places["landmark"])
