"""`marl_stats.import_arrays`: turn an evaluation script's .npy arrays into a store."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from marl_stats.arguments import pairs_option
from marl_stats.errors import MarlStatsError, note
from marl_stats.naming import PathLike, file_name, is_remote, run_name, user_path
from marl_stats.rollout.plan import library_versions
from marl_stats.store import array_files
from marl_stats.store.array_files import ACTIONS, COMMUNICATIONS, INFOS, OBSERVATIONS, POSITIONS
from marl_stats.store.blueprint import Blueprint, block_shape
from marl_stats.store.remote import RemoteStore
from marl_stats.store.schema import FINAL, FORMAT_VERSION, VARIABLES, VERSION_ATTRIBUTE, Layout
from marl_stats.store.staging import StagedStore
from marl_stats.worlds.particle import fitting
from marl_stats.worlds.particle.controls import accepted_controls
from marl_stats.worlds.particle.rules import IQBAL, Rules, rules_named
from marl_stats.worlds.particle.scenario import Scenario
from marl_stats.worlds.particle.versions import scenario_named
from marl_stats.worlds.particle.world import ParticleWorld

Arrays = Mapping[str, np.ndarray]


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
    arrays = _loaded(source)
    chosen = rules_named(rules) if rules else (*name.possible_rules(), IQBAL)[0]
    given = fitting.checked_settings(name.kind, pairs_option("env_arg", env_args))
    if name.kind.name == "simple_spread":
        agents = arrays[POSITIONS].shape[2]
        given = {"N": agents, "num_landmarks": agents} | given
    world = _world(name.kind(**given), chosen, arrays, source)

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
        counts_itself = _counts_itself(world.simulator.scenario, arrays)
        with store.locked():
            blocks = store.pending_blocks()
            store.prepare()
            for block in blocks:
                part = {
                    key: np.asarray(values[block.episodes.start : block.episodes.stop])
                    for key, values in arrays.items()
                }
                store.writer.write(block, _variables(world, part, counts_itself))
            store.publish()
    return store.target


def _loaded(folder: Path) -> Arrays:
    arrays = {}
    for name, axes in ((POSITIONS, 4), (INFOS, 4), (COMMUNICATIONS, 4), (ACTIONS, 4), (OBSERVATIONS, 3)):
        if name != POSITIONS and not (folder / name).exists():
            continue
        try:
            arrays[name] = values = np.load(folder / name, mmap_mode="r", allow_pickle=False)
        except (OSError, ValueError, EOFError) as error:
            raise MarlStatsError(
                f"{folder / name} cannot be read as an array ({error}). Give the folder that holds it."
            ) from error
        if (
            values.ndim != axes
            or values.dtype.kind != "f"
            or 0 in values.shape[:2]
            or values.shape[:2] != arrays[POSITIONS].shape[:2]
        ):
            raise MarlStatsError(
                f"{folder / name} is {values.dtype} of shape {values.shape}. It should be floats with {axes} axes, "
                "and the same episodes and steps as the others."
            )
    return arrays


def _world(scenario: Scenario, rules: Rules, arrays: Arrays, folder: Path) -> ParticleWorld:
    """The scenario, checked against the arrays' shapes, with the actions that they hold."""
    agents, controls = scenario.agents, None
    if ACTIONS in arrays:
        actions = arrays[ACTIONS]
        for discrete in (bool(np.isin(actions[:100, :, -1, :2], (0, 1)).all()), False):
            layouts = [
                accepted_controls(agent, scenario.symbols, rules, discrete=discrete).values() for agent in agents
            ]
            for pick in (min, max):
                found = [pick(layout, key=lambda one: len(one.names)) for layout in layouts]
                if not controls and max(len(one.names) for one in found) == actions.shape[-1]:
                    controls = found
    world = ParticleWorld(scenario, rules, controls)
    simulator = world.simulator
    expected = {
        POSITIONS: (sum(agent.movable for agent in agents), 2),
        INFOS: (len(agents), None),
        COMMUNICATIONS: (len(simulator.speakers), scenario.symbols or None),
        ACTIONS: (len(agents), simulator.control_width),
        OBSERVATIONS: (sum(map(len, simulator.feature_names)),),
    }
    for name, values in arrays.items():
        if any(wanted not in (None, size) for wanted, size in zip(expected[name], values.shape[2:], strict=True)):
            raise MarlStatsError(
                f"{folder / name} does not fit {scenario.name}: after episodes and steps its shape is "
                f"{values.shape[2:]}, "
                f"not {tuple(wanted or size for wanted, size in zip(expected[name], values.shape[2:], strict=True))}. "
                "Check --scenario and --rules, and give other counts with --env-arg."
            )
    return world


