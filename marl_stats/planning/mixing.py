"""Which run takes which place: all combinations, or a balanced sample of them. Runs are numbers here."""

import itertools
import math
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


def tournament_sample(models: Sequence[Sequence[int]], limit: int, seed: int) -> list[Assignment]:
    """The own teams, and pairings of two sides in which every run meets every model, about as often as its peers.

    >>> len(tournament_sample([range(0, 6), range(6, 12)], limit=84, seed=1))
    84
    """
    draw = random.Random(seed).random
    shuffled = [sorted(runs, key=lambda _: draw()) for runs in models]
    blocks = [(_pairings(first, second), max(len(first), len(second))) for first in shuffled for second in shuffled]
    own = [(run, run) for runs in models for run in runs]

    def sample(rounds: int) -> list[Assignment]:
        return [pair for pairings, per_round in blocks for pair in pairings[: rounds * per_round]]

    # With one round, leaving a run out would leave another without an opponent.
    if len(own) + len(sample(2)) > limit:
        raise MarlStatsError(
            f"An even sample of these runs needs {len(own) + len(sample(2))} lineups. Raise `max_lineups` to that."
        )
    rounds = max(count for count in range(2, max(map(len, models)) + 3) if len(own) + len(sample(count)) <= limit)
    return [*own, *sorted(sample(rounds))]


def _pairings(first: Sequence[int], second: Sequence[int]) -> list[Assignment]:
    """All pairs of different runs, in an order of which every beginning is as even as it can be."""
    period = math.lcm(len(first), len(second))
    turns = range(len(first) * len(second))
    pairs = [(first[turn % len(first)], second[(turn + turn // period) % len(second)]) for turn in turns]
    return [pair for pair in pairs if pair[0] != pair[1]]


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
