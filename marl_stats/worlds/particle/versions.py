"""What a scenario's name, such as simple_spread_v3, says about its rule set."""

import re
from dataclasses import dataclass

from marl_stats.errors import MarlStatsError, unknown
from marl_stats.worlds.particle.rules import MPE2, PETTINGZOO_1_22, PETTINGZOO_1_23, Rules
from marl_stats.worlds.particle.scenario import Scenario
from marl_stats.worlds.particle.scenarios import SCENARIOS


@dataclass(frozen=True)
class ScenarioName:
    text: str
    kind: type[Scenario]
    version: int | None

    def possible_rules(self) -> tuple[Rules, ...]:
        """The rule sets that were published under this name, the likeliest first; none without a version."""
        if self.version is None:
            return ()
        newer_by = self.version - self.kind.version_in_1_22
        if newer_by < 0:
            raise MarlStatsError(
                f"{self.text} is older than every rule set that we know. Choose the nearest with `rules`."
            )
        return {0: (PETTINGZOO_1_22,), 1: (MPE2, PETTINGZOO_1_23)}.get(newer_by, (MPE2,))


def read_name(text: str) -> ScenarioName | None:
    """
    >>> read_name("simple_spread_v3").version, read_name("my_scenario")
    (3, None)
    """
    match = re.fullmatch(r"(.+?)(?:_v([0-9]+))?", text.lower().replace("-", "_"))
    if not match or match[1] not in SCENARIOS:
        return None
    return ScenarioName(text, SCENARIOS[match[1]], int(match[2]) if match[2] else None)


def scenario_named(text: str) -> ScenarioName:
    if name := read_name(text):
        return name
    raise MarlStatsError(f"{unknown('scenario', text, SCENARIOS)} For one of your own, use `env`.")


def scenario_in(folder: str) -> str | None:
    """The scenario that a folder's name is, or that a long name holds together with its version.

    >>> scenario_in("maddpg-simple_tag_v3-lr0.01"), scenario_in("simple_tag_custom")
    ('simple_tag_v3', None)
    """
    inside = re.search(rf"(?<![a-z])({'|'.join(SCENARIOS)})_v[0-9]+", folder)
    return folder if read_name(folder) else inside[0] if inside else None
