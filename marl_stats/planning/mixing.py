"""Which run takes which place: all combinations, or a balanced sample of them. Runs are numbers here."""

import itertools
import random
from collections.abc import Sequence

from marl_stats.errors import MarlStatsError

Assignment = tuple[int, ...]


def count_assignments(runs: int, places: int, focal: int) -> int:
    """Assignments in which one of `focal` runs holds a place, own teams included.

    >>> count_assignments(runs=5, places=2, focal=1)
    9
    """
    return runs**places - (runs - focal) ** places


def mixed_assignments(runs: int, places: int, focal: Sequence[int], limit: int, seed: int) -> list[Assignment]:
    """The focal runs' own teams, then the assignments that mix one of them with other runs."""
    own = [(run,) * places for run in focal]
    partners = [run for run in range(runs) if run not in focal]
    if count_assignments(runs, places, len(focal)) > limit:
        return own + sorted(_balanced_sample(list(focal), partners, places, limit - len(own), seed))
    # Going by the first focal place visits no assignment that is not wanted.
    wanted = (
        assignment
        for first in range(places)
        for assignment in itertools.product(*[partners] * first, focal, *[range(runs)] * (places - first - 1))
    )
    return own + sorted(assignment for assignment in wanted if len(set(assignment)) > 1)


def _balanced_sample(focal: list[int], partners: list[int], places: int, room: int, seed: int) -> set[Assignment]:
    """Whole orbits under rotating the runs, so that each run holds each place as often as its peers."""
    # Python keeps random() the same between versions, which it does not promise of its other draws.
    draw = random.Random(seed).random
    everyone = focal + partners
    largest = len(focal) * len(partners) * places if partners else len(focal)
    if room < largest:
        raise MarlStatsError(
            f"A balanced sample of these runs needs {largest + len(focal)} lineups. Raise `max_lineups` to that."
        )
    chosen: set[Assignment] = set()
    # This ends, because there are more assignments than there is room for.
    while True:
        assignment = tuple(everyone[int(draw() * len(everyone))] for _ in range(places))
        if assignment in chosen or len(set(assignment)) == 1 or set(assignment).isdisjoint(focal):
            continue
        orbit = _orbit(assignment, focal, partners)
        # An orbit is hit in proportion to its size. Thinning by that gives all assignments the same chance.
        if draw() * len(orbit) > len(focal):
            continue
        if len(chosen) + len(orbit) > room:
            return chosen
        chosen |= orbit


def _orbit(assignment: Assignment, focal: list[int], partners: list[int]) -> set[Assignment]:
    def rotations(runs: list[int]) -> list[dict[int, int]]:
        return [dict(zip(runs, runs[by:] + runs[:by], strict=True)) for by in range(len(runs))] or [{}]

    # With partners, the places rotate too: else the focal runs would favour some of them.
    return {
        tuple((among_focal | among_partners)[run] for run in assignment[by:] + assignment[:by])
        for among_focal, among_partners in itertools.product(rotations(focal), rotations(partners))
        for by in range(len(assignment) if partners else 1)
    }
