"""The world that a request's checkpoints belong in, and their policies in its seats."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from marl_stats import defaults
from marl_stats.errors import MarlStatsError
from marl_stats.planning.runs import Source
from marl_stats.policies.network import Network
from marl_stats.policies.policy import Policy
from marl_stats.worlds.interface import World

APART = "Collect them apart with `run`, or leave one out with `exclude_run`."


@dataclass(frozen=True)
class WorldChoice:
    """A world, what the store will say of it, and each source's policies in seat order."""

    world: World
    scenario: str
    # A rule set's name, or an external environment's.
    rules: str
    rules_reason: str
    env_args: Mapping[str, Any]
    usual_steps: int
    engine: str
    policies: Mapping[Source, Sequence[Policy]]
    # Changes when an external environment is edited.
    fingerprint: str = ""


def agreed(sources: Sequence[Source], what: str, find: Callable[[Source], Any], words: Callable[[Any], str]) -> Any:
    """The one value that all sources call for."""
    first = find(sources[0])
    for source in sources[1:]:
        if (other := find(source)) != first:
            raise MarlStatsError(
                f"{sources[0].full_label} and {source.full_label} cannot play together: they have different {what} "
                f"({words(first)}; against {words(other)}). {APART}"
            )
    return first


def unpadded(source: Source, policies: Sequence[Policy], widths: Sequence[int]) -> list[Policy]:
    """Where the trainer padded all observations to the widest, the policies for the plain ones."""
    padded = len(policies) == len(widths) and {policy.inputs for policy in policies} == {max(widths)}
    if not (source.checkpoint.may_pad and padded):
        return list(policies)
    return [
        policy.fed(range(width), torch.zeros(policy.inputs)) if isinstance(policy, Network) else policy
        for policy, width in zip(policies, widths, strict=True)
    ]


def require_few_agents(count: int) -> None:
    """Refuse a world with more agents than the limit."""
    if count > defaults.MOST_AGENTS:
        raise MarlStatsError(
            f"This world has {count:,} agents, and the limit is {defaults.MOST_AGENTS}. Ask for fewer."
        )
