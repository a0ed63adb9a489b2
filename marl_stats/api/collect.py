"""`marl_stats.collect`."""

import gc
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from marl_stats import defaults
from marl_stats.api.export import export
from marl_stats.api.shared import FPS, PROGRESS, SCHEDULER
from marl_stats.cluster import client_for
from marl_stats.errors import MarlStatsError, note, overhearing
from marl_stats.naming import PathLike, is_remote, user_path
from marl_stats.options import PATH, SWITCH, Names, Option, Runs, takes, whole
from marl_stats.planning.request import REQUEST_OPTIONS, Request
from marl_stats.policies.player import Player


@takes(
    **REQUEST_OPTIONS,
    check_rules=Option(SWITCH, "Warn if a team is worse than random play.", flags=("--check-rules/--no-check-rules",)),
    save_stats=Option(SWITCH, "Also write the five .npy arrays.", flags=("--save-stats", "--save_stats")),
    save_gifs=Option(SWITCH, "Also animate the first episodes.", flags=("--save-gifs", "--save_gifs")),
    gif_episodes=Option(whole(1), "How many episodes `save_gifs` animates."),
    fps=FPS,
    out=Option(PATH, "The store to write.", "PATH", "outputs/<scenario>/<model>/<what was played>.zarr"),
    overwrite=Option(SWITCH, "Replace the store at `out`, once the new one is whole."),
    workers=Option(whole(1), "How many blocks this machine plays at once.", usual="one for each core"),
    scheduler=SCHEDULER,
    progress=PROGRESS,
)
def collect(
    scenario: str | None = None,
    model: Names | None = None,
    run: Runs = None,
    *,
    models: PathLike | None = None,
    checkpoint: PathLike | Iterable[PathLike] | None = None,
    exclude_run: Runs = None,
    incremental: int | str | Iterable[int | str] | None = None,
    mixed: bool = False,
    mix_by: str = "seat",
    max_lineups: int = 1000,
    seats: Mapping[str, PathLike | Player | Callable[..., Any]] | None = None,
    episodes: int = defaults.EPISODES,
    steps: int | None = None,
    seed: int = defaults.SEED,
    rules: str | None = None,
    env_args: Mapping[str, Any] | None = None,
    env: str | Callable[..., Any] | None = None,
    sides: Mapping[str, str] | None = None,
    engine: str = "builtin",
    frame_skip: int | None = None,
    actions: str | None = None,
    policy_args: Mapping[str, Any] | None = None,
    listening: bool = False,
    intervene: str | Iterable[str] | Mapping[Any, Any] | None = None,
    start: Mapping[str, tuple[float, float]] | None = None,
    check_rules: bool = True,
    record: Names | None = None,
    save_images: bool = False,
    save_stats: bool = False,
    save_gifs: bool = False,
    gif_episodes: int = 10,
    fps: float = defaults.FPS,
    out: PathLike | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    device: str = "cpu",
    progress: bool = True,
) -> Any:
    """Play episodes with trained checkpoints, and store everything that happened.

    Calling it again is harmless: a finished store is kept, and an unfinished one resumes. With more runs or
    more episodes, only the new episodes are played. Bad input raises `MarlStatsError` before anything is written.

    Returns
    -------
    pathlib.Path
        The store, which `open` and every analysis take. Runs for different worlds give a list, with a store each. So
        does `intervene`: the undisturbed store, and then one for each level.

    Examples
    --------
    >>> import marl_stats
    >>> marl_stats.collect(run=3, mixed=True, episodes=10).as_posix()
    'outputs/simple_speaker_listener/maddpg/run3_mixed.zarr'
    """
    request = Request.of(locals())

    from marl_stats.planning.receipts import Receipt

    place = None if out is None else user_path(out)
    has_more_to_do = overwrite or save_stats or save_gifs or scheduler
    receipt = Receipt.of(request, place, check_rules=check_rules)
    if receipt and not has_more_to_do and (finished := receipt.redeem()):
        return finished if len(finished) > 1 else finished[0]

    with _without_collecting_garbage():
        from marl_stats.planning.disturbing import disturbed_plans
        from marl_stats.planning.execution import carry_out
        from marl_stats.planning.plan import make_plans
        from marl_stats.planning.rule_check import warn_of_wrong_rules
        from marl_stats.planning.store_path import check_target, targets_of

    with overhearing() as findings:
        plans = make_plans(request)
        targets = targets_of(plans, place)
        for plan, target in zip(plans, targets, strict=True):
            _check_extras(plan.manifest.variables, target, save_stats, save_gifs)
            check_target(plan, target)
        twins = [disturbed_plans(plan) for plan in plans]
        doubts = [warn_of_wrong_rules(plan) if check_rules else {} for plan in plans]
    stores, manifests = [], dict[Path, Any]()
    for plan, target, own, doubted in zip(plans, targets, twins, doubts, strict=True):
        jobs = [(one.doubting(doubted), one.path_beside(target)) for one in [plan, *own]]
        with client_for(scheduler) as client:
            is_new = carry_out(jobs, client, workers, overwrite=overwrite, progress=progress)
        _save_extras(target, is_new, save_stats, gif_episodes if save_gifs else 0, float(fps), progress)
        stores += [path for one, path in jobs if not one.is_reference]
        manifests |= {path: one.manifest for one, path in jobs}
    if receipt:
        receipt.write(manifests, stores, findings)
    return stores if len(stores) > 1 else stores[0]


@contextmanager
def _without_collecting_garbage() -> Iterator[None]:
    """Importing torch makes so many lasting objects that the collector would walk through them again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _check_extras(variables: Iterable[str], target: Path, save_stats: bool, save_gifs: bool) -> None:
    stored = {name.partition("_")[0] for name in variables}
    if save_stats and "position" not in stored:
        raise MarlStatsError("`save_stats` needs positions, and none will be stored. Drop it.")
    if save_gifs and not stored & {"position", "image"}:
        raise MarlStatsError(
            "`save_gifs` needs positions or images, and none will be stored. "
            "Drop it, or for a game add `save_images=True`."
        )
    if (save_gifs or save_stats) and is_remote(target):
        raise MarlStatsError(
            "GIFs and .npy arrays go beside a local store. Use replay and export with `out` afterwards."
        )


def _save_extras(target: Path, is_new: bool, save_stats: bool, gifs: int, fps: float, progress: bool) -> None:
    from marl_stats.store.staleness import warn_of_older_files

    if save_stats:
        note(f"The .npy arrays are in {export(target, format='npy')}.")
    if gifs:
        from marl_stats.report.animation.replay import save_first_episodes

        save_first_episodes(target, gifs, fps, progress=progress)
    if is_new and not is_remote(target):
        warn_of_older_files(target, "gifs")
        if not save_stats:  # An export names what it has not replaced.
            warn_of_older_files(target, "stats")
