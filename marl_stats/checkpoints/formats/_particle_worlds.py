"""What a trainer's settings leave unsaid about the particle world that they name."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from marl_stats.checkpoints.formats._run_settings import OWN_RULES, Settings

STEPS = 25


@dataclass(frozen=True)
class _Usual:
    # The keywords of PettingZoo's scenario, with their defaults.
    keywords: Mapping[str, float] = field(default_factory=dict)
    # The agents that no keyword counts.
    agents: int = 0
    # The widest seat's action: discrete, and continuous.
    outputs: tuple[int, int] = (5, 5)
    version_in_1_22: int = 2


SCENARIOS = {
    "simple": _Usual(agents=1),
    "simple_adversary": _Usual({"N": 2}, agents=1),
    "simple_crypto": _Usual(agents=3, outputs=(4, 4)),
    "simple_push": _Usual(agents=2),
    "simple_reference": _Usual({"local_ratio": 0.5}, agents=2, outputs=(50, 15)),
    "simple_speaker_listener": _Usual(agents=2, version_in_1_22=3),
    "simple_spread": _Usual({"N": 3, "local_ratio": 0.5}),
    "simple_tag": _Usual({"num_good": 1, "num_adversaries": 3, "num_obstacles": 2}),
    "simple_world_comm": _Usual(
        {"num_good": 2, "num_adversaries": 4, "num_obstacles": 1, "num_food": 2, "num_forests": 2}, outputs=(20, 9)
    ),
}
_NO_EFFECT = ("max_cycles", "continuous_actions", "render_mode", "dynamic_rescaling")


@dataclass(frozen=True)
class RecordedWorld:
    """A scenario with every count fixed, so that weights of other sizes are refused and not given another world."""

    agents: int
    outputs: int
    discrete: bool
    max_cycles: int
    # Keywords for a `Description`.
    described: Mapping[str, Any]


def recorded_world(settings: Settings, key: str, scenario: str, trainers_own: Collection[str]) -> RecordedWorld:
    """The world that `key` calls `scenario`. PettingZoo is given all under env_args but `trainers_own`."""
    name, _, version = scenario.partition("_v")
    if name not in SCENARIOS or not re.fullmatch("[0-9]{0,3}", version):
        raise settings.unsupported(key, "it is none of the built-in scenarios")
    usual, env_args = SCENARIOS[name], {}
    for keyword in settings.under("env_args"):
        if keyword not in (*usual.keywords, *_NO_EFFECT, *trainers_own):
            raise settings.unsupported(f"env_args.{keyword}", f"the built-in {name} has no such setting")
    for keyword, default in usual.keywords.items():
        is_whole = isinstance(default, int) or isinstance(settings.values.get(f"env_args.{keyword}"), int)
        env_args[keyword] = settings.get(f"env_args.{keyword}", int if is_whole else float, default)
    agents = usual.agents + sum(env_args.get(count, 0) for count in ("N", "num_good", "num_adversaries"))
    if "N" in env_args:
        env_args["num_landmarks"] = env_args["N"]
    if name == "simple_adversary":
        env_args["num_adversaries"] = 1
    discrete = not settings.get("env_args.continuous_actions", bool, False)
    # The next version's continuous moves were mirrored midway, so that is left for a trial to settle.
    by_version = {0: "pettingzoo-1.22", 1: "mpe2" if discrete else None}
    described = {
        "scenario": scenario,
        "env_args": env_args,
        "rules": by_version.get(int(version) - usual.version_in_1_22) if version else None,
        "rules_reason": OWN_RULES,
        "world_from": settings.file,
    }
    if not (max_cycles := settings.get("env_args.max_cycles", int, STEPS)):
        raise settings.unsupported("env_args.max_cycles", "an episode needs a step")
    return RecordedWorld(agents, usual.outputs[not discrete], discrete, max_cycles, described)
