"""Carry out a plan: fill its store, or finish it."""

import errno
from pathlib import Path

from rich.filesize import decimal

from marl_stats.errors import MarlStatsError, counted, note, warn
from marl_stats.naming import is_remote, listed
from marl_stats.planning.disk_space import require_space
from marl_stats.planning.plan import Plan
from marl_stats.planning.store_path import check_target
from marl_stats.progress import progress_bar
from marl_stats.rollout.workers import Runner
from marl_stats.store.remote import RemoteStore
from marl_stats.store.schema import EXTERNAL
from marl_stats.store.staging import StagedStore


def carry_out(plan: Plan, target: Path, *, overwrite: bool, run: Runner, progress: bool) -> None:
    check_target(plan, target)
    store = (RemoteStore if is_remote(target) else StagedStore)(target, plan.blueprint, overwrite=overwrite)
    try:
        _fill(store, plan, run, progress)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        way_out = "Free some space and run the same command to resume." if full else "Choose another --out."
        raise MarlStatsError(f"Cannot write {target}: {error.strerror or error}. {way_out}") from error


def _fill(store: StagedStore, plan: Plan, run: Runner, progress: bool) -> None:
    total = len(plan.lineups) * plan.request.episodes
    # Refusals come before the lock, so that they leave nothing behind.
    if not store.has_leftovers:
        if store.is_up_to_date():
            note(f"{store.target} is up to date.")
            return
        require_space(plan, total, store.target)
    with store.locked():
        if store.is_up_to_date():
            note(f"{store.target} is up to date.")
            return
        blocks = store.pending_blocks()
        remaining = sum(block.size for block in blocks)
        if store.has_leftovers:
            require_space(plan, remaining, store.target)
        _announce(plan, store.target, total, remaining)
        store.prepare()
        with progress_bar("Episodes", total, total - remaining, shown=progress) as advance:
            results = run(plan.game, store.writer, blocks, advance)
        store.publish()
    if unrecorded := sorted({name for _, names in results for name in names}):
        warn(
            f"Not stored, since they were absent or smaller in the environment's trial episodes: {listed(unrecorded)}."
        )


def _announce(plan: Plan, target: Path, total: int, remaining: int) -> None:
    choice = plan.world_choice
    where = f"in {choice.rules}" if choice.engine == EXTERNAL else f"under the {choice.rules} rules"
    note(f"{choice.scenario}, {plan.model}, {where} ({choice.rules_reason}).")
    note(
        f"{counted(len(plan.lineups), 'lineup')} x {counted(plan.request.episodes, 'episode')} of "
        f"{counted(plan.game.steps, 'step')}: {decimal(total * plan.blueprint.layout.episode_bytes())} "
        f"before compression, to {target}"
    )
    if remaining < total:
        note(f"Resuming: {total - remaining:,} of {counted(total, 'episode')} are already there.")
