"""The seats of PettingZoo's particle scenarios, to check a trainer's configuration against its weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from marl_stats.checkpoints.weights import limit_agents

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
    return {"num_landmarks": settings["N"], **settings} if "N" in settings else settings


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
