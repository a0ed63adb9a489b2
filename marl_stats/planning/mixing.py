"""Which run takes which place: all combinations, or a balanced sample of them. Runs are numbers here."""

import itertools
import random
from collections.abc import Sequence

from marl_stats.errors import MarlStatsError

Seating = tuple[int, ...]


def count_seatings(runs: int, places: int, focal: int) -> int:
    """Seatings in which one of `focal` runs holds a place, own teams included.

    >>> count_seatings(runs=5, places=2, focal=1)
    9
    """
    return runs**places - (runs - focal) ** places


def mixed_seatings(runs: int, places: int, focal: Sequence[int], limit: int, seed: int) -> list[Seating]:
    """The focal runs' own teams, then the seatings that mix one of them with other runs."""
    own = [(run,) * places for run in focal]
    partners = [run for run in range(runs) if run not in focal]
    if count_seatings(runs, places, len(focal)) > limit:
        return own + sorted(_balanced_sample(list(focal), partners, places, limit - len(own), seed))
    # Going by the first focal place visits no seating that is not wanted.
    wanted = (
        seating
        for first in range(places)
        for seating in itertools.product(*[partners] * first, focal, *[range(runs)] * (places - first - 1))
    )
    return own + sorted(seating for seating in wanted if len(set(seating)) > 1)


def _balanced_sample(focal: list[int], partners: list[int], places: int, room: int, seed: int) -> set[Seating]:
    """Whole orbits under rotating the runs, so that each run holds each place as often as its peers."""
    # Python keeps random() the same between versions, which it does not promise of its other draws.
    draw = random.Random(seed).random
    everyone = focal + partners
    largest = len(focal) * len(partners) * places if partners else len(focal)
    if room < largest:
        raise MarlStatsError(
            f"A balanced sample of these runs needs {largest + len(focal)} lineups. Raise --max-lineups to that."
        )
    chosen: set[Seating] = set()
    # This ends, because there are more seatings than there is room for.
    while True:
        seating = tuple(everyone[int(draw() * len(everyone))] for _ in range(places))
        if seating in chosen or len(set(seating)) == 1 or set(seating).isdisjoint(focal):
            continue
        orbit = _orbit(seating, focal, partners)
        # An orbit is hit in proportion to its size. Thinning by that gives all seatings the same chance.
        if draw() * len(orbit) > len(focal):
            continue
        if len(chosen) + len(orbit) > room:
            return chosen
        chosen |= orbit


def _orbit(seating: Seating, focal: list[int], partners: list[int]) -> set[Seating]:
    def rotations(runs: list[int]) -> list[dict[int, int]]:
        return [dict(zip(runs, runs[by:] + runs[:by], strict=True)) for by in range(len(runs))] or [{}]

    # With partners, the places rotate too: else the focal runs would favour some of them.
    return {
        tuple((among_focal | among_partners)[run] for run in seating[by:] + seating[:by])
        for among_focal, among_partners in itertools.product(rotations(focal), rotations(partners))
        for by in range(len(seating) if partners else 1)
    }
