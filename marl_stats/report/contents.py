"""Gather everything that a study gives into a `Report`."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version

import xarray as xr

from marl_stats import defaults
from marl_stats.analysis.communication import communication_of
from marl_stats.analysis.comparison import comparison_of
from marl_stats.analysis.cross_play import cross_play_of
from marl_stats.analysis.definitions import with_definitions_in
from marl_stats.analysis.picking import pick_episode
from marl_stats.analysis.ranking import ranking_of
from marl_stats.analysis.robustness import robustness_of
from marl_stats.analysis.study import Study
from marl_stats.analysis.summary import summary_of
from marl_stats.errors import NotComparable, Unavailable, warn
from marl_stats.measures.metric import SELECTIONS, metric_named
from marl_stats.measures.own_metric import MetricLike
from marl_stats.progress import progress_bar
from marl_stats.report import findings, wording
from marl_stats.report.animation.replay import gif_of
from marl_stats.report.figures.behaviour import showcase
from marl_stats.report.figures.kinds import figures_of, rendered
from marl_stats.report.figures.style import FigureOptions
from marl_stats.report.tables.communication import communication_tables
from marl_stats.report.tables.comparison import comparison_tables
from marl_stats.report.tables.cross_play import cross_play_tables
from marl_stats.report.tables.definitions import definition_tables
from marl_stats.report.tables.ranking import ranking_tables
from marl_stats.report.tables.robustness import robustness_tables
from marl_stats.report.tables.summary import summary_tables
from marl_stats.report.tables.table import Table
from marl_stats.store.datasets import manifest_of, name_of
from marl_stats.store.manifest import WorldKind

_CAPTIONS = {
    "intervals": "Returns, with intervals",
    "profiles": "Performance profiles and aggregate scores",
    "learning": "Learning curves",
    "crossplay": "Return by who plays with whom",
    "robustness": "The change of the return under each intervention",
    "responses": "One start under each intervention",
    "codes": "The symbol that each run sends for each goal",
    "returns": "The distribution of returns over episodes",
    "steps": "How the return builds up over an episode",
    "trajectories": "Lineups on one start: the first lineup's median episode",
    "occupancy": "Where agents spend their steps",
    "actions": "Which actions are taken",
    "symbols": "Which symbols are sent",
}
_FURTHER_CAPTIONS = {
    "intervals": "with intervals",
    "learning": "over training",
    "crossplay": "by who plays with whom",
    "returns": "over episodes",
}


@dataclass(frozen=True)
class Picture:
    """A figure or an animation, as the bytes of its file."""

    data: bytes
    media_type: str
    caption: str


@dataclass(frozen=True)
class Report:
    """All that a report shows, as plain values."""

    findings: Sequence[str]
    tables: Mapping[str, Sequence[Table]]  # By section.
    figures: Sequence[Picture]
    animations: Sequence[Picture | str]  # A sentence stands for one that cannot be made.
    definitions: Sequence[Table]
    settings: Sequence[str]
    provenance: Sequence[Table]
    cautions: Sequence[str] = ()


def report_of(
    study: Study, excluded: Sequence[object], metrics: Sequence[MetricLike] = (), *, progress: bool
) -> Report:
    """Run every analysis that the study allows, on the return and on each of `metrics`."""
    with progress_bar("Report", len(_CAPTIONS) + 2, shown=progress) as advance:
        sentences, tables, definitions = _tables(study, metrics)
        advance(1)
        figures, animations = _figures(study, advance) + _further_figures(study, metrics), _animations(study)
        advance(1)
    written = f"Written by marl-stats {version('marl-stats')}, with a radius of {study.radius} for reaching a landmark."
    settings = [written, *(f"Left out: {run}." for run in excluded)]
    return Report(sentences, tables, figures, animations, definitions, settings, _provenance(study.used))


def _single_models_if_any(study: Study) -> Study:
    """The study without baselines and lineups of several models, unless it has nothing else."""
    own = study.of_single_models()
    return own if own.cohorts else study


def _tables(study: Study, metrics: Sequence[MetricLike]) -> tuple[list[str], dict[str, list[Table]], list[Table]]:
    latest = study.latest()
    summary = summary_of(latest, "headline", *metrics)
    sentences, sections = (
        [*findings.doubt_findings(summary), *findings.summary_findings(summary)],
        {"Scores": summary_tables(summary)},
    )
    with suppress(Unavailable):
        try:
            comparison = comparison_of(study, "return", {})
        except NotComparable as refusal:
            warn(f"Models are not compared. {refusal}")
            raise
        sentences += dict.fromkeys(findings.comparison_findings(comparison))
        sections["Comparison"] = comparison_tables(comparison)
        for metric in _singly(metrics):
            with suppress(Unavailable):
                sections["Comparison"] += comparison_tables(comparison_of(study, metric, {}))
    with suppress(Unavailable):
        sections["Ranking"] = ranking_tables(ranking_of(study, "return"))
    with suppress(Unavailable):
        sections["Cross-play"] = cross_play_tables(cross_play_of(latest, "return"))
        for metric in _singly(metrics):
            sections["Cross-play"] += cross_play_tables(cross_play_of(latest, metric))
    with suppress(Unavailable):
        sections["Robustness"] = robustness_tables(robustness_of(study, "return", *_singly(metrics)))
    with suppress(Unavailable):
        spoken = communication_of(_single_models_if_any(latest))
        sentences += [*spoken.findings, *findings.listening_findings(spoken.listening)]
        sections["Communication"] = communication_tables(spoken)
    defined = with_definitions_in(latest.scores("headline", *metrics).attributes.values())
    return sentences, sections, definition_tables(defined, set(summary["metric"]))


def _singly(metrics: Sequence[MetricLike]) -> list[MetricLike]:
    """The metrics that get comparisons and figures of their own."""
    return [metric for metric in metrics if metric not in (*SELECTIONS, "return")]


def _further_figures(study: Study, metrics: Sequence[MetricLike]) -> list[Picture]:
    pictures = []
    for metric in _singly(metrics):
        for kind, caption in _FURTHER_CAPTIONS.items():
            with suppress(Unavailable):
                shown = study if kind in ("intervals", "crossplay") else _single_models_if_any(study)
                text = f"{metric_named(metric).name}, {caption}."
                figures = figures_of(shown, kind, FigureOptions(metric)).values()
                pictures += [Picture(rendered(figure, "svg"), "image/svg+xml", text) for figure in figures]
    return pictures


def _figures(study: Study, advance: Callable[[int], None]) -> list[Picture]:
    pictures = []
    for kind, caption in _CAPTIONS.items():
        with suppress(Unavailable):
            shown = (
                study if kind in ("intervals", "crossplay", "learning", "robustness") else _single_models_if_any(study)
            )
            for figure in figures_of(shown, kind, FigureOptions()).values():
                pictures.append(Picture(rendered(figure, "svg"), "image/svg+xml", f"{caption}."))
        advance(1)
    return pictures


def _animations(study: Study) -> list[Picture | str]:
    pictures: list[Picture | str] = []
    for cohort in _single_models_if_any(study.latest()).cohorts:
        title = wording.figure_title(cohort.conditions.as_row())
        try:
            shown = showcase(study, cohort, needs=())
            animation = gif_of(shown, pick_episode(shown, "median", radius=study.radius), defaults.FPS)
            pictures.append(Picture(animation, "image/gif", f"{title}, on the first lineup's median episode."))
        except Unavailable:
            sentence = f"{title} has no stored positions or images to animate."
            if WorldKind.of(cohort.conditions.rules) is WorldKind.GYMNASIUM:
                sentence += " Collect it with --save-images, or let `marl-stats replay` render it."
            pictures.append(sentence)
    return pictures


def _provenance(datasets: Sequence[xr.Dataset]) -> list[Table]:
    stores, checkpoints = [], {}
    versions: dict[str, None] = {}
    for dataset in datasets:
        manifest = manifest_of(dataset)
        sizes = [f"{dataset.sizes[dim]:,}" for dim in ("lineup", "episode")]
        rules = f"{manifest.rules} ({manifest.rules_reason})"
        stores.append([name_of(dataset), rules, *sizes, str(manifest.steps), str(manifest.seed)])
        for source in manifest.sources:
            file = f"{source.path} {source.sha256}"
            checkpoints[file] = [f"{source.model}/{source.run}", source.checkpoint, file]
        versions[", ".join(f"{name} {number}" for name, number in manifest.versions.items())] = None
    header = ["store", "rules", "lineups", "episodes", "steps", "seed"]
    return [
        Table("Stores", "", header, stores, [f"Collected with {libraries}." for libraries in versions]),
        Table("Checkpoints", "", ["run", "stage", "path and SHA-256"], list(checkpoints.values())),
    ]
