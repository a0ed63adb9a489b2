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
from marl_stats.analysis.cross_play import with_meetings_joined
from marl_stats.analysis.study import Study
from marl_stats.errors import Unavailable, note
from marl_stats.interchange.files import file_format, replacing
from marl_stats.measures.choosing import usable_metric
from marl_stats.naming import file_name
from marl_stats.options import warn_of_unused
from marl_stats.report.figures import behaviour, comparisons, messages, robustness, scores
from marl_stats.report.figures.crowding import thin_crowded_labels
from marl_stats.report.figures.fonts import cover_all_scripts
from marl_stats.report.figures.style import FigureOptions, house_style


@dataclass(frozen=True)
class Kind:
    """A kind of figure, and how to draw it."""

    draw: Callable[[Study, FigureOptions], Figure]
    # The options that it follows, of those that not every kind does.
    options: tuple[str, ...]
    # The conditions that may differ within one figure.
    spans: tuple[str, ...] = ()
    joins_meetings: bool = False


def _of_one_cohort(draw: Callable[[Study, Cohort, FigureOptions], Figure], *followed: str) -> Kind:
    return Kind(lambda study, options: draw(study, study.cohorts[0], options), followed)


_MEASURING = ("metric", "radius", "agent")
KINDS = {
    "trajectories": _of_one_cohort(behaviour.trajectories, *_MEASURING, "episode", "lineup"),
    "occupancy": _of_one_cohort(behaviour.occupancy, "agent"),
    "crossplay": _of_one_cohort(scores.crossplay, *_MEASURING),
    "tournament": replace(_of_one_cohort(scores.crossplay, *_MEASURING), joins_meetings=True),
    "symbols": _of_one_cohort(messages.symbols, "agent"),
    "actions": _of_one_cohort(behaviour.actions, "agent"),
    "codes": _of_one_cohort(messages.codes, "agent"),
    "steps": _of_one_cohort(scores.steps, *_MEASURING),
    "returns": _of_one_cohort(scores.returns, *_MEASURING),
    "learning": Kind(comparisons.learning, _MEASURING, ("model", "checkpoint", "mix_by")),
    "intervals": Kind(comparisons.intervals, _MEASURING, ("model", "checkpoint", "mix_by")),
    "profiles": Kind(comparisons.profiles, ("metric", "radius", "bounds"), CONDITIONS),
    "robustness": Kind(robustness.robustness, _MEASURING, ("model", "checkpoint", "mix_by")),
    "responses": _of_one_cohort(robustness.responses, *_MEASURING, "episode", "lineup"),
}


def figures_of(study: Study, kind: str, options: FigureOptions, *, name_skipped: bool = False) -> dict[str, Figure]:
    """The figures of one kind, by name. Cohorts that lack the data are skipped, unless all of them do."""
    spans = KINDS[kind].spans
    study = study if "checkpoint" in spans else study.latest()
    cohorts = (with_meetings_joined(study) if KINDS[kind].joins_meetings else study).cohorts
    subjects = groupby(lambda cohort: replace(cohort.conditions, **dict.fromkeys(spans, "")), cohorts)
    figures, refusals = {}, {}
    for name, cohorts in zip(_names(list(subjects)), subjects.values(), strict=True):
        own = study.only(cohorts)
        try:
            with house_style():
                own_options = replace(options, metric=usable_metric(options.metric, own.used))
                figure = figures[f"{name}_{kind}".lstrip("_")] = KINDS[kind].draw(own, own_options)
                cover_all_scripts(figure)
                if thin_crowded_labels(figure):
                    note(f"The {kind} figure has no room for all its labels. A larger `width` shows more of them.")
        except Unavailable as refused:
            refusals[name] = refused
    if not figures:
        raise next(iter(refusals.values()))
    if name_skipped:
        for name, refusal in refusals.items():
            note(f"There is no figure for {name}. {refusal}")
    return figures


def check_options(study: Study, kind: str, options: FigureOptions) -> None:
    """Warn of the options that were given and that this kind of figure does not follow."""
    usual = FigureOptions()
    given = {
        "metric": options.metric != usual.metric,
        "agent": options.agent != usual.agent,
        "episode": options.episode != usual.episode,
        "lineup": bool(options.lineups),
        "bounds": bool(options.bounds),
        "radius": study.radius != defaults.REACH_RADIUS,
    }
    warn_of_unused({name: given[name] for name in given if name not in KINDS[kind].options}, f"the {kind} figure")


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
