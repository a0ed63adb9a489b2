"""Write the chunks of one block."""

import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from marl_stats.errors import MarlStatsError
from marl_stats.naming import is_remote
from marl_stats.store import chunks
from marl_stats.store.blueprint import Block, Blueprint
from marl_stats.store.images import ImageStream, image_chunks
from marl_stats.store.schema import EPISODE, Variable


@dataclass(frozen=True)
class BlockWriter:
    """Writes blocks into a staged store, and marks them as done. It is small enough to send to every worker."""

    data: Path
    marks: Path
    chunk_shapes: Mapping[Variable, tuple[int, ...]]
    image_shapes: Mapping[str, tuple[int, ...]]
    steps: int
    plain: frozenset[str]

    @classmethod
    def of(cls, blueprint: Blueprint, data: Path, marks: Path) -> "BlockWriter":
        shapes = {variable: blueprint.chunk_shape(variable) for variable in blueprint.layout.variables}
        return cls(
            data.absolute(),
            marks.absolute(),
            {variable: shape for variable, shape in shapes.items() if not variable.is_image},
            {variable.name: shape for variable, shape in shapes.items() if variable.is_image},
            len(blueprint.layout.coordinates["step"]),
            blueprint.plain,
        )

    def image_stream(self, block: Block) -> ImageStream:
        return ImageStream(block, self.image_shapes, self.steps, self._put)

    def write(self, block: Block, recorded: Mapping[str, np.ndarray], images: ImageStream | None = None) -> None:
        """Write every variable, and only then mark the block as done."""
        if not self.is_reachable():
            raise MarlStatsError(f"{self.marks.parent} is gone, or now belongs to another plan. Run the command again.")
        for variable, shape in self.chunk_shapes.items():
            values = recorded[variable.name]
            if values.shape != (block.size, *shape[2:]) or values.dtype != variable.dtype:
                raise ValueError(f"{variable.name} was recorded as {values.dtype}{values.shape}, against its schema")
            played = len(block.lineups), len(block.episodes)
            if played != shape[:2]:
                chunk = np.full(shape, variable.fill_value, variable.dtype)
                chunk[: played[0], : played[1]] = values.reshape(*played, *shape[2:])
                values = chunk.reshape(-1, *shape[2:])
            encode = chunks.plain_pieces if variable.name in self.plain else chunks.encode
            self._put(_key(variable, block), encode(values))
        if images:
            images.finish()
        self._mark(block).write_bytes(b"")

    def is_written(self, block: Block) -> bool:
        """Whether a block is marked and its chunks are sound. A mark can outlive its chunks in a power cut."""
        keys = [_key(variable, block) for variable in self.chunk_shapes]
        for name, shape in self.image_shapes.items():
            keys += image_chunks(name, block, shape, self.steps)
        files = [self.data / key for key in keys]
        return self.is_marked(block) and all(file.exists() and chunks.is_sound(file.read_bytes()) for file in files)

    def is_reachable(self) -> bool:
        """Whether this process sees the staged store of this very plan. A cluster's worker can outlive its run."""
        return (self.marks / "open").exists()

    def is_marked(self, block: Block) -> bool:
        return self._mark(block).exists()

    def _put(self, key: str, chunk: bytes | Iterable[memoryview]) -> None:
        pieces = [memoryview(chunk)] if isinstance(chunk, bytes) else chunk
        file = self.data / key
        if is_remote(file):
            file.write_bytes(b"".join(piece.tobytes() for piece in pieces))
            return
        # A cluster can play a block twice, and the second try must not truncate the first one's file.
        draft = self.marks / f"{uuid.uuid4().hex}.draft"
        with draft.open("wb") as handle:
            handle.writelines(pieces)
        draft.replace(file)

    def _mark(self, block: Block) -> Path:
        return self.marks / chunks.chunk_name(block.index, len(EPISODE))


def _key(variable: Variable, block: Block) -> str:
    return f"{variable.name}/{chunks.chunk_name(block.index, len(variable.dims))}"
