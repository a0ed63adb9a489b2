"""Gather the episodes of many stores into cohorts: what was played alike, and so may be pooled."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
import xarray as xr
from toolz import groupby

from marl_stats.analysis.identities import Doubt, SeatedRun, Seating, distinct_rules, identify_seatings
from marl_stats.analysis.renaming import label_of, renamed_runs
from marl_stats.errors import MarlStatsError
from marl_stats.naming import FINAL, listed, natural_key, run_name
from marl_stats.stats.series import windows_in
from marl_stats.store.datasets import manifest_of
from marl_stats.store.manifest import Manifest, StoredIntervention

# Room for the episodes of one seed, so that a start is one integer.
_SEED_STRIDE = 2**40


@dataclass(frozen=True)
class Conditions:
    """All that tells cohorts apart."""

    scenario: str
    model: str
    rules: str
    steps: int
    action_mode: str
    env_args: str  # JSON
    checkpoint: str
    mix_by: str
    # What was done to the episodes: KIND or KIND:TARGET, its level as JSON, and the bodies that were pinned.
    intervention: str = ""
    level: str = ""
    start: str = ""

    @property
    def undisturbed(self) -> "Conditions":
        return replace(self, intervention="", level="")

    @property
    def world(self) -> "Conditions":
        """These conditions, whoever played under them."""
        return replace(self, model="", checkpoint="", mix_by="side")

    def as_row(self) -> dict[str, Any]:
        done = {"intervention": self.intervention or None, "level": json.loads(self.level or "null")}
        return vars(self) | done | {"env_args": json.loads(self.env_args), "start": self.start or None}


@dataclass(frozen=True)
class Part:
    """A lineup's episodes in one store and one window of starts."""

    dataset: int
    lineup: int
    rows: slice | np.ndarray
    starts: np.ndarray

    @property
    def episodes(self) -> np.ndarray:
        return self.starts % _SEED_STRIDE

    def place_of(self, positions: np.ndarray) -> tuple[int, np.ndarray]:
        """The index into the dataset's arrays of the episodes at these positions of `starts`."""
        return self.lineup, self.rows.start + positions if isinstance(self.rows, slice) else self.rows[positions]

    def overlaps(self, starts: np.ndarray) -> bool:
        """Whether it may have some of these starts. Starts rise, so most are told apart without a search."""
        return bool(self.starts[0] <= starts[-1] and starts[0] <= self.starts[-1])


@dataclass
class PlayedLineup:
    """A lineup, with its episodes in every store that holds some."""

    label: str
    seating: Seating
    parts: list[Part] = field(default_factory=list)
    excluded: bool = False
    doubts: frozenset[Doubt] = frozenset()

    def distinct_parts(self, usable: Callable[[int], bool] = lambda dataset: True) -> list[Part]:
        """The parts in the usable datasets, with each episode only where it comes first."""
        parts: list[Part] = []
        for part in (part for part in self.parts if usable(part.dataset)):
            earlier = [kept.starts for kept in parts if part.overlaps(kept.starts)]
            if earlier and (old := np.isin(part.starts, np.concatenate(earlier))).any():
                _, rows = part.place_of(np.flatnonzero(~old))
                part = replace(part, rows=rows, starts=part.starts[~old])
            if len(part.starts):
                parts.append(part)
        return parts


@dataclass
class Cohort:
    """The lineups that were played under the same conditions, and so may be pooled."""

    conditions: Conditions
    agents: tuple[str, ...]
    sides: tuple[str, ...]
    lineups: list[PlayedLineup] = field(default_factory=list)
    intervention: StoredIntervention | None = None

    @property
    def included(self) -> list[PlayedLineup]:
        return [lineup for lineup in self.lineups if not lineup.excluded]

    @property
    def has_opponents(self) -> bool:
        return len(set(self.sides)) > 1

    @property
    def places(self) -> dict[str, int]:
        """The seats that are filled apart from each other. Seats that always go together are one place."""
        included = self.included
        together = groupby(lambda seat: tuple(one.seating[seat] for one in included), range(len(self.agents)))

        def name(seats: list[int]) -> str:
            side = self.sides[seats[0]]
            whole_side = len(seats) > 1 and seats == [seat for seat, own in enumerate(self.sides) if own == side]
            return side if whole_side else "+".join(self.agents[seat] for seat in seats)

        return {name(seats): seats[0] for seats in together.values()}


