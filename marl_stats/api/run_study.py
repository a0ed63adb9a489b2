"""`marl_stats.run_study`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from marl_stats.api.collect import collect
from marl_stats.api.shared import PROGRESS, STUDY
from marl_stats.checkpoints.runs import EXAMPLES
from marl_stats.errors import MarlStatsError, NeedsOverwrite, note, silenced, spelling, unknown, warn
from marl_stats.naming import DEFAULT_FOLDER, PathLike, file_name, is_remote, run_name
from marl_stats.options import NAME, PATH, SWITCH, Names, Option, Runs, arguments_of, as_list, several, takes
from marl_stats.planning.config import config_keys
from marl_stats.planning.request import DEFAULT_MODELS, REQUEST_OPTIONS, Request

if TYPE_CHECKING:
    from marl_stats.planning.plan import Plan
    from marl_stats.studies.file import Options, StudyFile


@takes(
    **{name: REQUEST_OPTIONS[name] for name in ("rules", "policy_args", "env_args")},
    file=Option(PATH, "A study's TOML file.", "[FILE]", usual="one is made for `models`", positional=True),
    models=Option(PATH, "The folder of runs to study.", "DIR", "./models, else the examples"),
    scenario=Option(NAME, "Study only this scenario of the folder, or say which one its runs are for.", "NAME"),
    model=Option(several(NAME), "Study only this model of the folder.", "NAME"),
    episodes=replace(REQUEST_OPTIONS["episodes"], flags=(), usual="the file's; for a folder 1000, or fewer if large"),
    env=replace(REQUEST_OPTIONS["env"], values=NAME),
    exclude_run=replace(STUDY["exclude_run"], help="Leave this run, or MODEL/RUN, out of the results."),
    rename=STUDY["rename"],
    out=Option(PATH, "The folder to write to.", "DIR", "the file's; for a folder, outputs/<its name>_study"),
    overwrite=Option(SWITCH, "Replace the stores that no longer fit, as after a run was trained again."),
    dry_run=Option(SWITCH, "Say the plan and its cost, write a folder's TOML file, and play nothing."),
    progress=PROGRESS,
)
def run_study(
    file: PathLike | None = None,
    *,
    models: PathLike | None = None,
    scenario: str | None = None,
    model: Names | None = None,
    episodes: int | None = None,
    rules: str | None = None,
    env: str | None = None,
    env_args: Mapping[str, Any] | None = None,
    policy_args: Mapping[str, Any] | None = None,
    exclude_run: Runs = None,
    rename: Mapping[str, str] | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
    progress: bool = True,
) -> Path:
    """Play a whole study, and write its stores, tables, figures and report to one folder.

    Without a file, it plays what a folder of models allows, and saves that plan as study.toml for you to edit.
    Calling it again does only what has changed. Options that are given here win over a file's.

    Returns
    -------
    pathlib.Path
        The report, or with `dry_run` the study's file.

    Examples
    --------
    >>> import marl_stats
    >>> marl_stats.run_study(scenario="simple_spread", dry_run=True).as_posix()
    'outputs/examples_study/study.toml'
    """
    from marl_stats.studies.cost import announce
    from marl_stats.studies.file import StudyFile
    from marl_stats.studies.products import Products
    from marl_stats.studies.proposal import save

    given = {"episodes": episodes, "rules": rules, "env": env, "env_args": env_args, "policy_args": policy_args}
    typed: Options = {name: value for name, value in given.items() if value}

    def with_typed(study: StudyFile) -> StudyFile:
        excluded = [*study.exclude_run, *as_list(exclude_run)]
        return replace(
            study, out=_local(out or study.out), exclude_run=excluded, rename={**study.rename, **(rename or {})}
        )

    if file is None:
        study, remarks = _proposed(models, scenario, as_list(model), typed)
        path = save(study := with_typed(study), remarks)
    elif scenario or model:
        raise MarlStatsError("A study's file says what is played. Drop it, or drop `scenario` and `model`.")
    else:
        path, study = Path(file), with_typed(StudyFile.read(Path(file), config_keys(collect, "out")))
        typed |= {"models": models} if models else {}
    jobs = study.jobs(typed)
    # Every store is planned before the first is played, so that a mistake in the last one costs no time.
    plans = {name: _plans_of_job(f"{path} [collect.{name}]", job) for name, job in jobs.items()}
    _check_names(study, plans)
    announce(plans)
    if dry_run:
        return path
    stores = [store for job in jobs.values() for store in _collected({"progress": progress} | job, overwrite)]
    return Products(study, stores, progress=progress).write()


def _local(out: Any) -> Path:
    if is_remote(out):
        raise MarlStatsError(f"A study's tables and report cannot be written to {out}. Give a local `out`.")
    return Path(out)


def _proposed(models: Any, scenario: str | None, names: list[str], typed: "Options") -> "tuple[StudyFile, list[str]]":
    """The study of a folder, and remarks on what it leaves out."""
    from marl_stats.studies.proposal import Proposal

    if models is None and not DEFAULT_MODELS.exists():
        note(f"There is no ./{DEFAULT_MODELS} folder, so the packaged examples are used. Give your own with `models`.")
        folder, shared = EXAMPLES, typed
    else:
        folder = models or DEFAULT_MODELS
        shared = {"models": folder.as_posix()} | typed
    proposal = Proposal(folder, shared, _plans_of)
    study = proposal.study(DEFAULT_FOLDER / f"{file_name(folder.resolve().name)}_study", scenario, names)
    for remark in proposal.remarks:
        warn(remark)
    return study, list(map(spelling.get(), proposal.remarks))


def _plans_of(options: "Options") -> "list[Plan]":
    from marl_stats.planning.plan import make_plans

    return make_plans(Request.of(arguments_of(collect, **options)))


def _plans_of_job(where: str, job: "Options") -> "list[Plan]":
    from marl_stats.planning.disturbing import disturbed_plans

    try:
        with silenced():
            return [one for plan in _plans_of(job) for one in (plan, *disturbed_plans(plan))]
    except MarlStatsError as error:
        raise MarlStatsError(f"{where}: {error}") from error


def _check_names(study: "StudyFile", plans: "Mapping[str, list[Plan]]") -> None:
    """The names that only the results use must not be found wrong after hours of play."""
    from marl_stats.analysis.cohorts import runs_named
    from marl_stats.analysis.identities import SeatedRun
    from marl_stats.analysis.renaming import renamed_runs
    from marl_stats.measures.metric import SELECTIONS, metric_named

    sources = [source for own in plans.values() for plan in own for source in plan.manifest.sources]
    seated = {SeatedRun(one.model, one.run, one.checkpoint, one.weights) for one in sources}
    renamed_runs(seated, study.rename)
    for run in study.exclude_run:
        runs_named(run_name(run), seated)
    for name in study.compare:
        if name not in (models := dict.fromkeys(source.model for source in sources)):
            raise unknown("model to compare", name, models)
    for name in study.metrics:
        if name not in SELECTIONS:
            metric_named(name)


def _collected(job: "Options", overwrite: bool) -> list[Path]:
    """`collect` with `overwrite` would also write a store again that is up to date."""
    from marl_stats.planning.execution import sparing_what_fits

    try:
        return as_list(collect(**job))
    except NeedsOverwrite:
        if not overwrite:
            raise
        again: Options = job | {"overwrite": True}
        with sparing_what_fits():
            return as_list(collect(**again))
