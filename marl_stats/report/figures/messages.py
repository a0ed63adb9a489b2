"""What speakers send."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from marl_stats.analysis.cohorts import Cohort
from marl_stats.analysis.communication import communication_of
from marl_stats.analysis.picking import agent_named
from marl_stats.analysis.study import Study
from marl_stats.errors import Unavailable
from marl_stats.interchange.text import records
from marl_stats.report import wording
from marl_stats.report.figures.style import FigureOptions, heat_map, label, labels, panels
from marl_stats.report.wording import Row


def _of_speaker(rows: Sequence[Row], options: FigureOptions) -> list[Row]:
    if options.agent is None:
        return list(rows)
    speaker = agent_named(options.agent, (row["speaker"] for row in rows), "speaker")
    return [row for row in rows if row["speaker"] == speaker]


def _grid(rows: Sequence[Row], key: str, symbols: list[int]) -> tuple[np.ndarray, list[object], list[str]]:
    names = list(dict.fromkeys(row[key] for row in rows))
    shares = np.zeros((len(names), len(symbols)))
    for row in rows:
        shares[names.index(row[key]), symbols.index(row["symbol"])] = row["share"]
    return shares, names, [str(symbol) if symbol >= 0 else "∅" for symbol in symbols]


def _symbols(rows: Sequence[Row]) -> list[int]:
    return sorted({row["symbol"] for row in rows}, key=lambda symbol: (symbol < 0, symbol))


def symbols(study: Study, cohort: Cohort, options: FigureOptions) -> Figure:
    """Draw how often each run's speakers send each symbol."""
    rows = _of_speaker(records(communication_of(study.only([cohort]), brief=True).frequencies), options)
    speakers, alphabet = wording.split_by(rows, ["speaker"]), _symbols(rows)
    height = 0.45 + 0.2 * len({row["run"] for row in rows})
    figure, axes = panels(options, len(speakers), 1, height, wording.figure_title(rows[0]), 0.3)
    for one, own in zip(axes, speakers, strict=True):
        image = heat_map(one, *_grid(own, "run", alphabet), 2 if len(alphabet) <= 6 else None, vmin=0, vmax=1)
        one.set(title=label(own[0]["speaker"]), xlabel="symbol")
    figure.colorbar(image, ax=axes, label="share of steps", aspect=15)
    return figure


def codes(study: Study, cohort: Cohort, options: FigureOptions) -> Figure:
    """Draw which symbols each run's speakers send for each goal."""
    rows: Sequence[Row] = records(communication_of(study.only([cohort]), brief=True).codes)
    if not rows:
        raise Unavailable(f"No speaker in {cohort.conditions.scenario} has a goal to convey. Try `plot symbols`.")
    rows = _of_speaker(rows, options)
    tables, alphabet = wording.split_by(rows, ["speaker", "run"]), _symbols(rows)
    several_speakers = len({row["speaker"] for row in rows}) > 1
    columns = max(1, int(options.width / (0.9 if len(alphabet) <= 5 else 1.5)))
    height = 0.95 + (0.1 if several_speakers else 0)
    figure, axes = panels(options, len(tables), columns, height, wording.figure_title(rows[0]), 0.3)
    runs = labels([own[0]["run"] for own in tables], 11, lines=2)
    for one, own, run in zip(axes, tables, runs, strict=True):
        image = heat_map(one, *_grid(own, "goal", alphabet), None, vmin=0, vmax=1)
        one.set_title(run + (f"\n{label(own[0]['speaker'])}" if several_speakers else ""), pad=3)
    figure.supxlabel("symbol")
    figure.supylabel("goal")
    figure.colorbar(image, ax=axes, label="share of steps", aspect=22, shrink=min(1, 3 * columns / len(tables)))
    return figure
