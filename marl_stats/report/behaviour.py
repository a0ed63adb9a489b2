"""What one model's agents do, as figures without tables."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from marl_stats.analysis import distributions
from marl_stats.analysis.cohorts import Cohort
from marl_stats.analysis.study import Study
from marl_stats.errors import Unavailable
from marl_stats.measures.own_metric import MetricLike
from marl_stats.measures.table import Column
from marl_stats.report import wording
from marl_stats.report.charts import Chart, Curve, Curves, Mark, Matrix
from marl_stats.report.tables.table import Table
from marl_stats.report.wording import Row

_SHARES = np.linspace(0, 1, 51)
_MOST_STEPS_DRAWN = 200


def behaviour_tables(study: Study, cohort: Cohort, metrics: Sequence[MetricLike]) -> Iterator[Table]:
    """Each metric over episodes, the return over steps, where agents go and which actions they take."""
    conditions, scores = cohort.conditions.as_row(), study.scores(*metrics)
    title, subtitle = wording.title_of(conditions), wording.conditions_of(conditions)
    over_steps: dict[Column, Chart] = {}
    with suppress(Unavailable):
        name, curves = distributions.over_steps(study, cohort, "return")
        over_steps = {column: _over_steps(name, groups) for column, groups in curves.items()}
    for row in wording.without_members([conditions | vars(one) | {"column": one} for one in scores.columns(cohort)]):
        levels = distributions.quantiles(cohort, scores.series(cohort, row["column"]), _SHARES)
        charts = [_over_episodes(row, levels), *filter(None, [over_steps.get(row["column"])])]
        source = [{**row, "group": group} for group in levels]
        yield Table(f"{title}, how {wording.metric_label(row)} varies", subtitle, [], [], source=source, charts=charts)
    for what, charts_of in (("where agents spend their steps", _occupancy), ("which actions are taken", _actions)):
        with suppress(Unavailable):
            yield Table(f"{title}, {what}", subtitle, [], [], source=[conditions], charts=charts_of(study, cohort))


def _mark(value: float, text: str) -> Mark:
    return Mark(float(f"{value:.5g}"), text=text) if np.isfinite(value) else Mark(None)


def _over_episodes(row: Row, levels: dict[str, np.ndarray]) -> Chart:
    curves = []
    for group, values in levels.items():
        pairs = zip(_SHARES, values, strict=True)
        marks = [
            _mark(share, f"{group}\n{share:.0%} of episodes are at or below {value:.4g}") for share, value in pairs
        ]
        curves.append(Curve(group, [float(f"{value:.5g}") for value in values], marks))
    return Curves(wording.axis_of(row), "share of episodes at or below", curves)


def _over_steps(name: str, groups: dict[str, np.ndarray]) -> Chart:
    curves = []
    for group, lineups in groups.items():
        means = distributions.mean_curve(lineups)
        steps = np.unique(np.linspace(1, len(means), _MOST_STEPS_DRAWN).round().astype(int)).tolist()
        marks = [_mark(means[step - 1], f"{group}\n{means[step - 1]:.4g} after step {step}") for step in steps]
        curves.append(Curve(group, steps, marks))
    return Curves("steps played", name, curves)


def _occupancy(study: Study, cohort: Cohort) -> list[Chart]:
    shares = distributions.occupancy(study, cohort)
    origin = " from the goal" if shares.attrs["from_goal"] else ""
    places = shares["x"].values.round(3).tolist()
    charts: list[Chart] = []
    for group, maps in zip(shares["group"].values, 100 * shares.values, strict=True):
        for agent, cells in zip(shares["agent"].values, maps, strict=True):
            outside = f" ({100 - cells.sum():.0f}% lie outside)" if cells.sum() < 99.5 else ""
            marks = [[Mark(value) for value in line] for line in cells.round(3).tolist()]
            quantity = f"% of {agent}'s steps in {group}{outside}"
            charts.append(Matrix(f"y{origin}", f"x{origin}", quantity, places, places, marks, is_map=True))
    return charts


def _actions(study: Study, cohort: Cohort) -> list[Chart]:
    means = distributions.action_means(study, cohort)
    quantity, names = means.attrs["quantity"], means["control_name"].values
    controls = [name for name in dict.fromkeys(names.ravel().tolist()) if name]
    rows, marks = [], []
    for seat, agent in enumerate(cohort.agents):
        for group, values in zip(means["group"].values, means.values[:, seat], strict=True):
            rows.append(f"{agent}, {group}")
            own = dict(zip(names[seat].tolist(), values.tolist(), strict=True))
            shown = {name: _mark(value, f"{rows[-1]}\n{name}: {value:.3f}") for name, value in own.items()}
            marks.append([shown.get(name, Mark(None)) for name in controls])
    return [Matrix("", "", quantity, rows, controls, marks)]
