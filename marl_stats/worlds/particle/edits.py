"""The small edits that the built-in scenarios take as settings: bodies, damping and mpe2's curricula."""

from dataclasses import dataclass
from typing import Any, ClassVar

from marl_stats.errors import MarlStatsError
from marl_stats.worlds.particle.scenario import DAMPING, Scenario
from marl_stats.worlds.particle.settings import edit

# The endings of the settings that mpe2 has no arguments for, and that are made by editing its bodies.
BODY_EDITS = ("_radius", "_accel", "_max_speed", "damping")


def radius_edit(usual: float) -> Any:
    """The radius of a kind of body."""
    return edit(usual, float, low=0.001, high=2)


def motion_edit(usual: float | None) -> Any:
    """An acceleration or a top speed. None stands for the simulator's usual force, or for no limit."""
    return edit(usual, float, low=0.001, high=100)


@dataclass(frozen=True)
class MovingAgents(Scenario):
    """A scenario whose damping and whose agents' bodies are settings."""

    damping: float = edit(DAMPING, float, high=1)
    agent_radius: float = radius_edit(0.05)
    agent_accel: float | None = motion_edit(None)
    agent_max_speed: float | None = motion_edit(None)

    @property
    def agent_body(self) -> dict[str, Any]:
        """The traits of every agent that is no adversary."""
        return {"radius": self.agent_radius, "acceleration": self.agent_accel, "max_speed": self.agent_max_speed}


@dataclass(frozen=True)
class TwoSides(MovingAgents):
    """A scenario whose adversaries have bodies of their own."""

    adversary_radius: float = radius_edit(0.05)
    adversary_accel: float | None = motion_edit(None)
    adversary_max_speed: float | None = motion_edit(None)

    @property
    def adversary_body(self) -> dict[str, Any]:
        """The side and the traits of every adversary."""
        motion = {"acceleration": self.adversary_accel, "max_speed": self.adversary_max_speed}
        return {"side": "adversary", "radius": self.adversary_radius, **motion}


@dataclass(frozen=True)
class Curriculum(Scenario):
    """A scenario that mpe2 can make easier for training. The curriculum stays at its first stage, as in mpe2 1.2."""

    curriculum: bool = edit(False, bool)
    terminate_on_success: bool = edit(False, bool)

    mpe2_module: ClassVar[str]

    def __post_init__(self) -> None:
        if self.terminate_on_success:
            raise MarlStatsError(
                "The built-in simulator never ends an episode early, so it cannot play terminate_on_success. "
                f"Add `env='mpe2.{self.mpe2_module}:parallel_env'`, which can."
            )
