"""Put the runs and the models of each side in order."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from toolz import unique

from marl_stats.analysis.advice import advice_for_absent, how_to_mix, how_to_play_every_pairing
from marl_stats.analysis.arenas import Arena, arenas_of
from marl_stats.analysis.comparison import difference_of
from marl_stats.analysis.contrasts import Contrast, sample_of
from marl_stats.analysis.entries import Entry, league_entries, sides_of
from marl_stats.analysis.groups import RANDOM_PLAY, SELF_PLAY, Group
from marl_stats.analysis.leagues import League, partner_leagues, side_league
from marl_stats.analysis.outcomes import outcomes_of
from marl_stats.analysis.ratings import Ratings
from marl_stats.analysis.study import Study
from marl_stats.analysis.summary import BEST_COLUMNS, COLUMNS, ends_of, frame_of, row_of
from marl_stats.errors import Unavailable, warn
from marl_stats.measures.metric import NEITHER, metric_named
from marl_stats.measures.own_metric import MetricLike
from marl_stats.measures.table import Column
from marl_stats.naming import listed
from marl_stats.stats import claims
from marl_stats.stats.intervals import Estimate
from marl_stats.stats.series import Series

MEAN, WORST_CASE, NASH = "mean", "worst case", "nash"
OUTCOMES = ("wins", "draws", "losses")
_OWN_COLUMNS = ("statistic", "run", "rank", "rank_low", "rank_high")
_LAST_COLUMNS = ("is_baseline", "nash_weight", *OUTCOMES, "cycle", *BEST_COLUMNS)
_ROUNDING = 1e-6

Row = dict[str, Any]


@dataclass(frozen=True)
class _Standing:
    """A model's row for one statistic, with what it takes to set it against another model's."""

    row: Row
    entry: Entry
    ratings: Ratings
    replicates: np.ndarray  # run, replicate

    def minus(self, other: "_Standing") -> Estimate:
        if self.row["statistic"] == MEAN:
            return difference_of(self.entry.group, other.entry.group).contrast.estimate()
        return self.ratings.resampled.over_runs(self.replicates, other.replicates)


def ranking_of(study: Study, metric: MetricLike, seed: int = 0) -> pd.DataFrame:
    """The rows of `rank`."""
    metric_named(metric)  # Refuses "all" and "headline".
    rows: list[Row] = []
    reasons: list[str] = []
    for arena in arenas_of(study):
        outcomes = outcomes_of(study, arena)
        # A side's first column is that of the whole side.
        for _, column, series in unique(sides_of(study, metric, [arena]), key=lambda one: one[1].side):
            leagues = _leagues(arena, column, series, reasons.append)
            rows += side_rows(leagues, column, outcomes.get(column.side or ""), seed, reasons.append)
            if leagues and not arena.cohort.has_opponents:
                rows += _baseline_teams(arena, column, series)
    if not rows:
        raise Unavailable(reasons[0] if reasons else "These stores hold no training runs to rank.")
    for reason in dict.fromkeys(reasons):
        warn(reason)
    return frame_of(rows, (*_OWN_COLUMNS, *COLUMNS, *_LAST_COLUMNS))


def _leagues(arena: Arena, column: Column, series: Sequence[Series | None], say: Callable[[str], None]) -> list[League]:
    scenario, side = arena.cohort.conditions.scenario, column.side or ""
    if column.direction is NEITHER:
        say(
            f"Nothing says which {column.metric} is better for a side of {scenario}. Choose another `metric`. One of "
            "your own needs a direction, from marl_stats.Metric, and where sides are opposed a value for each agent."
        )
        return []
    if len(arena.cohort.agents) == 1:
        say(f"{scenario} has one agent, and so no opponents or partners to rank by. Use compare.")
        return []
    if not arena.cohort.has_opponents:
        leagues = partner_leagues(arena, series)
        seated = {one for lineup in arena.cohort.lineups for one in lineup.seating} - arena.baselines
        ranked = {one.unit for league in leagues for one in league.runs}
        if absent := [one for one in arena.in_order(seated) if arena.is_meant(one) and one.unit not in ranked]:
            say(
                f"In {scenario}, {listed(unique('/'.join(one.unit) for one in absent), most=4)} cannot be ranked as "
                "partners. That needs lineups with another run in every seat, in which all runs take each seat equally "
                f"often, and so at least {len(arena.cohort.agents)} runs. To play them, {how_to_mix(arena)}"
            )
        return leagues
    league = side_league(arena, side, series)
    if advice := advice_for_absent(arena, side, series, league):
        say(advice)
    is_one_of_several = bool(league and advice_for_absent(arena, side, series, league, whole_models=True))
    if league is None or (is_one_of_several and len({one.model for one in league.runs}) < 2):
        return []
    return [league]


def side_rows(
    leagues: Sequence[League], column: Column, outcomes: np.ndarray | None, seed: int, say: Callable[[str], None]
) -> list[Row]:
    """For each statistic the models and then the runs, each from the best to the worst."""
    run_rows: list[Row] = []
    standings: list[_Standing] = []
    for league in leagues:
        ratings, entries = Ratings(league, column.direction.sign, seed), league_entries(league, column)
        templates = [row_of(league.arena.cohort_of(one), column, league.group([one])) for one in league.players]
        for statistic, replicates, extras in _statistics(ratings, outcomes, say):
            own = [
                template | extra | {"statistic": statistic} for template, extra in zip(templates, extras, strict=True)
            ]
            run_rows += _with_run_ranks(own, ratings, replicates)
            for entry, players in zip(entries, league.entrants, strict=True):
                if not entry.is_baseline:
                    places = [league.players.index(player) for player in players]
                    row = _model_row(entry, statistic, ratings, replicates[places], places, own)
                    standings.append(_Standing(row, entry, ratings, replicates[places]))
    rows = []
    for statistic in (MEAN, WORST_CASE, NASH):
        models = _with_model_ranks([one for one in standings if one.row["statistic"] == statistic], column)
        runs = [row for row in run_rows if row["statistic"] == statistic]
        rows += sorted(models, key=lambda row: -column.direction.sign * row["estimate"])
        rows += runs
    return rows


def _statistics(
    ratings: Ratings, outcomes: np.ndarray | None, say: Callable[[str], None]
) -> Iterator[tuple[str, np.ndarray, list[Row]]]:
    """Each statistic that the league allows: its replicates, and what it sets in each player's row."""
    league, arena = ratings.league, ratings.league.arena

    def estimates(replicates: np.ndarray) -> list[Row]:
        found = map(ratings.resampled.estimate, replicates)
        return [{key: value for key, value in vars(one).items() if key != "note" or value} for one in found]

    yield MEAN, ratings.means, list(_mean_extras(ratings, outcomes))
    if league.is_complete:
        worst = ratings.worst_cases()
        yield WORST_CASE, worst, estimates(worst)
    if arena.cohort.has_opponents and ratings.has_whole_matrix:
        nash, weights = ratings.nash()
        yield (
            NASH,
            nash,
            [row | {"nash_weight": weight} for row, weight in zip(estimates(nash), weights.tolist(), strict=True)],
        )
    elif arena.cohort.has_opponents or not league.is_complete:
        lacking = [] if league.is_complete else ["worst cases"]
        lacking += ["Nash ratings"] if arena.cohort.has_opponents else []
        everyone = {*league.runs, *league.opponents} - arena.baselines
        say(
            f"{arena.cohort.conditions.scenario} has no {' or '.join(lacking)}, which need every pairing. "
            f"To play them all, {how_to_play_every_pairing(arena, len(everyone))}"
        )


