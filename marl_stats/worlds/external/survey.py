"""Learn what an environment gives by playing it at random, since a store's layout is fixed before it is filled."""

import hashlib
import itertools
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from marl_stats.worlds.external import readings
from marl_stats.worlds.external.adapter import Adapter, Turn
from marl_stats.worlds.external.bodies import Bodies, is_solid
from marl_stats.worlds.external.factory import Factory
from marl_stats.worlds.external.own_code import files_behind
from marl_stats.worlds.external.own_randomness import OwnRandomness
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
    # How many numbers each entry of the infos has, for each seat that gave it.
    infos: dict[str, dict[int, int]] = field(default_factory=dict)
    # The module that defines the environment within all its wrappers.
    origin: str = ""
    # The files of the code that it holds.
    files: set[str] = field(default_factory=set)
    picture_shape: tuple[int, ...] | None = None
    paid: bool = False
    paid_alike: bool = True
    # A hash of the first steps, which changes when the user edits the environment.
    fingerprint: str = ""
    # The coordinates of a particle world, and what else it has.
    bodies: dict[str, np.ndarray] = field(default_factory=dict)
    adversaries: list[bool] = field(default_factory=list)
    collaborative: bool = False
    # The variables that its bodies give, beyond the agents' own state.
    body_variables: set[str] = field(default_factory=set)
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
        found.origin = type(getattr(copy.env, "unwrapped", copy.env)).__module__
        found.files = files_behind(copy.env) | files_behind(getattr(copy.env, "unwrapped", None))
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
        legal = scores if allowed is None else scores * allowed
        parts = np.split(legal, np.cumsum(space.parts)[:-1]) if space.one_of_each else [legal]
        return np.concatenate([np.eye(1, len(part), int(part.argmax()))[0] for part in parts])
    return random.uniform(np.maximum(space.low, -1e3), np.minimum(space.high, 1e3))


def _play(copy: Adapter, found: Survey, steps: int, episodes: int) -> None:
    random, digest, played = np.random.default_rng(0), hashlib.sha256(), 0
    for episode in range(episodes):
        turn = copy.reset(episode)
        _note(found, turn)
        bodies = copy.bodies()
        start = _note_bodies(found, bodies) if bodies else {}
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
            for seat, info in turn.infos.items():
                for name, values in readings.info_values(info):
                    widths = found.infos.setdefault(name, {})
                    widths[seat] = max(widths.get(seat, 0), len(values))
            if bodies := copy.bodies():
                _note_step(found, bodies, start)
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


def _note_bodies(found: Survey, bodies: Bodies) -> dict[str, np.ndarray]:
    """Note what an episode begins with, and return where its bodies are."""
    agents, start, coordinates = bodies.agents, bodies.at_start(), found.bodies
    found.adversaries = [bool(getattr(agent, "adversary", False)) for agent in agents]
    found.collaborative = bodies.collaborative
    coordinates["xy"] = np.array(["x", "y"])
    coordinates["movable"] = np.array([bool(getattr(agent, "movable", True)) for agent in agents])
    coordinates["agent_solid"] = np.array([is_solid(agent) for agent in agents])
    radii = bodies.radii()
    coordinates["agent_radius"] = radii["agent_radius"]
    for kind, own in bodies.by_kind.items():
        if not np.isnan(start[f"{kind}_colour"]).all():
            found.body_variables.add(f"{kind}_colour")
            coordinates["rgb"] = np.array(["red", "green", "blue"])
        # Where the number of bodies varies, the store has room for the most that were seen.
        if kind == "agent" or len(own) < len(coordinates.get(kind, ())):
            continue
        coordinates[kind] = np.array([f"{kind}_{index}" for index in range(len(own))])
        found.body_variables |= {f"{kind}_position", f"{kind}_size"} & start.keys()
        if kind != "wall":
            coordinates[f"{kind}_radius"] = radii[f"{kind}_radius"]
            if any(getattr(body, "movable", False) for body in own):
                found.body_variables.add(f"{kind}_path")
        if kind == "landmark":
            coordinates["landmark_solid"] = np.array(bodies.solid_landmarks())
    names_landmarks = (start["assigned_goal"] >= 0).any()
    if names_landmarks:
        found.body_variables |= {"goal", "assigned_goal"}
    if names_landmarks or np.isfinite(start["goal_position"]).any():
        found.body_variables |= {"goal_position", "goal_distance", "final_goal_distance"}
    if speakers := readings.speakers_among(agents):
        coordinates["speaker"] = np.array(found.names)[speakers]
        coordinates["symbol"] = np.arange(np.size(agents[speakers[0]].state.c))
    return bodies.state()


def _note_step(found: Survey, bodies: Bodies, start: dict[str, np.ndarray]) -> None:
    state = bodies.state()
    found.body_variables |= {name for name in bodies.scene().results(state) if name.endswith("_contacts")}
    for name, places in state.items():
        if name.endswith("_path") and name in start and not np.array_equal(places, start[name]):
            found.body_variables.add(name)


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
        bodies = copy.bodies()
        for seat, agent in enumerate(bodies.agents if bodies else ()):
            if control < copy.action_spaces[seat].size:
                names[seat].append(readings.control_name(agent))
    found.control_names = {
        seat: _by_part(list(map(str, own)), copy.action_spaces[seat])
        for seat, own in names.items()
        if own and None not in own and len(set(own)) > 1 and not copy.action_spaces[seat].scored
    }


def _by_part(names: list[str], space: ActionSpace) -> list[str]:
    """While one part's controls were tried, the other parts made their first choice. That is taken out of the names."""
    if not space.one_of_each:
        return names
    kept = []
    for first, last in itertools.pairwise([0, *itertools.accumulate(space.parts)]):
        words = [name.split("_and_") for name in names[first:last]]
        shared = set(words[0]).intersection(*words)
        kept += ["_and_".join(word for word in own if word not in shared) or "stay" for own in words]
    return kept
