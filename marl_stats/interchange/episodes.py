"""The episode table as CSV or Parquet."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet

from marl_stats.analysis.cohorts import CONDITIONS, DEPARTURES
from marl_stats.analysis.doubts import in_words
from marl_stats.analysis.groups import group_of
from marl_stats.analysis.scores import Scores
from marl_stats.analysis.study import Study
from marl_stats.interchange.text import encodable, to_csv
from marl_stats.store.datasets import manifest_of

_ROWS_AT_ONCE = 100_000


def write_csv(study: Study, scores: Scores, file: Path) -> None:
    """Write a row for each episode."""
    with file.open("w", encoding="utf-8", newline="") as text:
        for index, frame in enumerate(_episode_frames(study, scores)):
            text.write(to_csv(frame, header=index == 0))


def write_parquet(study: Study, scores: Scores, file: Path) -> None:
    """Write a row for each episode."""
    tables = (pyarrow.Table.from_pandas(frame, preserve_index=False) for frame in _episode_frames(study, scores))
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table)


def _episode_frames(study: Study, scores: Scores) -> Iterator[pd.DataFrame]:
    """The episode table in pieces, which have the same columns and a bounded size."""
    names = list(dict.fromkeys(column.label for cohort in study.cohorts for column in scores.columns(cohort)))
    agents = list(dict.fromkeys(agent for cohort in study.cohorts for agent in cohort.agents))
    departures = {key for key in DEPARTURES if any(getattr(cohort.conditions, key) for cohort in study.cohorts)}
    conditions = [key for key in CONDITIONS if key not in DEPARTURES or key in departures]
    has_doubts = any(lineup.doubts for cohort in study.cohorts for lineup in cohort.included)
    written: set[int] = set()
    for cohort in study.cohorts:
        series = {column.label: scores.series(cohort, column) for column in scores.columns(cohort)}
        for place, lineup in enumerate(cohort.lineups):
            # The cohorts mixed by seat and by side hold the same own teams.
            if lineup.excluded or id(lineup) in written:
                continue
            written.add(id(lineup))
            runs = {agent: seated.run for agent, seated in zip(cohort.agents, lineup.seating, strict=True)}
            labels = {key: getattr(cohort.conditions, key) for key in conditions}
            labels |= {"group": group_of(lineup.seating), "lineup": lineup.label}
            labels |= {f"run.{agent}": runs.get(agent, "") for agent in agents}
            doubts = {"doubts": "; ".join(in_words(lineup.doubts) or ())} if has_doubts else {}
            own = {name: pd.Series(one.values, one.starts) for name, all_ in series.items() if (one := all_[place])}
            for part in lineup.distinct_parts():
                for first in range(0, len(part.starts), _ROWS_AT_ONCE):
                    rows = slice(first, first + _ROWS_AT_ONCE)
                    index = {"seed": manifest_of(study.datasets[part.dataset]).seed, "episode": part.episodes[rows]}
                    values = {
                        name: own[name].reindex(part.starts[rows]).to_numpy() if name in own else np.float32("nan")
                        for name in names
                    }
                    yield pd.DataFrame(encodable(labels) | index | values | encodable(doubts))