def _mean_extras(ratings: Ratings, outcomes: np.ndarray | None) -> Iterator[Row]:
    league = ratings.league
    cycles = ratings.cycles() if league.arena.cohort.has_opponents else []
    for place, player in enumerate(league.players):
        extra: Row = {"cycle": next(([one.name for one in cycle] for cycle in cycles if player in cycle), None)}
        if sampled := ratings.mean_of(place):
            extra |= {key: value for key, value in vars(sampled).items() if key != "note"}
        if outcomes is not None:
            lineups = [index for rival in league.rivals_of(player) for index in league.meetings[player][rival]]
            extra |= dict(zip(OUTCOMES, outcomes[lineups].sum(axis=0).tolist(), strict=True))
        yield extra


def _with_run_ranks(rows: list[Row], ratings: Ratings, replicates: np.ndarray) -> list[Row]:
    league = ratings.league
    places = [place for place, player in enumerate(league.players) if player not in league.arena.baselines]
    scores = ratings.sign * replicates[places]
    leads = [scores[:, None] - scores[None]]
    # A Nash rating has the same opponents for all runs already.
    score = {MEAN: ratings.mean_against, WORST_CASE: ratings.worst_against}.get(rows[0]["statistic"])
    if score and league.is_complete:
        leads.append(ratings.leads_on_shared_opponents(score))
    is_clear = [claims.clear_leads(lead[..., 0], ratings.resampled.p_values(lead)) for lead in leads]
    ranks, _ = claims.shared_ranks(np.all(is_clear, axis=0))
    is_ahead = np.min(leads, axis=0) > _ROUNDING * np.abs(scores).max()
    for place, rank, low, high in zip(places, ranks, *claims.rank_ranges(is_ahead), strict=True):
        rows[place] |= {"rank": int(rank), "rank_low": int(min(low, rank)), "rank_high": int(max(high, rank))}
    for row, player in zip(rows, league.players, strict=True):
        row |= {"run": player.run, "run_values": None, "is_baseline": player in league.arena.baselines}
    if rows[0]["statistic"] == MEAN and len(places) > 1:
        rows[places[scores[:, 0].argmax()]] |= _best_of(ratings, places)
    return sorted(rows, key=lambda row: -ratings.sign * row["estimate"])


