"""Which of a world's variables are stored, and which of them uncompressed."""

from collections.abc import Sequence

import numpy as np

from marl_stats.errors import unknown
from marl_stats.store.schema import BENCHMARK_DATA, CONTACTS, Layout, Variable

# These cost next to nothing, and say how far to read the rest.
_ALWAYS = ("valid",)
# Without these, metrics would be worked out from the positions as if no other body moved.
_WITH_POSITIONS = ("goal_distance", *CONTACTS)


def recorded_variables(offered: Layout, names: Sequence[str]) -> list[Variable]:
    """The named variables, and the small ones that have no steps."""
    every = [variable.name for variable in offered.variables]
    groups = {"all": every, "benchmark": [name for name in every if name in BENCHMARK_DATA or name.startswith("info_")]}
    wanted = set(_ALWAYS)
    for name in map(str.strip, ",".join(names or ["all"]).split(",")):
        if name.lower() not in (*groups, *every) and name not in every:
            raise unknown("variable for `record`", name, [*groups, *every])
        wanted.update(groups.get(name.lower(), [name, name.lower()]))
    if "position" in wanted:
        wanted.update(_WITH_POSITIONS)
    return [one for one in offered.variables if one.name in wanted or one.is_image or "step" not in one.dims]


def dense_variables(offered: Layout) -> frozenset[str]:
    """Those full of measured floats. Compressing them saves a quarter of the space and costs a third of the time."""
    names = {"reward", "benchmark_reward", "min_dists"}
    if np.all(offered.coordinates["movable"]):
        names |= {"position", "velocity"}
    if np.mean(np.asarray(offered.coordinates["feature_name"]) != "") > 0.9 and "symbol" not in offered.coordinates:
        names.add("observation")
    return frozenset(names)
