"""The commands that print tables."""

from typing import Any

import marl_stats
from marl_stats.cli import printing
from marl_stats.cli.flags import command_of


@command_of(marl_stats.summarize, metric="headline; all in csv and json")
@printing.each_agent
@printing.table_format
def summarize(each_agent: bool, format_: str, stores: tuple[str, ...] = (), **options: Any) -> None:
    """Estimate metrics for self-play, cross-play and their gap.

    Reads the given stores, and all stores under the given folders (outputs/ by default).
    """
    from marl_stats.report.tables.summary import summary_tables

    options.setdefault("metric", "all" if format_ in ("csv", "json") else "headline")
    summary = marl_stats.summarize(*stores, **options)
    printing.show(summary, format_, lambda: summary_tables(summary, each_agent=each_agent))


@command_of(marl_stats.crossplay)
@printing.each_agent
@printing.table_format
def crossplay(each_agent: bool, format_: str, stores: tuple[str, ...] = (), **options: Any) -> None:
    """Show who does well with whom.

    Two seats or sides give a matrix. More give the score by the number of distinct runs, and each run's effect
    in each seat.
    """
    from marl_stats.report.tables.cross_play import cross_play_tables

    result = marl_stats.crossplay(*stores, **options)
    printing.show(result, format_, lambda: cross_play_tables(result, each_agent=each_agent))


@command_of(marl_stats.communication)
@printing.table_format
def communication(format_: str, stores: tuple[str, ...] = (), **options: Any) -> None:
    """Measure what agents say, and whether it is heard.

    Shows the signalling measures, each run's table from goal to symbol, how far runs agree, and the listening
    tests of `collect --listening`.
    """
    from marl_stats.report.tables.communication import as_one_frame, communication_tables

    result = marl_stats.communication(*stores, **options)
    printing.show(
        as_one_frame(result), format_, lambda: communication_tables(result, by_lineup="by" in options), result.findings
    )


@command_of(marl_stats.compare)
@printing.each_agent
@printing.table_format
def compare(each_agent: bool, format_: str, stores: tuple[str, ...] = (), **options: Any) -> None:
    """Compare models over their training runs.

    Gives differences with a verdict, and the probability of improvement; across scenarios the interquartile mean, the
    optimality gap and performance profiles; and learning curves from `collect --incremental all`. Opposed sides are
    judged against common opponents, from `collect --model A --model B --mixed --mix-by side`.
    """
    from marl_stats.report.tables.comparison import comparison_tables

    result = marl_stats.compare(*stores, **options)
    printing.show(result, format_, lambda: comparison_tables(result, each_agent=each_agent))


@command_of(marl_stats.rank)
@printing.table_format
def rank(format_: str, stores: tuple[str, ...] = (), **options: Any) -> None:
    """Put runs and models in order, for each side.

    Sides are scored against common opponents, by their mean, their worst case and their Nash rating. Where all
    cooperate, runs are scored as partners of strangers. Needs `collect --mixed`, with `--mix-by side` for sides.
    """
    from marl_stats.report.tables.ranking import ranking_tables

    result = marl_stats.rank(*stores, **options)
    printing.show(result, format_, lambda: ranking_tables(result))


@command_of(marl_stats.robustness)
@printing.each_agent
@printing.table_format
def robustness(each_agent: bool, format_: str, stores: tuple[str, ...] = (), **options: Any) -> None:
    """Show what interventions change.

    Gives each level's paired change from the undisturbed episodes, the level that costs half of the lead over random
    play, the agent that is missed most, and which model is the more robust. Needs `collect --intervene`.
    """
    from marl_stats.report.tables.robustness import robustness_tables

    result = marl_stats.robustness(*stores, **options)
    printing.show(result, format_, lambda: robustness_tables(result, each_agent=each_agent))


@command_of(marl_stats.metrics)
@printing.table_format
def metrics(format_: str, scenario: str | None = None) -> None:
    """List the metrics with their definitions."""
    from marl_stats.report.tables.definitions import definition_tables

    definitions = marl_stats.metrics(scenario)
    printing.show(definitions, format_, lambda: definition_tables(definitions))
