"""From trained multi-agent checkpoints to labelled datasets and a paper's statistics.

Functions are imported on first use, so that reading a store never imports torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from marl_stats.errors import MarlStatsError, MarlStatsWarning

if TYPE_CHECKING:
    from marl_stats.analysis.summary import summarize
    from marl_stats.rollout.collecting import collect
    from marl_stats.store.opening import open_store as open

__all__ = ["MarlStatsError", "MarlStatsWarning", "collect", "open", "summarize"]

_HOMES = {
    "collect": "rollout.collecting.collect",
    "open": "store.opening.open_store",
    "summarize": "analysis.summary.summarize",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module, _, function = _HOMES[name].rpartition(".")
    return getattr(import_module(f"{__name__}.{module}"), function)


def __dir__() -> list[str]:
    return list(__all__)
