"""Contacts between agents: collisions in simple_spread, and touches where predators chase prey."""

from collections.abc import Callable

import numpy as np

from marl_stats.measures.metric import NOT_NEGATIVE, SHARE, Chunk, Metric, Recipe, below, norm

_SPREAD = ("simple_spread",)
_CHASES = ("simple_tag", "simple_world_comm")
_POSITIONS = ("position", "final_position")
_ARENA_EDGE = 1.0


def _contacts(e: Chunk) -> np.ndarray:
    """(step, pair, episode): unordered pairs of a team, or pairs of a predator and a prey."""
    world = e.world
    first, second = np.triu_indices(len(world.agents), k=1)
    if world.adversaries.any():
        opposed = world.sides[first] != world.sides[second]
        first, second = first[opposed], second[opposed]
    after = e.position_after
    return norm(after[:, first] - after[:, second]) < (world.radii[first] + world.radii[second])[:, None]


def pairs_in_contact(e: Chunk) -> np.ndarray:
    """(step, episode)"""
    return _contacts(e).sum(axis=1)


def _onsets(e: Chunk) -> np.ndarray:
    contacts = _contacts(e)
    return contacts[0].sum(axis=0) + (contacts[1:] & ~contacts[:-1]).sum(axis=(0, 1))


def _from_pairs_in_contact(kernel: Callable[[Chunk, np.ndarray], np.ndarray]) -> tuple[Recipe, ...]:
    """Recipes for a function of the number of pairs in contact (step, episode)."""

    def counted_by_the_simulator(e: Chunk) -> np.ndarray:
        # Within a team both partners count a contact; in a chase only the predator does.
        return np.nansum(e["collisions"], axis=1) / (1 if e.world.adversaries.any() else 2)

    return (
        Recipe(("collisions",), lambda e: kernel(e, counted_by_the_simulator(e))),
        Recipe(_POSITIONS, lambda e: kernel(e, pairs_in_contact(e))),
    )


_PAIR_STEPS = _from_pairs_in_contact(lambda e, pairs: pairs.sum(axis=0))
_ANY = _from_pairs_in_contact(lambda e, pairs: pairs.max(axis=0) > 0)
_ONSETS = (Recipe(_POSITIONS, _onsets),)


def _out_of_bounds(e: Chunk) -> np.ndarray:
    return e.mean(below(-np.abs(e.position_after[:, e.world.good]).max(axis=(1, 2)), -_ARENA_EDGE))


METRICS = (
    Metric(
        "collision_steps",
        "pair-steps",
        "lower",
        "Unordered pairs of agents that overlap after a step, summed over the steps.",
        _PAIR_STEPS,
        scenarios=_SPREAD,
        headline_in=_SPREAD,
        bounds=NOT_NEGATIVE,
    ),
    Metric(
        "collision_onsets",
        "onsets",
        "lower",
        "Unbroken spells in which a pair overlaps, each counted once.",
        _ONSETS,
        scenarios=_SPREAD,
        bounds=NOT_NEGATIVE,
    ),
    Metric(
        "any_collision",
        "share",
        "lower",
        "Whether any pair overlaps after any step.",
        _ANY,
        scenarios=_SPREAD,
        bounds=SHARE,
    ),
    Metric(
        "touch_steps",
        "pair-steps",
        "higher for predators",
        "Pairs of a predator and a prey that touch after a step, summed over the steps.",
        _PAIR_STEPS,
        scenarios=_CHASES,
        headline_in=_CHASES,
        bounds=NOT_NEGATIVE,
    ),
    Metric(
        "touch_onsets",
        "onsets",
        "higher for predators",
        "Unbroken spells in which a predator touches a prey, each counted once.",
        _ONSETS,
        scenarios=_CHASES,
        bounds=NOT_NEGATIVE,
    ),
    Metric(
        "any_touch",
        "share",
        "higher for predators",
        "Whether any predator touches any prey after any step.",
        _ANY,
        scenarios=_CHASES,
        headline_in=_CHASES,
        bounds=SHARE,
    ),
    Metric(
        "time_to_touch",
        "steps",
        "lower for predators",
        "Steps played up to the first touch. An episode without one counts as its whole length, "
        "since leaving it out would flatter predators that seldom catch anything.",
        _from_pairs_in_contact(
            lambda e, pairs: np.where(pairs.any(axis=0), (pairs > 0).argmax(axis=0) + 1, e["length"])
        ),
        scenarios=_CHASES,
        bounds=NOT_NEGATIVE,
    ),
    Metric(
        "out_of_bounds",
        "share of steps",
        "lower",
        "The share of steps after which some prey is beyond 1 in x or y.",
        (Recipe(_POSITIONS, _out_of_bounds),),
        scenarios=_CHASES,
        bounds=SHARE,
    ),
)
