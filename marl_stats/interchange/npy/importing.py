"""Turn an evaluation script's .npy arrays into a store."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from marl_stats.errors import note
from marl_stats.interchange.npy.gaps import recorded_episodes, whole_episodes
from marl_stats.interchange.npy.names import POSITIONS
from marl_stats.interchange.npy.reading import (
    FILES,
    episodes_in,
    fitted_world,
    has_self_contact,
    load_arrays,
    store_variables,
    with_usable_infos,
)
from marl_stats.naming import as_unicode, file_name, run_name
from marl_stats.store.blocks import BlockWriter
from marl_stats.store.blueprint import Block, Blueprint, block_shape
from marl_stats.store.manifest import IMPORTED, Manifest, StoredSource, library_versions
from marl_stats.store.schema import VARIABLES, Layout
from marl_stats.store.writing import fill
from marl_stats.worlds.particle.rules import IQBAL, rules_named
from marl_stats.worlds.particle.settings import checked_settings, settings_of
from marl_stats.worlds.particle.versions import scenario_named


def import_folder(
    source: Path,
    scenario: str,
    rules: str | None,
    env_args: Mapping[str, Any],
    model: str | None,
    run: int | str | None,
    mixed: bool | None,
    out: Path | None,
    overwrite: bool,
) -> Path:
    """Make a store of a folder of arrays. What is None is read from a path like <model>/run<N>/stats_mixed."""
    name = scenario_named(scenario)
    arrays = load_arrays(source)
    chosen = rules_named(rules) if rules else (*name.possible_rules(), IQBAL)[0]
    given = checked_settings(name.kind, env_args)
    if name.kind.name == "simple_spread":
        agents = arrays[POSITIONS].shape[2]
        given = {"N": agents, "num_landmarks": agents} | given
    recorded = recorded_episodes(arrays, source)
    world = fitted_world(name.kind(**given), chosen, arrays, recorded, source)
    arrays = with_usable_infos(world.simulator.scenario, arrays, recorded)
    kept = whole_episodes(world, arrays, recorded, source)

    in_run = source.name.startswith("stats")
    mixed = source.name == "stats_mixed" if mixed is None else mixed
    home = source.parent if in_run else source
    model_label, run_label = f"{model or home.parent.name} (imported)", run_name(home.name if run is None else run)
    reason = "given by --rules" if rules else "assumed for imported arrays"
    # The arrays do not say which runs were mixed, only that they were different ones.
    runs = [f"{run_label} seat {seat}" for seat in range(len(world.seats))] if mixed else [run_label]
    sources = _sources(source, model_label, runs, "" if model else str(home.parent))
    counts_itself = has_self_contact(world.simulator.scenario, arrays, kept)

    def variables_of(episodes: range) -> dict[str, np.ndarray]:
        return store_variables(world, episodes_in(arrays, kept[episodes.start : episodes.stop]), counts_itself)

    def write(writer: BlockWriter, blocks: Sequence[Block]) -> None:
        for block in blocks:
            writer.write(block, variables_of(block.episodes))

    episodes, steps = len(kept), arrays[POSITIONS].shape[1]
    layout = Layout(tuple(VARIABLES[name] for name in variables_of(range(1))), world.layout(steps).coordinates)
    manifest = Manifest(
        scenario=name.kind.name,
        model=model_label,
        rules=chosen.name,
        rules_reason=reason,
        engine=IMPORTED,
        env_args=settings_of(world.simulator.scenario, chosen),
        action_mode="unknown",
        steps=steps,
        # These starts are shared with no other store, and no collect has a negative seed.
        seed=-1 - int(sources[0].sha256[:10], 16),
        sources=sources,
        lineups=[f"{run_label}_mixed" if mixed else run_label],
        seats=[[seat if mixed else 0 for seat in range(len(world.seats))]],
        sizes={"lineup": 1, "episode": episodes} | layout.sizes,
        block=block_shape(1, episodes, layout.episode_bytes()),
        versions=library_versions(),
    )
    usual = Path("outputs", name.kind.name, file_name(model or home.parent.name))
    suffix = "_mixed_imported.zarr" if mixed else "_imported.zarr"
    target = out or usual / f"{file_name(run_label)}{suffix}"
    note(f"{name.kind.name}, under the {chosen.name} rules ({reason}). The arrays hold no rewards, landmarks or goals.")
    fill(target, Blueprint(manifest, layout), write, overwrite=overwrite)
    return target


def _sources(folder: Path, model: str, runs: Sequence[str], model_folder: str) -> list[StoredSource]:
    files = hashlib.sha256()
    for path in filter(Path.exists, (folder / name for name in FILES)):
        with path.open("rb") as file:
            files.update(hashlib.file_digest(file, "sha256").digest())
    digest = files.hexdigest()
    shared = StoredSource(model, path=str(folder), model_folder=model_folder, format="npy", sha256=digest)
    return [
        replace(shared, run=run, weights=hashlib.sha256(as_unicode(digest + run).encode()).hexdigest()) for run in runs
    ]
