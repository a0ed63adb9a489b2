"""Where a plan's store goes."""

from collections.abc import Sequence
from pathlib import Path

from marl_stats.errors import MarlStatsError
from marl_stats.naming import DEFAULT_FOLDER, RANDOM, file_name, is_remote
from marl_stats.planning.lineups import SourceOrRandom
from marl_stats.planning.plan import Plan
from marl_stats.planning.runs import DEFAULT_MODELS
from marl_stats.store.manifest import WorldKind
from marl_stats.store.metadata import STAGING_SUFFIX


def default_out(plan: Plan) -> Path:
    """outputs/<scenario>/<model>/run3_mixed.zarr, and the like."""
    request = plan.request
    named = dict.fromkeys(host.run.name for host in plan.roster.hosts)
    words = list(request.runs or (named if request.checkpoints and named else ["all"]))
    words += [f"without_{run}" for run in request.excluded_runs]
    if request.mixed:
        words.append("mixed_sides" if request.mix_by == "side" else "mixed")
    stages = dict.fromkeys(source.stage for source in plan.roster.playing)
    if request.incremental == "all":
        words.append("incremental")
    else:
        words += [f"ep{stage}" for stage in stages if stage is not None]
    words += [f"{seat}={_name_of(guests)}" for seat, guests in plan.roster.guests.items()]
    if request.engine != "builtin":
        words.append(request.engine)
    if plan.manifest.kind is WorldKind.DREAM:
        words.append("dream")
    if request.actions not in (None, "greedy"):
        words.append(str(request.actions))
    if request.listening:
        words.append("listening")
    folder = DEFAULT_FOLDER / file_name(plan.manifest.scenario) / file_name(plan.manifest.model)
    return folder / f"{file_name('_'.join(words))}.zarr"


def _name_of(guests: Sequence[SourceOrRandom]) -> str:
    if guests[0] is None:
        return RANDOM
    return guests[0].run.model if len(guests) > 1 else guests[0].full_label.replace("/", "-")


def check_target(plan: Plan, target: Path) -> None:
    """Refuse a path that is no name for a store, or that lies among the checkpoints."""
    request = plan.request
    is_broken_link = not is_remote(target) and target.is_symlink() and not target.exists()
    if target.name in ("", "..") or target.suffix == STAGING_SUFFIX or is_broken_link:
        raise MarlStatsError(f"`out` {target} is no name for a store. Give one such as results/study.zarr.")
    if is_remote(target):
        return
    folders = [path for path in request.checkpoints if path.is_dir()] or [request.models or DEFAULT_MODELS]
    for folder in folders:
        # Someone who works inside their models folder has asked for outputs to land there.
        if target.resolve().is_relative_to(folder.resolve()) and not Path.cwd().is_relative_to(folder.resolve()):
            raise MarlStatsError(
                f"{target} lies in the models folder, which is never written to. Choose another `out`."
            )
