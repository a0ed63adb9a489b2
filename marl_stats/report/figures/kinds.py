"""Each kind of figure, drawn once for each model that can give it."""

import io
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from matplotlib.figure import Figure
from toolz import groupby

from marl_stats import defaults
from marl_stats.analysis.cohorts import CONDITIONS, Cohort, Conditions
from marl_stats.analysis.study import Study
from marl_stats.errors import Unavailable
from marl_stats.interchange.files import file_format, replacing
from marl_stats.measures.choosing import usable_metric
from marl_stats.naming import file_name
from marl_stats.report.figures import behaviour, comparisons, messages, scores
from marl_stats.report.figures.style import FigureOptions, house_style


@dataclass(frozen=True)
class Kind:
    """A kind of figure, and how to draw it."""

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


def figures_of(study: Study, kind: str, options: FigureOptions) -> dict[str, Figure]:
    """The figures of one kind, by name. Cohorts that lack the data are skipped, unless all of them do."""
    spans = KINDS[kind].spans
    cohorts = (study if "checkpoint" in spans else study.latest()).cohorts
    subjects = groupby(lambda cohort: replace(cohort.conditions, **dict.fromkeys(spans, "")), cohorts)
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
    """The bytes of a figure's file in this format."""
    buffer = io.BytesIO()
    # Without a date, the same data give the same file.
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(format_)
    with house_style():
        figure.savefig(buffer, format=format_, metadata=undated)
    return buffer.getvalue()


def save_figure(figure: Figure, path: Path) -> Path:
    """Write a figure in the format that the path's suffix names."""
    data = rendered(figure, file_format(path, defaults.FIGURE_FORMATS))
    with replacing(path) as draft:
        draft.write_bytes(data)
    return path


def _names(subjects: Sequence[Conditions]) -> list[str]:
    """A name for each figure: its scenario and model, and whatever else it takes to tell figures apart."""
    names: list[str] = []
    for conditions in subjects:
        peers = [one for one in subjects if (one.scenario, one.model) == (conditions.scenario, conditions.model)]
        differing = {key for key in CONDITIONS if len({getattr(one, key) for one in peers}) > 1}
        words = [_as_word(conditions, key) for key in CONDITIONS if key in {"scenario", "model", *differing}]
        name = "_".join(file_name(word) for word in words if word)
        names.append(f"{name}_{len(names) + 1}" if name.lower() in map(str.lower, names) else name)
    return names


def _as_word(conditions: Conditions, key: str) -> str:
    value = getattr(conditions, key)
    if key == "env_args" and value:
        return "_".join(f"{name}={setting}" for name, setting in json.loads(value).items())
    return str(value).replace(", ", "_")
