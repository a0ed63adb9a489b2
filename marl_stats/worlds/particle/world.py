"""The simulator behind the batched interface, with its recorder."""

from collections.abc import Callable, Sequence

import cloudpickle
import numpy as np
import torch
from torch import Tensor

from marl_stats.errors import MarlStatsError
from marl_stats.store.schema import STEP, VARIABLES, Layout, Variable
from marl_stats.worlds.draws import Draws
from marl_stats.worlds.interface import Batch, ImageSink, PolicyShape, Seat, Starts, World, seat_coordinates
from marl_stats.worlds.particle.controls import Controls, accepted_controls
from marl_stats.worlds.particle.declarations import is_built_in
from marl_stats.worlds.particle.fitting import fit_controls
from marl_stats.worlds.particle.guarded import GuardedSimulator
from marl_stats.worlds.particle.rules import Rules
from marl_stats.worlds.particle.scenario import Scenario
from marl_stats.worlds.particle.simulator import Simulator
from marl_stats.worlds.particle.state import State

_EACH_STEP = ("position", "velocity", "observation", "action", "reward", "valid")
_EACH_EPISODE = ("length", "final_position", "final_velocity", "final_observation")


class ParticleWorld(World):
    """A scenario under a rule set, as a `World`."""

    takes_vectors = True
    episodes_last = True
    pins: Starts | None = None

    def __init__(self, scenario: Scenario, rules: Rules, controls: Sequence[Controls] | None = None) -> None:
        """Without `controls`, actions are discrete."""
        layouts = [accepted_controls(agent, scenario.symbols, rules, discrete=True) for agent in scenario.agents]
        kind = Simulator if is_built_in(type(scenario)) else GuardedSimulator
        self.simulator = kind(scenario, rules, controls or [layout[min(layout)] for layout in layouts])
        seats = []
        for seat, agent in enumerate(scenario.agents):
            names, own = self.simulator.feature_names[seat], self.simulator.controls[seat]
            channels = self._channels(seat)
            seats.append(Seat(agent.name, agent.side, (len(names),), names, own.names, own.action_space, channels))
        self.seats = seats

    def try_out(self) -> None:
        """Raise for a mistake in a user's scenario that a few steps show."""
        if isinstance(self.simulator, GuardedSimulator):
            self.simulator.try_out()

    def played_by(self, shapes: Sequence[Sequence[PolicyShape]]) -> "ParticleWorld":
        scenario, rules = self.simulator.scenario, self.simulator.rules
        chosen = []
        for seat, players in enumerate(shapes):
            fitted = [fit_controls(scenario, seat, shape, rules) for shape in players]
            first, *others = fitted or [self.simulator.controls[seat]]
            for shape, other in zip(players[1:], others, strict=True):
                if other != first:
                    raise MarlStatsError(
                        f"{players[0].owner} and {shape.owner} cannot play together: they have different kinds of "
                        f"action for {self.seats[seat].name} ({' '.join(first.moves)}; against "
                        f"{' '.join(other.moves)}). Collect them apart with `run`, or leave one out with `exclude_run`."
                    )
            chosen.append(first)
        return type(self)(scenario, rules, chosen)

    def pinned(self, starts: Starts) -> "ParticleWorld":
        # A copy would go through `__reduce__`, and unpickling rewrites the methods of a user's class.
        world = type(self)(self.simulator.scenario, self.simulator.rules, self.simulator.controls)
        world.pins = starts
        return world

    def action_bounds(self, seat: int) -> tuple[Sequence[float], Sequence[float]]:
        low, high = super().action_bounds(seat)
        # The simulators before PettingZoo clip nothing, and their trainers put out a tanh.
        return (low if self.simulator.rules.pettingzoo_actions else [-1.0] * len(low)), high

    def _channels(self, seat: int) -> dict[int, slice]:
        """The features in which a seat hears each speaker other than itself."""
        names, speakers = self.simulator.feature_names[seat], self.simulator.speakers
        return {
            part.speaker: slice(names.index(part.names[0]), names.index(part.names[-1]) + 1)
            for part in self.simulator.features[seat]
            if part.speaker is not None and speakers[part.speaker] != seat
        }

    def __reduce__(self) -> tuple[Callable[..., "ParticleWorld"], tuple, dict]:
        # Features are closures, which do not pickle: a worker builds its own. Dask would send a user's class by its
        # name, and a worker need not have that module.
        scenario = cloudpickle.dumps(self.simulator.scenario)
        return _rebuilt, (type(self), scenario, self.simulator.rules, self.simulator.controls), {"pins": self.pins}

    def layout(self, steps: int) -> Layout:
        scenario = self.simulator.scenario
        names = [*_EACH_STEP, *_EACH_EPISODE, *scenario.benchmark_names]
        coordinates = seat_coordinates(self.seats, steps) | {
            "xy": np.array(["x", "y"]),
            "movable": np.array([agent.movable for agent in scenario.agents]),
            "agent_radius": np.array([agent.radius for agent in scenario.agents]),
        }
        if scenario.landmarks:
            names.append("landmark_position")
            coordinates["landmark"] = np.array([landmark.name for landmark in scenario.landmarks])
            coordinates["landmark_radius"] = np.array([landmark.radius for landmark in scenario.landmarks])
        if scenario.obstacles:
            names += ["obstacle_position", "obstacle_contacts"]
            coordinates["obstacle"] = np.array([obstacle.name for obstacle in scenario.obstacles])
            coordinates["obstacle_radius"] = np.array([obstacle.radius for obstacle in scenario.obstacles], float)
        if self.simulator.speakers:
            names += ["communication", "message", "final_communication"]
            coordinates["speaker"] = coordinates["agent"][self.simulator.speakers]
            coordinates["symbol"] = np.arange(scenario.symbols)
        if scenario.has_goals:
            names += ["goal", "goal_position", "assigned_goal"]
        if scenario.has_key:
            names.append("key")
        own = [
            Variable(f"info_{name}", (*STEP, "agent"), f"After the step: {meaning}")
            for name, meaning in scenario.own_benchmarks.items()
        ]
        return Layout((*(VARIABLES[name] for name in names), *own), coordinates)

    def begin(self, draws: Draws, steps: int, images: ImageSink | None = None) -> "ParticleBatch":
        return ParticleBatch(self.simulator, self.simulator.start(draws, self.pins), steps)


