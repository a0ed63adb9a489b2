"""What a store says of itself. Only this module knows how that is laid out in the store's attributes."""

import json
import platform
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache
from importlib.metadata import version
from typing import Any

from marl_stats.errors import MarlStatsError
from marl_stats.naming import FINAL, listed

# Only stores of disturbed or pinned episodes need the newest, since a reader of the first would pool them with others.
ORDINARY_FORMAT, FORMAT_VERSION = 1, 2
VERSION_ATTRIBUTE = "marl_stats_format"
# Two of the engines. The others, "builtin" and "pettingzoo", are the user's to choose.
EXTERNAL, IMPORTED = "outside", "imported"
# The format of a source that is a Python object.
CALLABLE = "callable"
UNTRAINED = "untrained"
GIVEN_RULES = "given by --rules"
# In a source's description: the rule set from which its actions are translated.
TRANSLATED_FROM = "translated_from"

_PLAIN = ("scenario", "model", "rules", "engine", "action_mode", "steps", "seed", "mix_by", "rules_reason")
# These are JSON text, so that a dataset can also be saved as NetCDF.
_NESTED = ("env_args", "plan", "checkpoints", "similar_runs", "versions")
_OF_FORMAT_2 = ("intervention", "starts")
_COLLECTED_PLAN = (
    *("scenario", "model", "rules", "engine", "device", "environment_fingerprint", "env_args", "action_mode"),
    *("episodes", "steps", "seed", "lineups", "checkpoints", "seats", "mix_by", "variables", "sizes", "block"),
    "format_version",
)
_IMPORTED_PLAN = (*_PLAIN[:-1], "env_args", "lineups", "sizes", "block")
_LIBRARIES = ("marl-stats", "torch", "numpy", "zarr", "xarray", "dask")
_ENVIRONMENT_LIBRARIES = ("mpe2", "pettingzoo", "gymnasium", "ale-py", "mujoco", "vizdoom", "vmas")


class WorldKind(StrEnum):
    """Where a world comes from. Its `rules` are a rule set's name, MODULE:FACTORY, or KIND:NAME."""

    PARTICLE = "particle"
    FACTORY = "factory"
    GYMNASIUM = "gymnasium"
    VIZDOOM = "vizdoom"
    DREAM = "dream"

    @classmethod
    def of(cls, rules: str) -> "WorldKind":
        prefix, colon, _ = rules.partition(":")
        if not colon:
            return cls.PARTICLE
        return cls(prefix) if prefix in (cls.GYMNASIUM, cls.VIZDOOM, cls.DREAM) else cls.FACTORY

    def rules_for(self, name: str) -> str:
        return f"{self}:{name}"

    def name_in(self, rules: str) -> str:
        return rules.removeprefix(f"{self}:")


@dataclass(frozen=True)
class StoredSource:
    """A checkpoint that played in a store. `sha256` is the digest of its files, and `weights` that of its actors."""

    model: str
    run: str = ""
    checkpoint: str = FINAL
    path: str = ""
    model_folder: str = ""
    format: str = ""
    sha256: str = ""
    weights: str = ""
    untrained: bool = False
    weight_samples: Sequence[str] | None = None
    format_fingerprint: str | None = None  # Changes when the user's own format is edited.
    files: Mapping[str, str] | None = None  # The SHA-256 of each file that was read, by its path.
    description: Mapping[str, str] | None = None  # The user's words for how its networks are run.
    doubts: Sequence[str] | None = None  # What else the checks found, in words that follow its name.
    stand_ins: Mapping[str, str] | None = None  # What plays in the seats that its trainer did not train, by agent.

    @property
    def name(self) -> str:
        return f"{self.model}/{self.run}" + ("" if self.checkpoint == FINAL else f"@{self.checkpoint}")

    @property
    def all_doubts(self) -> list[str]:
        return [*([UNTRAINED] if self.untrained else []), *(self.doubts or ())]

    def in_plan(self) -> list[str]:
        named = [self.name, self.sha256]
        if self.description:
            return [*named, self.weights, ", ".join(f"{key}={value}" for key, value in self.description.items())]
        return [*named, self.weights] if self.format_fingerprint else named

    def as_json(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if value is not None}


