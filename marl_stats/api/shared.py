"""The options that several public functions take."""

import math
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Union

from marl_stats.options import ANYTHING, NAME, TRUTH, Option, Values, number, one_of, pairs, satisfying, several
from marl_stats.planning.request import REQUEST_OPTIONS

if TYPE_CHECKING:
    import xarray as xr

Store = Union[str, os.PathLike[str], "xr.Dataset"]
Stores = Store | Iterable[Store]


def _worst_and_best(text: str) -> tuple[float, float]:
    worst, best = text.split(",")
    return float(worst), float(best)


PROGRESS = Option(TRUTH, "Show a progress bar on standard error.")
# What an analysis reads, and the options that narrow it.
STUDY = {
    "stores": Option(
        several(ANYTHING),
        "Paths of stores, paths of folders that hold stores, or open datasets.",
        "[STORE or FOLDER]...",
        usual="every store in outputs/",
        positional=True,
    ),
    "scenario": Option(ANYTHING, "Use only this scenario.", "NAME"),
    "model": Option(several(ANYTHING), "Use only this model.", "NAME"),
    "exclude_run": REQUEST_OPTIONS["exclude_run"],
    "radius": Option(
        number(lambda radius: 0 < radius < math.inf, "a positive distance"),
        "An agent nearer than this to a landmark has reached it.",
    ),
    "rename": Option(
        pairs(NAME), "Show a model or a run under another name. OLD is MODEL, RUN or MODEL/RUN.", "OLD=NEW"
    ),
    "progress": PROGRESS,
}
_OWN = "Also a function of a Dataset, or a `Metric`."
METRIC = Option(
    ANYTHING, "A metric's name, or MODULE:NAME for your own. `marl-stats metrics` lists them.", "NAME", in_python=_OWN
)
METRICS = Option(
    several(ANYTHING), "A metric's name, MODULE:NAME for your own, 'headline' or 'all'.", "NAME", in_python=_OWN
)
_SEED = satisfying(
    lambda seed: seed is None or (not isinstance(seed, str) and seed >= 0), "a whole number of at least 0", int
)
BOOTSTRAP_SEED = Option(_SEED, "Seeds the bootstrap.")
BY = Option(one_of("lineup"), "Show each lineup on its own.")
SCHEDULER = Option(ANYTHING, "Run on the Dask cluster at this address.", "ADDRESS", "an active Dask client, else here")
BOUNDS = Option(
    pairs(Values(ANYTHING.check, _worst_and_best)),
    "The two values that count as 0 and 1 when a scenario's scores are put on a common scale.",
    "SCENARIO=WORST,BEST",
    usual="its worst and its best run",
)
# Which episode a picture shows.
PICTURE = {
    "metric": METRIC,
    "agent": Option(ANYTHING, "The agent or side whose metric is meant.", "NAME"),
    "episode": Option(ANYTHING, "The start to show: an index, or the first lineup's best, median or worst."),
    "lineup": Option(several(ANYTHING), "A lineup to show.", "LABEL", "an own team, and two near it"),
}
# GIF counts time in hundredths of a second, and browsers slow down anything under two of them.
FPS = Option(number(lambda fps: 0.1 <= fps <= 50, "a number from 0.1 to 50"), "Frames a second in an animation.")
