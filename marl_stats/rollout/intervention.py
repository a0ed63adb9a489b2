"""What an intervention is: a change to what some agents see or do. It imports no numerical library."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from marl_stats.errors import MarlStatsError
from marl_stats.registry import Registry

if TYPE_CHECKING:
    from torch import Tensor

    from marl_stats.rollout.moment import Moment
    from marl_stats.worlds.interface import Seat, World


@dataclass(frozen=True)
class Stage:
    """The world that an intervention is to act in. `speakers` holds the seat behind each channel."""

    world: "World"
    speakers: Sequence[int]
    steps: int


class Intervention:
    """Subclass this to disturb agents in a way of your own, and name it as `intervene="MODULE:NAME=LEVEL,..."`.

    Override `observation`, `action` or both. Each is called at every step for every seat that is disturbed, with a
    tensor that has a row for each episode. It returns a new tensor of that shape.

    Parameters
    ----------
    level
        How strong it is. It lies in the class's `levels`, and its `null_level` is the one that changes nothing.

    Examples
    --------
    >>> import marl_stats
    >>> class Blink(marl_stats.Intervention):
    ...     def observation(self, seen, moment):
    ...         return seen * (moment.uniform("blink") >= self.level)
    >>> stores = marl_stats.collect(run=1, episodes=10, intervene={Blink: [0.5]})
    >>> marl_stats.robustness(stores).intervention[0]
    'Blink'
    """

    name: ClassVar[str]
    # What a level is, and what the intervention does, for the manual.
    level_is: ClassVar[str] = "a level"
    does: ClassVar[str] = ""
    levels: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    has_whole_levels: ClassVar[bool] = False
    null_level: ClassVar[float | None] = 0
    needs_gradients: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    def __init__(self, level: Any) -> None:
        self.level = level

    def observation(self, seen: "Tensor", moment: "Moment") -> "Tensor":
        """What the policy is shown."""
        return seen

    def action(self, action: "Tensor", moment: "Moment") -> "Tensor":
        """What the world is given, laid out as the seat's `control_names`."""
        return action

    def misfit(self, seat: "Seat", stage: Stage) -> str | None:
        """Why it cannot apply to a seat, in words that follow the seat's name."""
        return None

    def harmless_level(self, stage: Stage) -> float | None:
        """The level from which a robustness curve starts, if the levels have an order."""
        return self.null_level

    def in_seats(self, stage: Stage, named: Sequence[int]) -> dict[int, "Intervention"]:
        """What acts in each seat, given those that the user means. Raises if it applies to none of them."""
        seats = stage.world.seats
        misfits = {seat: self.misfit(seats[seat], stage) for seat in named}
        if all(misfits.values()):
            raise MarlStatsError(f"{self.name} does not apply here: {seats[named[0]].name} {misfits[named[0]]}.")
        return {seat: self for seat, misfit in misfits.items() if not misfit}


def is_built_in(kind: type[Intervention]) -> bool:
    """Whether a kind is one of ours, and not a user's."""
    return kind.__module__.startswith("marl_stats.rollout.")


def is_intervention(value: Any) -> bool:
    """Whether a value is a kind of intervention."""
    return isinstance(value, type) and issubclass(value, Intervention) and value is not Intervention


INTERVENTIONS: Registry[type[Intervention]] = Registry(
    "intervention", "marl_stats.rollout.interventions", is_intervention
)
