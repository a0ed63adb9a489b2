"""The arithmetic of games and claims, against values worked by hand and against other libraries."""

import nashpy
import numpy as np
import pytest
from scipy import optimize, stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import TTestIndPower

from marl_stats.stats import claims, games
from marl_stats.stats.failures import failures
from marl_stats.stats.resampling import Resampled
from marl_stats.stats.series import Series

ROCK_PAPER_SCISSORS = np.array([[0.0, -1, 1], [1, 0, -1], [-1, 1, 0]])


def test_holm_is_that_of_statsmodels():
    assert claims.holm([0.01, 0.04, 0.03]) == pytest.approx([0.03, 0.06, 0.06])
    values = np.random.default_rng(0).random(20) ** 3
    assert claims.holm([np.nan, *values])[1:] == pytest.approx(multipletests(values, method="holm")[1])


@pytest.mark.parametrize("effect", [0.1, 0.5, 1, 2, 3])
def test_power_and_runs_are_those_of_statsmodels(effect):
    assert claims.power(effect, 5) == pytest.approx(TTestIndPower().power(effect, 5, 0.05))
    assert claims.runs_needed(effect) == np.ceil(TTestIndPower().solve_power(effect, alpha=0.05, power=0.8))


def test_the_ends_of_runs_needed():
    assert [claims.runs_needed(effect) for effect in (0, 0.001, 1, 10)] == [None, None, 17, 2]


def test_equilibria_by_hand():
    payoff = np.array([[3.0, 0], [1, 2]])
    rows, columns = games.equilibrium(payoff)
    assert [*rows, *columns, rows @ payoff @ columns] == pytest.approx([1 / 4, 3 / 4, 1 / 2, 1 / 2, 1.5])
    twice_rock = ROCK_PAPER_SCISSORS[np.ix_([0, 0, 1, 2], [0, 0, 1, 2])]
    for mixture in games.equilibrium(twice_rock):
        assert mixture == pytest.approx([1 / 6, 1 / 6, 1 / 3, 1 / 3], abs=1e-6)
        assert twice_rock @ mixture == pytest.approx(0, abs=1e-6)
    assert games.equilibrium(np.zeros((2, 4)))[1] == pytest.approx([1 / 4] * 4)


def test_equilibria_are_those_of_nashpy():
    random = np.random.default_rng(0)
    payoffs = random.normal(size=(4, 5)) + 0.3 * random.normal(size=(30, 4, 5))
    expected = [next(nashpy.Game(payoff + 10, 10 - payoff).vertex_enumeration()) for payoff in payoffs]
    assert games.column_equilibria(payoffs) == pytest.approx(np.array([columns for _, columns in expected]), abs=1e-6)
    assert games.equilibrium(payoffs[0])[0] == pytest.approx(expected[0][0], abs=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_no_equilibrium_of_a_game_with_ties_has_more_entropy(seed):
    payoff = np.random.default_rng(seed).integers(-1, 2, (4, 5)).astype(float)
    rows, columns = games.equilibrium(payoff)
    value = rows @ payoff @ columns
    assert (payoff @ columns).max() == pytest.approx(value, abs=1e-6)
    assert (rows @ payoff).min() == pytest.approx(value, abs=1e-6)
    for direction in np.random.default_rng(0).normal(size=(10, 5)):
        corner = optimize.linprog(direction, payoff, np.full(4, value + 1e-7), np.ones((1, 5)), [1]).x.clip(min=0)
        assert stats.entropy(0.95 * columns + 0.05 * corner) <= stats.entropy(columns) + 1e-4


def test_picking_the_best_of_equals_does_not_flatter_it():
    random, starts = np.random.default_rng(0), np.arange(40)
    picked, plain = [], []
    for _ in range(100):
        means = Resampled.of([Series(starts, random.normal(size=40)) for _ in range(10)], 0)
        picked.append(means.extreme(1)[0])
        plain.append(means.whole[:, 0].max())
    assert np.mean(plain) > 0.2
    assert abs(np.mean(picked)) < 3 * stats.sem(picked)


def test_a_resampled_error_is_the_standard_error():
    values = np.random.default_rng(0).normal(size=5000)
    means = Resampled.of([Series(np.arange(5000), values)], 0)
    estimate = means.estimate(means.whole[0])
    assert estimate.estimate == pytest.approx(values.mean())
    assert estimate.standard_error == pytest.approx(stats.sem(values), rel=0.12)


def test_failures_are_far_off_and_rare_among_sound_runs():
    deviations = np.full(5, 4.0)
    assert failures(np.array([-12, -25, -12.3, -24, -12.2]), deviations) == [1, 3]
    assert failures(np.array([-12, -13, -12.001, -12.002, -12.003]), deviations) == []
    assert failures(np.array([-12, 5, -12.3, -12.1, -12.2]), deviations) == []
    sound = np.random.default_rng(0).normal(size=(2000, 5))
    assert np.mean([bool(failures(scores, np.zeros(5))) for scores in sound]) < 0.03


def test_resampled_games_with_many_ties_get_the_equilibrium_that_each_has_alone():
    payoffs = np.random.default_rng(0).integers(0, 3, size=(12, 4, 5)).astype(float)
    for payoff, columns in zip(payoffs, games.column_equilibria(payoffs), strict=True):
        rows, alone = games.equilibrium(payoff)
        assert columns == pytest.approx(alone, abs=1e-6)
        assert (payoff @ columns).max() == pytest.approx((rows @ payoff).min(), abs=1e-6)
