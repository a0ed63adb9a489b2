"""Hand a finished plan to the workers and to the store."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from marl_stats.errors import MarlStatsError, NeedsOverwrite, warn
from marl_stats.naming import listed
from marl_stats.planning.disk_space import require_space
from marl_stats.planning.plan import Plan
from marl_stats.progress import progress_bar
from marl_stats.rollout.devices import require_device
from marl_stats.rollout.on_cluster import run_on_cluster
from marl_stats.rollout.workers import Outcome, run_locally
from marl_stats.store.blocks import BlockWriter
from marl_stats.store.blueprint import Block
from marl_stats.store.writing import fill, require_free_target
from marl_stats.worlds.interface import Caveat

_spares_what_fits = ContextVar("spares_what_fits", default=False)


@contextmanager
def sparing_what_fits() -> Iterator[None]:
    """Have `overwrite` replace only the stores that would be refused without it."""
    earlier = _spares_what_fits.set(True)
    try:
        yield
    finally:
        _spares_what_fits.reset(earlier)


def carry_out(
    jobs: Sequence[tuple[Plan, Path]], client: Any, workers: int | None, *, overwrite: bool, progress: bool
) -> bool:
    """Play what each plan's store lacks, on the Dask `client` or else here. Returns whether the first lacked any."""
    if client and workers:
        raise MarlStatsError("`workers` is for this machine, and a Dask cluster is in use. Drop one of them.")
    require_device(jobs[0][0].game.device, client)
    # A later store must not be refused after hours of play.
    for plan, target in jobs[1:]:
        require_free_target(target, plan.blueprint, overwrite=overwrite)
    is_all_ours = not any(plan.manifest.runs_users_code for plan, _ in jobs)
    here = partial(run_locally, workers=workers, is_all_ours=is_all_ours)
    run = partial(run_on_cluster, client) if client else here
    are_new = [_fill(plan, target, run, overwrite, progress) for plan, target in jobs]
    return are_new[0]


def _fill(plan: Plan, target: Path, run: Callable[..., Sequence[Outcome]], overwrite: bool, progress: bool) -> bool:
    if overwrite and _spares_what_fits.get():
        with suppress(NeedsOverwrite):
            return _fill(plan, target, run, False, progress)

    def write(writer: BlockWriter, blocks: Sequence[Block]) -> set[Caveat]:
        total, remaining = plan.blueprint.episodes, sum(block.size for block in blocks)
        plan.announce(target, remaining, kept=remaining - sum(map(writer.unplayed, blocks)))
        with progress_bar("Episodes", total, total - remaining, shown=progress) as advance:
            return {caveat for _, caveats in run(plan.game, writer, blocks, advance) for caveat in caveats}

    caveats = fill(target, plan.blueprint, write, overwrite=overwrite, require_space=partial(require_space, plan))
    for warning, group in groupby(sorted(caveats or ()), key=itemgetter(0)):
        warn(f"{warning}: {listed(name for _, name in group)}.")
    return caveats is not None
