"""What the entries of an action mean under a rule set."""

from dataclasses import dataclass, field

from marl_stats.worlds.interface import ActionSpace
from marl_stats.worlds.particle.features import symbol_names
from marl_stats.worlds.particle.rules import Rules
from marl_stats.worlds.particle.state import Agent

MOVES = 5
DEFAULT_ACCELERATION = 5.0


@dataclass(frozen=True)
class Controls:
    """A seat's action: the move part, then the symbol part."""

    moves: tuple[str, ...]
    symbols: int
    # Discrete and continuous policies can share a seat where their entries mean the same.
    discrete: bool = field(compare=False)

    @property
    def action_space(self) -> ActionSpace:
        if self.discrete:
            parts = tuple(size for size in (len(self.moves), self.symbols) if size)
            return ActionSpace(len(self.names), discrete=True, parts=parts)
        low = tuple(-1.0 if name.startswith("force") else 0.0 for name in self.names)
        return ActionSpace(len(low), discrete=False, low=low, high=(1.0,) * len(low))

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.moves, *symbol_names("say", self.symbols))


def accepted_controls(agent: Agent, symbols: int, rules: Rules, *, discrete: bool) -> dict[int, Controls]:
    """The widths of policy output that this agent's simulator takes, and what each of them means."""
    symbols = symbols if agent.speaks else 0
    if not agent.movable:
        return {symbols: Controls((), symbols, discrete)}
    sign = rules.discrete_sign if discrete else rules.continuous_sign
    first, second = "+-" if sign > 0 else "-+"
    moves = ("stay", f"move_{first}x", f"move_{second}x", f"move_{first}y", f"move_{second}y")
    five = Controls(moves, symbols, discrete)
    if discrete and symbols and rules.pettingzoo_actions:
        return {MOVES * symbols: five}
    if not discrete and rules.takes_force_pair:
        return {2 + symbols: Controls(("force_x", "force_y"), symbols, discrete), MOVES + symbols: five}
    return {MOVES + symbols: five}


def strength(agent: Agent, rules: Rules) -> float:
    """The force of a whole move."""
    if agent.acceleration is None:
        return DEFAULT_ACCELERATION
    return agent.acceleration**rules.acceleration_power
