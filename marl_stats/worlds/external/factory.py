"""Make copies of the environment that `env` names, and recognise its interface."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from marl_stats.errors import MarlStatsError
from marl_stats.registry import imported
from marl_stats.worlds.external import pettingzoo
from marl_stats.worlds.external.adapter import Adapter
from marl_stats.worlds.external.gymnasium import Gymnasium
from marl_stats.worlds.external.list_interface import ListInterface
from marl_stats.worlds.external.old_gym import OldGym, is_old_gym
from marl_stats.worlds.external.vmas.maker import is_scenario


@dataclass(frozen=True)
class Factory:
    """Makes copies of an environment. `source` is a callable, or MODULE:FACTORY for a worker to import."""

    source: str | Callable[..., Any]
    arguments: Mapping[str, Any]
    folder: Path = field(default_factory=Path.cwd)
    label: str = ""

    @classmethod
    def of(cls, source: str | Callable[..., Any], arguments: Mapping[str, Any]) -> "Factory":
        """The factory for a source. A partial's keywords join the arguments, so that they are recorded too."""
        if isinstance(source, partial) and not source.args:
            return cls.of(source.func, source.keywords | dict(arguments))
        return cls(source, arguments)

    @property
    def name(self) -> str:
        source = self.label or self.source
        return source if isinstance(source, str) else f"{source.__module__}:{getattr(source, '__name__', 'factory')}"

    @property
    def function(self) -> Callable[..., Any]:
        return imported("`env`", self.source, self.folder) if isinstance(self.source, str) else self.source

    @property
    def _parameters(self) -> Mapping[str, inspect.Parameter]:
        try:
            return inspect.signature(self.function).parameters
        except (TypeError, ValueError):
            return {}

    def offering(self, **arguments: Any) -> "Factory":
        """This factory with further arguments, as far as its function names them and the user has not given them."""
        offered = {key: value for key, value in arguments.items() if key in self._parameters and value is not None}
        return replace(self, arguments=offered | dict(self.arguments))

    def lacks(self, name: str) -> bool:
        """Whether its function needs this argument, and has not been given it."""
        parameter = self._parameters.get(name)
        return parameter is not None and parameter.default is parameter.empty and name not in self.arguments

    def __call__(self) -> Adapter:
        env = self.function(**self.arguments)
        if isinstance(env, Adapter):
            return env
        if is_scenario(env):
            raise MarlStatsError(f"`env` {self.name} is a VMAS scenario. Put vmas: before its name.")
        if hasattr(env, "possible_agents"):
            return pettingzoo.adapted(env)
        if isinstance(getattr(env, "action_space", None), list | tuple):
            return ListInterface(env)
        if is_old_gym(env):
            return OldGym(env)
        if hasattr(env, "action_space") and hasattr(env, "spec"):
            return Gymnasium(env)
        raise MarlStatsError(
            f"`env` {self.name} gave a {type(env).__name__}, which is neither a PettingZoo environment nor a "
            "Gymnasium one, nor one with the list interface of make_env. Name the function that makes the environment."
        )
