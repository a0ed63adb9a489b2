"""A league's players by their mean, their worst case and their Nash rating, as replicates over the starts."""

import itertools
from collections import Counter
from collections.abc import Callable
from functools import cached_property

import numpy as np

from marl_stats.analysis.contrasts import Contrast, Sample, resampled
from marl_stats.analysis.identities import SeatedRun
from marl_stats.analysis.leagues import League
from marl_stats.stats import claims, games
from marl_stats.stats.intervals import Estimate, Variance, combined, t_interval
from marl_stats.stats.resampling import Resampled
from marl_stats.stats.seat_effects import OVER_LINEUPS


class Ratings:
    """Arrays have a row for each of the league's players. `sign` makes better values the higher ones."""

    def __init__(self, league: League, sign: int, seed: int) -> None:
        self.league, self.sign, self._seed = league, sign, seed
        self.contrasts = [league.group([player]).contrast for player in league.players]
        pairs = itertools.product(league.players, league.opponents)
        met = [(player, opponent) for player, opponent in pairs if opponent in league.meetings[player]]
        self._cell_of = {pair: len(self.contrasts) + place for place, pair in enumerate(met)}
        self.resampled = resampled([*self.contrasts, *(self._cell(*pair) for pair in met)], seed)

    def _cell(self, player: SeatedRun, opponent: SeatedRun) -> Contrast:
        series = (self.league.series[index] for index in self.league.meetings[player][opponent])
        return Contrast([Sample(frozenset(), one) for one in series if one])

    def _against(self, player: SeatedRun, opponents: list[SeatedRun]) -> Resampled:
        return self.resampled.only([self._cell_of[player, opponent] for opponent in opponents])

    @cached_property
    def means(self) -> np.ndarray:
        replicates = self.resampled.whole[: len(self.contrasts)].copy()
        errors = [np.sqrt(sum(part.value for part in self._unmet(player))) for player in self.league.players]
        noise = np.random.default_rng(self._seed).standard_normal(replicates[:, 1:].shape)
        replicates[:, 1:] += np.array(errors)[:, None] * noise
        return replicates

    def mean_of(self, place: int) -> Estimate | None:
        """A player's mean if it met only a sample of the opponents, with an interval that allows for that."""
        if not (unmet := self._unmet(self.league.players[place])):
            return None
        contrast = self.contrasts[place]
        variance = combined([contrast.start_variance(), *unmet])
        return t_interval(contrast.value(), variance.value, variance.freedom, "episodes", OVER_LINEUPS)

    def _unmet(self, player: SeatedRun) -> list[Variance]:
        """For each model of which the player met only some runs, the variance from which those were."""
        parts, rivals, models = [], self.league.rivals_of(player), self.league.opposing_models
        for runs in models:
            met, possible = [one for one in runs if one in rivals], sum(one.unit != player.unit for one in runs)
            if 1 < len(met) < possible:
                spread = float(self._against(player, met).whole[:, 0].var(ddof=1))
                parts.append(Variance((1 / len(met) - 1 / possible) * spread / len(models) ** 2, len(met) - 1))
        return parts

    def worst_cases(self) -> np.ndarray:
        return np.array([self.worst_against(one, self.league.rivals_of(one)) for one in self.league.players])

    def worst_against(self, player: SeatedRun, opponents: list[SeatedRun]) -> np.ndarray:
        return self._against(player, opponents).extreme(-self.sign)

    def mean_against(self, player: SeatedRun, opponents: list[SeatedRun]) -> np.ndarray:
        """Every opposing model weighs the same."""
        sizes = Counter(opponent.model for opponent in opponents)
        weights = np.array([1 / len(sizes) / sizes[opponent.model] for opponent in opponents])
        return weights @ self.resampled.whole[[self._cell_of[player, opponent] for opponent in opponents]]

    def leads_on_shared_opponents(self, score: Callable[[SeatedRun, list[SeatedRun]], np.ndarray]) -> np.ndarray:
        """Each run's lead over each other (run, run, replicate), against the opponents that count for both.

        A run's own opponent is left out of its score. If that one is hard to beat, the score gains by it.
        """
        runs = self.league.runs
        rivals = [self.league.rivals_of(run) for run in runs]
        leads = np.zeros((len(runs), len(runs), self.resampled.whole.shape[-1]))
        for first, second in itertools.combinations(range(len(runs)), 2):
            theirs = set(rivals[second])
            if shared := [opponent for opponent in rivals[first] if opponent in theirs]:
                leads[first, second] = self.sign * (score(runs[first], shared) - score(runs[second], shared))
        return leads - leads.swapaxes(0, 1)

    @property
    def has_whole_matrix(self) -> bool:
        """Whether every player has met every opponent, its own run too."""
        return len(self._cell_of) == len(self.league.players) * len(self.league.opponents)

    def nash(self) -> tuple[np.ndarray, np.ndarray]:
        """The ratings, and each player's weight in its side's equilibrium. Baselines are rated, and take no part."""
        league = self.league
        payoffs = np.array([self._against(player, list(league.opponents)).whole for player in league.players])
        plays = np.array([player not in league.arena.baselines for player in league.players])
        replicates = self.sign * np.moveaxis(payoffs[plays], -1, 0)
        weights = np.full(len(plays), np.nan)
        weights[plays] = games.equilibrium(replicates[0])[0]
        return np.einsum("por,ro->pr", payoffs, games.column_equilibria(replicates)), weights

    def cycles(self) -> list[list[SeatedRun]]:
        """One beats another if it does clearly better on this side against the other than the other against it."""
        both = [player for player in self.league.players if player in self.league.opponents]
        leads = np.full((len(both), len(both), self.resampled.whole.shape[-1]), np.nan)
        for (row, ours), (column, theirs) in itertools.permutations(enumerate(both), 2):
            if (ours, theirs) in self._cell_of and (theirs, ours) in self._cell_of:
                forth, back = self.resampled.whole[[self._cell_of[ours, theirs], self._cell_of[theirs, ours]]]
                leads[row, column] = self.sign * (forth - back)
        if len(both) < 3:
            return []
        beats = claims.clear_leads(leads[..., 0], self.resampled.p_values(leads))
        return [[both[place] for place in cycle] for cycle in games.cycles(beats)]
