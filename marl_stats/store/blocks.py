"""Write the chunks of one block."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from marl_stats.store import chunks
from marl_stats.store.blueprint import Block, Blueprint
from marl_stats.store.images import ImageStream, image_chunks
from marl_stats.store.schema import EPISODE, Variable


@dataclass(frozen=True)
class BlockWriter:
    """Small enough to send to every worker."""

    data: Path
    marks: Path
    chunk_shapes: Mapping[Variable, tuple[int, ...]]
    image_shapes: Mapping[str, tuple[int, ...]]
    steps: int

    @classmethod
    def of(cls, blueprint: Blueprint, data: Path, marks: Path) -> "BlockWriter":
        shapes = {variable: blueprint.chunk_shape(variable) for variable in blueprint.layout.variables}
        return cls(
            data.absolute(),
            marks.absolute(),
            {variable: shape for variable, shape in shapes.items() if not variable.is_image},
            {variable.name: shape for variable, shape in shapes.items() if variable.is_image},
            len(blueprint.layout.coordinates["step"]),
        )

    def image_stream(self, block: Block) -> ImageStream:
        return ImageStream(block, self.image_shapes, self.steps, self._put)

    def write(self, block: Block, recorded: Mapping[str, np.ndarray], images: ImageStream | None = None) -> None:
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
            self._put(_key(variable, block), chunks.encode(values))
        if images:
            images.finish()
        self._mark(block).touch()

    def is_written(self, block: Block) -> bool:
        """A mark can outlive its chunks in a power cut, so they are checked too."""
        keys = [_key(variable, block) for variable in self.chunk_shapes]
        keys += [
            key for name, shape in self.image_shapes.items() for key in image_chunks(name, block, shape, self.steps)
        ]
        files = [self.data / key for key in keys]
        return self.is_marked(block) and all(file.exists() and chunks.is_sound(file.read_bytes()) for file in files)

    def is_marked(self, block: Block) -> bool:
        return self._mark(block).exists()

    def _put(self, key: str, chunk: bytes) -> None:
        (self.data / key).write_bytes(chunk)

    def _mark(self, block: Block) -> Path:
        return self.marks / chunks.chunk_name(block.index, len(EPISODE))


def _key(variable: Variable, block: Block) -> str:
    return f"{variable.name}/{chunks.chunk_name(block.index, len(variable.dims))}"
