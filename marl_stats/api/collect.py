"""`marl_stats.collect`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from marl_stats import defaults
from marl_stats.arguments import Runs, flag_option, frame_rate, path_option, whole_option
from marl_stats.cluster import client_for
from marl_stats.errors import MarlStatsError, note, warn
from marl_stats.naming import PathLike, is_remote, listed
from marl_stats.planning.plan import Plan, make_plan
from marl_stats.planning.request import Request
from marl_stats.planning.rule_check import warn_of_wrong_rules
from marl_stats.planning.store_path import default_out
from marl_stats.policies.functions import Player
from marl_stats.rollout.on_cluster import run_on_cluster
from marl_stats.rollout.workers import Runner, run_locally
from marl_stats.store.blocks import BlockWriter
from marl_stats.store.blueprint import Block
from marl_stats.store.datasets import datasets_of


def collect(
    scenario: str | None = None,
    model: str | None = None,
    run: Runs = None,
    *,
    models: PathLike | None = None,
    checkpoint: PathLike | Iterable[PathLike] | None = None,
    exclude_run: Runs = None,
    incremental: int | str | Iterable[int] | None = None,
    mixed: bool = False,
    mix_by: str = "seat",
    max_lineups: int = defaults.MAX_LINEUPS,
    seats: Mapping[str, PathLike | Player | Callable[..., Any]] | None = None,
    episodes: int = defaults.EPISODES,
    steps: int | None = None,
    seed: int = defaults.SEED,
    rules: str | None = None,
    env_args: Mapping[str, Any] | None = None,
    env: str | Callable[..., Any] | None = None,
    engine: str = "builtin",
    frame_skip: int | None = None,
    actions: str | None = None,
    policy_args: Mapping[str, Any] | None = None,
    listening: bool = False,
    check_rules: bool = True,
    record: str | Iterable[str] | None = None,
    save_images: bool = False,
    save_stats: bool = False,
    save_gifs: bool = False,
    gif_episodes: int = defaults.GIF_EPISODES,
    fps: float = defaults.FPS,
    out: PathLike | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    device: str = "cpu",
    progress: bool = True,
) -> Path:
    """Play episodes with trained checkpoints, store them, and return the store's path.

    The arguments are the options of `marl-stats collect`; `seats`, `env_args` and `policy_args` take the pairs
    of their flags. A seat also takes a torch module or any callable (see `Player`), and `env` a function that makes
    the environment. Blocks run on the cluster at `scheduler`, on that of an active `distributed.Client`, or here.

    Calling it again is harmless: a finished store is kept, and an unfinished one resumes. Bad input raises
    `MarlStatsError` before anything is written.
    """
    request = Request.of(**locals())
    overwrite = flag_option("overwrite", overwrite)
    workers = None if workers is None else whole_option("workers", workers, 1)
    gif_episodes, fps = whole_option("gif_episodes", gif_episodes, 1), frame_rate(fps)
    save_gifs = flag_option("save_gifs", save_gifs)
    save_stats, check_rules = flag_option("save_stats", save_stats), flag_option("check_rules", check_rules)
    plan = make_plan(request)
    stored = {variable.name.partition("_")[0] for variable in plan.blueprint.layout.variables}
    if save_stats and "position" not in stored:
        raise MarlStatsError("--save-stats needs positions, and none will be stored. Drop it.")
    if save_gifs and not stored & {"position", "image"}:
        raise MarlStatsError(
            "--save-gifs needs positions or images, and none will be stored. Drop it, or for a game add --save-images."
        )
    if check_rules:
        warn_of_wrong_rules(plan)
    target = default_out(plan) if out is None else path_option("out", out)
    if (save_gifs or save_stats) and is_remote(target):
        raise MarlStatsError(
            "GIFs and .npy arrays go beside a local store. Use replay and export with --out afterwards."
        )
    with client_for(scheduler) as client:
        if client and workers:
            raise MarlStatsError("--workers is for this machine, and a Dask cluster is in use. Drop one of them.")
        runner = partial(run_on_cluster, client) if client else partial(run_locally, workers=workers)
        _carry_out(plan, target, runner, overwrite, progress)
    if save_stats:
        from marl_stats.interchange.npy.writing import export_arrays

        note(f"The .npy arrays are in {export_arrays(datasets_of(target), None)}.")
    if save_gifs:
        from marl_stats.report.animation.replay import save_first_episodes

        save_first_episodes(target, gif_episodes, fps, progress=progress)
    return target


def _carry_out(plan: "Plan", target: Path, runner: "Runner", overwrite: bool, progress: bool) -> None:
    from marl_stats.planning.disk_space import require_space
    from marl_stats.planning.store_path import check_target
    from marl_stats.progress import progress_bar
    from marl_stats.store.writing import fill

    def write(writer: "BlockWriter", blocks: Sequence["Block"]) -> set[str]:
        total, remaining = plan.blueprint.episodes, sum(block.size for block in blocks)
        plan.announce(target, remaining)
        with progress_bar("Episodes", total, total - remaining, shown=progress) as advance:
            return {name for _, names in runner(plan.game, writer, blocks, advance) for name in names}

    check_target(plan, target)
    if unrecorded := fill(
        target, plan.blueprint, write, overwrite=overwrite, require_space=partial(require_space, plan)
    ):
        names = listed(sorted(unrecorded))
        warn(f"Not stored, since they were absent or smaller in the environment's trial episodes: {names}.")