def _best_of(ratings: Ratings, places: Sequence[int]) -> Row:
    means = ratings.resampled.only(places)
    best = ratings.league.players[places[(ratings.sign * means.whole[:, 0]).argmax()]]
    return {"best": best.name} | ends_of(means.estimate(means.extreme(ratings.sign)), "of_best")


def _model_row(
    entry: Entry,
    statistic: str,
    ratings: Ratings,
    replicates: np.ndarray,
    places: Sequence[int],
    run_rows: Sequence[Row],
) -> Row:
    row, own = entry.row(statistic) | {"is_baseline": False}, [run_rows[place] for place in places]
    row |= {key: sum(one[key] for one in own) for key in (*OUTCOMES, "nash_weight") if key in own[0]}
    if statistic == MEAN:
        return row | (_best_of(ratings, places) if len(places) > 1 else {})
    estimate = ratings.resampled.over_runs(replicates)
    row |= vars(estimate) | {"note": estimate.note or entry.group.remark}
    row["run_values"] = {one["run"]: one["estimate"] for one in own} if len(own) > 1 else None
    if sound := row.get("failed_runs") and [(one["model"], one["run"]) not in entry.group.failed for one in own]:
        row |= ends_of(ratings.resampled.over_runs(replicates[sound]), "without_failed")
    return row


def _with_model_ranks(standings: Sequence[_Standing], column: Column) -> list[Row]:
    leads, p_values = np.full((2, len(standings), len(standings)), np.nan)
    for first, second in itertools.combinations(range(len(standings)), 2):
        difference = standings[first].minus(standings[second])
        leads[first, second] = column.direction.sign * difference.estimate
        leads[second, first] = -leads[first, second]
        p_values[first, second] = claims.p_value(difference)
    best, worst = claims.shared_ranks(claims.clear_leads(leads, p_values))
    return [
        standing.row | {"rank": int(low), "rank_low": int(low), "rank_high": int(high)}
        for standing, low, high in zip(standings, best, worst, strict=True)
    ]


def _baseline_teams(arena: Arena, column: Column, series: Sequence[Series | None]) -> Iterator[Row]:
    for lineup, values in zip(arena.cohort.lineups, series, strict=True):
        player = lineup.seating[0]
        if values and player in arena.baselines and set(lineup.seating) == {player}:
            contrast = Contrast([sample_of(lineup, values)])
            group = Group(RANDOM_PLAY if player.is_random else SELF_PLAY, contrast, remark="in a team of its own")
            row = row_of(arena.cohort_of(player), column, group)
            yield row | {"statistic": MEAN, "run": player.run, "runs": 0, "is_baseline": True}