def _rebuilt(kind: type[ParticleWorld], scenario: bytes, rules: Rules, controls: Sequence[Controls]) -> ParticleWorld:
    return kind(cloudpickle.loads(scenario), rules, controls)


class ParticleBatch(Batch):
    """Episodes of the built-in simulator. Each step is logged into preallocated arrays while it is in the cache."""

    def __init__(self, simulator: Simulator, start: State, steps: int) -> None:
        self._simulator, self._steps, self._step = simulator, steps, 0
        self._state = start
        agents, _, rows = start.position.shape
        self._observation = _buffer(start.position, steps + 1, agents, simulator.feature_width, rows)
        self._action = _buffer(start.position, steps, agents, simulator.control_width, rows).zero_()
        names = ("position", "velocity", "communication") if simulator.speakers else ("position", "velocity")
        self._series = {name: _buffer(start.position, steps + 1, *getattr(start, name).shape) for name in names}
        self._results: dict[str, Tensor] = {}
        self._log_state()
        simulator.observe(start, self._observation[0])

    @property
    def finished(self) -> bool:
        return self._step == self._steps

    def observe(self) -> list[Tensor]:
        now = self._observation[self._step]
        return [now[seat, : len(names)].T for seat, names in enumerate(self._simulator.feature_names)]

    def step(self, actions: Sequence[Tensor]) -> None:
        step = self._step
        for seat, action in enumerate(actions):
            self._action[step, seat, : action.shape[1]] = action.T
        self._state, results = self._advance(self._state, self._action[step], self._observation[step + 1])
        for name, values in results.items():
            if name not in self._results:
                self._results[name] = _buffer(values, self._steps, *values.shape)
            self._results[name][step] = values
        self._step += 1
        self._log_state()

    def _advance(self, state: State, action: Tensor, observation: Tensor) -> tuple[State, dict[str, Tensor]]:
        state = self._simulator.advance(state, action)
        self._simulator.observe(state, observation)
        return state, self._simulator.score(state)

    def _log_state(self) -> None:
        for name, series in self._series.items():
            series[self._step] = getattr(self._state, name)

    def recorded(self) -> dict[str, np.ndarray]:
        simulator, state = self._simulator, self._state
        scenario, rows = simulator.scenario, state.position.shape[-1]
        found = dict(self._results)
        own = {f"info_{name}": found.pop(name) for name in scenario.own_benchmarks}
        if simulator.speakers:
            strongest = self._series["communication"][1:].max(2)
            found["message"] = torch.where((self._series["communication"][1:] != 0).any(2), strongest.indices, -1)
        for name, values in (self._series | {"observation": self._observation}).items():
            found[name], found[f"final_{name}"] = values[:-1], values[-1]
        for seat, controls in enumerate(simulator.controls):
            self._action[:, seat, len(controls.names) :] = torch.nan
        found["action"] = self._action
        found["valid"] = torch.ones(self._steps, rows)
        found["length"] = torch.full((rows,), float(self._steps))
        if scenario.landmarks:
            found["landmark_position"] = state.landmark_position
        if scenario.obstacles:
            found["obstacle_position"] = state.obstacle_position
        if scenario.has_goals:
            goals = scenario.scored_goals(state.assigned_goal)
            places = torch.stack([state.landmark_at(goal.clamp(min=0)) for goal in goals])
            found["goal_position"] = torch.where(goals[:, None] >= 0, places, torch.nan)
            found["goal"], found["assigned_goal"] = goals, state.assigned_goal
        if scenario.has_key:
            found["key"] = state.key
        return {
            name: np.moveaxis((values.float() if values.is_floating_point() else values.int()).cpu().numpy(), -1, 0)
            for name, values in (found | own).items()
        }


def _buffer(like: Tensor, *shape: int) -> Tensor:
    # NumPy asks the system for huge pages and torch does not, which saves a tenth of the time in page faults.
    return torch.from_numpy(np.empty(shape, np.float32)) if like.is_cpu else like.new_empty(shape, dtype=torch.float32)
