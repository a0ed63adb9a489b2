"""Work out what a folder of models allows to be played. Whether something can be is found by planning it."""

import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
from toolz import groupby

from marl_stats import defaults
from marl_stats.checkpoints.discovery import models_under
from marl_stats.checkpoints.runs import EXAMPLES, Run
from marl_stats.errors import MarlStatsError, note, silenced, unknown
from marl_stats.interchange.files import write_text
from marl_stats.naming import FINAL, RANDOM, file_name, joined, listed
from marl_stats.planning.plan import Plan
from marl_stats.planning.runs import clues_for
from marl_stats.planning.stages import Loader
from marl_stats.studies.file import OWN_FILE, Options, StudyFile, with_model_folders
from marl_stats.studies.ledger import Ledger

Planner = Callable[[Options], list[Plan]]
# A world's lineups get the most of these episodes that keep it within this many steps, or else the fewest.
_EPISODES, _MOST_STEPS = (defaults.EPISODES, 500, 200, 100), 20_000_000
_EXTERNAL_SLOWNESS = 20
_MOST_STAGES, _MOST_STAGED_LINEUPS = 6, 6000
# A whole matrix of 50 runs.
_MOST_PAIRINGS = 2500


@dataclass(frozen=True)
class _Model:
    """A model whose own teams can be played. `choice` holds the options that name it."""

    name: str
    choice: Options
    runs: Sequence[Run]
    plans: Sequence[Plan]

    @property
    def sides(self) -> list[str]:
        return list(dict.fromkeys(seat.side for seat in self.plans[0].game.world.seats))

    @property
    def world(self) -> str:
        manifest = self.plans[0].manifest
        return repr([self.choice.get("scenario"), manifest.scenario, manifest.rules, manifest.env_args, manifest.steps])


