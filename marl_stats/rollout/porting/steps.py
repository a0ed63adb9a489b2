"""Step a port from each of the original's states, and find the first number that differs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marl_stats.rollout.porting.original import Episode, Reading
from marl_stats.worlds.draws import Draws
from marl_stats.worlds.particle.declarations import mistake
from marl_stats.worlds.particle.state import State
from marl_stats.worlds.particle.world import ParticleWorld

# Observations and continuous actions are float32. Every step begins from the original's state, so errors never add up.
TOLERANCE = 1e-5
_ROUNDING, _NUDGES = 1e-12, 32
# In fewer episodes, shuffled points could be in order by chance.
_ENOUGH_ORDERS = 20
FIELDS = ("position", "velocity", "communication", "landmark_position", "obstacle_position", "assigned_goal", "key")


@dataclass(frozen=True)
class Difference:
    """The first thing in which a port differs from its original."""

    # Such as "observation", "reward", "position", "velocity", "bodies" or "start".
    variable: str
    message: str
    # Where it is a number in an episode. A state's step is the number of steps that led to it.
    episode: int | None = None
    step: int | None = None


@dataclass(frozen=True)
class _Pair:
    variable: str
    labels: Sequence[str]
    port: Tensor  # ..., episode; with a label for each of the rest
    original: Tensor


def stacked(values: Sequence[np.ndarray] | Sequence[Sequence[float]]) -> Tensor:
    """One value for each episode, along a last axis."""
    return torch.from_numpy(np.stack([np.asarray(value) for value in values], axis=-1))


def first_difference(world: ParticleWorld, episodes: Sequence[Episode]) -> Difference | None:
    """The earliest one, for episodes of one length. Within a step, causes come before their effects."""
    for step, pair in _pairs(world, episodes):
        port, original = (side.double().reshape(len(pair.labels), len(episodes)) for side in (pair.port, pair.original))
        differs = ~torch.isclose(port, original, rtol=TOLERANCE, atol=TOLERANCE)
        if differs.any():
            episode, row = differs.T.nonzero()[0].tolist()
            when = f"after step {step}" if step else "at the start"
            message = (
                f"In episode {episode}, {when}, {pair.labels[row]} is {port[row, episode]:.7g} in the port and "
                f"{original[row, episode]:.7g} in the original."
            )
            return Difference(pair.variable, message, episode, step)
    return _needless_shuffle(world, episodes)


def _pairs(world: ParticleWorld, episodes: Sequence[Episode]) -> Iterator[tuple[int, _Pair]]:
    simulator, names = world.simulator, [seat.name for seat in world.seats]
    readings = [episode.states[0] for episode in episodes]
    # A goal of -1 would be used as an index, so this comes before anything is observed.
    own = simulator.start(Draws(seed=0, episodes=range(len(readings)))).assigned_goal
    unread = (own >= 0).all(1) & (stacked([one["assigned_goal"] for one in readings]) < 0).all(1)
    if unread.any():
        raise mistake(
            type(simulator.scenario),
            f"assigns {names[int(unread.int().argmax())]} a goal, but in the original it has no goal_a or goal_b. "
            "Assign it -1, or give assigned_goal from read_original.",
        )
    state = _first_state(world, readings)
    yield from ((0, pair) for pair in _observations(world, state, [one.observations[0] for one in episodes]))
    # Where the original does not say that an agent has a goal, the port may still know it.
    goals, scored = stacked([one["goal"] for one in readings]), simulator.scenario.scored_goals(state.assigned_goal)
    if simulator.scenario.has_goals:
        labels = [f"the landmark that {name} is scored on reaching" for name in names]
        yield 0, _Pair("goal", labels, scored, torch.where(goals >= 0, goals, scored))
    for step in range(1, len(episodes[0].states)):
        action = torch.zeros(len(names), simulator.control_width, len(episodes))
        for seat in range(len(names)):
            controls = world.to_controls(seat, stacked([one.actions[step - 1][seat] for one in episodes]).T).T
            action[seat, : len(controls)] = controls
        ours = simulator.advance(state, action)
        state = _loaded(world, ours, [episode.states[step] for episode in episodes])
        yield from ((step, pair) for pair in _states(world, ours, state))
        yield from ((step, pair) for pair in _observations(world, state, [one.observations[step] for one in episodes]))
        rewards = stacked([episode.rewards[step - 1] for episode in episodes])
        labels = [f"the reward of {name}" for name in names]
        yield step, _Pair("reward", labels, _nearest_reward(world, state, rewards), rewards)


def _nearest_reward(world: ParticleWorld, state: State, wanted: Tensor) -> Tensor:
    """A contact can push a body exactly to another's edge, and then rounding decides whether the two touch."""
    reward = world.simulator.score(state)["reward"].double()
    for attempt in range(_NUDGES):
        if torch.allclose(reward, wanted, rtol=TOLERANCE, atol=TOLERANCE):
            break
        nudge = _ROUNDING * state.random.normal(f"nudge {attempt}", *state.position.shape[:2])
        nudged = world.simulator.score(replace(state, position=state.position + nudge))["reward"].double()
        reward = torch.where(torch.isclose(nudged, wanted, rtol=TOLERANCE, atol=TOLERANCE), nudged, reward)
    return reward


