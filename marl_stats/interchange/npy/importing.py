"""Turn an evaluation script's .npy arrays into a store."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from marl_stats.errors import note
from marl_stats.interchange.npy.names import POSITIONS
from marl_stats.interchange.npy.origins import Origin
from marl_stats.interchange.npy.reading import FILES, episodes_in
from marl_stats.naming import as_unicode, file_name, run_name
from marl_stats.store.blocks import BlockWriter
from marl_stats.store.blueprint import Block, Blueprint, block_shape
from marl_stats.store.manifest import IMPORTED, Manifest, StoredSource, WorldKind, library_versions
from marl_stats.store.schema import VARIABLES, Layout
from marl_stats.store.writing import fill


def import_folder(
    source: Path,
    origin: Origin,
    model: str | None,
    run: int | str | None,
    mixed: bool | None,
    out: Path | None,
    overwrite: bool,
) -> Path:
    """Make a store of a folder of arrays. What is None is read from a path like <model>/run<N>/stats_mixed."""
    arrays, kept, outline = origin.arrays, origin.kept, origin.outline
    seats = range(len(outline.labels("agent")))
    in_run = source.name.startswith("stats")
    mixed = source.name == "stats_mixed" if mixed is None else mixed
    home = source.parent if in_run else source
    model_label, run_label = f"{model or home.parent.name} (imported)", run_name(home.name if run is None else run)
    # The arrays do not say which runs were mixed, only that they were different ones.
    runs = [f"{run_label} seat {seat}" for seat in seats] if mixed else [run_label]
    sources = _sources(source, model_label, runs, "" if model else str(home.parent))

    def variables_of(episodes: range) -> dict[str, np.ndarray]:
        return outline.variables(episodes_in(arrays, kept[episodes.start : episodes.stop]))

    def write(writer: BlockWriter, blocks: Sequence[Block]) -> None:
        for block in blocks:
            writer.write(block, lambda part, images: variables_of(part.episodes))

    episodes, steps = len(kept), arrays[POSITIONS].shape[1]
    declared = VARIABLES | {variable.name: variable for variable in outline.layout.variables}
    layout = Layout(tuple(declared[name] for name in variables_of(range(1))), outline.layout.coordinates)
    manifest = Manifest(
        scenario=origin.scenario,
        model=model_label,
        rules=origin.rules,
        rules_reason=origin.reason,
        engine=IMPORTED,
        env_args=origin.env_args,
        fingerprint="" if WorldKind.of(origin.rules) is WorldKind.PARTICLE else _digest_of_sides(layout),
        action_mode="unknown",
        steps=steps,
        # These starts are shared with no other store, and no collect has a negative seed.
        seed=-1 - int(sources[0].sha256[:10], 16),
        sources=sources,
        lineups=[f"{run_label}_mixed" if mixed else run_label],
        seats=[[seat if mixed else 0 for seat in seats]],
        sizes={"lineup": 1, "episode": episodes} | layout.sizes,
        block=block_shape(1, episodes, layout.episode_bytes()),
        versions=library_versions(),
    )
    usual = Path("outputs", file_name(origin.scenario), file_name(model or home.parent.name))
    suffix = "_mixed_imported.zarr" if mixed else "_imported.zarr"
    target = out or usual / f"{file_name(run_label)}{suffix}"
    where = f"under the {origin.rules} rules" if manifest.kind is WorldKind.PARTICLE else f"in {origin.rules}"
    note(f"{origin.scenario}, {where} ({origin.reason}). The arrays hold no rewards, landmarks or goals.")
    fill(target, Blueprint(manifest, layout), write, overwrite=overwrite)
    return target


def _digest_of_sides(layout: Layout) -> str:
    return hashlib.sha256(as_unicode(repr(list(map(str, layout.coordinates["side"])))).encode()).hexdigest()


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