@dataclass(frozen=True)
class SimilarRuns:
    """Two checkpoints, by the digests of their weights, that probably share a seed."""

    weights: Sequence[str]
    correlation: float


@dataclass(frozen=True)
class StoredIntervention:
    """What was done to a store's episodes. `target` is an agent, a side or a setting, and empty for all agents."""

    kind: str
    target: str
    level: Any
    # The agents that it acted on, and the level at which it would have changed nothing.
    agents: Sequence[str] = ()
    null_level: Any = None
    # The settings of the undisturbed episodes.
    usual_env_args: Mapping[str, Any] = field(default_factory=dict)
    fingerprint: str = ""  # Changes when the user's own intervention is edited.
    # Whether it was played only to measure the lead over random play.
    is_reference: bool = False

    @property
    def name(self) -> str:
        return f"{self.kind}:{self.target}" if self.target else self.kind


@dataclass(frozen=True)
class Manifest:
    """The world, the settings, the sources and the lineups of a store, and what the checks found."""

    scenario: str
    model: str
    rules: str
    action_mode: str
    steps: int
    seed: int
    env_args: Mapping[str, Any]
    sources: Sequence[StoredSource]
    sizes: Mapping[str, int]  # Of each dimension, as collected.
    engine: str = "builtin"
    rules_reason: str = ""
    device: str = "cpu"
    fingerprint: str = ""  # Changes when the user's own world is edited.
    lineups: Sequence[str] = ()
    # For each lineup and seat, an index into `sources`; None plays at random.
    seats: Sequence[Sequence[int | None]] = ()
    mix_by: str = "seat"
    variables: Sequence[str] = ()
    block: Sequence[int] = ()  # The lineups and episodes in one block.
    similar_runs: Sequence[SimilarRuns] = ()
    versions: Mapping[str, str] = field(default_factory=dict)
    intervention: StoredIntervention | None = None
    starts: Mapping[str, Sequence[float]] = field(default_factory=dict)  # The bodies that are pinned.

    @staticmethod
    def read(attributes: Mapping[Any, Any], owner: object = "The dataset") -> "Manifest":
        """The manifest in a store's or a dataset's attributes. `owner` names that store in errors."""
        if VERSION_ATTRIBUTE not in attributes:
            raise MarlStatsError(f"{owner} lacks marl-stats' attributes. Open it with marl_stats.open.")
        require_readable_format(attributes, owner)
        try:
            ours = {key: attributes[key] for key in (*_PLAIN, *_NESTED, *_OF_FORMAT_2) if key in attributes}
            return _parsed(**ours)
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise MarlStatsError(f"The attributes of {owner} are damaged ({error}). Restore the store.") from error

    @property
    def kind(self) -> WorldKind:
        return WorldKind.of(self.rules)

    @property
    def format_version(self) -> int:
        return FORMAT_VERSION if self.intervention or self.starts else ORDINARY_FORMAT

    @property
    def players(self) -> list[tuple[str, ...]]:
        """For each lineup, all that decides what plays in each of its seats."""
        sources = [json.dumps(source.in_plan()) for source in self.sources]
        return [tuple("" if index is None else sources[index] for index in row) for row in self.seats]

    @property
    def runs_users_code(self) -> bool:
        """Whether a user's own world, format, policy or intervention has a part in it."""
        own_sources = any(source.format_fingerprint or source.format == CALLABLE for source in self.sources)
        own_intervention = self.intervention and self.intervention.fingerprint
        return bool(self.engine != "builtin" or self.fingerprint or own_sources or own_intervention)

    @property
    def environment_versions(self) -> dict[str, str]:
        return {name: version for name, version in self.versions.items() if name in _ENVIRONMENT_LIBRARIES}

    @property
    def start_in_words(self) -> str:
        return " ".join(f"{body}={x:.12g},{y:.12g}" for body, (x, y) in self.starts.items())

    @property
    def _departures(self) -> dict[str, Any]:
        """What sets its episodes apart from ordinary ones."""
        if self.format_version == ORDINARY_FORMAT:
            return {}
        return {"intervention": self.intervention and vars(self.intervention), "starts": self.starts}

    @property
    def plan(self) -> dict[str, Any]:
        """All that decides the data, as JSON values. Stores with equal plans hold the same episodes."""
        values = vars(self) | {"environment_fingerprint": self.fingerprint, "episodes": self.sizes["episode"]}
        values["format_version"] = self.format_version
        values["checkpoints"] = [source.in_plan() for source in self.sources]
        keys: Sequence[str] = _IMPORTED_PLAN if self.engine == IMPORTED else _COLLECTED_PLAN
        if self.engine == IMPORTED and self.fingerprint:
            keys = (*keys, "environment_fingerprint")
        return json.loads(json.dumps({key: values[key] for key in keys} | self._departures))

    def attributes(self) -> dict[str, Any]:
        sources, similar = [one.as_json() for one in self.sources], [vars(pair) for pair in self.similar_runs]
        ordinary = zip(_NESTED, (self.env_args, self.plan, sources, similar, self.versions), strict=True)
        nested = [*ordinary, *self._departures.items()]
        plain = {key: getattr(self, key) for key in _PLAIN}
        return {VERSION_ATTRIBUTE: self.format_version} | plain | {key: json.dumps(value) for key, value in nested}


