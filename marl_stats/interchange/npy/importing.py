"""`marl_stats.import_arrays`: turn an evaluation script's .npy arrays into a store."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from marl_stats.arguments import pairs_option
from marl_stats.errors import note
from marl_stats.interchange.npy.names import POSITIONS
from marl_stats.interchange.npy.reading import Arrays, fitted_world, has_self_contact, load_arrays, store_variables
from marl_stats.naming import PathLike, file_name, is_remote, run_name, user_path
from marl_stats.planning.plan import library_versions
from marl_stats.store.blueprint import Blueprint, block_shape
from marl_stats.store.remote import RemoteStore
from marl_stats.store.schema import FINAL, FORMAT_VERSION, VARIABLES, VERSION_ATTRIBUTE, Layout
from marl_stats.store.staging import StagedStore
from marl_stats.worlds.particle import fitting
from marl_stats.worlds.particle.rules import IQBAL, rules_named
from marl_stats.worlds.particle.versions import scenario_named
from marl_stats.worlds.particle.world import ParticleWorld


def import_arrays(
    folder: PathLike,
    scenario: str,
    *,
    rules: str | None = None,
    env_args: Mapping[str, Any] | None = None,
    model: str | None = None,
    run: int | str | None = None,
    mixed: bool | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Path:
    """Make a store of a folder with all_positions.npy, all_infos.npy and any of the other three; return its path.

    `model`, `run` and `mixed` default to what the path <model>/run<N>/stats or stats_mixed says.
    """
    source, name = user_path(folder).absolute(), scenario_named(scenario)
    arrays = load_arrays(source)
    chosen = rules_named(rules) if rules else (*name.possible_rules(), IQBAL)[0]
    given = fitting.checked_settings(name.kind, pairs_option("env_arg", env_args))
    if name.kind.name == "simple_spread":
        agents = arrays[POSITIONS].shape[2]
        given = {"N": agents, "num_landmarks": agents} | given
    world = fitted_world(name.kind(**given), chosen, arrays, source)

    in_run = source.name.startswith("stats")
    mixed = source.name == "stats_mixed" if mixed is None else mixed
    home = source.parent if in_run else source
    labels = f"{model or home.parent.name} (imported)", run_name(home.name if run is None else run)
    reason = "given by --rules" if rules else "assumed for imported arrays"
    blueprint = _blueprint(world, arrays, source, labels, mixed, reason, "" if model else str(home.parent))
    usual = Path(
        "outputs",
        name.kind.name,
        file_name(model or home.parent.name),
        f"{file_name(labels[1])}{'_mixed' * mixed}_imported.zarr",
    )
    target = usual if out is None else user_path(out)
    store = (RemoteStore if is_remote(target) else StagedStore)(target, blueprint, overwrite=overwrite)
    note(f"{name.kind.name}, under the {chosen.name} rules ({reason}). The arrays hold no rewards, landmarks or goals.")
    if not store.is_up_to_date():
        counts_itself = has_self_contact(world.simulator.scenario, arrays)
        with store.locked():
            blocks = store.pending_blocks()
            store.prepare()
            for block in blocks:
                part = {
                    key: np.asarray(values[block.episodes.start : block.episodes.stop])
                    for key, values in arrays.items()
                }
                store.writer.write(block, store_variables(world, part, counts_itself))
            store.publish()
    return store.target


def _blueprint(
    world: ParticleWorld,
    arrays: Arrays,
    folder: Path,
    labels: tuple[str, str],
    mixed: bool,
    reason: str,
    model_folder: str,
) -> Blueprint:
    (model, run), (episodes, steps), simulator = labels, arrays[POSITIONS].shape[:2], world.simulator
    files = hashlib.sha256()
    for name in arrays:
        with (folder / name).open("rb") as file:
            files.update(hashlib.file_digest(file, "sha256").digest())
    digest = files.hexdigest()
    # The arrays do not say which runs were mixed, only that they were different ones.
    runs = [f"{run} seat {seat}" if mixed else run for seat in range(len(world.seats))]
    weights = [hashlib.sha256(f"{digest}{name}".encode()).hexdigest() for name in runs]
    seats = {
        "source_run": runs,
        "source_model": [model],
        "source_checkpoint": [FINAL],
        "source_hash": [digest],
        "source_weights": weights,
    }
    coordinates = {
        "lineup": np.array([f"{run}_mixed" if mixed else run]),
        "mixed": np.array([mixed]),
        "episode": range(episodes),
        **{name: np.broadcast_to(values, (1, len(runs))) for name, values in seats.items()},
        **world.layout(steps).coordinates,
    }
    names = store_variables(
        world,
        arrays if episodes <= 1000 else {key: one[:1000] for key, one in arrays.items()},
        has_self_contact(simulator.scenario, arrays),
    )
    layout = Layout(tuple(VARIABLES[name] for name in names), coordinates)
    shape = block_shape(1, episodes, layout.episode_bytes())
    described = {
        "scenario": simulator.scenario.name,
        "model": model,
        "rules": simulator.rules.name,
        "engine": "imported",
        "action_mode": "unknown",
        "steps": steps,
        # These starts are shared with no other store, and no collect has a negative seed.
        "seed": -1 - int(digest[:10], 16),
        "mix_by": "seat",
    }
    settings = fitting.settings_of(simulator.scenario, simulator.rules)
    identity = described | {
        "env_args": settings,
        "lineups": list(coordinates["lineup"]),
        "sizes": layout.sizes,
        "block": list(shape),
    }
    entry = {
        "model": model,
        "checkpoint": FINAL,
        "path": str(folder),
        "model_folder": model_folder,
        "format": "npy",
        "sha256": digest,
        "untrained": False,
    }
    nested = {
        "env_args": settings,
        "plan": identity,
        "checkpoints": [
            entry | {"run": name, "weights": own} for name, own in dict(zip(runs, weights, strict=True)).items()
        ],
        "similar_runs": [],
        "versions": library_versions(),
    }
    attributes = {VERSION_ATTRIBUTE: FORMAT_VERSION, "rules_reason": reason, **described}
    return Blueprint(layout, shape, attributes | {key: json.dumps(value) for key, value in nested.items()}, identity)
