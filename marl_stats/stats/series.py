"""A lineup's values, in pieces of bounded size, so that no statistic needs them all in memory."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import pairwise

import numpy as np

# Starts are cut at the multiples of this. Lineups can then be paired one window at a time.
WINDOW = 2**16


def window_of(starts: np.ndarray) -> int:
    """The number of the window that these starts lie in."""
    return int(starts[0]) // WINDOW


def offset_of(start: int) -> int:
    """The place of a start in its window."""
    return int(start) % WINDOW


def places_of(starts: np.ndarray) -> slice | np.ndarray:
    """The places of rising starts in their window. Without gaps they are a slice, which indexes much faster."""
    if len(starts) and starts[-1] - starts[0] < len(starts):
        return slice(offset_of(starts[0]), offset_of(starts[-1]) + 1)
    return starts % WINDOW


def windows_in(starts: np.ndarray) -> Iterator[slice]:
    """Cut starts that rise into their windows.

    >>> list(windows_in(np.array([0, 1, WINDOW, 5 * WINDOW])))
    [slice(0, 2, None), slice(2, 3, None), slice(3, 4, None)]
    """
    first = 0
    while first < len(starts):
        end = int(np.searchsorted(starts, (window_of(starts[first:]) + 1) * WINDOW))
        yield slice(first, end)
        first = end


@dataclass(frozen=True, eq=False)
class Piece:
    """Starts of one window, which rise, and the way to their values. NaN is a start that gave no value."""

    starts: np.ndarray
    read: Callable[[], np.ndarray]

    def only(self, kept: np.ndarray) -> "Piece":
        return self if kept.all() else Piece(self.starts[kept], lambda: self.read()[kept])

    def known(self) -> tuple[np.ndarray, np.ndarray]:
        """The starts that have a value, and those values."""
        values = self.read()
        missing = np.isnan(values)
        return (self.starts[~missing], values[~missing]) if missing.any() else (self.starts, values)


class Series:
    """One lineup's values, with the start that each was played on.

    >>> series = Series(np.array([0, 1, WINDOW]), np.array([1.0, np.nan, 4.0]))
    >>> series.count, series.mean, series.deviation
    (2, 2.5, 1.5)
    """

    def __init__(self, starts: np.ndarray, values: np.ndarray) -> None:
        """A series in memory."""
        order = np.argsort(starts)
        pieces = (order[rows] for rows in windows_in(starts[order]))
        self.pieces: Sequence[Piece] = [Piece(starts[rows], partial(values.take, rows)) for rows in pieces]

    @classmethod
    def of(cls, pieces: Sequence[Piece]) -> "Series":
        """A series that reads its pieces whenever it needs them."""
        series = cls.__new__(cls)
        series.pieces = pieces
        return series

    @property
    def starts(self) -> np.ndarray:
        """All the starts that have a value."""
        return _joined([piece.known()[0] for piece in self.pieces])

    @property
    def values(self) -> np.ndarray:
        """All the values at once. Their memory grows with the episodes."""
        return _joined(list(self.batches()))

    def batches(self) -> Iterator[np.ndarray]:
        """The values, a piece at a time."""
        return (piece.known()[1] for piece in self.pieces)

    @cached_property
    def _count_and_sum(self) -> tuple[int, float]:
        counts_and_sums = [(len(values), float(values.sum(dtype=np.float64))) for values in self.batches()]
        return sum(count for count, _ in counts_and_sums), sum(total for _, total in counts_and_sums)

    @property
    def count(self) -> int:
        return self._count_and_sum[0]

    @cached_property
    def mean(self) -> float:
        count, total = self._count_and_sum
        return total / count if count else math.nan

    @cached_property
    def squares(self) -> float:
        """The sum of the squared distances from the mean."""
        return sum(float(np.square(values.astype(np.float64) - self.mean).sum()) for values in self.batches())

    @property
    def deviation(self) -> float:
        return math.sqrt(self.squares / self.count)


def by_window(series: Sequence[Series]) -> list[list[list[Piece]]]:
    """For each window that any of the series played in, each series' pieces there."""
    windows: dict[int, list[list[Piece]]] = {}
    for index, one in enumerate(series):
        for piece in one.pieces:
            if (window := window_of(piece.starts)) not in windows:
                windows[window] = [[] for _ in series]
            windows[window][index].append(piece)
    return list(windows.values())


def share_their_starts(series: Sequence[Series]) -> bool:
    """Whether all these lineups played the same starts."""
    pairs = (pair for window in by_window(series) for pair in pairwise(_played(window)))
    return all(np.array_equal(first, second) for first, second in pairs)


def on_shared_starts(series: Sequence[Series]) -> tuple[Sequence[Series], str | None]:
    """The series cut to the starts that all of them played, and a remark for the reader if those differ.

    Where too few starts are shared, the series stay whole.
    """
    if share_their_starts(series):
        return series, None
    count = 0
    kept: list[list[Piece]] = [[] for _ in series]
    for window in by_window(series):
        shared = reduce(np.intersect1d, _played(window))
        count += len(shared)
        for own, pieces in zip(kept, window, strict=True):
            own += [piece.only(mask) for piece in pieces if (mask := np.isin(piece.starts, shared)).any()]
    paired = list(map(Series.of, kept))
    typical = np.median([sum(len(piece.starts) for piece in one.pieces) for one in series])
    # Pairing is not worth most of a typical lineup's episodes.
    if 2 * count < typical or not all(one.count for one in paired):
        return series, "rests on lineups that played different starts"
    return paired, f"uses only the {count:,} starts that all its lineups played"


def _played(window: Sequence[Sequence[Piece]]) -> Iterator[np.ndarray]:
    """Each series' starts in a window, in order. Lineups of the same stores share their arrays, and come once."""
    distinct = {tuple(id(piece.starts) for piece in pieces): pieces for pieces in window}
    for pieces in distinct.values():
        yield np.sort(np.concatenate([np.empty(0, int), *(piece.starts for piece in pieces)]))


def _joined(arrays: list[np.ndarray]) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays or [np.empty(0, int)])
