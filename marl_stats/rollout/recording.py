"""Which of a world's variables `--record` keeps."""

from collections.abc import Sequence

from marl_stats.errors import unknown
from marl_stats.store.schema import BENCHMARK_DATA, Layout, Variable

# These cost next to nothing, and say how far to read the rest.
_ALWAYS = ("valid",)


def recorded_variables(offered: Layout, names: Sequence[str]) -> list[Variable]:
    """The named variables, and the small ones that have no steps."""
    every = [variable.name for variable in offered.variables]
    groups = {"all": every, "benchmark": [name for name in every if name in BENCHMARK_DATA or name.startswith("info_")]}
    wanted = set(_ALWAYS)
    for name in names or ["all"]:
        if name.lower() not in (*groups, *every) and name not in every:
            raise unknown("variable for --record", name, [*groups, *every])
        wanted.update(groups.get(name.lower(), [name, name.lower()]))
    return [one for one in offered.variables if one.name in wanted or one.is_image or "step" not in one.dims]
