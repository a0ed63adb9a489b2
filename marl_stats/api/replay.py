"""`marl_stats.replay`."""

from pathlib import Path
from typing import TYPE_CHECKING

from marl_stats import defaults
from marl_stats.api.shared import FPS, PICTURE, PROGRESS, STUDY, Store
from marl_stats.errors import MarlStatsError
from marl_stats.measures.own_metric import MetricLike
from marl_stats.naming import PathLike, listed, user_path
from marl_stats.options import ANYTHING, PATH, TRUTH, Names, Option, as_list, takes, warn_of_unused

if TYPE_CHECKING:
    import xarray as xr


@takes(
    **PICTURE,
    store=Option(ANYTHING, "A store's path, or an open dataset.", usual="the one in outputs/", positional=True),
    fps=FPS,
    out=Option(PATH, "A .gif or .mp4 file.", "FILE", "a GIF beside the store, under a free name"),
    overwrite=Option(TRUTH, "Replace the file at `out`."),
    progress=PROGRESS,
    radius=STUDY["radius"],
)
def replay(
    store: Store | None = None,
    *,
    episode: int | str = "median",
    lineup: Names | None = None,
    metric: MetricLike = "return",
    agent: str | None = None,
    fps: float = defaults.FPS,
    out: PathLike | None = None,
    overwrite: bool = False,
    progress: bool = False,
    radius: float = defaults.REACH_RADIUS,
) -> Path:
    """Animate lineups side by side on one start. A disturbed store is shown beside its undisturbed twin.

    It needs only the store. The exception is a Gymnasium store without images, whose environment draws the episode.

    Returns
    -------
    pathlib.Path
        The GIF or video that was written. In Jupyter, it plays.

    Examples
    --------
    >>> import marl_stats
    >>> marl_stats.replay(marl_stats.collect(run=1, episodes=10, steps=5), episode=3).name
    'episode3.gif'
    """
    from marl_stats.analysis.picking import RANKS, pick_episode
    from marl_stats.analysis.twin_episodes import side_by_side
    from marl_stats.report.animation.replay import write_replay
    from marl_stats.report.notebook import Animation
    from marl_stats.store.datasets import datasets_of, manifest_of
    from marl_stats.store.manifest import WorldKind

    dataset, disturbed = _shown(datasets_of(as_list(store)))
    renderer = None
    if manifest_of(dataset).kind is WorldKind.GYMNASIUM and "action" in dataset:
        from marl_stats.rollout.replaying import rendered_again

        renderer = rendered_again
    target = None if out is None else user_path(out)
    if target and target.exists() and not overwrite:
        raise MarlStatsError(f"{target} exists and is kept. Replace it with `overwrite=True`, or choose another `out`.")
    if target is None:
        warn_of_unused({"overwrite": overwrite}, "a replay without `out`")
    lineups = as_list(lineup)
    if disturbed:
        dataset = side_by_side(dataset, disturbed, lineups)
        lineups = dataset["lineup"].values.tolist()
        # Where one disturbed store is named, its episodes are the ones that are best or worst.
        if len(disturbed) == 1 and episode in RANKS:
            episode = int(pick_episode(dataset, episode, lineups[1:2], metric, agent, radius)["episode"])
            metric, agent, radius = "return", None, defaults.REACH_RADIUS
    picked = pick_episode(dataset, episode, lineups, metric, agent, radius)
    return Animation(write_replay(dataset, picked, float(fps), target, renderer, progress))


def _shown(datasets: "list[xr.Dataset]") -> "tuple[xr.Dataset, list[xr.Dataset]]":
    """The one store that is meant, and the disturbed twins to show beside it."""
    from marl_stats.analysis.picking import MOST_LINEUPS
    from marl_stats.analysis.twin_episodes import are_twins
    from marl_stats.store.datasets import datasets_of, manifest_of, name_of
    from marl_stats.store.twin_paths import undisturbed_at

    done = [manifest_of(data).intervention for data in datasets]
    usual = [data for data, one in zip(datasets, done, strict=True) if not one]
    disturbed = [data for data, one in zip(datasets, done, strict=True) if one and not one.is_reference]
    if not usual and disturbed and (twin := undisturbed_at(user_path(name_of(disturbed[0])))):
        usual = [data for data in datasets_of(twin) if are_twins(data, disturbed[0])]
    if len(usual) == 1 and len(disturbed) < MOST_LINEUPS and all(are_twins(usual[0], data) for data in disturbed):
        return usual[0], disturbed
    if len(datasets) > 1:
        raise MarlStatsError(f"replay shows one store. Choose from: {listed(map(name_of, datasets))}.")
    return datasets[0], []
