"""`marl_stats.plot`. A new kind of figure is a function in this package and a line in KINDS."""

import io
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from marl_stats import defaults
from marl_stats.analysis.cohorts import CONDITIONS, Cohort, Conditions
from marl_stats.analysis.study import Study
from marl_stats.arguments import Runs, as_list, refusal
from marl_stats.errors import MarlStatsError, Unavailable, unknown
from marl_stats.interchange.files import file_format, replacing
from marl_stats.measures.table import usable_metric
from marl_stats.naming import PathLike, file_name, listed, user_path
from marl_stats.report.figures import behaviour, comparisons, messages, scores
from marl_stats.report.figures.style import FigureOptions, house_style
from marl_stats.store.datasets import Stores


@dataclass(frozen=True)
class Kind:
    draw: Callable[[Study, FigureOptions], Figure]
    # The conditions that may differ within one figure.
    spans: tuple[str, ...] = ()


def _of_one_cohort(draw: Callable[[Study, Cohort, FigureOptions], Figure]) -> Kind:
    return Kind(lambda study, options: draw(study, study.cohorts[0], options))


KINDS = {
    "trajectories": _of_one_cohort(behaviour.trajectories),
    "occupancy": _of_one_cohort(behaviour.occupancy),
    "crossplay": _of_one_cohort(scores.crossplay),
    "symbols": _of_one_cohort(messages.symbols),
    "actions": _of_one_cohort(behaviour.actions),
    "codes": _of_one_cohort(messages.codes),
    "steps": _of_one_cohort(scores.steps),
    "returns": _of_one_cohort(scores.returns),
    "learning": Kind(comparisons.learning, ("model", "checkpoint", "mix_by")),
    "intervals": Kind(comparisons.intervals, ("model", "checkpoint", "mix_by")),
    "profiles": Kind(comparisons.profiles, CONDITIONS),
}


def plots(
    kind: str,
    *stores: Stores,
    metric: str = "return",
    agent: str | None = None,
    episode: int | str = "median",
    lineup: str | Iterable[str] | None = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    width: float = defaults.COLUMN_WIDTH,
    title: bool = True,
    scenario: str | None = None,
    model: str | Iterable[str] | None = None,
    exclude_run: Runs = None,
    radius: float = defaults.REACH_RADIUS,
    progress: bool = False,
) -> dict[str, Figure]:
    """Every figure of this kind that the stores give, by a name fit for a file.

    `agent` chooses an agent or a side. `episode` and `lineup` choose what "trajectories" shows, and `bounds` is
    that of `compare`, for "profiles". `width` is in inches.
    """
    if kind not in KINDS:
        raise unknown("kind of plot", kind, KINDS)
    if not 2 <= width <= 20:
        raise refusal("width", "inches from 2 to 20", width)
    study = Study.of(stores, scenario=scenario, model=model, exclude_run=exclude_run, radius=radius, progress=progress)
    return figures_of(study, kind, FigureOptions(metric, agent, episode, as_list(lineup), width, title, bounds or {}))


def plot(kind: str, *stores: Stores, out: PathLike | None = None, **options: Any) -> Figure:
    """The one figure of this kind, saved to `out` (.png, .svg or .pdf) if given. Options are those of `plots`."""
    if out is not None:
        file_format(user_path(out), defaults.FIGURE_FORMATS)
    figures = plots(kind, *stores, **options)
    if len(figures) > 1:
        raise MarlStatsError(
            f"These stores give {len(figures)} figures ({listed(figures)}). Choose one with --scenario and --model, "
            "or by giving only its store."
        )
    (figure,) = figures.values()
    if out is not None:
        save_figure(figure, user_path(out))
    return figure


def figures_of(study: Study, kind: str, options: FigureOptions) -> dict[str, Figure]:
    """What cannot give this kind is passed over, unless nothing can."""
    spans = KINDS[kind].spans
    subjects: dict[Conditions, list[Cohort]] = {}
    for cohort in (study if "checkpoint" in spans else study.latest()).cohorts:
        subjects.setdefault(replace(cohort.conditions, **dict.fromkeys(spans, "")), []).append(cohort)  # type: ignore[arg-type]
    figures, refusals = {}, []
    for name, cohorts in zip(_names(list(subjects)), subjects.values(), strict=True):
        own = study.only(cohorts)
        try:
            with house_style():
                own_options = replace(options, metric=usable_metric(options.metric, own.used))
                figure = figures[f"{name}_{kind}".lstrip("_")] = KINDS[kind].draw(own, own_options)
                # Ticks take their style when they are first drawn.
                figure.draw_without_rendering()
        except Unavailable as refused:
            refusals.append(refused)
    if not figures:
        raise refusals[0]
    return figures


def rendered(figure: Figure, format_: str) -> bytes:
    buffer = io.BytesIO()
    # Without a date, the same data give the same file.
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(format_)
    with house_style():
        figure.savefig(buffer, format=format_, metadata=undated)
    return buffer.getvalue()


def save_figure(figure: Figure, path: Path) -> Path:
    data = rendered(figure, file_format(path, defaults.FIGURE_FORMATS))
    with replacing(path) as draft:
        draft.write_bytes(data)
    return path


def _names(subjects: Sequence[Conditions]) -> list[str]:
    """The scenario and model, and whatever else it takes to tell figures apart."""
    names: list[str] = []
    for conditions in subjects:
        peers = [
            other for other in subjects if (other.scenario, other.model) == (conditions.scenario, conditions.model)
        ]
        keys = [
            key for key in CONDITIONS if key in ("scenario", "model") or len({getattr(one, key) for one in peers}) > 1
        ]
        words = [_as_word(conditions, key) for key in keys]
        name = "_".join(file_name(word) for word in words if word)
        names.append(f"{name}_{len(names) + 1}" if name.lower() in map(str.lower, names) else name)
    return names


def _as_word(conditions: Conditions, key: str) -> str:
    value = getattr(conditions, key)
    if key == "env_args" and value:
        return "_".join(f"{name}={setting}" for name, setting in json.loads(value).items())
    return str(value).replace(", ", "_")