def _counts_itself(scenario: Scenario, arrays: Arrays) -> bool:
    """Copies of the simulator differ in this, but in those that do, no count is ever zero."""
    return scenario.name == "simple_spread" and INFOS in arrays and bool(arrays[INFOS][..., 1].min() >= 1)


def _variables(world: ParticleWorld, part: Arrays, counts_itself: bool) -> dict[str, np.ndarray]:
    simulator = world.simulator
    agents, (episodes, steps) = simulator.scenario.agents, part[POSITIONS].shape[:2]

    def blank(*shape: int) -> np.ndarray:
        return np.full((episodes, steps, len(agents), *shape), np.nan)

    found = {"valid": np.ones((episodes, steps)), "length": np.full(episodes, steps), "position": blank(2)}
    found["position"][:, :, [agent.movable for agent in agents]] = part[POSITIONS]
    if COMMUNICATIONS in part and simulator.speakers:
        found["communication"] = part[COMMUNICATIONS]
    if ACTIONS in part:
        found["action"] = blank(simulator.control_width)
        for seat, controls in enumerate(simulator.controls):
            found["action"][:, :, seat, : len(controls.names)] = part[ACTIONS][:, :, seat, : len(controls.names)]
        if simulator.speakers:
            spans = [
                (seat, len(simulator.controls[seat].moves), len(simulator.controls[seat].names))
                for seat in simulator.speakers
            ]
            said = np.stack([part[ACTIONS][:, :, seat, first:last] for seat, first, last in spans], axis=2)
            found["message"] = np.where(said.any(axis=-1), said.argmax(axis=-1), -1)
    if OBSERVATIONS in part:
        after = blank(simulator.feature_width)
        after[
            :, :, np.array([np.arange(simulator.feature_width) < len(names) for names in simulator.feature_names])
        ] = part[OBSERVATIONS]
        # The arrays hold what was seen after each step, so the first observation is lost.
        found["observation"] = np.concatenate([blank(simulator.feature_width)[:, :1], after[:, :-1]], axis=1)
        found["final_observation"] = after[:, -1]
    if INFOS in part:
        found |= _benchmark_data(simulator.scenario, part[INFOS], counts_itself)
    return {name: values.astype(VARIABLES[name].dtype) for name, values in found.items()}


def _benchmark_data(scenario: Scenario, infos: np.ndarray, counts_itself: bool) -> dict[str, np.ndarray]:
    """Only the columns that the scenario fills are read. The rest is whatever the script's memory held."""
    if scenario.name == "simple_spread":
        reward, collisions, distance, occupied = np.moveaxis(infos[..., :4], -1, 0)
        columns = reward + counts_itself, collisions - counts_itself, distance[..., 0], occupied[..., 0]
        if not np.allclose(columns[0], -distance - columns[1], atol=1e-4):
            raise MarlStatsError(f"{INFOS} does not hold simple_spread's benchmark data. Remove it to import the rest.")
        return dict(zip(array_files.SPREAD_COLUMNS, columns, strict=True))
    if scenario.name == "simple_adversary":
        good, count = np.array([agent.side == "good" for agent in scenario.agents]), len(scenario.landmarks)
        return {
            "squared_goal_distance": np.where(good, infos[..., count], infos[..., 0]),
            "squared_landmark_distance": np.where(good[:, None], infos[..., :count], np.nan),
        }
    if scenario.name == "simple_speaker_listener":
        # The original's benchmark_data is broken here, and copies mend it in different ways, or not at all.
        is_reward = (infos[:, :, 0, 0] == infos[:, :, 1, 0]).all() and (infos[..., 0] < 0).all()
        return {"squared_goal_distance": -infos[..., 0] * [np.nan, 1]} if is_reward else {}
    if scenario.name == "simple_crypto":
        return {"utterance": infos[..., :4], "plaintext": infos[:, :, 0, 4:8]}
    return {"collisions": infos[..., 0]} if "collisions" in scenario.benchmark_names else {}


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
    names = _variables(
        world,
        arrays if episodes <= 1000 else {key: one[:1000] for key, one in arrays.items()},
        _counts_itself(simulator.scenario, arrays),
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
