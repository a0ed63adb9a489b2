"""Write a store's arrays: first their metadata and the coordinates, then blocks, and the root last."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import zarr

from marl_stats.errors import MarlStatsError
from marl_stats.store import chunks
from marl_stats.store.blueprint import Block, Blueprint
from marl_stats.store.schema import COORDINATES, EPISODE, LABEL, LABEL_WIDTH, Variable

_COORDINATE_CHUNK = 2**20


@contextmanager
def _zarr_extensions_allowed() -> Iterator[None]:
    # Zarr warns that fixed-width text and consolidated metadata are not yet in the format's specification.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*does not have a Zarr V3 specification")
        warnings.filterwarnings("ignore", message="Consolidated metadata is currently not part")
        yield


def create_arrays(folder: Path, blueprint: Blueprint) -> None:
    """Everything but the blocks and the root metadata, without which the folder does not open."""
    layout = blueprint.layout
    auxiliary = [COORDINATES[name] for name in layout.coordinates if COORDINATES[name].dims != (name,)]
    with _zarr_extensions_allowed():
        for name, labels in layout.coordinates.items():
            coordinate = COORDINATES[name]
            values: np.ndarray = np.arange(labels.stop) if isinstance(labels, range) else labels
            if coordinate.dtype == LABEL and np.strings.str_len(values).max() > LABEL_WIDTH:
                longest = max(values.flat, key=len)
                raise MarlStatsError(f"The name {longest} is over {LABEL_WIDTH} characters long. Shorten it.")
            chunk_shape = (min(len(values), _COORDINATE_CHUNK), *values.shape[1:])
            _create(folder, coordinate, values.shape, chunk_shape, {})[...] = values.astype(coordinate.dtype)
        for variable in layout.variables:
            shape = layout.shape(variable.dims)
            names = " ".join(other.name for other in auxiliary if set(other.dims) <= set(variable.dims))
            _create(folder, variable, shape, (*blueprint.block_shape, *shape[2:]), {"coordinates": names})


def _create(
    folder: Path,
    variable: Variable,
    shape: tuple[int, ...],
    chunk_shape: tuple[int, ...],
    extra: dict[str, str],
) -> zarr.Array:
    return zarr.create_array(
        folder / variable.name,
        shape=shape,
        chunks=chunk_shape,
        attributes={"description": variable.description, **extra},
        zarr_format=3,
        **chunks.array_options(variable),
    )


def write_root(folder: Path, blueprint: Blueprint) -> None:
    (folder / "zarr.json").unlink(missing_ok=True)
    with _zarr_extensions_allowed():
        zarr.create_group(folder, zarr_format=3, attributes=dict(blueprint.attributes))
        zarr.consolidate_metadata(folder)


@dataclass(frozen=True)
class BlockWriter:
    """Small enough to send to every worker."""

    data: Path
    marks: Path
    chunk_shapes: Mapping[Variable, tuple[int, ...]]

    @classmethod
    def of(cls, blueprint: Blueprint, data: Path, marks: Path) -> "BlockWriter":
        layout = blueprint.layout
        shapes = {
            variable: (*blueprint.block_shape, *layout.shape(variable.dims[len(EPISODE) :]))
            for variable in layout.variables
        }
        return cls(data.absolute(), marks.absolute(), shapes)

    def write(self, block: Block, recorded: Mapping[str, np.ndarray]) -> None:
        """Write every variable, and only then mark the block as done."""
        for variable, shape in self.chunk_shapes.items():
            values = recorded[variable.name]
            if values.shape != (block.size, *shape[2:]) or values.dtype != variable.dtype:
                raise ValueError(f"{variable.name} was recorded as {values.dtype}{values.shape}, against its schema")
            values = values.reshape(len(block.lineups), len(block.episodes), *shape[2:])
            if values.shape != shape:
                chunk = np.full(shape, variable.fill_value, variable.dtype)
                chunk[: len(block.lineups), : len(block.episodes)] = values
                values = chunk
            self._file(variable, block).write_bytes(chunks.encode(values))
        self._mark(block).touch()

    def is_written(self, block: Block) -> bool:
        """A mark can outlive its chunks in a power cut, so they are checked too."""
        files = [self._file(variable, block) for variable in self.chunk_shapes]
        return self.is_marked(block) and all(file.exists() and chunks.is_sound(file.read_bytes()) for file in files)

    def is_marked(self, block: Block) -> bool:
        return self._mark(block).exists()

    def _file(self, variable: Variable, block: Block) -> Path:
        return self.data / variable.name / chunks.chunk_name(block.index, len(variable.dims))

    def _mark(self, block: Block) -> Path:
        return self.marks / chunks.chunk_name(block.index, len(EPISODE))
