"""The simulator for a user's scenario, which checks all that the scenario's code gives it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from marl_stats.errors import MarlStatsError
from marl_stats.store.schema import BENCHMARK_DATA, STEP
from marl_stats.worlds.draws import Draws
from marl_stats.worlds.interface import Starts
from marl_stats.worlds.particle.controls import Controls
from marl_stats.worlds.particle.declarations import blaming, mistake, require_sound_world
from marl_stats.worlds.particle.features import Features
from marl_stats.worlds.particle.rules import Rules
from marl_stats.worlds.particle.scenario import Scenario
from marl_stats.worlds.particle.simulator import Simulator
from marl_stats.worlds.particle.state import State, distances

_MOVING = {"position": ("agent", "xy"), "velocity": ("agent", "xy"), "communication": ("speaker", "symbol")}
# These are stored once for each episode.
_FIXED = {
    "landmark_position": ("landmark", "xy"),
    "obstacle_position": ("obstacle", "xy"),
    "assigned_goal": ("agent",),
    "key": (),
}
_TRIAL_STEPS = 3


class GuardedSimulator(Simulator):
    """Torch would broadcast many a wrong shape, and a store would drop what it has no place for. This raises."""

    def __init__(self, scenario: Scenario, rules: Rules, controls: Sequence[Controls]) -> None:
        require_sound_world(scenario)
        super().__init__(scenario, rules, controls)
        self._kind = type(scenario)
        self._sizes = {
            "agent": len(scenario.agents),
            "landmark": len(scenario.landmarks),
            "obstacle": len(scenario.obstacles),
            "speaker": len(self.speakers),
            "symbol": scenario.symbols,
            "xy": 2,
        }
        reach = [[agent.radius + one.radius for one in scenario.obstacles] for agent in scenario.agents]
        self._obstacle_reach = torch.tensor(reach, dtype=torch.float64)[..., None]
        self._results = {name: BENCHMARK_DATA[name].dims[len(STEP) :] for name in scenario.benchmark_names}
        self._results |= dict.fromkeys(["reward", *scenario.own_benchmarks], ("agent",))

    def try_out(self) -> None:
        """Play a few steps of some episodes, and then of a part of them, which must go the same way."""
        whole, part = self._trial(range(23)), self._trial(range(6, 23))
        for name, values in whole.items():
            if not torch.allclose(values[..., 6:].double(), part[name].double(), atol=1e-6, equal_nan=True):
                raise mistake(
                    self._kind,
                    f"gives another {name} when the same episode is played again. Draw random numbers only from "
                    "state.random, keep what changes in state.extra, and never sum over the last axis.",
                )

    def _trial(self, episodes: range) -> dict[str, Tensor]:
        draws = Draws(seed=0, episodes=episodes, stream="/trial")
        state = self.start(draws)
        action = state.random.uniform("trial", self._sizes["agent"], self.control_width)
        for _ in range(_TRIAL_STEPS):
            self.observe(state)
            state = self.advance(state, action)
            before = {name: getattr(state, name).clone() for name in (*_MOVING, *_FIXED)}
            found = {"observation": self.observe(state), **self.score(state)}
            self._require_unchanged(before, state, "features or score", "Work on a copy.")
        return before | found

    def start(self, draws: Draws, pins: Starts | None = None) -> State:
        with blaming(self._kind, "start or assign_goals"):
            state = super().start(draws, pins)
            self._require_goals(state.assigned_goal, "assign_goals", draws.rows)
            self._require_goals(self.scenario.scored_goals(state.assigned_goal), "scored_goals", draws.rows)
        if not self.scenario.has_goals and (state.assigned_goal >= 0).any():
            raise mistake(self._kind, "assigns goals, which are stored only with has_goals = True. Add that.")
        return state

    def score(self, state: State) -> dict[str, Tensor]:
        with blaming(self._kind, "score"):
            results = super().score(state)
        if not isinstance(results, dict):
            raise mistake(self._kind, "must return a dict from score, such as {'reward': ...}.")
        if extra := [name for name in results if name not in self._results]:
            raise mistake(self._kind, f"returns {extra[0]} from score. To have it stored, add it to own_benchmarks.")
        for name, dims in self._results.items():
            if name not in results:
                raise mistake(self._kind, f"returns no {name} from score.")
            self._require_shape(results[name], dims, f"{name} in score", state.random.draws.rows)
        if not results["reward"].isfinite().all():
            raise mistake(self._kind, f"gives a reward that is not finite, in step {state.step - 1}.")
        if self.scenario.obstacles:
            # An agent can be pushed to an obstacle's very edge, where the stored float32 positions would miscount.
            touching = distances(state.position, state.obstacle_position).lt_(self._obstacle_reach)
            return results | {"obstacle_contacts": touching.sum(1)}
        return results

    def _started(self, state: State) -> State:
        self._require_goals(state.assigned_goal, "assign_goals", state.random.draws.rows)
        return self._checked(super()._started(state), "start", state)

    def _read(self, part: Features, state: State) -> Tensor:
        place = f"the features {part.names[0]} to {part.names[-1]}" if part.names else "features without names"
        with blaming(self._kind, place):
            values = part.read(state)
        wanted = (len(part.names), state.random.draws.rows)
        # Constants have one column for all episodes.
        if not isinstance(values, Tensor) or values.shape not in (wanted, (len(part.names), 1)):
            raise self._misshapen(values, place, ("feature",), wanted)
        return values

    def _pushed(self, state: State, force: Tensor) -> Tensor:
        if self._kind.forces is Scenario.forces:
            return force
        with blaming(self._kind, "forces"):
            force = super()._pushed(state, force)
        self._require_shape(force, ("agent", "xy"), "forces", state.random.draws.rows)
        # No force moves an agent that is not movable, as in the originals.
        return force.double() * torch.tensor([agent.movable for agent in self.scenario.agents])[:, None, None]

    def _stepped(self, state: State) -> State:
        if self._kind.after_step is Scenario.after_step:
            return state
        before = {name: getattr(state, name).clone() for name in _FIXED}
        with blaming(self._kind, "after_step"):
            after = self._checked(super()._stepped(state), "after_step", state)
        advice = "It is stored once for each episode, so play a world in which it changes with `env`."
        self._require_unchanged(before, after, "after_step", advice)
        return after

    def _checked(self, state: Any, method: str, given: State) -> State:
        if not isinstance(state, State) or state.random is not given.random:
            raise mistake(self._kind, f"must return the state from {method}, changed with dataclasses.replace.")
        rows = given.random.draws.rows
        for name, dims in (_MOVING | _FIXED).items():
            values, dtype = getattr(state, name), getattr(given, name).dtype
            self._require_shape(values, dims, f"{name} in {method}", rows)
            if values.dtype != dtype:
                raise mistake(self._kind, f"gives {name} in {method} as {values.dtype}, and should give {dtype}.")
        for name, values in state.extra.items():
            if not isinstance(values, Tensor) or values.shape[-1:] != (rows,):
                raise mistake(self._kind, f"must give extra[{name!r}] as a tensor whose last axis is the episodes.")
        return state

    def _require_unchanged(self, before: dict[str, Tensor], state: State, method: str, advice: str) -> None:
        for name, values in before.items():
            if not torch.equal(values, getattr(state, name)):
                raise mistake(self._kind, f"changes {name} in {method}. {advice}")

    def _require_goals(self, goals: Any, method: str, rows: int) -> None:
        self._require_shape(goals, ("agent",), method, rows)
        if goals.dtype != torch.long or goals.min() < -1 or goals.max() >= self._sizes["landmark"]:
            raise mistake(self._kind, f"must give landmarks' indices from {method}, as torch.long, or -1 for none.")

    def _require_shape(self, values: Any, dims: tuple[str, ...], place: str, rows: int) -> None:
        wanted = (*(self._sizes[dim] for dim in dims), rows)
        if not isinstance(values, Tensor) or values.shape != wanted:
            raise self._misshapen(values, place, dims, wanted)

    def _misshapen(self, values: Any, place: str, dims: tuple[str, ...], wanted: tuple[int, ...]) -> MarlStatsError:
        given = f"the shape {tuple(values.shape)}" if isinstance(values, Tensor) else f"a {type(values).__name__}"
        axes = ", ".join([*dims, "episode"])
        return mistake(self._kind, f"gives {given} for {place}, and should give a tensor ({axes}), here {wanted}.")
