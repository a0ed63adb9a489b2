"""From trained multi-agent checkpoints to labelled datasets and a paper's statistics."""

from marl_stats.api.check_port import check_port
from marl_stats.api.collect import collect
from marl_stats.api.communication import communication
from marl_stats.api.compare import compare
from marl_stats.api.crossplay import crossplay
from marl_stats.api.episodes import episodes
from marl_stats.api.export import export
from marl_stats.api.import_arrays import import_arrays
from marl_stats.api.inspect import inspect
from marl_stats.api.load import load
from marl_stats.api.metrics import metrics
from marl_stats.api.open import open
from marl_stats.api.plot import plot, plots
from marl_stats.api.rank import rank
from marl_stats.api.replay import replay
from marl_stats.api.robustness import robustness
from marl_stats.api.run_study import run_study
from marl_stats.api.summarize import summarize
from marl_stats.api.verify import verify
from marl_stats.api.write_report import write_report
from marl_stats.errors import MarlStatsError, MarlStatsWarning
from marl_stats.measures.own_metric import Metric
from marl_stats.policies.player import Player
from marl_stats.rollout.intervention import Intervention

__all__ = [
    "Intervention",
    "MarlStatsError",
    "MarlStatsWarning",
    "Metric",
    "Player",
    "check_port",
    "collect",
    "communication",
    "compare",
    "crossplay",
    "episodes",
    "export",
    "import_arrays",
    "inspect",
    "load",
    "metrics",
    "open",
    "plot",
    "plots",
    "rank",
    "replay",
    "robustness",
    "run_study",
    "summarize",
    "verify",
    "write_report",
]