CONDITIONS = tuple(condition.name for condition in fields(Conditions))
DEPARTURES = ("intervention", "level", "start")
# The conditions that say how episodes were played, and not by whom.
WORLD = tuple(name for name in CONDITIONS if name not in ("model", "checkpoint", "mix_by"))
UNDISTURBED_WORLD = tuple(name for name in WORLD if name not in ("intervention", "level"))


def gather(
    datasets: Sequence[xr.Dataset], exclude_run: Iterable[int | str] = (), rename: Mapping[str, str] | None = None
) -> list[Cohort]:
    """Sort lineups into cohorts, reading only labels. `exclude_run` goes by the stored names."""
    cohorts: dict[Conditions, Cohort] = {}
    lineups: dict[tuple[Conditions, Seating], PlayedLineup] = {}
    manifests = [manifest_of(dataset) for dataset in datasets]
    seeds, rules = sorted({manifest.seed for manifest in manifests}), distinct_rules(manifests)
    stored = identify_seatings(datasets)
    seated_runs = {one for seatings in stored for seating in seatings for one in seating}
    renamed = renamed_runs(seated_runs, rename or {})
    for index, (dataset, seatings) in enumerate(zip(datasets, stored, strict=True)):
        has_several_models = len({one.model for seating in seatings for one in seating if not one.is_random}) > 1
        agents, sides = (tuple(dataset[name].values.tolist()) for name in ("agent", "side"))
        windows = _windows(dataset, seeds.index(manifests[index].seed))
        for position, (label, seating) in enumerate(zip(dataset["lineup"].values.tolist(), seatings, strict=True)):
            if renamed and not renamed.keys().isdisjoint(seating):
                seating = tuple(renamed.get(one, one) for one in seating)
                label = label_of(seating, with_models=has_several_models)
            conditions = _conditions(manifests[index], rules[index], seating, agents, sides)
            cohort = cohorts.setdefault(
                conditions, Cohort(conditions, agents, sides, [], manifests[index].intervention)
            )
            if cohort.agents != agents:
                raise MarlStatsError("Two stores hold their agents in different orders. Keep the order as collected.")
            if cohort.sides != sides:
                raise MarlStatsError(
                    f"Two stores of {conditions.scenario} put its agents on different sides. Analyse them apart, or "
                    "collect them with the same `sides`."
                )
            if (lineup := lineups.get((conditions, seating))) is None:
                lineup = lineups[conditions, seating] = PlayedLineup(label, seating)
                cohort.lineups.append(lineup)
            lineup.parts += [Part(index, position, rows, starts) for rows, starts in windows]
    _join_own_teams_to_tournaments(cohorts)
    # A copy of another run has no lineups of its own, so there is nothing to leave out.
    copies = {run for data in datasets for run in data["source_run"].values.flat} - {one.run for one in seated_runs}
    names = [run for run in map(run_name, exclude_run) if run not in copies]
    excluded = {renamed.get(one, one) for name in names for one in runs_named(name, seated_runs)}
    for lineup in lineups.values():
        lineup.excluded = not excluded.isdisjoint(lineup.seating)
    if all(lineup.excluded for lineup in lineups.values()):
        raise MarlStatsError("`exclude_run` leaves no lineup. Exclude fewer runs.")
    return sorted((cohort for cohort in cohorts.values() if cohort.included), key=_reading_order)


def datasets_behind(cohorts: Iterable[Cohort]) -> list[int]:
    """The indices of the datasets that hold these cohorts' episodes."""
    return sorted({part.dataset for cohort in cohorts for lineup in cohort.included for part in lineup.parts})


