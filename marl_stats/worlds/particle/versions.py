"""What a scenario's name, such as simple_spread_v3, says about its rule set."""

import re
from dataclasses import dataclass

from marl_stats.errors import MarlStatsError, unknown
from marl_stats.naming import plain_name
from marl_stats.worlds.particle.declarations import require_sound_class
from marl_stats.worlds.particle.rules import MPE2, PETTINGZOO_1_22, PETTINGZOO_1_23, Rules
from marl_stats.worlds.particle.scenario import SCENARIOS, Scenario


@dataclass(frozen=True)
class ScenarioName:
    """A scenario as a user or a folder names it, perhaps with a version."""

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
    """The registered scenario with this name, if there is one.

    >>> read_name("simple_spread_v3").version, read_name("my_scenario")
    (3, None)
    """
    for name, kind in SCENARIOS.items():
        if match := re.fullmatch(rf"{re.escape(plain_name(name))}(?:_v([0-9]+))?", plain_name(text)):
            return ScenarioName(text, kind, int(match[1]) if match[1] else None)
    return None


def scenario_named(text: str) -> ScenarioName:
    """The registered scenario with this name. It imports nothing, so it is safe for a file's text."""
    if name := read_name(text):
        require_sound_class(name.kind)
        return name
    raise MarlStatsError(f"{unknown('scenario', text, SCENARIOS)} For one of your own, use `env` or MODULE:NAME.")


def scenario_asked_for(text: str) -> ScenarioName:
    """The scenario that the user typed, which may also be MODULE:NAME."""
    if ":" not in text:
        return scenario_named(text)
    if text.startswith("vmas:"):
        raise MarlStatsError(f"VMAS's scenarios are environments. Give `env={text!r}` in place of `scenario`.")
    kind = SCENARIOS.named(text)
    require_sound_class(kind)
    return ScenarioName(text, kind, None)


def scenario_in(folder: str) -> str | None:
    """The scenario that a folder's name is, or that a long name holds together with its version.

    >>> scenario_in("maddpg-simple_tag_v3-lr0.01"), scenario_in("simple_tag_custom")
    ('simple_tag_v3', None)
    """
    inside = re.search(rf"(?<![a-z])({'|'.join(map(re.escape, SCENARIOS))})_v[0-9]+", folder)
    return folder if read_name(folder) else inside[0] if inside else None
