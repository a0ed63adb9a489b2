"""Measure how often each kind of 95% interval holds the truth, in seeded simulations of training runs.

A run has an effect of its own, in each seat too; a pair of runs has an interaction; all lineups share the
noise of their starts. The run effects are normal, skewed (exponential), or normal with one run in five failing.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import click
import numpy as np

from marl_stats.analysis.contrasts import Contrast, Sample
from marl_stats.planning.mixing import mixed_assignments
from marl_stats.stats import aggregates
from marl_stats.stats.intervals import Estimate, Series, over_episodes
from marl_stats.stats.seat_effects import seat_effects

STARTS = np.arange(30)
# Small beside the runs' effects, as with many episodes. More noise would widen intervals and hide their misses.
EPISODE_NOISE = 0.3
SCENARIOS = 4
GAP = 3.0
LEAD = 1.0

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


def coverage(kind: str, runs: int, trials: int) -> dict[str, float]:
    """A trial that gives no interval counts as a miss."""
    random = np.random.default_rng([runs, list(EFFECTS).index(kind)])
    (sampling,) = random.spawn(1)
    hits: dict[str, int] = {}
    for _ in range(trials):
        for name, estimate, truth in (
            *lineup_trials(random, EFFECTS[kind], runs),
            sampled_design_trial(sampling, EFFECTS[kind], runs),
            *score_trials(random, kind, runs),
        ):
            low, high = estimate.low, estimate.high
            hits[name] = hits.get(name, 0) + bool(low is not None and high is not None and low <= truth <= high)
    return {name: count / trials for name, count in hits.items()}


def table(results: dict[tuple[str, int], dict[str, float]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cells) + " |"

    lines = [line(["Interval", *(f"{kind}, {runs}" for kind, runs in results)]), line(["---", *["--:"] * len(results)])]
    names = next(iter(results.values()))
    return "\n".join(lines + [line([name, *(f"{100 * one[name]:.1f}" for one in results.values())]) for name in names])


@click.command(help=__doc__)
@click.option("--trials", default=2000, show_default=True)
def main(trials: int) -> None:
    click.echo(table({(kind, runs): coverage(kind, runs, trials) for kind in EFFECTS for runs in (5, 10)}))


if __name__ == "__main__":
    main()
