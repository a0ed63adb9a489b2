"""From trained multi-agent checkpoints to labelled datasets and a paper's statistics.

Functions are imported on first use, so that reading a store never imports torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from marl_stats.errors import MarlStatsError, MarlStatsWarning

if TYPE_CHECKING:
    from marl_stats.analysis.communication import communication
    from marl_stats.analysis.comparison import compare
    from marl_stats.analysis.cross_play import crossplay
    from marl_stats.analysis.summary import summarize
    from marl_stats.api.collect import collect
    from marl_stats.api.inspect import inspect
    from marl_stats.api.replay import replay
    from marl_stats.api.verify import verify
    from marl_stats.interchange.episodes import export
    from marl_stats.interchange.npy.importing import import_arrays
    from marl_stats.policies.functions import Player
    from marl_stats.report.contents import write_report
    from marl_stats.report.figures import plot, plots
    from marl_stats.report.tables.definitions import metrics
    from marl_stats.store.opening import open_store as open

__all__ = [
    "MarlStatsError",
    "MarlStatsWarning",
    "Player",
    "collect",
    "communication",
    "compare",
    "crossplay",
    "export",
    "import_arrays",
    "inspect",
    "metrics",
    "open",
    "plot",
    "plots",
    "replay",
    "summarize",
    "verify",
    "write_report",
]

_HOMES = {
    "Player": "policies.functions.Player",
    "collect": "api.collect.collect",
    "communication": "analysis.communication.communication",
    "compare": "analysis.comparison.compare",
    "crossplay": "analysis.cross_play.crossplay",
    "export": "interchange.episodes.export",
    "import_arrays": "interchange.npy.importing.import_arrays",
    "inspect": "api.inspect.inspect",
    "metrics": "report.tables.definitions.metrics",
    "open": "store.opening.open_store",
    "plot": "report.figures.plot",
    "plots": "report.figures.plots",
    "replay": "api.replay.replay",
    "summarize": "analysis.summary.summarize",
    "verify": "api.verify.verify",
    "write_report": "report.contents.write_report",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module, _, function = _HOMES[name].rpartition(".")
    return getattr(import_module(f"{__name__}.{module}"), function)


def __dir__() -> list[str]:
    return list(__all__)
