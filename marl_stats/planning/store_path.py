"""Where a plan's store goes."""

from pathlib import Path

from marl_stats.errors import MarlStatsError
from marl_stats.naming import RANDOM, file_name, is_remote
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
    words += (
        ["incremental"] if request.incremental == "all" else [f"ep{stage}" for stage in stages if stage is not None]
    )
    for seat, (guest, *more) in plan.roster.guests.items():
        words.append(
            f"{seat}={RANDOM if not guest else guest.run.model if more else guest.full_label.replace('/', '-')}"
        )
    if request.engine != "builtin":
        words.append(request.engine)
    if plan.manifest.kind is WorldKind.DREAM:
        words.append("dream")
    if request.actions not in (None, "greedy"):
        words.append(str(request.actions))
    if request.listening:
        words.append("listening")
    return Path(
        "outputs",
        file_name(plan.manifest.scenario),
        file_name(plan.manifest.model),
        f"{file_name('_'.join(words))}.zarr",
    )


def check_target(plan: Plan, target: Path) -> None:
    request = plan.request
    if target.name in ("", "..") or target.suffix == STAGING_SUFFIX or (target.is_symlink() and not target.exists()):
        raise MarlStatsError(f"`out` {target} is no name for a store. Give one such as results/study.zarr.")
    folders = (
        []
        if is_remote(target)
        else [path for path in request.checkpoints if path.is_dir()] or [request.models or DEFAULT_MODELS]
    )
    for folder in folders:
        # Someone who works inside their models folder has asked for outputs to land there.
        if target.resolve().is_relative_to(folder.resolve()) and not Path.cwd().is_relative_to(folder.resolve()):
            raise MarlStatsError(
                f"{target} lies in the models folder, which is never written to. Choose another `out`."
            )
