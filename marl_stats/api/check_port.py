"""`marl_stats.check_port`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from marl_stats import defaults
from marl_stats.options import NAME, SETTINGS, Option, takes, whole
from marl_stats.planning.request import REQUEST_OPTIONS

if TYPE_CHECKING:
    from marl_stats.rollout.porting.check import PortCheck


@takes(
    scenario=Option(NAME, "The port, as MODULE:CLASS, or the name of a built-in scenario.", positional=True),
    env=replace(REQUEST_OPTIONS["env"], help="The function that makes the original.", metavar="MODULE:FACTORY"),
    env_args=replace(REQUEST_OPTIONS["env_args"], help="An argument of the original, such as scenario_name=maze."),
    scenario_args=Option(SETTINGS, "A setting of the port.", "KEY=VALUE", flags=("--scenario-arg",)),
    rules=replace(REQUEST_OPTIONS["rules"], usual="the port's rule_set; else mpe2 for PettingZoo, or openai"),
    episodes=Option(whole(1, 100_000), "Episodes to compare."),
    steps=Option(whole(1, defaults.MOST_STEPS), "Steps in each episode.", usual="the original's limit, or 25"),
    seed=Option(whole(0), "Decides the starts and the random actions."),
)
def check_port(
    scenario: str,
    *,
    env: str | Callable[..., Any],
    env_args: Mapping[str, Any] | None = None,
    scenario_args: Mapping[str, Any] | None = None,
    rules: str | None = None,
    episodes: int = 200,
    steps: int | None = None,
    seed: int = defaults.SEED,
) -> "PortCheck":
    """Check a scenario against the environment that it was ported from, step by step from the same states.

    Returns
    -------
    PortCheck
        `ok` says whether the two agree. If not, `difference` has the first `variable` that differs, its `episode` and
        `step`, and a `message` with both values. `rules` is the rule set that was used. `steps` counts the original's
        steps, and `starts` the starts whose distributions were compared.

    Examples
    --------
    >>> import marl_stats
    >>> check = marl_stats.check_port("simple", env="mpe2.simple_v3:env", scenario_args={"damping": 0.3}, episodes=2)
    >>> check.ok, check.difference.variable
    (False, 'velocity')
    """
    from marl_stats.rollout.porting.check import port_check

    return port_check(scenario, scenario_args or {}, env, env_args or {}, rules, episodes, steps, seed)
