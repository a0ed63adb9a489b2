"""Compare how a port and its original start, which stepping both from the same states cannot show."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from marl_stats.rollout.porting.original import Reading
from marl_stats.rollout.porting.steps import FIELDS, Difference, stacked
from marl_stats.worlds.draws import Draws
from marl_stats.worlds.particle.simulator import Simulator
from marl_stats.worlds.particle.state import Agent, Landmark

STARTS = 1000
# For each number, a sound port fails either test about once in 100 million checks, or less often.
_LEAST_P = 1e-8
_MOST_OUTSIDE = 32
_DECIMALS = 6


def start_difference(simulator: Simulator, readings: Sequence[Reading], seed: int) -> Difference | None:
    """The first number of the start whose distribution or range clearly differs."""
    scenario = simulator.scenario
    state = simulator.start(Draws(seed, range(len(readings))))
    bodies: dict[str, Sequence[Agent | Landmark]] = {
        "landmark_position": scenario.landmarks,
        "obstacle_position": scenario.obstacles,
        **dict.fromkeys(("position", "velocity", "assigned_goal"), scenario.agents),
    }
    for name in readings[0]:
        if name == "goal" or (name == "key" and not scenario.has_key):
            continue
        port = (getattr(state, name) if name in FIELDS else state.extra[name]).double().numpy().round(_DECIMALS)
        original = stacked([reading[name] for reading in readings]).double().numpy().round(_DECIMALS)
        for index in np.ndindex(port.shape[:-1]):
            if _differ(port[index], original[index]):
                label = f"{name}{list(index) or ''}"
                if name in bodies:
                    axis = f" along {'xy'[index[1]]}" if index[1:] else ""
                    label = f"the {name.rpartition('_')[2]} of {bodies[name][index[0]].name}{axis}"
                message = (
                    f"Over {len(readings):,} starts, {label} is {_spread(port[index])} in the port, and "
                    f"{_spread(original[index])} in the original."
                )
                return Difference("start", message)
    return None


def _differ(first: np.ndarray, second: np.ndarray) -> bool:
    # A range that is a tenth too narrow hardly shows in the Kolmogorov-Smirnov test, but it does at its ends.
    outside = max(
        np.count_nonzero((one < other.min()) | (one > other.max())) for one, other in ((first, second), (second, first))
    )
    return bool(outside > _MOST_OUTSIDE or stats.ks_2samp(first, second, method="asymp").pvalue < _LEAST_P)


def _spread(values: np.ndarray) -> str:
    return f"from {values.min():.3g} to {values.max():.3g} (mean {values.mean():.2f}, deviation {values.std():.2f})"
