"""The installed mpe2, stepped from our states. It is the second engine, and what `verify` compares ours with."""

import importlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marl_stats.errors import MarlStatsError
from marl_stats.worlds.draws import Draws
from marl_stats.worlds.interface import ImageSink
from marl_stats.worlds.particle.controls import Controls
from marl_stats.worlds.particle.edits import BODY_EDITS
from marl_stats.worlds.particle.rules import MPE2, Rules
from marl_stats.worlds.particle.scenario import Scenario
from marl_stats.worlds.particle.settings import settings_of
from marl_stats.worlds.particle.simulator import Simulator
from marl_stats.worlds.particle.state import State
from marl_stats.worlds.particle.world import ParticleBatch, ParticleWorld


def mpe2_modules() -> dict[str, Any]:
    """mpe2's module for each scenario. They are looked up, since the versions in their names change."""
    modules = importlib.import_module("mpe2.all_modules").mpe_environments
    return {name.removeprefix("mpe/").rpartition("_v")[0]: module for name, module in modules.items()}


def _mpe2_settings(scenario: Scenario) -> dict[str, Any]:
    settings = {key: value for key, value in settings_of(scenario).items() if not key.endswith(BODY_EDITS)}
    landmarks = settings.pop("num_landmarks", None)
    adversaries = settings.pop("num_adversaries") if scenario.name == "simple_adversary" else 1
    if adversaries != 1 or landmarks not in (None, settings.get("N")):
        raise MarlStatsError(f"mpe2 has no {scenario.name} with these counts. Use the built-in engine.")
    return settings


def _edit_bodies(world: Any, scenario: Scenario) -> None:
    """mpe2 has no arguments for these, so its world is edited as users edit their copies."""
    world.damping = scenario.damping
    for theirs, agent in zip(world.agents, scenario.agents, strict=True):
        theirs.size, theirs.accel, theirs.max_speed = agent.radius, agent.acceleration, agent.max_speed
    for theirs, landmark in zip(world.landmarks, scenario.landmarks, strict=True):
        theirs.size = landmark.radius


class _Picks:
    """Stands in for the generator of mpe2's reset, so that it chooses our goals and key."""

    def __init__(self, picks: list[int]) -> None:
        self._picks = iter(picks)

    def integers(self, high: int) -> int:
        return next(self._picks)

    def uniform(self, low: float, high: float, size: int) -> np.ndarray:
        return np.zeros(size)


class Mpe2:
    """One real environment, put into each row's state in turn."""

    def __init__(self, simulator: Simulator) -> None:
        self._simulator = simulator
        module, settings = mpe2_modules()[simulator.scenario.name], _mpe2_settings(simulator.scenario)
        # Unedited bodies stay mpe2's own, so that a difference from ours shows.
        self._has_edited_bodies = any(key.endswith(BODY_EDITS) for key in settings_of(simulator.scenario))
        self._environments = {}
        for discrete in (True, False):
            self._environments[discrete] = module.raw_env(**settings, max_cycles=2**62, continuous_actions=not discrete)
            self._environments[discrete].reset(seed=0)

    def observe(self, state: State) -> Tensor:
        """Every agent's observation of a state, as (agent, feature, row)."""
        seen = [self._observed(self._loaded(state, row, discrete=True)) for row in range(state.position.shape[-1])]
        return torch.from_numpy(np.stack(seen, axis=-1))

    def advance(self, state: State, action: Tensor) -> tuple[State, Tensor, Tensor]:
        """The next state, its observation and the reward."""
        simulator, results = self._simulator, []
        for row in range(action.shape[-1]):
            vectors = [action[seat, : len(own.names), row].numpy() for seat, own in enumerate(simulator.controls)]
            integers = [_as_integer(vector, own) for vector, own in zip(vectors, simulator.controls, strict=True)]
            discrete = None not in integers
            env = self._loaded(state, row, discrete=discrete)
            actions = integers if discrete else [vector.clip(0, 1) for vector in vectors]
            for sent in actions:
                env.step(sent)
            states = [agent.state for agent in env.world.agents]
            spoken = np.reshape([states[seat].c for seat in simulator.speakers], state.communication.shape[:2])
            rewards = [env.rewards[agent] for agent in env.agents]
            positions, velocities = [own.p_pos for own in states], [own.p_vel for own in states]
            results.append((positions, velocities, spoken, self._observed(env), rewards))
        position, velocity, said, seen, reward = (
            torch.from_numpy(np.stack(part, axis=-1)) for part in zip(*results, strict=True)
        )
        return replace(state, position=position, velocity=velocity, communication=said.double()), seen, reward

    def _loaded(self, state: State, row: int, *, discrete: bool) -> Any:
        env, simulator = self._environments[discrete], self._simulator
        goals = state.assigned_goal[:, row].tolist()
        picks = [goals[0], int(state.key[row])] if simulator.scenario.has_key else goals
        env.scenario.reset_world(env.world, _Picks(picks))
        if self._has_edited_bodies:
            _edit_bodies(env.world, simulator.scenario)
        places = torch.cat([state.position[..., row], state.landmark_position[..., row]]).numpy()
        for body, place in zip(env.world.entities, places, strict=True):
            body.state.p_pos = place.copy()
        for agent, velocity in zip(env.world.agents, state.velocity[..., row].numpy(), strict=True):
            agent.state.p_vel = velocity.copy()
        for seat, message in zip(simulator.speakers, state.communication[..., row].numpy(), strict=True):
            env.world.agents[seat].state.c = message.copy()
        return env

    def _observed(self, env: Any) -> np.ndarray:
        seen = np.full((len(env.agents), self._simulator.feature_width), np.nan, np.float32)
        for seat, agent in enumerate(env.agents):
            own = env.observe(agent)
            seen[seat, : len(own)] = own
        return seen


def _as_integer(vector: np.ndarray, controls: Controls) -> int | None:
    """PettingZoo's discrete action, where each part of the vector is one-hot."""
    moves = len(controls.moves)
    parts = [part for part in (vector[:moves], vector[moves:]) if len(part)]
    if not all(np.count_nonzero(part) == 1 and part.max() == 1 for part in parts):
        return None
    return int(parts[0].argmax() + (moves * parts[1].argmax() if len(parts) > 1 else 0))


class Mpe2World(ParticleWorld):
    """A particle world in which mpe2 moves, observes and pays. Starts are ours, so both engines play the same."""

    holds_the_gil = True

    def __init__(self, scenario: Scenario, rules: Rules, controls: Sequence[Controls] | None = None) -> None:
        if rules != MPE2:
            raise MarlStatsError(
                f"`engine='pettingzoo'` is the installed mpe2, and these checkpoints play under the "
                f"{rules.name} rules. Use the built-in engine, or add `rules='mpe2'` if that is right."
            )
        mpe2_modules()
        _mpe2_settings(scenario)
        super().__init__(scenario, rules, controls)

    def begin(self, draws: Draws, steps: int, images: ImageSink | None = None) -> ParticleBatch:
        return _Mpe2Batch(self.simulator, self.simulator.start(draws, self.pins), steps)


class _Mpe2Batch(ParticleBatch):
    """A particle batch whose steps mpe2 computes."""

    def __init__(self, simulator: Simulator, start: State, steps: int) -> None:
        super().__init__(simulator, start, steps)
        self._real = Mpe2(simulator)
        self._observation[0] = self._real.observe(start)

    def _advance(self, state: State, action: Tensor, observation: Tensor) -> tuple[State, dict[str, Tensor]]:
        state, observation[...], reward = self._real.advance(state, action)
        return state, self._simulator.score(state) | {"reward": reward}
