"""How a format is declared: what it is given, and what it gives back."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from marl_stats import defaults
from marl_stats.checkpoints.containers.reading import contents_of
from marl_stats.checkpoints.networks import Layers
from marl_stats.checkpoints.runs import Run
from marl_stats.checkpoints.weights import Malformed
from marl_stats.policies.policy import Policy
from marl_stats.registry import Registry

# In place of a trainer's usual rule set, where there is no telling.
ANY_RULES = ""
# The reason for a rule set that the user has said a checkpoint was trained under.
STATED = "said of the checkpoint"


class CheckpointPath:
    """A checkpoint's file or folder. What a format reads through it is read once, and goes into the SHA-256."""

    def __init__(self, path: Path, parts: Mapping[str, Path]) -> None:
        self.path, self.parts = path, parts
        self.opened: dict[Path, bytes] = {}
        # For a file that keeps its numbers in others: those. They count for as long as it is in `opened`.
        self._siblings: dict[Path, dict[Path, bytes]] = {}
        own_files = parts.values() if path.is_dir() else [path]
        for file in own_files:
            self.read_bytes(file)

    def __fspath__(self) -> str:
        return str(self.path)

    def read_bytes(self, file: Path) -> bytes:
        # Read once, so that the hash is of what was loaded even while a trainer is saving.
        if file not in self.opened:
            if file.stat().st_size > defaults.MOST_CHECKPOINT_BYTES:
                raise Malformed(
                    f"is over the limit of {defaults.MOST_CHECKPOINT_BYTES // 2**30} GiB for a checkpoint", file
                )
            self.opened[file] = file.read_bytes()
        return self.opened[file]

    def read(self, file: Path) -> Any:
        """What a file holds, as tensors, plain containers, modules and inert records."""
        try:
            return contents_of(self.read_bytes(file), partial(self._read_beside, file), file.name)
        except Malformed as error:
            error.file = error.file or file
            raise

    def _read_beside(self, file: Path, name: str) -> bytes:
        siblings, other = self._siblings.setdefault(file, {}), file.with_name(name)
        if other not in siblings:
            if not other.is_file():
                raise FileNotFoundError(other)
            siblings[other] = self.read_bytes(other)
        return siblings[other]

    @property
    def contents(self) -> Any:
        """What the file holds; for a folder, what each of its parts does. None if it is in no container of ours."""
        return self.loaded[0]

    @cached_property
    def loaded(self) -> tuple[Any, Malformed | None]:
        """The contents, or else the reason that there are none."""
        try:
            if self.path.is_dir():
                return {key: self.read(file) for key, file in self.parts.items()}, None
            return self.read(self.path), None
        except Malformed as error:
            return None, error

    @property
    def file_digests(self) -> dict[str, str]:
        """The SHA-256 of each file that was read, by its absolute path."""
        files = self.opened | {
            other: data for file in self.opened for other, data in self._siblings.get(file, {}).items()
        }
        return {str(file.absolute()): hashlib.sha256(data).hexdigest() for file, data in files.items()}

    @property
    def sha256(self) -> str:
        digests = list(self.file_digests.values())
        is_one_file = len(digests) == 1 and self.path in self.opened
        return digests[0] if is_one_file else hashlib.sha256("".join(digests).encode()).hexdigest()


@dataclass(frozen=True)
class Actor:
    """One seat's network: its tensors as they were saved, and its layers in order.

    A policy that is more than a chain of layers, such as a planner, is given ready-made in their place.
    """

    weights: Mapping[str, Any]
    network: Layers | Policy
    # Whether its outputs are logits. Otherwise they are a continuous action.
    discrete: bool = False
    # How its logits become an action, where that is not the user's to choose.
    fixed_mode: str | None = None
    # The sizes of several choices that it makes at once, whose logits lie end to end: (5, 10).
    parts: tuple[int, ...] = ()
    # What follows the observation in its input: "last_action", "id" or both, in order. Each is one-hot.
    append: tuple[str, ...] = ()
    # Whether it takes observations padded with zeros to the widest seat's, and gives outputs for the widest.
    pads: bool = False
    # Whether a padded choice that its seat lacks becomes the first. Otherwise it is never made.
    spills: bool = False
    # The seats that it is for, as its file or key calls them: adversary_0, adversary or 0.
    label: str = ""
    # Its layers in words, for messages.
    shown: str = ""
    # The function that its file says it ends in, such as "softmax".
    ends_in: str = ""
    # The slope that its library means by leaky_relu, where that is not torch's.
    leaky_slope: float | None = None


@dataclass(frozen=True)
class Description:
    """What a format says of a checkpoint: its actors in seat order, and what is known of their world."""

    actors: Sequence[Actor]
    # None for a single agent, which has an environment and no rule set.
    usual_rules: str | None
    untrained: bool = False
    # Whether there is an actor for each seat, in order. Otherwise they are seated by their labels and sizes.
    whole_team: bool = True
    # The agents' names, where the file has them and their order may differ from the world's.
    names: tuple[str, ...] | None = None
    # Whether the trainer may have padded observations with zeros to the widest.
    may_pad: bool = False
    # Who plays the prey where the trainer has no policy for it.
    stand_in: Policy | None = None
    stand_in_does: str = "plays at random"
    # A sentence on who held the seats that it has no actor for, and how to seat them again.
    vacancy: str = ""
    usual_actions: str = "greedy"
    # Whether outputs in [-1, 1] are to be stretched to the environment's bounds.
    scales_actions: bool = False
    environment: str | None = None
    # What the file itself records of its world.
    scenario: str | None = None
    rules: str | None = None
    rules_reason: str = "recorded in the checkpoint"
    steps: int | None = None
    env_args: Mapping[str, Any] = field(default_factory=dict)
    # What the user is told was assumed, each under the option or the key of `policy_args` that would settle it.
    assumptions: Mapping[str, str] = field(default_factory=dict)
    # The trainer's settings that decide how these weights are run, such as the activation. They go into the plan.
    configured: Mapping[str, str] = field(default_factory=dict)
    # The configuration that fixes its scenario and every count, to be named where the weights do not fit those.
    world_from: Path | None = None
    # One line on how to get the number in the trainer's own logs, where that is not our mean return.
    own_logs: str = ""
    # Names a correction to how these weights are played, so that stores from before it are kept apart.
    revision: str = ""


@dataclass(frozen=True, eq=False)
class Format:
    """One trainer's way of saving checkpoints."""

    name: str
    # Answers "is this mine?".
    recognises: Callable[[CheckpointPath], bool]
    # Takes the path, and each of `settings` as a keyword. It raises `Malformed` for what it cannot play.
    read: Callable[..., Description]
    # What the files do not say, with the defaults. A tuple lists the choices, the default first.
    settings: Mapping[str, Any] = field(default_factory=dict)
    # Given any folder: the files in it that make one checkpoint, each under a key.
    parts: Callable[[Path], Mapping[str, Path]] = lambda folder: {}
    # Given any folder: the runs whose own folder it is, where the trainer's layout or configuration names them.
    runs: Callable[[Path], Sequence[Run]] = lambda folder: ()
    # Whether it is for one agent in an environment. It then claims nothing that is to play in a particle world.
    single_agent: bool = False


FORMATS: Registry[Format] = Registry(
    "format", "marl_stats.checkpoints.formats", lambda value: isinstance(value, Format)
)


def parts_in(folder: Path, formats: Sequence[Format]) -> Mapping[str, Path]:
    """The files that make a folder a checkpoint of one of these formats, if there are any."""
    return next(filter(None, (one.parts(folder) for one in formats)), {})
