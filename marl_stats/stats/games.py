"""Equilibria and cycles of games that are given as matrices."""

from collections.abc import Iterator

import numpy as np
from scipy import optimize, special
from scipy.sparse import csgraph
from threadpoolctl import threadpool_limits

# Of payoffs that are scaled to the range from 0 to 1.
_TIE = 1e-7


def equilibrium(payoff: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mixtures of rows and of columns in the maximum-entropy equilibrium of a zero-sum game that pays the rows.

    >>> [mixture.round(3).tolist() for mixture in equilibrium(np.array([[3.0, 0], [1, 2]]))]
    [[0.25, 0.75], [0.5, 0.5]]
    """
    rows, columns, excess = _any_equilibrium(payoff)
    return _most_even(-excess.T, rows, columns), _most_even(excess, columns, rows)


def _any_equilibrium(payoff: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mixtures of rows and of columns, and by how much each scaled payoff exceeds the game's value."""
    scaled = (payoff - payoff.min()) / (np.ptp(payoff) or 1)
    # With payoffs above zero, the columns' mixture over the game's value is the largest vector that pays no row over 1.
    solved = optimize.linprog(-np.ones(scaled.shape[1]), A_ub=scaled + 1, b_ub=np.ones(len(scaled)))
    rows, columns = (np.abs(one) / np.abs(one).sum() for one in (solved.ineqlin.marginals, solved.x))
    return rows, columns, scaled - rows @ scaled @ columns


def column_equilibria(payoffs: np.ndarray) -> np.ndarray:
    """The columns' mixture for each of many similar games (game, row, column).

    Most of them use the same few rows and columns, so each linear program's answer is tried on all the others.
    """
    # On matrices this small, threads only wait for each other.
    with threadpool_limits(1):
        return _column_equilibria(payoffs)


def _column_equilibria(payoffs: np.ndarray) -> np.ndarray:
    mixtures = np.zeros((len(payoffs), payoffs.shape[2]))
    unsolved = np.arange(len(payoffs))
    while len(unsolved):
        first = unsolved[0]
        is_the_same = (np.abs(payoffs[unsolved] - payoffs[first]) <= 1e-12 * np.ptp(payoffs[first])).all(axis=(1, 2))
        rows, columns, excess = _any_equilibrium(payoffs[first])
        mixtures[unsolved[is_the_same]] = _most_even(excess, columns, rows)
        unsolved = unsolved[~is_the_same]
        if len(unsolved) and np.count_nonzero(rows) == np.count_nonzero(mixtures[first]):
            scaled = (payoffs[unsolved] - payoffs.min()) / (np.ptp(payoffs) or 1)
            columns, fits = _on_support(scaled, rows > 0, mixtures[first] > 0)
            fits &= _on_support(1 - scaled.swapaxes(1, 2), mixtures[first] > 0, rows > 0)[1]
            mixtures[unsolved[fits]] = columns[fits]
            unsolved = unsolved[~fits]
    return mixtures


def _on_support(scaled: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mixtures of these columns that pay these rows alike, and whether each pays all other rows less."""
    square = scaled[:, rows][:, :, columns] + 1
    is_regular = np.linalg.cond(square) < 1 / _TIE
    square[~is_regular] = np.eye(square.shape[1])
    shares = np.zeros((len(scaled), len(columns)))
    shares[:, columns] = np.linalg.solve(square, np.ones((*square.shape[:2], 1)))[..., 0]
    paid = np.einsum("grc,gc->gr", scaled + 1, shares)
    fits = is_regular & (shares[:, columns] > _TIE).all(axis=1) & (paid[:, ~rows] < 1 - _TIE).all(axis=1)
    return shares / np.where(fits, shares.sum(axis=1), 1)[:, None], fits


def _most_even(excess: np.ndarray, mixture: np.ndarray, answer: np.ndarray) -> np.ndarray:
    """Of all mixtures of columns that give no row an excess, the one with the most entropy. `mixture` is one."""
    # Only a best response to the other player's equilibrium can be a part of one.
    usable = answer @ excess < _TIE
    if np.count_nonzero(usable) == np.count_nonzero(mixture) == np.count_nonzero(answer):
        return mixture
    limits = excess[:, usable]

    def dual(prices: np.ndarray) -> tuple[float, np.ndarray]:
        logits = -prices @ limits
        total = np.logaddexp.reduce(logits)  # scipy's logsumexp takes far longer on so few.
        return total, -limits @ np.exp(logits - total)

    options = {"ftol": 0, "gtol": 1e-10, "maxiter": 2000}
    bounds = [(0, None)] * len(limits)
    prices = optimize.minimize(dual, np.zeros(len(limits)), jac=True, bounds=bounds, options=options).x
    even = np.zeros(len(mixture))
    even[usable] = special.softmax(-prices @ limits)
    return even


def cycles(beats: np.ndarray) -> Iterator[list[int]]:
    """A shortest cycle of each set of players that all beat one another by some detour.

    >>> list(cycles(np.array([[0, 1, 0, 1], [0, 0, 1, 1], [1, 0, 0, 1], [0, 0, 0, 0]], bool)))
    [[0, 1, 2]]
    """
    _, component = csgraph.connected_components(beats, connection="strong")
    steps, before = csgraph.shortest_path(beats, unweighted=True, return_predecessors=True)
    lengths = np.where(beats.T, steps, np.inf)  # Of the way from a row to a column that beats it.
    for label in np.flatnonzero(np.bincount(component) > 1):
        own = np.where((component == label)[:, None], lengths, np.inf)
        first, last = np.unravel_index(own.argmin(), own.shape)
        cycle = [int(last)]
        while cycle[0] != first:
            cycle.insert(0, int(before[first, cycle[0]]))
        yield cycle
