"""Contacts between agents: collisions in simple_spread, and touches where predators chase prey."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from marl_stats.measures.kernels import POSITIONS, Chunk, WorldFacts, below, norm
from marl_stats.measures.metric import HIGHER, LOWER, NOT_NEGATIVE, SHARE, Curve, Elsewhere, Metric, Recipe

ORDER = 4
_SPREAD = ("simple_spread",)
_CHASES = ("simple_tag", "simple_world_comm")
_ARENA_EDGE = 1.0


def _pairs(world: WorldFacts) -> tuple[np.ndarray, np.ndarray]:
    """Unordered pairs of a team, or pairs of a predator and a prey. Agents that are not solid touch nobody."""
    first, second = np.triu_indices(len(world.agents), k=1)
    kept = world.solid[first] & world.solid[second]
    if world.adversaries.any():
        kept &= world.adversaries[first] != world.adversaries[second]
    return first[kept], second[kept]


def _can_touch(world: WorldFacts) -> bool:
    """An agent without a radius is a box or a line."""
    return len(_pairs(world)[0]) > 0 and bool(np.isfinite(world.radii[world.solid]).all())


def _contacts(e: Chunk) -> np.ndarray:
    """(step, pair, episode)"""
    (first, second), radii, after = _pairs(e.world), e.world.radii, e.position_after
    return norm(after[:, first] - after[:, second]) < (radii[first] + radii[second])[:, None]


def _pairs_in_contact(e: Chunk) -> np.ndarray:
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
        Recipe(POSITIONS, lambda e: kernel(e, _pairs_in_contact(e))),
    )


_PAIR_STEPS = _from_pairs_in_contact(lambda e, pairs: pairs.sum(axis=0))
_ANY = _from_pairs_in_contact(lambda e, pairs: pairs.max(axis=0) > 0)
_ONSETS = (Recipe(POSITIONS, _onsets),)
_IN_CONTACT = Curve("pairs in contact", Recipe(POSITIONS, _pairs_in_contact))


def _out_of_bounds(e: Chunk) -> np.ndarray:
    return e.mean(below(-np.abs(e.position_after[:, e.world.good]).max(axis=(1, 2)), -_ARENA_EDGE))


_TEAMS = Elsewhere(
    "round, solid agents and no adversaries", lambda world: _can_touch(world) and not any(world.adversaries)
)
_HUNTS = Elsewhere(
    "round, solid adversaries and good agents, and no goals",
    lambda world: _can_touch(world) and any(world.adversaries) and any(world.good) and not world.has_goals,
)


def _of_contacts(
    where: Elsewhere, *declaration: Any, bounds: tuple[float, float] = NOT_NEGATIVE, **more: Any
) -> Metric:
    """A user's own scenario may count anything as its `collisions`, so there the positions decide."""
    metric = replace(Metric(*declaration, **more), bounds=bounds)
    return replace(metric, elsewhere=replace(where, recipes=metric.recipes[-1:]))


_of_spread = partial(_of_contacts, _TEAMS, scenarios=_SPREAD)
_of_chases = partial(_of_contacts, _HUNTS, scenarios=_CHASES, side="adversary")
METRICS = (
    _of_spread(
        "collision_steps",
        "pair-steps",
        LOWER,
        "Unordered pairs of agents that overlap after a step, summed over the steps.",
        _PAIR_STEPS,
        headline_in=_SPREAD,
        curve=_IN_CONTACT,
    ),
    _of_spread(
        "collision_onsets", "onsets", LOWER, "Unbroken spells in which a pair overlaps, each counted once.", _ONSETS
    ),
    _of_spread("any_collision", "share", LOWER, "Whether any pair overlaps after any step.", _ANY, bounds=SHARE),
    _of_chases(
        "touch_steps",
        "pair-steps",
        HIGHER,
        "Pairs of a predator and a prey that touch after a step, summed over the steps.",
        _PAIR_STEPS,
        headline_in=_CHASES,
        curve=_IN_CONTACT,
    ),
    _of_chases(
        "touch_onsets",
        "onsets",
        HIGHER,
        "Unbroken spells in which a predator touches a prey, each counted once.",
        _ONSETS,
    ),
    _of_chases(
        "any_touch",
        "share",
        HIGHER,
        "Whether any predator touches any prey after any step.",
        _ANY,
        headline_in=_CHASES,
        bounds=SHARE,
    ),
    _of_chases(
        "time_to_touch",
        "steps",
        LOWER,
        "Steps played up to the first touch. An episode without one counts as its whole length, "
        "since leaving it out would flatter predators that seldom catch anything.",
        _from_pairs_in_contact(
            lambda e, pairs: np.where(pairs.any(axis=0), (pairs > 0).argmax(axis=0) + 1, e["length"])
        ),
    ),
    _of_chases(
        "out_of_bounds",
        "share of steps",
        LOWER,
        "The share of steps after which some prey is beyond 1 in x or y.",
        (Recipe(POSITIONS, _out_of_bounds),),
        bounds=SHARE,
        side=None,
    ),
)
