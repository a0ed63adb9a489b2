"""A model's score in one task, and the names of what a comparison makes of such scores."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from marl_stats.analysis.cohorts import Cohort, Conditions
from marl_stats.analysis.groups import SELF_PLAY, Group
from marl_stats.analysis.summary import row_of
from marl_stats.measures.table import Column

SCORE, DIFFERENCE, IMPROVEMENT = "score", "difference", "probability of improvement"
IQM, OPTIMALITY_GAP, PROFILE, LEARNING = "interquartile mean", "optimality gap", "profile", "learning curve"


@dataclass(frozen=True)
class Entry:
    """A model's score in one task."""

    cohort: Cohort
    column: Column
    group: Group

    @property
    def model(self) -> str:
        return self.cohort.conditions.model

    @property
    def task(self) -> tuple[Conditions, Column, str]:
        mix_by = "seat" if self.group.name == SELF_PLAY else self.cohort.conditions.mix_by
        return replace(self.cohort.conditions, model="", checkpoint="", mix_by=mix_by), self.column, self.group.name

    @property
    def run_scores(self) -> np.ndarray:
        return np.array([sample.series.mean for sample in self.group.contrast.added])

    def row(self, statistic: str) -> dict[str, Any]:
        return row_of(self.cohort, self.column, self.group) | {"statistic": statistic, "mix_by": self.task[0].mix_by}
