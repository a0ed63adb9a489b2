"""The world that a request's checkpoints belong in, and their policies in its seats."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from marl_stats import defaults
from marl_stats.checkpoints.loading import Checkpoint
from marl_stats.errors import MarlStatsError
from marl_stats.planning.seating import Entrant
from marl_stats.planning.source import Source
from marl_stats.policies.policy import Policy
from marl_stats.worlds.interface import World

APART = "Collect them apart with `run`, or leave one out with `exclude_run`."


@dataclass(frozen=True)
class WorldChoice:
    """A world, what the store will say of it, and each source's policy in each seat, if it has one."""

    world: World
    scenario: str
    # A rule set's name, or an external environment's.
    rules: str
    rules_reason: str
    env_args: Mapping[str, Any]
    usual_steps: int
    engine: str
    policies: Mapping[Source, Sequence[Policy | None]]
    # Changes when an external environment is edited.
    fingerprint: str = ""
    # The rule set of each source that learned under another than the world's.
    trained_under: Mapping[Source, str] = field(default_factory=dict)
    # The settings that only the checkpoints' sizes call for, in words.
    unusual: str = ""


def agreed(
    sources: Sequence[Source],
    what: str,
    find: Callable[[Source], Any],
    words: Callable[[Any], str],
    way_out: str = APART,
) -> Any:
    """The one value that all sources call for."""
    first = find(sources[0])
    for source in sources[1:]:
        if (other := find(source)) != first:
            raise MarlStatsError(
                f"{sources[0].full_label} and {source.full_label} cannot play together: they have different {what} "
                f"({words(first)}; against {words(other)}). {way_out}"
            )
    return first


def entrants_of(checkpoint: Checkpoint) -> list[Entrant]:
    """A checkpoint's actors, ready to be seated."""
    return [Entrant(*parts) for parts in zip(checkpoint.labels, checkpoint.actors, checkpoint.policies, strict=True)]


def unpadded(source: Source, entrants: Sequence[Entrant], widths: Sequence[int]) -> list[Entrant]:
    """Where a trainer that may pad all observations to the widest has done so, its actors are marked as padded."""
    padded = len(entrants) == len(widths) and {one.policy.inputs for one in entrants} == {max(widths)}
    if not (source.checkpoint.may_pad and padded) or len(set(widths)) == 1:
        return list(entrants)
    return [replace(one, actor=replace(one.actor, pads=True)) for one in entrants]


def require_few_agents(count: int) -> None:
    """Refuse a world with more agents than the limit."""
    if count > defaults.MOST_AGENTS:
        raise MarlStatsError(
            f"This world has {count:,} agents, and the limit is {defaults.MOST_AGENTS}. Ask for fewer."
        )