def plan_differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> str:
    """How a stored plan differs from the wanted one, in words. It is empty where they are the same."""

    def described(key: str, value: Any) -> str:
        if key == "checkpoints":
            return f"other checkpoints: {changed_checkpoints(stored.get(key, []), value) or 'in another order'}"
        if key == "environment_fingerprint":
            return "the environment differs, or the store does not record all that defines it"
        return f"other {key}" if isinstance(value, list | dict) else f"{key} {stored.get(key)}, not {value}"

    return listed([described(key, value) for key, value in wanted.items() if stored.get(key) != value], most=3)


def changed_checkpoints(stored: Sequence[list[str]], wanted: Sequence[list[str]], *, new: bool = True) -> str:
    """How the checkpoints of two plans differ, in words. Without `new`, those that were added go unsaid."""
    before, now = ({name: digests for name, *digests in sources} for sources in (stored, wanted))
    changes = [f"{name} has changed" for name in now if before.get(name, now[name]) != now[name]]
    changes += [f"{name} is new" for name in now if new and name not in before]
    changes += [f"{name} is gone" for name in before if name not in now]
    return listed(changes, most=3)


def require_readable_format(attributes: Mapping[Any, Any], owner: object) -> None:
    """Refuse a store of a format that this version does not know."""
    if attributes.get(VERSION_ATTRIBUTE, ORDINARY_FORMAT) not in range(1, FORMAT_VERSION + 1):
        raise MarlStatsError(
            f"{owner} is in format version {attributes[VERSION_ATTRIBUTE]}, and this marl-stats reads up to "
            f"version {FORMAT_VERSION}. Upgrade marl-stats."
        )


# A plan lists up to 50,000 lineups, and an analysis asks for the manifest many times.
@lru_cache(maxsize=256)
def _parsed(**attributes: Any) -> Manifest:
    intervention, starts = (json.loads(attributes.pop(key, "null")) for key in _OF_FORMAT_2)
    env_args, plan, sources, similar, versions = (json.loads(attributes.pop(key, "{}")) for key in _NESTED)
    if not isinstance(plan["sizes"].get("episode"), int):
        raise ValueError("the plan has no number of episodes")
    return Manifest(
        **attributes,
        **{key: plan[key] for key in ("sizes", "device", "lineups", "seats", "variables", "block") if key in plan},
        env_args=env_args,
        fingerprint=plan.get("environment_fingerprint", ""),
        sources=[StoredSource(**entry) for entry in sources],
        similar_runs=[SimilarRuns(**pair) for pair in similar],
        versions=versions,
        intervention=intervention and StoredIntervention(**intervention),
        starts=starts or {},
    )


def library_versions(*, environments: bool = False) -> dict[str, str]:
    """The versions that shape a store; with `environments`, also of those that this process has imported."""
    used = [name for name in _ENVIRONMENT_LIBRARIES if environments and name.replace("-", "_") in sys.modules]
    return {"python": platform.python_version()} | {name: version(name) for name in (*_LIBRARIES, *used)}
