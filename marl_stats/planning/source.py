"""A checkpoint that plays, with the run that it belongs to."""

from collections.abc import Iterable
from dataclasses import dataclass

from marl_stats.checkpoints.loading import Checkpoint
from marl_stats.checkpoints.runs import Run
from marl_stats.checkpoints.similarity import largest_matrices
from marl_stats.naming import FINAL
from marl_stats.store.manifest import StoredSource
from marl_stats.store.weight_samples import sample_of


@dataclass(frozen=True, eq=False)
class Source:
    """One run at one stage of its training."""

    run: Run
    stage: int | None
    checkpoint: Checkpoint

    @property
    def label(self) -> str:
        return self.run.name if self.stage is None else f"{self.run.name}@{self.stage}"

    @property
    def full_label(self) -> str:
        return f"{self.run.model}/{self.label}"

    def stored(self) -> StoredSource:
        checkpoint = self.checkpoint
        return StoredSource(
            model=self.run.model,
            run=self.run.name,
            checkpoint=FINAL if self.stage is None else str(self.stage),
            path=str(checkpoint.path.absolute()),
            model_folder=self.run.model_folder,
            format=checkpoint.format,
            sha256=checkpoint.sha256,
            weights=checkpoint.weights_digest,
            untrained=checkpoint.is_untrained,
            weight_samples=[sample_of(matrix) for matrix in largest_matrices(checkpoint)],
            format_fingerprint=checkpoint.fingerprint or None,
            files=checkpoint.file_digests,
            description=dict(checkpoint.reading) or None,
        )


def last_of_each_run(sources: Iterable[Source]) -> list[Source]:
    """Each run at the latest of its stages among these."""
    in_order = sorted(sources, key=lambda source: (source.stage is None, source.stage))
    return list({source.run.full_name: source for source in in_order}.values())
