"""Every metric, declared once. A new family is a module here and a name in METRICS."""

from marl_stats.errors import unknown
from marl_stats.measures.metric import Metric
from marl_stats.measures.metrics import benchmark, common, contacts, coverage, crypto, goals, listening

METRICS = {
    metric.name: metric
    for family in (common, goals, coverage, contacts, crypto, listening, benchmark)
    for metric in family.METRICS
}


def metric_named(name: str) -> Metric:
    if name.startswith("info_"):
        return common.info_metric(name)
    key = name.lower().replace("-", "_")
    if key not in METRICS:
        raise unknown("metric", name, METRICS)
    return METRICS[key]
