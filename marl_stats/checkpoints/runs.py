"""A run, and the files of its checkpoints, as they lie on disk."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from marl_stats.naming import PACKAGED

EXAMPLES = Path(__file__).parent.parent / "examples"
ONLY_RUN = "run1"


@dataclass(frozen=True)
class CheckpointFiles:
    """One checkpoint: a file, or a folder with the files in it that belong together, each under a key."""

    path: Path
    parts: Mapping[str, Path] = field(default_factory=dict)

    @property
    def files(self) -> list[Path]:
        return list(self.parts.values()) or [self.path]

    @property
    def identity(self) -> frozenset[Path]:
        """The same whatever path or link led to the files."""
        return frozenset(file.resolve() for file in self.files)


@dataclass(frozen=True)
class Run:
    """One training of a model."""

    name: str
    model: str
    # Tells apart models that share a name. It is empty where the user has named the model.
    model_folder: str
    # The checkpoint of each stage of training, by its number; None is the final one.
    files: Mapping[int | None, CheckpointFiles]
    # The stage to play when none is asked for.
    stage: int | None = None
    # What its folders call the scenario.
    scenario: str | None = None
    # The stage that stands for the final one, where the trainer saved none.
    latest: int | None = None
    # Files and folders beside it that may hold weights and do not play, by the reason.
    passed_over: Mapping[str, list[Path]] = field(default_factory=dict)
    # Whether it lies as a trainer of ours lays out its runs, so that its folder's place says what it is.
    is_laid_out: bool = True
    # Its trainer's settings, but for the seed. Those that differ go into the names of models that would share one.
    settings: Mapping[str, str] = field(default_factory=dict)

    @property
    def full_name(self) -> tuple[str | None, str, str]:
        """Every scenario can have its own maddpg/run1."""
        return self.scenario, self.model, self.name

    @property
    def home(self) -> Path:
        """The folder of its model's runs. With settings, `model_folder` goes on to a digest of those."""
        return Path(self.model_folder).parent if self.settings else Path(self.model_folder)

    @property
    def incremental_stages(self) -> list[int]:
        return sorted(stage for stage in self.files if stage is not None)

    @property
    def identity(self) -> frozenset[Path]:
        """The same for one run at any stage, whatever path or link led to it."""
        return self.files[None if None in self.files else self.incremental_stages[-1]].identity


def with_a_final_stage(run: Run) -> Run:
    """Where no final checkpoint was saved, the last stage that has the usual number of files stands for it."""
    if None in run.files:
        return run
    counts = Counter(len(own.files) for own in run.files.values())
    usual = max(counts, key=lambda count: (counts[count], count))
    latest = max(stage for stage in run.incremental_stages if len(run.files[stage].files) >= usual)
    return replace(run, files={**run.files, None: run.files[latest]}, latest=latest)


def folder_identity(model_folder: Path) -> str:
    """A model's folder in one spelling."""
    resolved = model_folder.resolve()
    return PACKAGED if resolved.is_relative_to(EXAMPLES.resolve()) else str(resolved)


def vmas_scenario(name: str) -> str:
    """With a prefix, since VMAS's simple_spread is not the particle scenario, and must not get its metrics.

    >>> vmas_scenario("balance"), vmas_scenario("vmas_balance")
    ('vmas_balance', 'vmas_balance')
    """
    return f"vmas_{name.removeprefix('vmas_')}"
