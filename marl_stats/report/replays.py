"""The episodes that a report can play, as plain values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from operator import ne

import numpy as np

from marl_stats.analysis.cohorts import Cohort, PlayedLineup
from marl_stats.analysis.identities import Seating, Unit
from marl_stats.analysis.picking import MOST_LINEUPS, USUAL_LINEUPS
from marl_stats.analysis.robustness import twins_of
from marl_stats.analysis.showcase import on_one_start
from marl_stats.analysis.study import Study
from marl_stats.measures.own_metric import MetricLike
from marl_stats.report import wording
from marl_stats.report.scenes import Body, Colour, Scene, at_step, legend_of, scenes_of
from marl_stats.report.tables.cross_play import Grid

_MOST_FRAMES, _FEWEST_FRAMES = 100, 5
# Of all agents in all frames of one replay. A place takes some 5 bytes in the file.
_MOST_PLACES = 400_000


@dataclass(frozen=True)
class Sprite:
    """A `Body` at the frames of a clip. The last entry of a list holds for all later frames."""

    kind: str
    name: str
    number: str  # An agent's, as its mark beside its colour.
    colour: str
    seat_colour: str | None
    size: Sequence[float]
    path: Sequence[Sequence[float]]
    degrees: Sequence[float]
    visible: Sequence[float]


@dataclass(frozen=True)
class Clip:
    """One lineup's episode. Its sprites are in the order in which they are drawn."""

    title: str
    bounds: Sequence[float]  # Left, bottom, right and top.
    sprites: Sequence[Sprite]
    captions: Sequence[str]


@dataclass(frozen=True)
class Replay:
    """Clips of one start. Their frames are at these steps."""

    episode: int
    steps: Sequence[int]
    clips: Sequence[Clip]
    legend: Sequence[Sprite]


def replay_of_matrix(
    study: Study, cohort: Cohort, metrics: Sequence[MetricLike]
) -> tuple[Replay | None, dict[tuple[Unit, Unit], int]]:
    """A clip for each lineup of a cohort with two places, and each clip's index by the runs in those."""
    first, second = cohort.places.values()
    lineups = sorted(cohort.included, key=lambda lineup: len(set(lineup.seating)))
    replay, shown = _replay(study, cohort, _titled(lineups, cohort), metrics)
    return replay, {(one.seating[first].unit, one.seating[second].unit): place for place, one in enumerate(shown)}


def clips_of_cells(grid: Grid, places: Mapping[tuple[Unit, Unit], int]) -> list[list[list[int]]]:
    """For each cell, its lineup's clip and then those of its runs' own teams."""

    def clips(cell: wording.Row) -> list[int]:
        ours, theirs = ((cell[f"{end}_model"], cell[f"{end}_run"]) for end in ("row", "column"))
        pairs = dict.fromkeys([(ours, theirs), (ours, ours), (theirs, theirs)])
        return [places[pair] for pair in pairs if pair in places] if (ours, theirs) in places else []

    return [[clips(cell) if cell else [] for cell in line] for line in grid.cells]


def replay_of_cohort(study: Study, cohort: Cohort, metrics: Sequence[MetricLike]) -> Replay | None:
    """The first own team, and the lineups that keep most of its agents."""
    first = min(cohort.included, key=lambda lineup: len(set(lineup.seating)))
    nearest = sorted(cohort.included, key=lambda lineup: sum(map(ne, lineup.seating, first.seating)))[:USUAL_LINEUPS]
    return _replay(study, cohort, _titled(nearest, cohort), metrics)[0]


def replay_of_twins(study: Study, cohort: Cohort, metrics: Sequence[MetricLike]) -> Replay | None:
    """One lineup, undisturbed and under each intervention."""
    first = min(cohort.included, key=lambda lineup: len(set(lineup.seating)))
    titled = _titled([first], cohort)
    for twin, _ in twins_of(study.only([cohort]))[: MOST_LINEUPS - 1]:
        words = wording.departures_of(twin.conditions.as_row())[0]
        titled += [(lineup, words) for lineup in twin.included if lineup.seating == first.seating]
    return _replay(study, cohort, titled, metrics)[0]


def _titled(lineups: Sequence[PlayedLineup], cohort: Cohort) -> list[tuple[PlayedLineup, str]]:
    places = cohort.places

    def title(seating: Seating) -> str:
        if len(set(seating)) == 1:
            return "random play" if seating[0].is_random else f"{seating[0].name} in its own team"
        return ", ".join(f"{place}: {seating[seat].name}" for place, seat in places.items())

    return [(lineup, title(lineup.seating)) for lineup in lineups]


def _replay(
    study: Study, cohort: Cohort, titled: Sequence[tuple[PlayedLineup, str]], metrics: Sequence[MetricLike]
) -> tuple[Replay | None, list[PlayedLineup]]:
    """The replay, and the lineups that have a clip in it."""
    found: dict[int, Scene] = {}
    for own, picked in on_one_start(study, cohort, [lineup for lineup, _ in titled], metrics):
        # A masked episode has no length.
        played = picked["length"].notnull().values if "length" in picked else np.ones(len(own), bool)
        found |= dict(zip(map(id, compress(own, played)), scenes_of(picked.isel(lineup=played)), strict=True))
    if not found:
        return None, []
    titled, scenes = [(lineup, title) for lineup, title in titled if id(lineup) in found], list(found.values())
    steps = _steps_of_frames(scenes)
    clips = [_clip(title, found[id(lineup)], steps) for lineup, title in titled]
    legend = [_sprite(body, np.zeros(1, int)) for body in legend_of(scenes)]
    return Replay(int(picked["episode"]), steps, clips, legend), [lineup for lineup, _ in titled]


def _steps_of_frames(scenes: Sequence[Scene]) -> list[int]:
    """Long episodes and many lineups are thinned, so that the file stays small. The end is always shown."""
    moving = len(scenes) * max(1, sum(not body.is_still for body in scenes[0].bodies))
    frames = min(max(_MOST_PLACES // moving, _FEWEST_FRAMES), _MOST_FRAMES)
    last = max(scene.last_step for scene in scenes)
    return [*range(0, last, max(1, math.ceil(last / frames))), last]


def _clip(title: str, scene: Scene, steps: Sequence[int]) -> Clip:
    sprites = [_sprite(body, np.array(steps)) for body in sorted(scene.bodies, key=lambda body: body.layer)]
    return Clip(title, scene.bounds.astype(float).round(3).tolist(), sprites, list(map(scene.caption, steps)))


def _sprite(body: Body, steps: np.ndarray) -> Sprite:
    def at_frames(values: np.ndarray, decimals: int) -> list:
        shown = at_step(values, steps).astype(float).round(decimals)
        shown = shown[:1] if (shown == shown[0]).all() else shown
        # An agent that has left the episode has no place.
        return shown.tolist() if np.isfinite(shown).all() else np.ma.masked_invalid(shown).tolist()

    size = [round(length, 3) if math.isfinite(length) else 0 for length in body.size]
    motion = at_frames(body.path, 3), at_frames(np.degrees(body.angles), 1), at_frames(body.visible, 1)
    return Sprite(
        body.kind,
        body.name,
        "" if body.seat is None else str(body.seat + 1),
        _as_text(body.colour),
        body.seat_colour,
        size,
        *motion,
    )


def _as_text(colour: Colour) -> str:
    if isinstance(colour, str):
        return colour
    return "#" + "".join(f"{round(255 * min(max(part, 0), 1)):02x}" for part in colour[:3])
