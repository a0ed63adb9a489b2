"""Find the VMAS scenario that `env` names, and make environments of it."""

import copy
import importlib
import io
from collections.abc import Mapping
from contextlib import redirect_stderr
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from marl_stats.errors import MarlStatsError, require_extra, unknown
from marl_stats.naming import as_known
from marl_stats.registry import imported

PREFIX = "vmas:"
# The arguments of vmas.make_env that are no settings of a scenario.
_OURS = (
    *("scenario", "num_envs", "device", "seed", "wrapper", "wrapper_kwargs", "dict_spaces", "grad_enabled"),
    *("multidiscrete_actions", "clamp_actions", "terminated_truncated"),
)


@cache
def vmas_package() -> ModuleType:
    """The vmas package. It imports the old gym, which prints advice that our users cannot follow."""
    with redirect_stderr(io.StringIO()):
        return require_extra("vmas", "vmas")


def is_scenario(value: object) -> bool:
    """Whether a value is a VMAS scenario or a class of them. It does not import VMAS."""
    kind = value if isinstance(value, type) else type(value)
    return any((base.__module__, base.__name__) == ("vmas.simulator.scenario", "BaseScenario") for base in kind.__mro__)


def is_vmas(env: object) -> bool:
    """Whether `env` asks for a VMAS scenario."""
    return env.lower().startswith(PREFIX) if isinstance(env, str) else is_scenario(env)


@dataclass(frozen=True)
class Maker:
    """Makes environments of one scenario. `source` is one of VMAS's names, MODULE:CLASS, a class or an object."""

    source: Any
    settings: Mapping[str, Any] = field(default_factory=dict)
    continuous: bool = True
    folder: Path = field(default_factory=Path.cwd)

    @classmethod
    def of(cls, env: Any) -> "Maker":
        """The maker for what the user gave as `env`. Raises for an unknown scenario."""
        vmas = vmas_package()
        if not isinstance(env, str):
            return cls(env)
        name = env[len(PREFIX) :]
        if ":" in name:
            maker = cls(name)
            if not is_scenario(maker.scenario):
                raise MarlStatsError(f"`env` {env} is no VMAS scenario. Name a subclass of BaseScenario.")
            return maker
        packaged = sorted([*vmas.scenarios, *vmas.mpe_scenarios, *vmas.debug_scenarios])
        if as_known(name, packaged) not in packaged:
            raise MarlStatsError(f"{unknown('VMAS scenario', name, packaged)} Name your own as vmas:MODULE:CLASS.")
        return cls(as_known(name, packaged))

    def with_settings(self, settings: Mapping[str, Any], *, continuous: bool) -> "Maker":
        if taken := [key for key in settings if key in _OURS]:
            raise MarlStatsError(f"marl-stats sets VMAS's {taken[0]} itself. Drop it from `env_args`.")
        return replace(self, settings=settings, continuous=continuous)

    @property
    def is_packaged(self) -> bool:
        return isinstance(self.source, str) and ":" not in self.source

    @property
    def name(self) -> str:
        if isinstance(self.source, str):
            return PREFIX + self.source
        kind = self.source if isinstance(self.source, type) else type(self.source)
        return f"{PREFIX}{kind.__module__}:{kind.__name__}"

    @property
    def scenario(self) -> Any:
        """The scenario's class, or the user's object."""
        if not isinstance(self.source, str):
            return self.source
        return _packaged(self.source) if self.is_packaged else imported("`env`", self.source, self.folder)

    def __call__(self, worlds: int, seed: int) -> Any:
        vmas, scenario = vmas_package(), self.scenario
        return vmas.make_env(
            # A scenario holds its world, so each environment needs its own.
            scenario() if isinstance(scenario, type) else copy.deepcopy(scenario),
            num_envs=worlds,
            seed=seed,
            continuous_actions=self.continuous,
            clamp_actions=True,
            **copy.deepcopy(dict(self.settings)),
        )


@cache
def _packaged(name: str) -> type:
    return importlib.import_module("vmas.scenarios").load(f"{name}.py").Scenario
