"""PettingZoo's particle scenarios as trainers know them: their usual settings, their seats, and a recorded one."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from marl_stats.checkpoints.formats._configuration import OWN_RULES, Settings
from marl_stats.checkpoints.weights import limit_agents

STEPS = 25
# Each scenario's version since PettingZoo 1.23, and its settings there.
USUAL: dict[str, tuple[int, dict[str, float]]] = {
    "simple": (3, {}),
    "simple_adversary": (3, {"N": 2}),
    "simple_crypto": (3, {}),
    "simple_push": (3, {}),
    "simple_reference": (3, {"local_ratio": 0.5}),
    "simple_speaker_listener": (4, {}),
    "simple_spread": (3, {"N": 3, "local_ratio": 0.5}),
    "simple_tag": (3, {"num_good": 1, "num_adversaries": 3, "num_obstacles": 2}),
    "simple_world_comm": (
        3,
        {"num_good": 2, "num_adversaries": 4, "num_obstacles": 1, "num_food": 2, "num_forests": 2},
    ),
}
_NO_EFFECT = ("max_cycles", "continuous_actions", "render_mode", "dynamic_rescaling")


@dataclass(frozen=True)
class Seat:
    name: str
    inputs: int
    moves: int = 5
    symbols: int = 0

    @property
    def group(self) -> str:
        return self.name.rpartition("_")[0]

    def outputs(self, discrete: bool) -> int:
        """One choice packs a move and a symbol, where a vector has them end to end."""
        return max(self.moves, 1) * max(self.symbols, 1) if discrete else self.moves + self.symbols


def is_current(name: str) -> bool:
    """Whether this is a scenario's name with its version since PettingZoo 1.23."""
    return any(name == f"{scenario}_v{version}" for scenario, (version, _) in USUAL.items())


def settings_of(scenario: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """All of a scenario's settings, as `env_args`. PettingZoo's N also counts the landmarks."""
    settings = {**USUAL[scenario][1], **given}
    if "N" in settings:
        settings.setdefault("num_landmarks", settings["N"])
    if scenario == "simple_adversary":
        settings.setdefault("num_adversaries", 1)
    return settings


def seats_of(scenario: str, given: Mapping[str, Any]) -> list[Seat]:
    """The seats in order."""
    own = settings_of(scenario, given)
    good, adversaries = own.get("N", own.get("num_good", 1)), own.get("num_adversaries", 1)
    limit_agents(max(good, adversaries))
    landmarks = sum(own.get(key, 0) for key in ("num_landmarks", "num_obstacles", "num_food", "num_forests"))
    offsets = 2 * (landmarks + good + adversaries - 1)
    chasing = 4 + offsets + 2 * good
    match scenario:
        case "simple":
            return _several("agent", 1, 4)
        case "simple_adversary":
            return [*_several("adversary", adversaries, offsets), *_several("agent", good, offsets + 2)]
        case "simple_crypto":
            return [Seat("eve_0", 4, 0, 4), Seat("bob_0", 8, 0, 4), Seat("alice_0", 8, 0, 4)]
        case "simple_push":
            return [Seat("adversary_0", 8), Seat("agent_0", 19)]
        case "simple_reference":
            return _several("agent", 2, 21, symbols=10)
        case "simple_speaker_listener":
            return [Seat("speaker_0", 3, 0, 3), Seat("listener_0", 11)]
        case "simple_spread":
            return _several("agent", good, 2 * landmarks + 4 * good)
        case "simple_tag":
            return [*_several("adversary", adversaries, chasing), *_several("agent", good, chasing - 2)]
    chasing += own["num_forests"]
    followers = _several("adversary", adversaries - 1, chasing + 4)
    return [Seat("leadadversary_0", chasing + 4, symbols=4), *followers, *_several("agent", good, chasing - 2)]


def _several(group: str, count: int, inputs: int, symbols: int = 0) -> list[Seat]:
    return [Seat(f"{group}_{index}", inputs, symbols=symbols) for index in range(count)]


@dataclass(frozen=True)
class RecordedWorld:
    """A scenario with every count fixed, so that weights of other sizes are refused and not given another world."""

    seats: list[Seat]
    discrete: bool
    max_cycles: int
    # Keywords for a `Description`.
    described: Mapping[str, Any]

    @property
    def outputs(self) -> int:
        """Those of the widest seat."""
        return max((seat.outputs(self.discrete) for seat in self.seats), default=0)


def recorded_world(settings: Settings, key: str, scenario: str, trainers_own: Collection[str]) -> RecordedWorld:
    """The world that `key` calls `scenario`. PettingZoo is given all under env_args but `trainers_own`."""
    name, _, version = scenario.partition("_v")
    if name not in USUAL or not re.fullmatch("[0-9]{0,3}", version):
        raise settings.unsupported(key, "That is none of the built-in scenarios")
    current, usual = USUAL[name]
    for keyword in settings.under("env_args"):
        if keyword not in (*usual, *_NO_EFFECT, *trainers_own):
            raise settings.unsupported(f"env_args.{keyword}", f"The built-in {name} has no such setting")
    given = {}
    for keyword, default in usual.items():
        is_whole = isinstance(default, int) or isinstance(settings.values.get(f"env_args.{keyword}"), int)
        given[keyword] = settings.get(f"env_args.{keyword}", int if is_whole else float, default)
    discrete = not settings.get("env_args.continuous_actions", bool, False)
    # The current version's continuous moves were mirrored midway, so that is left for a trial to settle.
    by_version = {current - 1: "pettingzoo-1.22", current: "mpe2" if discrete else None}
    described = {
        "scenario": scenario,
        "env_args": settings_of(name, given),
        "rules": by_version.get(int(version)) if version else None,
        "rules_reason": OWN_RULES,
        "world_from": settings.file,
    }
    if not (max_cycles := settings.get("env_args.max_cycles", int, STEPS)):
        raise settings.unsupported("env_args.max_cycles", "An episode needs a step")
    return RecordedWorld(seats_of(name, given), discrete, max_cycles, described)