class Proposal:
    """The study of a folder, and `remarks` on what it leaves out."""

    def __init__(self, models: Path, shared: Options, plans_of: Planner) -> None:
        self._folder, self._shared, self._plans_of = models, shared, plans_of
        self._tables: dict[str, Options] = {}
        self._plans: dict[str, list[Plan]] = {}
        self.remarks: list[str] = []

    def study(self, out: Path, scenario: str | None, names: Sequence[str]) -> StudyFile:
        """Only `scenario` and the models with these `names` are played, where those are given."""
        for models in groupby(lambda model: model.world, self._playable(scenario, names)).values():
            earlier = set(self._tables)
            self._add_world(models)
            self._share_out_episodes([name for name in self._tables if name not in earlier])
        used = {key for table in self._tables.values() for key in table}
        needs = {
            "tournament" if "mix_by" in used else "crossplay": "mixed",
            "learning": "incremental",
            "codes": "listening",
        }
        figures = ["intervals", *(kind for kind, option in needs.items() if option in used)]
        title = (
            "The packaged examples"
            if self._folder == EXAMPLES
            else f"A study of the runs in {self._folder.resolve().name}"
        )
        return StudyFile(title, out, self._tables, self._shared, figures=figures)

    def _playable(self, scenario: str | None, names: Sequence[str]) -> list[_Model]:
        models, refusals = [], {}
        for (own_scenario, name), runs in self._found(scenario, names).items():
            choice = {"scenario": own_scenario or scenario, "model": name}
            choice = {key: value for key, value in choice.items() if value}
            try:
                models.append(_Model(name, choice, runs, self._planned(choice)))
            except MarlStatsError as refusal:
                refusals[f"{own_scenario} {name}".strip()] = refusal
        if not models:
            raise next(iter(refusals.values()))
        self.remarks += [f"{name} is left out. {refusal}" for name, refusal in refusals.items()]
        return models

    def _found(self, scenario: str | None, names: Sequence[str]) -> dict[tuple[str, str], list[Run]]:
        shared = self._shared
        clues = clues_for(Loader(shared.get("policy_args", {}), scenario, "env" in shared, "rules" in shared))
        found = models_under(self._folder, clues)
        if scenario:
            there = listed(dict.fromkeys(key[0] for key in found))
            found = {key: runs for key, runs in found.items() if not key[0] or clues.same_scenario(scenario, key[0])}
            if not found:
                raise MarlStatsError(f"{self._folder} has no runs of the scenario {scenario!r}. Choose from: {there}.")
        for name in names:
            if name not in (there_are := dict.fromkeys(key[1] for key in found)):
                raise unknown("model", name, there_are)
        return {key: runs for key, runs in found.items() if not names or key[1] in names}

    def _add_world(self, models: Sequence[_Model]) -> None:
        first, is_opposed = models[0], len(models[0].sides) > 1
        for model in models:
            can_speak = any(seat.channels for seat in model.plans[0].game.world.seats)
            if not (can_speak and self._add(model, "", {"listening": True})):
                self._add(model, "", {})
            if not is_opposed and len(model.runs) > 1 and len(model.plans[0].game.world.seats) > 1:
                self._add(model, "mixed", _mixing(model, len(model.runs)))
            if not is_opposed and (stages := _some_stages(model.runs, _MOST_STAGES)):
                self._add(model, "stages", {"incremental": stages, **_light(model)})
        if not is_opposed:
            self._add(first, RANDOM, {"seats": dict.fromkeys(first.sides, RANDOM)}, is_of_the_world=True)
            return
        everyone = {"model": [model.name for model in models], **_light(first)}
        if (runs := sum(len(model.runs) for model in models)) > 1:
            self._add(first, "tournament", _mixing(first, runs) | everyone, is_of_the_world=True)
        if staged := [model for model in models if _some_stages(model.runs, 1)]:
            self._add_stages_against_finals(staged)
        for side in first.sides:
            self._add(first, f"{RANDOM}_{side}", {"seats": {side: RANDOM}, **everyone}, is_of_the_world=True)

    def _add_stages_against_finals(self, models: Sequence[_Model]) -> None:
        """A learning curve needs opponents that do not change. A stage meets them from both sides, and meets itself."""
        runs = [run for model in models for run in model.runs]
        most = min(_MOST_STAGES, _MOST_STAGED_LINEUPS // (3 * len(runs) ** 2))
        if not (stages := _some_stages(runs, most)):
            reason = "most runs have none in common" if most else f"{len(runs)} runs would make too many lineups"
            self.remarks.append(f"The stages of {models[0].plans[0].manifest.scenario} are not played: {reason}.")
            return
        options = {"model": [model.name for model in models], "incremental": [*stages, FINAL]}
        self._add(models[0], "stages", options | _mixing(models[0], len(runs)), is_of_the_world=True)

    def _add(self, model: _Model, what: str, options: Options, *, is_of_the_world: bool = False) -> bool:
        """Add a store, or else a remark on why it cannot be played."""
        words = [model.plans[0].manifest.scenario, "" if is_of_the_world else model.name, what]
        name = stem = file_name("_".join(filter(None, words)))
        for number in count(2):
            if name.lower() not in map(str.lower, self._tables):
                break
            name = f"{stem}_{number}"
        try:
            self._plans[name] = self._planned(model.choice | options) if options else list(model.plans)
        except MarlStatsError as refusal:
            self.remarks.append(f"{name} is not played with {joined(options)}. {refusal}")
            return False
        self._tables[name] = model.choice | options
        return True

    def _share_out_episodes(self, names: Sequence[str]) -> None:
        """All stores of a world get the same number, so that all its lineups play the same starts."""
        if "episodes" in self._shared:
            return
        plans = [plan for name in names for plan in self._plans[name]]
        steps = sum(len(plan.manifest.lineups) * plan.manifest.steps for plan in plans)
        most = _MOST_STEPS // (_EXTERNAL_SLOWNESS if plans[0].game.world.one_by_one else 1)
        episodes = next((fewer for fewer in _EPISODES if fewer * steps <= most), _EPISODES[-1])
        if episodes != defaults.EPISODES:
            for name in names:
                self._tables[name]["episodes"] = episodes

    def _planned(self, options: Options) -> list[Plan]:
        with silenced():
            return self._plans_of(with_model_folders(self._shared | options))


def _mixing(model: _Model, runs: int) -> Options:
    options: Options = {"mixed": True, **_light(model)}
    if len(model.sides) > 1:
        options["mix_by"] = "side"
    # A matrix is worth playing whole.
    places = len(model.sides) if len(model.sides) > 1 else len(model.plans[0].game.world.seats)
    return options | {"max_lineups": _MOST_PAIRINGS} if places == 2 and runs**2 > 1000 else options


def _light(model: _Model) -> Options:
    """Observations are most of a store and no result needs them, so only the own teams' store has them."""
    by_step = (one.name for one in model.plans[0].blueprint.layout.variables if "step" in one.dims)
    return {"record": ",".join(name for name in by_step if name != "observation")}


def _some_stages(runs: Sequence[Run], most: int) -> list[int]:
    """Stages from all over training, of those that most runs have."""
    counts = Counter(stage for run in runs for stage in run.incremental_stages if stage != run.latest)
    stages = sorted(stage for stage, having in counts.items() if 2 * having > len(runs))
    places = np.linspace(0, len(stages) - 1, min(len(stages), most)).round().astype(int)
    return [stages[place] for place in places]


def save(study: StudyFile, remarks: Sequence[str]) -> Path:
    """Write a proposed study's file, unless that would undo the user's edits."""
    path, ledger = study.out / OWN_FILE, Ledger(study.out)
    text = study.as_text(path, remarks)
    if path.exists() and not ledger.is_as_made(path) and path.read_bytes() != text.encode(errors="replace"):
        raise MarlStatsError(
            f"{path} has been edited, and is kept. Run it with `marl-stats study {shlex.quote(str(path))}`. "
            "To start afresh, delete it or choose another `out`."
        )
    ledger.make(OWN_FILE, text, lambda: [write_text(path, text)])
    note(f"The plan is in {path}, which you can edit and run with `marl-stats study`.")
    return path
