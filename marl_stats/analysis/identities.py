"""Decide, across stores, which seats hold the same run, which runs are one model, and which worlds are one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import PurePath

import numpy as np
import xarray as xr
from toolz import groupby

from marl_stats.dependence import warn_of_copies
from marl_stats.errors import warn
from marl_stats.naming import FINAL, RANDOM, joined, listed, natural_key
from marl_stats.store.datasets import manifest_of, name_of
from marl_stats.store.manifest import Manifest, WorldKind

_MARK_WIDTH = 8
# These have versioned names, and their fingerprints also follow what each policy is shown.
_VERSIONED = (WorldKind.GYMNASIUM, WorldKind.VIZDOOM, WorldKind.DREAM)


# The unit of evidence: a model's name and a run's.
Unit = tuple[str, str]


@dataclass(frozen=True)
class Doubt:
    """A reason to distrust a run's numbers, in words that follow its name."""

    unit: Unit
    name: str
    reason: str


@dataclass(frozen=True)
class SeatedRun:
    """A run at a stage of training. Runs with the same weights have one name here."""

    model: str
    run: str
    stage: str
    weights: str

    @property
    def is_random(self) -> bool:
        return self.weights == RANDOM

    @property
    def unit(self) -> Unit:
        return self.model, self.run

    @property
    def name(self) -> str:
        if self.is_random:
            return RANDOM
        return f"{self.model}/{self.run}" + ("" if self.stage == FINAL else f"@{self.stage}")


Seating = tuple[SeatedRun, ...]


@dataclass
class _Family:
    """The runs of one model. Two folders may each hold a `maddpg`, and they must not be pooled."""

    scenario: str
    model: str
    folders: set[str]
    weights: dict[tuple[str, str], str]  # By run and stage.
    datasets: list[int]

    def continues(self, other: "_Family") -> bool:
        related = self.folders & other.folders or set(self.weights.values()) & set(other.weights.values())
        agree = all(other.weights.get(key, weights) == weights for key, weights in self.weights.items())
        return (self.scenario, self.model) == (other.scenario, other.model) and bool(related) and agree


def identify_seatings(datasets: Sequence[xr.Dataset]) -> list[list[Seating]]:
    """For each dataset, the players of each lineup."""
    stored = [_stored_seatings(dataset) for dataset in datasets]
    families: list[_Family] = []
    for index, (dataset, lineups) in enumerate(zip(datasets, stored, strict=True)):
        for family in _families_in(dataset, index, {seated for seating in lineups for seated in seating}):
            for other in list(families):
                if family.continues(other):
                    families.remove(other)
                    family.folders |= other.folders
                    family.weights |= other.weights
                    family.datasets = [*other.datasets, *family.datasets]
            families.append(family)

    known: dict[tuple[int, SeatedRun], SeatedRun] = {}
    for family, name in zip(families, _distinct_names(families, datasets), strict=True):
        first_with: dict[tuple[str, str], str] = {}
        copies = []
        for (run, stage), weights in sorted(family.weights.items(), key=lambda item: natural_key(item[0][0])):
            unit = first_with.setdefault((stage, weights), run)
            if unit != run:
                copies.append((unit, run))
            for index in family.datasets:
                known[index, SeatedRun(family.model, run, stage, weights)] = SeatedRun(name, unit, stage, weights)
        warn_of_copies(copies, name)
    return [
        [tuple(known.get((index, seated), seated) for seated in seating) for seating in lineups]
        for index, lineups in enumerate(stored)
    ]


def distinct_rules(manifests: Sequence[Manifest]) -> list[str]:
    """Each store's rules, marked with its fingerprint where another environment goes by the same name."""
    names = [(one.rules, one.scenario, one.steps, str(one.env_args)) for one in manifests]
    marks = [_mark(one) for one in manifests]
    versions: dict[tuple, set[str]] = {}
    for name, mark in zip(names, marks, strict=True):
        versions.setdefault(name, set()).add(mark)
    for (rules, scenario, *_), own in versions.items():
        if len(own) > 1:
            warn(
                f"{rules} played {scenario} in {len(own)} different ways in these stores, as after an edit or an "
                "upgrade, so they are reported apart. To pool them, collect them again in one version of it."
            )
    return [
        f"{name[0]} [{mark}]" if mark and len(versions[name]) > 1 else name[0]
        for name, mark in zip(names, marks, strict=True)
    ]


