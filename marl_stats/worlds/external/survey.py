"""Learn what an environment gives by playing it at random, since a store's layout is fixed before it is filled."""

import hashlib
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from marl_stats.worlds.external import readings
from marl_stats.worlds.external.adapter import Adapter, OwnRandomness, Turn
from marl_stats.worlds.external.factory import Factory
from marl_stats.worlds.interface import ActionSpace

_EPISODES = 3
_STEPS_IN_ALL = 1500
FINGERPRINT_STEPS = 25
_MOST_CONTROLS_NAMED = 64


@dataclass
class Survey:
    """What random play has shown of an environment: its seats, spaces, infos and bodies."""

    names: list[str]
    action_spaces: list[ActionSpace]
    step_limit: int | None
    keeps_its_limit: bool
    takes_vectors: bool
    shapes: dict[int, tuple[int, ...]] = field(default_factory=dict)
    # The smallest and the largest value that each seat saw.
    ranges: dict[int, tuple[float, float]] = field(default_factory=dict)
    infos: dict[str, int] = field(default_factory=dict)
    picture_shape: tuple[int, ...] | None = None
    paid: bool = False
    paid_alike: bool = True
    # A hash of the first steps, which changes when the user edits the environment.
    fingerprint: str = ""
    # The coordinates of a particle world, and what else it has.
    bodies: dict[str, np.ndarray] = field(default_factory=dict)
    adversaries: list[bool] = field(default_factory=list)
    has_goals: bool = False
    landmarks_move: bool = False
    telling_paddings: Sequence[str] = ()
    masked_seats: set[int] = field(default_factory=set)
    # The corrections to how environments are played that matter in this one.
    revisions: set[str] = field(default_factory=set)
    control_names: dict[int, list[str]] = field(default_factory=dict)


def survey(factory: Factory, steps: int | None, episodes: int = _EPISODES) -> Survey:
    """Play a few episodes of an environment at random, and return what they show."""
    with OwnRandomness(0).active(), closing(factory()) as copy:
        found = Survey(
            list(copy.names), list(copy.action_spaces), copy.step_limit, copy.keeps_its_limit, copy.takes_vectors
        )
        _play(copy, found, min(steps or copy.step_limit or _STEPS_IN_ALL, _STEPS_IN_ALL), episodes)
        found.control_names = {seat: list(names) for seat, names in enumerate(copy.control_names)}
        found.telling_paddings = copy.telling_paddings
        found.revisions |= copy.revisions
        if any(space.integral for space in copy.action_spaces):
            found.revisions.add("whole numbers")
        found.picture_shape = getattr(copy.picture(), "shape", None)
        if found.bodies:
            _name_controls(copy, found)
    return found


def _random_controls(space: ActionSpace, allowed: np.ndarray | None, random: np.random.Generator) -> np.ndarray:
    if space.discrete:
        scores = random.random(space.size)
        choice = (scores if allowed is None else scores * allowed).argmax()
        return np.eye(1, space.size, int(choice))[0]
    return random.uniform(np.maximum(space.low, -1e3), np.minimum(space.high, 1e3))


def _play(copy: Adapter, found: Survey, steps: int, episodes: int) -> None:
    random, digest, played = np.random.default_rng(0), hashlib.sha256(), 0
    for episode in range(episodes):
        turn = copy.reset(episode)
        _note(found, turn)
        bodies = copy.bodies()
        landmarks = _note_bodies(found, *bodies) if bodies else None
        for step in range(steps):
            if episode == 0 and step < FINGERPRINT_STEPS:
                for values in (*turn.observations.values(), list(turn.rewards.values())):
                    digest.update((np.asarray(values, float).round(4) + 0.0).tobytes())
            if not turn.acting or played >= _STEPS_IN_ALL:
                break
            spaces, allowed = copy.action_spaces, turn.allowed
            turn = copy.step({seat: _random_controls(spaces[seat], allowed.get(seat), random) for seat in turn.acting})
            played += 1
            _note(found, turn)
            for info in turn.infos.values():
                for name, values in readings.info_values(info):
                    found.infos[name] = max(found.infos.get(name, 0), len(values))
            if bodies := copy.bodies():
                found.landmarks_move |= not np.array_equal(landmarks, readings.body_state(*bodies)["landmark_path"])  # type: ignore[arg-type]
    found.fingerprint = digest.hexdigest()[:16]


def _note(found: Survey, turn: Turn) -> None:
    for seat, seen in turn.observations.items():
        found.shapes.setdefault(seat, seen.shape)
        low, high = found.ranges.get(seat, (np.inf, -np.inf))
        smallest = float(seen.min(initial=np.inf if seen.dtype.kind == "f" else 0))
        found.ranges[seat] = min(low, smallest), max(high, float(seen.max(initial=0)))
    found.masked_seats |= set(turn.allowed)
    if (found.masked_seats & set(turn.acting)) - set(turn.allowed):
        found.revisions.add("masks that lapse")
    found.paid |= any(turn.rewards.values())
    found.paid_alike &= len(set(turn.rewards.values())) <= 1


def _note_bodies(found: Survey, agents: Sequence[Any], landmarks: Sequence[Any]) -> np.ndarray:
    found.adversaries = [bool(getattr(agent, "adversary", False)) for agent in agents]
    found.has_goals |= bool((readings.goals_of(agents, landmarks)["assigned_goal"] >= 0).any())
    found.bodies = {
        "xy": np.array(["x", "y"]),
        "movable": np.array([bool(getattr(agent, "movable", True)) for agent in agents]),
        "agent_radius": np.array([float(getattr(agent, "size", np.nan)) for agent in agents]),
    }
    if landmarks:
        found.bodies["landmark"] = np.array([f"landmark_{index}" for index in range(len(landmarks))])
        found.bodies["landmark_radius"] = np.array([float(getattr(landmark, "size", np.nan)) for landmark in landmarks])
    if speakers := readings.speakers_among(agents):
        found.bodies["speaker"] = np.array(found.names)[speakers]
        found.bodies["symbol"] = np.arange(np.size(agents[speakers[0]].state.c))
    return readings.body_state(agents, landmarks)["landmark_path"]


def _name_controls(copy: Adapter, found: Survey) -> None:
    """Try each control, because versions of the simulator disagree on which way it moves an agent."""
    widest = max(space.size for space in copy.action_spaces)
    if widest > _MOST_CONTROLS_NAMED:
        found.control_names.clear()
        return
    names: dict[int, list[str | None]] = {seat: [] for seat in range(len(found.names))}
    for control in range(widest):
        acting = copy.reset(0).acting
        if len(acting) < len(found.names):
            return
        copy.step({seat: np.eye(1, copy.action_spaces[seat].size, control)[0] for seat in acting})
        agents, _ = copy.bodies() or ((), ())
        for seat, agent in enumerate(agents):
            if control < copy.action_spaces[seat].size:
                names[seat].append(readings.control_name(agent))
    found.control_names = {
        seat: list(map(str, own)) for seat, own in names.items() if own and None not in own and len(set(own)) > 1
    }
