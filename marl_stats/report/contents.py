"""`marl_stats.write_report`: everything that the stores give, in one HTML file."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import xarray as xr

from marl_stats import defaults
from marl_stats.analysis.communication import communication_of
from marl_stats.analysis.comparison import comparison_of
from marl_stats.analysis.cross_play import cross_play_of
from marl_stats.analysis.picking import pick_episode
from marl_stats.analysis.study import Study
from marl_stats.analysis.summary import summary_of
from marl_stats.arguments import Runs, as_list
from marl_stats.errors import MarlStatsWarning, NotComparable, Unavailable, warn
from marl_stats.interchange.files import file_format, replacing
from marl_stats.naming import PathLike, user_path
from marl_stats.progress import progress_bar
from marl_stats.report import findings, wording
from marl_stats.report.animation.replay import gif_of
from marl_stats.report.figures import figures_of, rendered
from marl_stats.report.figures.behaviour import showcase
from marl_stats.report.figures.style import FigureOptions
from marl_stats.report.html import page as html
from marl_stats.report.tables.communication import communication_tables
from marl_stats.report.tables.comparison import comparison_tables
from marl_stats.report.tables.cross_play import cross_play_tables
from marl_stats.report.tables.definitions import definition_tables, metrics
from marl_stats.report.tables.summary import summary_tables
from marl_stats.report.tables.table import Table
from marl_stats.store.datasets import Stores, manifest_of, name_of
from marl_stats.store.manifest import WorldKind
from marl_stats.store.opening import DEFAULT_FOLDER

_CAPTIONS = {
    "intervals": "Returns, with intervals",
    "profiles": "Performance profiles and aggregate scores",
    "learning": "Learning curves",
    "crossplay": "Return by who plays with whom",
    "codes": "The symbol that each run sends for each goal",
    "returns": "The distribution of returns over episodes",
    "steps": "How the return builds up over an episode",
    "trajectories": "Lineups on one start: the first lineup's median episode",
    "occupancy": "Where agents spend their steps",
    "actions": "Which actions are taken",
    "symbols": "Which symbols are sent",
}


def write_report(
    *stores: Stores,
    out: PathLike = DEFAULT_FOLDER / "report.html",
    title: str = "Evaluation report",
    scenario: str | None = None,
    model: str | Iterable[str] | None = None,
    exclude_run: Runs = None,
    radius: float = defaults.REACH_RADIUS,
    progress: bool = False,
) -> Path:
    """Write findings, tables, figures, animations and provenance to one self-contained file, and return its path."""
    target = user_path(out)
    file_format(target, ["html"])
    # Whoever is sent the file must see the warnings too.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", MarlStatsWarning)
        study = Study.of(stores, scenario=scenario, model=model, exclude_run=exclude_run, radius=radius)
        with progress_bar("Report", len(_CAPTIONS) + 2, shown=progress) as advance:
            sentences, sections = _tables(study)
            advance(1)
            sections |= {"Figures": _figures(study, advance), "Animations": _animations(study)}
            advance(1)
    cautions = list(dict.fromkeys(str(one.message) for one in caught if one.category is MarlStatsWarning))
    for caution in cautions:
        warn(caution)
    opening = html.bullets(sentences) + (html.heading("Cautions") + html.bullets(cautions) if cautions else "")
    settings = [f"Written by marl-stats {version('marl-stats')}, with a radius of {radius} for reaching a landmark."]
    settings += [f"Left out: {run}." for run in as_list(exclude_run)]
    shown = set(summary_of(study.latest(), "headline")["metric"])
    closing = {
        "Definitions": html.tables(definition_tables(metrics(), shown)),
        "Provenance": html.bullets(settings) + html.tables(_provenance(study.used)),
    }
    with replacing(target) as draft:
        draft.write_text(html.page(title, {"Findings": opening} | sections | closing), encoding="utf-8")
    return target


def _worth_a_close_look(study: Study) -> Study:
    """Baselines and meetings of models get their scores, and no study of their behaviour unless they are all."""
    own = study.of_single_models()
    return own if own.cohorts else study


def _tables(study: Study) -> tuple[list[str], dict[str, str]]:
    latest = study.latest()
    summary = summary_of(latest, "headline")
    sentences, sections = list(findings.summary_findings(summary)), {"Scores": html.tables(summary_tables(summary))}
    with suppress(Unavailable):
        try:
            comparison = comparison_of(study, "return", {})
        except NotComparable as refusal:
            warn(f"Models are not compared. {refusal}")
            raise
        sentences += findings.comparison_findings(comparison)
        sections["Comparison"] = html.tables(comparison_tables(comparison))
    with suppress(Unavailable):
        sections["Cross-play"] = html.tables(cross_play_tables(cross_play_of(latest, "return")))
    with suppress(Unavailable):
        spoken = communication_of(_worth_a_close_look(latest))
        sentences += [*spoken.findings, *findings.listening_findings(spoken.listening)]
        sections["Communication"] = html.tables(communication_tables(spoken))
    return sentences, sections


def _figures(study: Study, advance: Callable[[int], None]) -> str:
    pictures = []
    for kind, caption in _CAPTIONS.items():
        with suppress(Unavailable):
            for figure in figures_of(
                study if kind in ("intervals", "crossplay") else _worth_a_close_look(study), kind, FigureOptions()
            ).values():
                pictures.append(html.picture(rendered(figure, "svg"), "image/svg+xml", f"{caption}."))
        advance(1)
    return html.gallery(pictures) if pictures else ""


def _animations(study: Study) -> str:
    pictures = []
    for cohort in _worth_a_close_look(study.latest()).cohorts:
        title = wording.figure_title(cohort.conditions.as_row())
        try:
            shown = showcase(study, cohort, needs=())
            animation = gif_of(shown, pick_episode(shown, "median"), defaults.FPS)
            pictures.append(html.picture(animation, "image/gif", f"{title}, on the first lineup's median episode."))
        except Unavailable:
            renders = WorldKind.of(cohort.conditions.rules) is WorldKind.GYMNASIUM
            way = " Collect it with --save-images, or let `marl-stats replay` render it." * renders
            pictures.append(html.bullets([f"{title} has no stored positions or images to animate.{way}"]))
    return "".join(pictures)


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
