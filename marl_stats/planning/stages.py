"""Load a run at the stages that are asked for, and say what was passed over."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from toolz import groupby, unique

from marl_stats.checkpoints.folders import FINAL_FILE
from marl_stats.checkpoints.loading import load_checkpoint
from marl_stats.checkpoints.runs import Run
from marl_stats.checkpoints.series import DOUBTFUL
from marl_stats.errors import MarlStatsError, counted, note, warn
from marl_stats.naming import FINAL, listed
from marl_stats.planning.request import ALL_STAGES, Request, Stages
from marl_stats.planning.source import Source
from marl_stats.worlds.particle.versions import read_name

_MOST_PROBED = 30


@dataclass(frozen=True)
class Loader:
    """How a request's checkpoints are read."""

    policy_args: Mapping[str, Any] = field(default_factory=dict)
    # What is known of the world: its scenario, and whether it is an external one or has a rule set.
    scenario: str | None = None
    has_env: bool = False
    has_rules: bool = False
    # Whether words that describe a network apply only where a file leaves them open.
    only_if_open: bool = False
    # Whether a source is for the world that is asked for.
    fits: Callable[[Source], bool] = lambda source: True

    @staticmethod
    def of(request: Request) -> "Loader":
        return Loader(request.policy_args, request.scenario, bool(request.env), bool(request.rules))

    def is_for_particles(self, scenario_in_path: str | None) -> bool:
        scenario = self.scenario or scenario_in_path or ""
        return not self.has_env and (self.has_rules or ":" in scenario or read_name(scenario) is not None)

    def source(self, run: Run, stage: int | None) -> Source:
        for_particles = self.is_for_particles(run.scenario)
        checkpoint = load_checkpoint(
            run.files[stage], self.policy_args, only_if_open=self.only_if_open, for_particles=for_particles
        )
        # The same weights under another planner are another model.
        settings = ", ".join(f"{key}={value}" for key, value in checkpoint.settings.items())
        if settings and not run.model.endswith(f" ({settings})"):
            run = replace(run, model=f"{run.model} ({settings})")
        return Source(run, stage, checkpoint)

    def sources(self, runs: Sequence[Run], asked: Stages = (), named: Sequence[str] = ()) -> list[Source]:
        """Every run at every stage asked for. A run that lacks a stage is passed over, unless it was named."""
        sources, lacking = [], []
        for run in unique(runs, key=lambda run: (run.full_name, None if asked else run.stage)):
            stages = _stages(run, asked)
            absent = [stage for stage in stages if stage not in run.files]
            if absent or not stages:
                lacking.append(_lacks(run, absent))
                if run.name in named:
                    raise MarlStatsError(f"{lacking[-1]} Choose a stage that it has with `incremental`.")
            sources += self._at_stages(run, [stage for stage in stages if stage in run.files])
        if not sources:
            raise MarlStatsError(f"{lacking[0]} Choose a stage that it has with `incremental`.")
        for message in lacking:
            warn(f"{message} It is left out there.")
        _report_passed_over(sources)
        return sources

    def _at_stages(self, run: Run, stages: Sequence[int | None]) -> list[Source]:
        loaded = [
            self._latest(run) if run.latest is not None and one is None else self.source(run, one) for one in stages
        ]
        if run.is_laid_out or len(set(map(_sizes, loaded))) < 2:
            return loaded
        fitting = [source for source in loaded if self.fits(source)] or loaded
        if others := [source.stage for source in loaded if source not in fitting]:
            warn(f"The stages {listed(others, most=4)} of {run.name} are for another world, and are left out.")
        return fitting

    def _latest(self, run: Run) -> Source:
        """The last stage, or where a longer run in another world has left its files behind, the last that fits."""
        last = self.source(run, None)
        earlier = [stage for stage in run.incremental_stages if stage <= (run.latest or 0)]
        # Networks of other sizes make files of other sizes, so few need to be opened.
        by_size = {tuple(file.stat().st_size for file in run.files[stage].files): stage for stage in earlier}
        others = []
        for stage in sorted(by_size.values(), reverse=True)[1:_MOST_PROBED]:
            with suppress(MarlStatsError):
                other = self.source(replace(run, files={**run.files, None: run.files[stage]}, latest=stage), None)
                others += [other] if _sizes(other) != _sizes(last) else []
        if not others:
            return last
        chosen = next(filter(self.fits, [last, *others]), last)
        warn(
            f"The stages of {run.name} hold networks of different sizes ({others[0].run.latest} against {run.latest}), "
            f"as if left over from another scenario. {chosen.run.latest} plays; `incremental` chooses another."
        )
        return chosen


def _sizes(source: Source) -> tuple[tuple[int, int], ...]:
    return tuple((policy.inputs, policy.outputs) for policy in source.checkpoint.policies)


def _stages(run: Run, asked: Stages) -> list[int | None]:
    if not asked:
        return [run.stage]
    stages: list[int | None] = [stage for stage in asked if isinstance(stage, int)]
    if ALL_STAGES in asked:
        stages = list(run.incremental_stages)
    # The last stage may stand for the final one, and is played once.
    if FINAL in asked and (run.latest is None or run.latest not in stages):
        stages.append(None)
    return stages


def _lacks(run: Run, stages: Sequence[int | None]) -> str:
    if not stages:
        return f"{run.name} has no incremental checkpoints."
    if any(own.path.name == FINAL_FILE or own.path.parent.name == "incremental" for own in run.files.values()):
        absent = listed("model.pt" if stage is None else f"incremental/model_ep{stage}.pt" for stage in stages)
    else:
        absent = f"stage {listed(FINAL if stage is None else stage for stage in stages)}"
    return f"{run.name} has no {absent} (its incremental checkpoints: {listed(run.incremental_stages) or 'none'})."


def _report_passed_over(sources: Sequence[Source]) -> None:
    reasons: dict[str, dict[str, None]] = {}
    for source in sources:
        for reason, paths in source.run.passed_over.items():
            reasons.setdefault(reason, {}).update(dict.fromkeys(map(str, paths)))
    for reason, files in reasons.items():
        say = warn if reason in DOUBTFUL else note
        say(f"Passed over {counted(len(files), 'file')} with {reason}: {listed(files, most=3)}.")
    standing_in = [one for one in sources if one.stage is None and one.run.latest is not None]
    played = Counter(source.run.full_name for source in sources)
    for source in standing_in:
        if (count := len(stages := source.run.incremental_stages)) > 1 and played[source.run.full_name] == 1:
            later = [stage for stage in stages if stage > (source.run.latest or 0)]
            note(
                f"{source.full_label} has {count:,} stages, from {stages[0]} to {stages[-1]}, and plays "
                f"{source.run.latest}{', the last that is whole and fits' if later else ''}. "
                "`incremental` chooses others."
            )
    for (_, model), own in groupby(lambda source: (source.run.scenario, source.run.model), standing_in).items():
        ends = {source.run.name: source.run.latest for source in own}
        if len(set(ends.values())) > 1:
            there = listed(f"{name} at {stage}" for name, stage in ends.items())
            warn(f"The runs of {model} end at different stages ({there}). `incremental` plays one stage of all.")
