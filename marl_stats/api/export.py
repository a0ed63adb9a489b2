"""`marl_stats.export`."""

from pathlib import Path

from marl_stats import defaults
from marl_stats.api.shared import METRICS, STUDY, Stores
from marl_stats.errors import MarlStatsError
from marl_stats.measures.own_metric import MetricsLike
from marl_stats.naming import DEFAULT_FOLDER, PathLike, user_path
from marl_stats.options import PATH, Names, Option, Runs, as_list, one_of, takes, warn_of_unused

_FILES = {"csv": "episodes.csv", "parquet": "episodes.parquet", "marl-eval": "marl_eval.json"}


@takes(
    **STUDY,
    format=Option(one_of(*_FILES, "npy"), "What to write.", usual="what the name of `out` says, else csv"),
    out=Option(PATH, "The file to write, or the folder for npy.", "FILE", "in outputs/; for npy, beside the store"),
    metric=METRICS,
)
def export(
    *stores: Stores,
    format: str | None = None,
    out: PathLike | None = None,
    metric: MetricsLike = "all",
    scenario: str | None = None,
    model: Names | None = None,
    exclude_run: Runs = None,
    radius: float = defaults.REACH_RADIUS,
    progress: bool = False,
) -> Path:
    """Write each episode's metrics for other tools.

    CSV and Parquet get a row for each episode. marl-eval gets the runs' own teams. "npy" writes the five arrays of
    maddpg-pytorch's evaluation scripts, in a folder for each lineup.

    Returns
    -------
    pathlib.Path
        The file or folder that was written.

    Examples
    --------
    >>> import marl_stats
    >>> file = marl_stats.export(marl_stats.collect(run=1, episodes=10), out="episodes.csv")
    >>> len(file.read_text().splitlines())
    11
    """
    from marl_stats.analysis.study import Study
    from marl_stats.interchange.episodes import write_csv, write_parquet
    from marl_stats.interchange.files import replacing
    from marl_stats.interchange.marl_eval import write_marl_eval
    from marl_stats.interchange.npy.writing import export_arrays
    from marl_stats.store.datasets import datasets_of

    target = None if out is None else user_path(out)
    by_suffix = {Path(name).suffix: kind for kind, name in _FILES.items()}
    kind = format or (by_suffix.get(target.suffix.lower()) if target else "csv")
    if not kind:
        raise MarlStatsError(f"The name {out} does not say which format to write. Give `format`.")
    if kind == "npy":
        if scenario or model or exclude_run:
            raise MarlStatsError("The .npy format holds whole stores. Drop `scenario`, `model` and `exclude_run`.")
        warn_of_unused({"metric": metric != ("all",), "radius": radius != defaults.REACH_RADIUS}, "the .npy format")
        return export_arrays(datasets_of(*stores), target)
    study = Study.of(stores, scenario, model, exclude_run, radius, progress)
    scores, target = study.scores(*as_list(metric)), target or DEFAULT_FOLDER / _FILES[kind]
    with replacing(target) as draft:
        if kind == "marl-eval":
            write_marl_eval(study, scores, draft, as_list(metric))
        else:
            {"csv": write_csv, "parquet": write_parquet}[kind](study, scores, draft)
    return target
