"""Measure how often each kind of 95% interval holds the truth, in seeded simulations of training runs.

A run has an effect of its own, in each seat too; a pair of runs has an interaction; all lineups share the
noise of their starts. The run effects are normal, skewed (exponential), or normal with one run in five failing.
Tournaments have two models, of which one is the weaker opponent, and a run does better against its own.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import click
import numpy as np
from toolz import groupby

from marl_stats.analysis.arenas import Arena
from marl_stats.analysis.cohorts import Cohort, Conditions, PlayedLineup
from marl_stats.analysis.comparison import contest_rows
from marl_stats.analysis.contrasts import Contrast, Sample
from marl_stats.analysis.entries import Entry, league_entries
from marl_stats.analysis.failed_runs import with_failed_runs
from marl_stats.analysis.groups import groups_of
from marl_stats.analysis.identities import SeatedRun, Seating
from marl_stats.analysis.leagues import partner_leagues, side_league
from marl_stats.analysis.learning import at_their_best
from marl_stats.analysis.ranking import side_rows
from marl_stats.measures.metric import HIGHER
from marl_stats.measures.table import Column
from marl_stats.planning.mixing import mixed_assignments, tournament_sample
from marl_stats.stats import aggregates, games
from marl_stats.stats.intervals import Estimate, Series, over_episodes
from marl_stats.stats.seat_effects import seat_effects
from marl_stats.store.manifest import Manifest

STARTS = np.arange(30)
# Small beside the runs' effects, as with many episodes. More noise would widen intervals and hide their misses.
EPISODE_NOISE = 0.3
SCENARIOS = 4
GAP = 3.0
LEAD = 1.0

_CONDITIONS = Conditions("simulated", "", "mpe2", 1, "greedy", "{}", "", "side")
_MANIFEST = Manifest("simulated", "", "mpe2", "greedy", 1, 1, {}, [], {"episode": len(STARTS)})
_TEAM = ("team", "team")

Effects = Callable[[np.random.Generator, int | tuple[int, ...]], np.ndarray]
Trial = tuple[str, Estimate, float]

# Each has a mean of zero.
EFFECTS: dict[str, Effects] = {
    "normal": lambda random, size: random.normal(size=size),
    "skewed": lambda random, size: 1 - random.exponential(size=size),
    "failing": lambda random, size: 0.3 * random.normal(size=size) - 5 * ((random.random(size) < 0.2) - 0.2),
}


def lineup_trials(random: np.random.Generator, effects: Effects, runs: int) -> Iterator[Trial]:
    own = {model: effects(random, runs) for model in "ab"}
    in_seat = {model: own[model][:, None] / 2 + 0.3 * random.normal(size=(runs, 3)) for model in "ab"}
    start_noise = EPISODE_NOISE * random.normal(size=len(STARTS))

    def sample(mean: float, *players: tuple[str, int]) -> Sample:
        values = mean + start_noise + EPISODE_NOISE * random.normal(size=len(STARTS))
        return Sample(frozenset((model, str(run)) for model, run in players), Series(STARTS, values))

    def mixed(*players: tuple[str, int]) -> Sample:
        parts = sum(in_seat[model][run, seat] for seat, (model, run) in enumerate(players))
        return sample(parts + random.normal() - GAP, *players)

    pairs = list(itertools.permutations(range(runs), 2))
    selves = {model: [sample(own[model][run], (model, run)) for run in range(runs)] for model in "ab"}
    cross = {model: [mixed((model, first), (model, second)) for first, second in pairs] for model in "ab"}
    yield "One team, over episodes (t)", Contrast(selves["a"][:1]).estimate(), own["a"][0]
    share = random.uniform(0.02, 0.98)
    yield "One team's share (Wilson)", over_episodes((random.random(100) < share) * 1.0, share=True), share
    yield "Self-play, over runs", Contrast(selves["a"]).estimate(), 0
    yield "Cross-play, over runs", Contrast(cross["a"], mixes_runs=True).estimate(), -GAP
    alike = [sample(0, ("a", first), ("a", second)) for first, second in pairs]
    yield "Cross-play, where runs do not differ", Contrast(alike, mixes_runs=True).estimate(), 0
    yield "Gap, over runs", Contrast(selves["a"], cross["a"], mixes_runs=True).estimate(), GAP

    focal = frozenset([("a", "0")])
    partnered, expected = [one for one in cross["a"] if focal <= one.units], in_seat["a"][0, :2].mean() - GAP
    yield "Cross-play, over partners", Contrast(partnered, fixed=focal, mixes_runs=True).estimate(), expected
    yield (
        "Gap, over partners",
        Contrast(selves["a"][:1], partnered, focal, mixes_runs=True).estimate(),
        own["a"][0] - expected,
    )

    meetings = [mixed(("a", first), ("b", second)) for first, second in itertools.product(range(runs), repeat=2)]
    yield "Cross-model, over runs", Contrast(meetings).estimate(), -GAP
    yield "Difference of models in self-play", Contrast(selves["a"], selves["b"]).estimate(), 0
    yield "Difference of models in cross-play", Contrast(cross["a"], cross["b"], mixes_runs=True).estimate(), 0

    triples = [
        mixed(*(("a", (run + by) % runs) for by in shift))
        for run in range(runs)
        for shift in ((0, 1, 2), (0, 2, 1), (0, 3, 1))
    ]
    yield "Three distinct runs, from a balanced sample", Contrast(triples, mixes_runs=True).estimate(), -1.0 * GAP
    assignments = list(itertools.product(range(3), repeat=3))
    series = [
        sample(sum(in_seat["a"][run, seat] for seat, run in enumerate(assignment))).series for assignment in assignments
    ]
    found = seat_effects(
        [list(map(str, assignment)) for assignment in assignments], [len(set(s)) for s in assignments], series
    )
    yield "A run's effect in a seat, over episodes", found[0, "0"], in_seat["a"][0, 0] - in_seat["a"][:3, 0].mean()


def sampled_design_trial(random: np.random.Generator, effects: Effects, runs: int) -> Trial:
    """Three seats, whose runs interact in pairs, and a fifth of the lineups. The truth is the whole design's effect."""
    pairs = effects(random, (3, runs, runs))
    means = effects(random, runs)[:, None, None] + pairs[0][:, :, None] + pairs[1][:, None, :] + pairs[2][None]
    assignments = mixed_assignments(runs, 3, range(runs), runs**3 // 5, int(random.integers(2**32)))
    series = [Series(STARTS, means[one] + EPISODE_NOISE * random.normal(size=len(STARTS))) for one in assignments]
    found = seat_effects([list(map(str, one)) for one in assignments], [len(set(one)) for one in assignments], series)
    return "A run's effect in a seat, from a balanced sample", found[0, "0"], means[0].mean() - means.mean()


def _scenario_scores(random: np.random.Generator, effects: Effects, runs: int, lead: float = 0) -> list[np.ndarray]:
    return [0.45 + 0.1 * scenario + 0.15 * (effects(random, runs) + lead) for scenario in range(SCENARIOS)]


_STATISTICS: dict[str, aggregates.Statistic] = {
    "Interquartile mean": aggregates.interquartile_mean,
    "Optimality gap": aggregates.optimality_gap,
    "Performance profile, at 0.6": aggregates.share_above(0.6),
}


@cache
def _truths(kind: str) -> dict[str, float]:
    random, many = np.random.default_rng(0), 400_000
    population = _scenario_scores(random, EFFECTS[kind], many)
    wins = float(np.mean(EFFECTS[kind](random, many) + LEAD > EFFECTS[kind](random, many)))
    return {name: float(statistic(population)) for name, statistic in _STATISTICS.items()} | {"wins": wins}


def score_trials(random: np.random.Generator, kind: str, runs: int) -> Iterator[Trial]:
    truths = _truths(kind)
    ahead, behind = (_scenario_scores(random, EFFECTS[kind], runs, lead) for lead in (LEAD, 0))
    yield "Probability of improvement", aggregates.probability_of_improvement(ahead[0], behind[0]), truths["wins"]
    seed = int(random.integers(2**32))
    for name, statistic in _STATISTICS.items():
        yield f"Bootstrap: {name}", aggregates.bootstrap(statistic, behind, seed), truths[name]
    overall = aggregates.bootstrap(aggregates.mean_improvement, [*ahead, *behind], seed)
    yield "Bootstrap: Probability of improvement", overall, truths["wins"]


def _arena(
    means: dict[Seating, float], sides: tuple[str, str], random: np.random.Generator
) -> tuple[Arena, list[Series]]:
    shared = EPISODE_NOISE * random.normal(size=len(STARTS))
    series = [
        Series(STARTS, mean + shared + EPISODE_NOISE * random.normal(size=len(STARTS))) for mean in means.values()
    ]
    lineups = [PlayedLineup("", seating) for seating in means]
    return Arena(Cohort(_CONDITIONS, ("first", "second"), sides, lineups), frozenset(), [_MANIFEST]), series


def _players(models: str, runs: int) -> list[SeatedRun]:
    return [SeatedRun(model, str(run), "final", f"{model}{run}") for model in models for run in range(runs)]


def _column(side: str) -> Column:
    return Column("return", "reward", HIGHER, (-np.inf, np.inf), side, side, (0,))


def _estimate(row: dict[str, Any], which: str = "") -> Estimate:
    return Estimate(*(row[end + which] for end in ("estimate", "low", "high")))


def tournament_trials(random: np.random.Generator, kind: str, runs: int) -> Iterator[Trial]:
    players, count = _players("ab", runs), 2 * runs
    skill, leniency = EFFECTS[kind](random, count), random.normal(size=count) + np.repeat([-1, 1], runs)
    payoff = skill[:, None] + leniency + 0.3 * random.normal(size=(count, count)) + np.eye(count)
    pairings = list(itertools.product(range(count), repeat=2))
    others = ~np.eye(count, dtype=bool)
    means = np.mean([payoff[:, own].mean(axis=1, where=others[:, own]) for own in np.split(np.arange(count), 2)], 0)

    def results(pairs: Sequence[tuple[int, ...]]) -> tuple[dict[str, Any], dict[tuple, Any]]:
        cells: dict[Seating, float] = {(players[row], players[column]): payoff[row, column] for row, column in pairs}
        arena, series = _arena(cells, ("one", "other"), random)
        league = side_league(arena, "one", series)
        assert league
        compared = contest_rows([league_entries(league, _column("one"))], {})
        ranked = side_rows([league], _column("one"), None, 0, lambda reason: None)
        by_name = {(row["statistic"], row["model"], row.get("run")): row for row in ranked}
        return {row["statistic"]: row for row in reversed(compared)}, by_name

    compared, ranked = results(pairings)
    yield "Common opponents: a model's score", _estimate(compared["score"]), 0
    yield "Common opponents: difference", _estimate(compared["difference"]), 0
    yield "Common opponents: probability of improvement", _estimate(compared["probability of improvement"]), 0.5
    first = ranked["mean", "a", "0"]
    yield "A run's mean", _estimate(first), means[0]
    yield "A run's rank", Estimate(0, first["rank_low"], first["rank_high"]), 1 + np.sum(means > means[0])
    yield "A run's worst case", _estimate(ranked["worst case", "a", "0"]), payoff[0, 1:].min()
    hardest = games.equilibrium(payoff)[1]
    yield "A run's Nash rating", _estimate(ranked["nash", "a", "0"]), payoff[0] @ hardest
    picked = int(ranked["mean", "a", None]["best"].removeprefix("a/"))
    yield "The best run", _estimate(ranked["mean", "a", None], "_of_best"), means[picked]
    # A model's truth is that of a newly trained run against these opponents.
    newcomers = leniency + 0.3 * random.normal(size=(2000, count))
    yield "A model's worst case", _estimate(ranked["worst case", "a", None]), newcomers.min(axis=1).mean()
    yield "A model's Nash rating", _estimate(ranked["nash", "a", None]), leniency @ hardest

    sample = tournament_sample([range(runs), range(runs, count)], count + 4 * 2 * runs, int(random.integers(2**32)))
    compared, ranked = results(sample)
    yield "From a sample of pairings: difference", _estimate(compared["difference"]), 0
    yield "From a sample of pairings: a run's mean", _estimate(ranked["mean", "a", "0"]), means[0]


def own_team_trials(random: np.random.Generator, kind: str, runs: int) -> Iterator[Trial]:
    players, skill = _players("a", runs), EFFECTS[kind](random, runs)

    def own_teams(means: np.ndarray, stage: str = "final") -> Entry:
        arena, series = _arena({(one, one): mean for one, mean in zip(players, means, strict=True)}, _TEAM, random)
        cohort = replace(arena.cohort, conditions=replace(_CONDITIONS, checkpoint=stage))
        return Entry(cohort, _column("team"), with_failed_runs(groups_of(cohort, series), HIGHER)[0])

    row = own_teams(skill).row("score")
    sound = _estimate(row, "_without_failed" if row.get("failed_runs") else "")
    yield "Self-play without the failed runs", sound, 1 if kind == "failing" else 0
    yield "Self-play, where the starts matter most", _estimate(own_teams(skill / 20).row("score")), 0
    curve = [own_teams(skill + lead, str(stage)) for stage, lead in enumerate((-1, 0, 0))]
    yield "Each run at its best checkpoint", _estimate(at_their_best(curve, 0), "_of_best"), 0

    pairs = itertools.permutations(range(runs), 2)
    cells = {(players[one], players[other]): (skill[one] + skill[other]) / 2 + random.normal() for one, other in pairs}
    arena, series = _arena(dict(cells.items()), _TEAM, random)
    (league,) = partner_leagues(arena, series)
    yield "A model as a partner of strangers", league.group(players).contrast.estimate(), 0


def false_claims(random: np.random.Generator, kind: str, runs: int) -> Iterator[tuple[str, bool]]:
    """Whether a table calls one of several equal models ahead."""
    contests: dict[str, list[Entry]] = {}
    for model in "abc":
        skill = dict(zip(_players(model, runs), EFFECTS[kind](random, runs), strict=True))
        pairs = itertools.product(skill, repeat=2)
        cells = {
            (one, other): (skill[one] + skill[other]) / 2 + (one != other) * random.normal() for one, other in pairs
        }
        arena, series = _arena(dict(cells.items()), _TEAM, random)
        cohort = replace(arena.cohort, conditions=replace(_CONDITIONS, model=model, mix_by="seat"))
        for group in groups_of(cohort, series):
            contests.setdefault(group.name, []).append(Entry(cohort, replace(_column("team"), agent=None), group))
    own, mixed = contests["self-play"], contests["cross-play"]
    tables = {"Two models in self-play": [own[:2]], "Three models, in self-play and cross-play": [own, mixed]}

    players = _players("abc", runs)
    tournament = []
    for side in ("one", "other"):
        skill, leniency = (dict(zip(players, EFFECTS[kind](random, len(players)), strict=True)) for _ in range(2))
        order = 1 if side == "one" else -1
        met = {
            (one, other)[::order]: skill[one] + leniency[other] + 0.3 * random.normal() + (one == other)
            for one in players
            for other in players
        }
        arena, series = _arena(dict(met.items()), ("one", "other"), random)
        league = side_league(arena, side, series)
        assert league
        tournament.append(league_entries(league, _column(side)))
    tables["Three models in a tournament, both sides"] = tournament
    for name, table_contests in tables.items():
        yield name, any(row.get("verdict") in ("ahead", "behind") for row in contest_rows(table_contests, {}))


def rate_of_false_claims(kind: str, runs: int, trials: int) -> dict[str, float]:
    random = np.random.default_rng([runs, list(EFFECTS).index(kind), 2])
    return _rates(outcome for _ in range(trials) for outcome in false_claims(random, kind, runs))


def coverage_of_rankings(kind: str, runs: int, trials: int) -> dict[str, float]:
    random = np.random.default_rng([runs, list(EFFECTS).index(kind), 1])
    simulations = [tournament_trials, own_team_trials] * trials
    return _rates(_held(trial) for simulate in simulations for trial in simulate(random, kind, runs))


def _held(trial: Trial) -> tuple[str, bool]:
    """A trial that gives no interval counts as a miss."""
    name, estimate, truth = trial
    return name, estimate.low is not None and estimate.high is not None and estimate.low <= truth <= estimate.high


def _rates(outcomes: Iterable[tuple[str, bool]]) -> dict[str, float]:
    return {name: float(np.mean([outcome for _, outcome in own])) for name, own in groupby(0, outcomes).items()}


def coverage(kind: str, runs: int, trials: int) -> dict[str, float]:
    random = np.random.default_rng([runs, list(EFFECTS).index(kind)])
    (sampling,) = random.spawn(1)

    def simulate() -> Iterator[Trial]:
        yield from lineup_trials(random, EFFECTS[kind], runs)
        yield sampled_design_trial(sampling, EFFECTS[kind], runs)
        yield from score_trials(random, kind, runs)

    return _rates(_held(trial) for _ in range(trials) for trial in simulate())


def table(heading: str, results: dict[tuple[str, int], dict[str, float]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cells) + " |"

    lines = [line([heading, *(f"{kind}, {runs}" for kind, runs in results)]), line(["---", *["--:"] * len(results)])]
    names = next(iter(results.values()))
    return "\n".join(lines + [line([name, *(f"{100 * one[name]:.1f}" for one in results.values())]) for name in names])


# Each table's heading, its measurement, and its usual number of trials.
TABLES = {
    "estimates": ("Interval", coverage, 2000),
    "rankings": ("Interval", coverage_of_rankings, 500),
    "claims": ("Table", rate_of_false_claims, 1000),
}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(TABLES)))
@click.option("--trials", type=int, help="In place of each table's usual number.")
def main(names: tuple[str, ...], trials: int | None) -> None:
    for heading, measure, usual in (TABLES[name] for name in names or TABLES):
        results = {(kind, runs): measure(kind, runs, trials or usual) for kind in EFFECTS for runs in (5, 10)}
        click.echo(table(heading, results) + "\n")


if __name__ == "__main__":
    main()
