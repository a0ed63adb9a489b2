"""Where a plan's store goes."""

from collections.abc import Sequence
from pathlib import Path

from marl_stats.errors import MarlStatsError
from marl_stats.naming import DEFAULT_FOLDER, RANDOM, file_name, is_remote
from marl_stats.planning.lineups import SourceOrRandom
from marl_stats.planning.plan import Plan
from marl_stats.planning.request import ALL_STAGES, DEFAULT_MODELS
from marl_stats.store.manifest import WorldKind
from marl_stats.store.metadata import STAGING_SUFFIX


def targets_of(plans: Sequence[Plan], out: Path | None) -> list[Path]:
    """A path for each plan. Where several would share one, each name gains what sets its world apart."""
    paths = [out or _default_out(plan) for plan in plans]
    targets = []
    for plan, path in zip(plans, paths, strict=True):
        if len(rivals := [other for other, its in zip(plans, paths, strict=True) if its == path]) > 1:
            traits = [_traits(one) for one in rivals]
            telling = [word for word in _traits(plan) if not all(word in own for own in traits)]
            path = path.with_name(f"{path.name.removesuffix('.zarr')}_{file_name('_'.join(telling))}.zarr")
        targets.append(path)
    return targets


def _traits(plan: Plan) -> list[str]:
    manifest, seats = plan.manifest, plan.game.world.seats
    settings = [f"{key}={value}" for key, value in manifest.env_args.items()]
    moves = dict.fromkeys(name for seat in seats for name in seat.control_names[1:2] if not name.startswith("say"))
    return [manifest.scenario, manifest.rules, *settings, f"{manifest.steps}steps", *moves]


def _default_out(plan: Plan) -> Path:
    """outputs/<scenario>/<model>/run3_mixed.zarr, and the like."""
    request = plan.request
    named = dict.fromkeys(host.run.name for host in plan.roster.hosts)
    words = list(request.runs or (named if request.checkpoints and named else ["all"]))
    words += [f"without_{run}" for run in request.excluded_runs]
    if request.mixed:
        words.append("mixed_sides" if request.mix_by == "side" else "mixed")
    stages = dict.fromkeys(source.stage for source in plan.roster.playing)
    if ALL_STAGES in request.incremental:
        words.append("incremental")
    else:
        words += [f"ep{stage}" for stage in stages if stage is not None]
    if None in stages and len(stages) > 1 and request.incremental:
        words.append("final")
    words += [f"{seat}={_name_of(guests)}" for seat, guests in plan.roster.guests.items()]
    if request.engine != "builtin":
        words.append(request.engine)
    if plan.manifest.kind is WorldKind.DREAM:
        words.append("dream")
    if request.actions not in (None, "greedy"):
        words.append(str(request.actions))
    if request.listening:
        words.append("listening")
    words += plan.manifest.start_in_words.split()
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
