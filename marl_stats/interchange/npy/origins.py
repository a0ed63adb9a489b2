"""The world that some arrays were played in: a built-in scenario, or the user's own environment."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from marl_stats.errors import MarlStatsError, note
from marl_stats.interchange.npy.gaps import recorded_episodes, whole_episodes
from marl_stats.interchange.npy.names import INFOS, POSITIONS
from marl_stats.interchange.npy.outline import Arrays, Outline
from marl_stats.interchange.npy.reading import benchmark_data, fitted_world, has_self_contact, with_usable_infos
from marl_stats.worlds.external.world import ExternalWorld
from marl_stats.worlds.interface import World
from marl_stats.worlds.particle.rules import IQBAL, rules_named
from marl_stats.worlds.particle.settings import checked_settings, settings_of
from marl_stats.worlds.particle.versions import scenario_named

_BENCHMARK = "info_benchmark_data"


@dataclass(frozen=True)
class Origin:
    """What the store will say of the world, the arrays that can be read, and their episodes that are whole."""

    scenario: str
    rules: str
    reason: str
    env_args: Mapping[str, Any]
    outline: Outline
    arrays: Arrays
    kept: np.ndarray


def built_in_origin(
    arrays: Arrays, folder: Path, scenario: str, rules: str | None, env_args: Mapping[str, Any]
) -> Origin:
    """The origin of arrays from one of our scenarios."""
    try:
        name = scenario_named(scenario)
    except MarlStatsError as error:
        cause = str(error).partition(" For one of your own")[0]
        raise MarlStatsError(f"{cause} For one of your own, also give `env='make_env:make_env'`.") from error
    chosen = rules_named(rules) if rules else (*name.possible_rules(), IQBAL)[0]
    given = checked_settings(name.kind, env_args)
    if name.kind.name == "simple_spread":
        agents = arrays[POSITIONS].shape[2]
        given = {"N": agents, "num_landmarks": agents} | given
    recorded = recorded_episodes(arrays, folder)
    world = fitted_world(name.kind(**given), chosen, arrays, recorded)
    played = world.simulator.scenario
    outline = Outline(world.layout(arrays[POSITIONS].shape[1]), lambda infos: benchmark_data(played, infos, False))
    advice = "Check `scenario` and `rules`, and give other counts with `env_args`. An edited scenario needs `env`."
    outline.require_fit(arrays, folder, played.name, advice)
    arrays = with_usable_infos(played, arrays, recorded)
    kept = whole_episodes(outline, arrays, recorded, folder)
    if has_self_contact(played, arrays, kept):
        outline = replace(outline, read_infos=lambda infos: benchmark_data(played, infos, True))
    reason = "given by --rules" if rules else "assumed for imported arrays"
    return Origin(name.kind.name, chosen.name, reason, settings_of(played, chosen), outline, arrays, kept)


def external_origin(arrays: Arrays, folder: Path, world: World, scenario: str, env_args: Mapping[str, Any]) -> Origin:
    """The origin of arrays from the user's environment, whose trial shows who moves, speaks and fills which column."""
    if not isinstance(world, ExternalWorld) or not world.found.bodies:
        raise MarlStatsError("`env` has no particle `world`, so nothing says whose positions these are. Check it.")
    widths = world.found.infos.get(_BENCHMARK, {})
    columns = max(widths.values(), default=0)
    # The rest is whatever the script's memory held.
    filled = np.arange(columns) < np.array([widths.get(seat, 0) for seat in range(len(world.seats))])[:, None]

    def read_infos(infos: np.ndarray) -> dict[str, np.ndarray]:
        values = np.where(filled, infos[..., :columns], np.nan)
        return {_BENCHMARK: values if columns > 1 else values[..., 0]}

    outline = Outline(world.layout(arrays[POSITIONS].shape[1]), read_infos)
    outline.require_fit(arrays, folder, scenario, "Check `scenario`, `env` and `env_args`.")
    if INFOS in arrays and not columns:
        note(f"{scenario} gives no row of numbers as its benchmark_data, so nothing is read from {INFOS}.")
        arrays = {name: values for name, values in arrays.items() if name != INFOS}
    if INFOS in arrays and arrays[INFOS].shape[-1] < columns:
        raise MarlStatsError(
            f"{INFOS} has {arrays[INFOS].shape[-1]} columns, and the benchmark_data of {scenario} has {columns}. "
            "Remove it to import the rest."
        )
    kept = whole_episodes(outline, arrays, recorded_episodes(arrays, folder), folder)
    return Origin(scenario, world.factory.name, "given by --env", env_args, outline, arrays, kept)