def _windows(dataset: xr.Dataset, seed_index: int) -> list[tuple[slice | np.ndarray, np.ndarray]]:
    """The rows and the starts of each window of a dataset's episodes."""
    episodes = dataset["episode"].values
    # The labels are the one thing in memory that grows with the episodes, so they are copied only where they must be.
    order = None if dataset.indexes["episode"].is_monotonic_increasing else np.argsort(episodes)
    starts = (episodes if order is None else episodes[order]).astype(np.int64, copy=False)
    if seed_index:
        starts = starts + seed_index * _SEED_STRIDE
    return [(rows if order is None else order[rows], starts[rows]) for rows in windows_in(starts)]


def _conditions(
    manifest: Manifest, rules: str, seating: Seating, agents: tuple[str, ...], sides: tuple[str, ...]
) -> Conditions:
    stages = list(dict.fromkeys(seated.stage for seated in seating if not seated.is_random)) or [FINAL]
    models = [
        seated.model if len(stages) == 1 or seated.stage == FINAL else f"{seated.model}@{seated.stage}"
        for seated in seating
    ]
    if len(set(models)) == 1:
        model = models[0]
    else:
        by_side = dict(zip(sides, models, strict=True))
        whole_sides = all(by_side[side] == model for side, model in zip(sides, models, strict=True))
        seats = by_side if whole_sides else dict(zip(agents, models, strict=True))
        model = ", ".join(f"{seat}={model}" for seat, model in seats.items())
    done = manifest.intervention
    # A setting that an intervention changes is named as that, so that the episodes' twins have the same settings.
    env_args, checkpoint = json.dumps(done.usual_env_args if done else manifest.env_args), "+".join(stages)
    conditions = Conditions(
        manifest.scenario, model, rules, manifest.steps, manifest.action_mode, env_args, checkpoint, manifest.mix_by
    )
    start = manifest.start_in_words
    if done is None:
        return replace(conditions, start=start)
    name = f"{done.name} (reference)" if done.is_reference else done.name
    return replace(conditions, intervention=name, level=json.dumps(done.level), start=start)


def _join_own_teams_to_tournaments(cohorts: dict[Conditions, Cohort]) -> None:
    """An own team has no way of mixing, so the cohorts mixed by seat and by side hold the very same lineup."""
    for conditions, cohort in list(cohorts.items()):
        tournament = cohorts.get(replace(conditions, mix_by="side"), cohort)
        if tournament is cohort:
            continue
        own: dict[Seating, PlayedLineup] = {}
        for lineup in [*tournament.lineups, *cohort.lineups]:
            if len(set(lineup.seating)) == 1 and own.setdefault(lineup.seating, lineup) is not lineup:
                own[lineup.seating].parts += lineup.parts
        for one in (tournament, cohort):
            one.lineups = [*own.values(), *(lineup for lineup in one.lineups if lineup.seating not in own)]
        if len(cohort.lineups) == len(own):
            del cohorts[conditions]


def runs_named(name: str, seated_runs: Iterable[SeatedRun]) -> set[SeatedRun]:
    """A name is a run of any model, or MODEL/RUN."""
    trained = [seated for seated in seated_runs if not seated.is_random]
    model, _, run = name.rpartition("/")
    meant = {one for one in trained if one.run == name or one.unit in ((model, run), (model, run_name(run)))}
    if not meant:
        there = sorted({seated.run for seated in trained}, key=natural_key)
        raise MarlStatsError(f"There is no {name} to exclude. Choose from: {listed(there, most=50)}.")
    return meant


def _reading_order(cohort: Cohort) -> tuple:
    conditions = cohort.conditions
    several_models = len({seated.model for seated in cohort.lineups[0].seating}) > 1
    return conditions.scenario, several_models, natural_key(conditions.model), natural_key(conditions.checkpoint)