def _mark(manifest: Manifest) -> str:
    """A fingerprint is a hash of a trial, and may go on with a plus and a hash of how the world is defined."""
    trial, _, definition = manifest.fingerprint.partition("+")
    if manifest.kind in _VERSIONED:
        return definition[:_MARK_WIDTH]
    return trial[:_MARK_WIDTH] + definition[:_MARK_WIDTH]


def warn_of_models_that_share_runs(scenario: str, seated_runs: Iterable[SeatedRun]) -> None:
    """Warn of the same weights under several models' names, as after a folder was renamed or copied."""
    trained = sorted(
        {seated for seated in seated_runs if not seated.is_random}, key=lambda one: (one.model, natural_key(one.run))
    )
    shared: dict[tuple[str, ...], dict[str, None]] = {}
    for copies in groupby(attrgetter("weights"), trained).values():
        models = tuple(dict.fromkeys(seated.model for seated in copies))
        if len(models) > 1:
            shared.setdefault(models, {})[copies[0].run] = None
    for models, runs in shared.items():
        warn(
            f"In {scenario}, {joined(models)} hold the same weights ({listed(runs)} of {models[0]}), so they are not "
            "independent models, and comparing them sets runs against themselves. Choose one with `model`."
        )


def _stored_seatings(dataset: xr.Dataset) -> list[Seating]:
    names = ("source_model", "source_run", "source_checkpoint", "source_weights")
    table = np.stack([dataset[name].transpose("lineup", "agent").values for name in names], axis=-1)
    return [tuple(SeatedRun(*seat) for seat in lineup) for lineup in table.tolist()]


def _families_in(dataset: xr.Dataset, index: int, seated_runs: set[SeatedRun]) -> list[_Family]:
    manifest = manifest_of(dataset)
    folders = {(source.model, source.weights): source.model_folder for source in manifest.sources}
    families: dict[str, _Family] = {}
    # What one collect has put under one model's name is one model.
    for seated in sorted((seated for seated in seated_runs if not seated.is_random), key=lambda seated: seated.model):
        family = families.setdefault(seated.model, _Family(manifest.scenario, seated.model, set(), {}, [index]))
        family.folders.add(folders.get((seated.model, seated.weights), ""))
        family.weights[seated.run, seated.stage] = seated.weights
    return list(families.values())


def _distinct_names(families: Sequence[_Family], datasets: Sequence[xr.Dataset]) -> list[str]:
    names = []
    for family in families:
        namesakes = [other for other in families if (other.scenario, other.model) == (family.scenario, family.model)]
        if len(namesakes) == 1:
            names.append(family.model)
            continue
        place = next(place for place, other in enumerate(namesakes) if other is family)
        candidates = (
            _telling_parts([max(other.folders) for other in namesakes]),
            _telling_parts([name_of(datasets[other.datasets[0]]) for other in namesakes]),
            [str(number + 1) for number in range(len(namesakes))],
        )
        marks = next(marks for marks in candidates if len(set(marks)) == len(marks) and all(marks))
        names.append(f"{family.model} [{marks[place]}]")
        if place == 0:
            warn(
                f"{len(marks)} different sets of runs are called {family.model} in {family.scenario} "
                f"({'; '.join(marks)}) and are reported apart. To pool runs, collect them with one command."
            )
    return names


def _telling_parts(paths: Sequence[str]) -> list[str]:
    """The last few parts of each path that not all of them have."""
    parts = [PurePath(path).parts for path in paths]
    return [
        "/".join([part for part in own if not all(part in other for other in parts)][-4:]).lstrip("/") for own in parts
    ]
