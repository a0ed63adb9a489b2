"""Write the chunks of one block."""

import json
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from marl_stats.errors import MarlStatsError
from marl_stats.naming import is_remote
from marl_stats.store import chunks
from marl_stats.store.blueprint import Block, Blueprint
from marl_stats.store.disk import flush_soon
from marl_stats.store.images import ImageStream, image_chunks
from marl_stats.store.reuse import Earlier, Piece
from marl_stats.store.schema import EPISODE, Variable

# Each variable, with one leading axis of rows in place of lineup and episode.
Recorded = Mapping[str, np.ndarray]
# Gives the variables of a rectangle of episodes, and hands their images to the stream.
Recorder = Callable[[Block, ImageStream], Recorded]


@dataclass(frozen=True)
class BlockWriter:
    """Writes blocks into a staged store, and marks them as done. It is small enough to send to every worker."""

    data: Path
    marks: Path
    chunk_shapes: Mapping[Variable, tuple[int, ...]]
    image_shapes: Mapping[str, tuple[int, ...]]
    steps: int
    encodings: Mapping[str, chunks.Encoding]
    earlier: Earlier | None = None

    @classmethod
    def of(cls, blueprint: Blueprint, data: Path, marks: Path) -> "BlockWriter":
        shapes = {variable: blueprint.chunk_shape(variable) for variable in blueprint.layout.variables}
        return cls(
            data.absolute(),
            marks.absolute(),
            {variable: shape for variable, shape in shapes.items() if not variable.is_image},
            {variable.name: shape for variable, shape in shapes.items() if variable.is_image},
            len(blueprint.layout.coordinates["step"]),
            {variable.name: blueprint.encoding(variable) for variable in shapes},
        )

    def unplayed(self, block: Block) -> int:
        """How many of a block's episodes the earlier store lacks."""
        return block.size - (self.earlier.part_of(block).size if self.earlier else 0)

    def write(self, block: Block, record: Recorder) -> None:
        """Write every variable, and only then mark the block as done. The mark lists its chunks' checksums.

        `record` is asked for the episodes that the earlier store lacks, or has lost to damage.
        """
        self._require_reachable()
        parts, kept, checksums = [block], dict[Variable, list[Piece]](), dict[str, int]()
        if self.earlier and (shared := self.earlier.part_of(block)).size:
            with suppress(MarlStatsError):
                kept, checksums = self._taken_over(self.earlier, shared)
                parts = block.without(shared)
        recorded = []
        for part in parts:
            images = ImageStream(part, self.image_shapes, self.steps, self._put)
            recorded.append((part, record(part, images)))
            self._require_reachable()
            checksums |= images.finish()
        for variable in self.chunk_shapes:
            chunk, key = self._chunk(variable, block, recorded, kept.get(variable, [])), _key(variable, block)
            checksums[key] = self._put(key, self.encodings[variable.name].pieces(chunk))
        self._save(self._mark(block), [memoryview(json.dumps(checksums).encode())])

    def _taken_over(self, earlier: Earlier, part: Block) -> tuple[dict[Variable, list[Piece]], dict[str, int]]:
        """Read a rectangle of the earlier store, and copy its images. Returns the pieces and the images' checksums."""
        pieces = {one: list(earlier.pieces(one, part, shape[2:])) for one, shape in self.chunk_shapes.items()}
        keys = [key for name, shape in self.image_shapes.items() for key in image_chunks(name, part, shape, self.steps)]
        return pieces, {key: self._put(key, earlier.image_chunk(key)) for key in keys}

    def _chunk(
        self, variable: Variable, block: Block, recorded: Sequence[tuple[Block, Recorded]], kept: Sequence[Piece]
    ) -> np.ndarray:
        shape, pieces = self.chunk_shapes[variable], list(kept)
        for part, variables in recorded:
            rows = variables[variable.name]
            if rows.shape != (part.size, *shape[2:]) or rows.dtype != variable.dtype:
                raise ValueError(f"{variable.name} was recorded as {rows.dtype}{rows.shape}, against its schema")
            values = rows.reshape(len(part.lineups), len(part.episodes), *shape[2:])
            if values.shape == shape:
                return values
            pieces += [(lineup, part.episodes, own) for lineup, own in zip(part.lineups, values, strict=True)]
        chunk = self.encodings[variable.name].filled(shape, variable.fill_value, variable.dtype)
        for lineup, episodes, values in pieces:
            first = episodes.start - block.episodes.start
            chunk[lineup - block.lineups[0], first : first + len(episodes)] = values
        return chunk

    def _require_reachable(self) -> None:
        if not self.is_reachable():
            raise MarlStatsError(f"{self.marks.parent} is gone, or now belongs to another plan. Run the command again.")

    def marked_checksums(self, block: Block) -> dict[str, int]:
        """The checksums of a block's chunks, by key. There are none until the block is done."""
        try:
            return json.loads(self._mark(block).read_bytes())
        except (FileNotFoundError, ValueError):
            return {}

    def is_written(self, block: Block) -> bool:
        """Whether a block is marked and its chunks are the marked ones. A mark can outlive them in a power cut."""
        marked = self.marked_checksums(block)
        keys = [_key(variable, block) for variable in self.chunk_shapes]
        for name, shape in self.image_shapes.items():
            keys += image_chunks(name, block, shape, self.steps)
        return all(key in marked and self._holds(key, marked[key]) for key in keys)

    def _holds(self, key: str, checksum: int) -> bool:
        file = self.data / key
        chunk = file.read_bytes() if file.exists() else b""
        return chunks.is_sound(chunk) and chunks.checksum_of(chunk) == checksum

    def is_reachable(self) -> bool:
        """Whether this process sees the staged store of this very plan. A cluster's worker can outlive its run."""
        return (self.marks / "open").exists()

    def _put(self, key: str, chunk: bytes | Iterable[memoryview]) -> int:
        """Write a chunk, and return its checksum."""
        return chunks.checksum_of(
            self._save(self.data / key, [memoryview(chunk)] if isinstance(chunk, bytes) else chunk)
        )

    def _save(self, file: Path, pieces: Iterable[memoryview]) -> memoryview:
        """Write a file whole or not at all, and return the end of what was written."""
        if is_remote(file):
            whole = b"".join(piece.tobytes() for piece in pieces)
            file.write_bytes(whole)
            return memoryview(whole)
        # A cluster can play a block twice, and the second try must not truncate the first one's file.
        draft = self.marks / f"{uuid.uuid4().hex}.draft"
        with draft.open("wb") as handle:
            for piece in pieces:
                handle.write(piece)
        draft.replace(file)
        flush_soon(file)
        return piece

    def _mark(self, block: Block) -> Path:
        return self.marks / chunks.chunk_name(block.index, len(EPISODE))


def _key(variable: Variable, block: Block) -> str:
    return f"{variable.name}/{chunks.chunk_name(block.index, len(variable.dims))}"