def _first_state(world: ParticleWorld, readings: Sequence[Reading]) -> State:
    """The port makes its extra state from the original's start, as far as it does not read it from the original."""
    own = world.simulator.start(Draws(seed=0, episodes=range(len(readings))))
    extra = world.simulator.scenario.start(_loaded(world, own, readings)).extra
    return _loaded(world, replace(own, extra=extra), readings)


def _loaded(world: ParticleWorld, state: State, readings: Sequence[Reading]) -> State:
    """A state of the port, with all that was read from the original put in its place."""
    fields: dict[str, Any] = {}
    extra = dict(state.extra)
    for name in (name for name in readings[0] if name != "goal"):
        values = stacked([reading[name] for reading in readings])
        own = getattr(state, name) if name in FIELDS else extra.get(name)
        if own is None or own.shape != values.shape:
            wanted = "no such entry of extra" if own is None else f"the shape {tuple(own.shape[:-1])}"
            words = f"reads {name} from the original with the shape {tuple(values.shape[:-1])}, and has {wanted}."
            raise mistake(type(world.simulator.scenario), words)
        (fields if name in FIELDS else extra)[name] = values.to(own.dtype)
    return replace(state, **fields, extra=extra)


def _states(world: ParticleWorld, ours: State, theirs: State) -> Iterator[_Pair]:
    scenario = world.simulator.scenario
    for name, bodies in (
        ("position", scenario.agents),
        ("velocity", scenario.agents),
        ("landmark_position", scenario.landmarks),
        ("obstacle_position", scenario.obstacles),
    ):
        labels = [f"the {name.rpartition('_')[2]} of {body.name} along {axis}" for body in bodies for axis in "xy"]
        yield _Pair(name, labels, getattr(ours, name), getattr(theirs, name))
    speakers = [agent.name for agent in scenario.agents if agent.speaks]
    labels = [f"symbol {symbol} of {name}'s message" for name in speakers for symbol in range(scenario.symbols)]
    yield _Pair("communication", labels, ours.communication, theirs.communication)
    labels = [f"the goal that is assigned to {agent.name}" for agent in scenario.agents]
    yield _Pair("assigned_goal", labels, ours.assigned_goal, theirs.assigned_goal)
    for name, values in ours.extra.items():
        labels = [f"number {index} of extra[{name!r}]" for index in range(values[..., 0].numel())]
        yield _Pair("extra", labels, values, theirs.extra[name])


def _observations(world: ParticleWorld, state: State, seen: Sequence[Sequence[np.ndarray]]) -> Iterator[_Pair]:
    observed = world.simulator.observe(state)
    for index, seat in enumerate(world.seats):
        ours, theirs = observed[index, : seat.inputs], stacked([one[index] for one in seen])
        for rows, _ in _shuffled_parts(world, index):
            ours[rows], theirs[rows] = _in_order(ours[rows]), _in_order(theirs[rows])
        labels = [f"number {row} of {seat.name}'s observation ({name})" for row, name in enumerate(seat.feature_names)]
        yield _Pair("observation", labels, ours, theirs)


def _shuffled_parts(world: ParticleWorld, seat: int) -> Iterator[tuple[slice, Callable[[State], Tensor]]]:
    row = 0
    for part in world.simulator.features[seat]:
        if part.unshuffled and len(part.names) > 2:
            yield slice(row, row + len(part.names)), part.unshuffled
        row += len(part.names)


def _in_order(points: Tensor) -> Tensor:
    """Pairs of x and y, sorted along a slant, so that points on a grid do not tie."""
    pairs = points.unflatten(0, (-1, 2))
    order = (pairs[:, 0].double() + np.pi * pairs[:, 1].double()).argsort(0)
    return pairs.gather(0, order[:, None].expand_as(pairs)).flatten(0, 1)


def _needless_shuffle(world: ParticleWorld, episodes: Sequence[Episode]) -> Difference | None:
    """Shuffled points are compared in any order, which would let an original pass that never shuffles them."""
    state = _first_state(world, [episode.states[0] for episode in episodes])
    for index, seat in enumerate(world.seats):
        theirs = stacked([episode.observations[0][index] for episode in episodes]).double()
        for rows, unshuffled in _shuffled_parts(world, index):
            is_in_order = torch.allclose(unshuffled(state).double(), theirs[rows], atol=TOLERANCE)
            if is_in_order and len(episodes) >= _ENOUGH_ORDERS:
                numbers = f"numbers {rows.start} to {rows.stop - 1} of {seat.name}'s observation"
                message = f"The port shuffles {numbers}, and the original does not."
                return Difference("observation", message)
    return None
