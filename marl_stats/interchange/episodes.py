"""The episode table as CSV or Parquet."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet

from marl_stats.analysis.cohorts import CONDITIONS, DEPARTURES, Part, PlayedLineup
from marl_stats.analysis.doubts import in_words
from marl_stats.analysis.groups import group_of
from marl_stats.analysis.scores import Scores
from marl_stats.analysis.study import Study
from marl_stats.interchange.large_csv import write_rows
from marl_stats.interchange.text import encodable, to_csv
from marl_stats.measures.table import Column
from marl_stats.store.datasets import manifest_of

_ROWS_AT_ONCE = 50_000


@dataclass(frozen=True)
class _Rows:
    """Some episodes of one lineup."""

    lineup: PlayedLineup
    part: Part
    # The columns that its cohort has, by their labels.
    columns: Mapping[str, Column]
    # The cells that are the same in all its rows, before and after the numbers.
    before: Mapping[str, Any]
    after: Mapping[str, Any]


def write_csv(study: Study, scores: Scores, file: Path) -> None:
    """Write a row for each episode."""
    with file.open("wb") as out:
        for index, frame in enumerate(_episode_frames(study, scores)):
            if index == 0:
                out.write(to_csv(frame.head(0)).encode())
            write_rows(frame, out)


def write_parquet(study: Study, scores: Scores, file: Path) -> None:
    """Write a row for each episode."""
    tables = (pyarrow.Table.from_pandas(frame, preserve_index=False) for frame in _episode_frames(study, scores))
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table)


def _episode_frames(study: Study, scores: Scores) -> Iterator[pd.DataFrame]:
    """The episode table in pieces, which have the same columns and a bounded size. Small lineups share one."""
    names = list(dict.fromkeys(column.label for cohort in study.cohorts for column in scores.columns(cohort)))
    waiting: list[_Rows] = []
    count = 0
    for rows in _rows_of(study, scores):
        waiting.append(rows)
        count += len(rows.part.starts)
        if count >= _ROWS_AT_ONCE:
            yield _frame(waiting, names, scores)
            waiting, count = [], 0
    if waiting:
        yield _frame(waiting, names, scores)


def _frame(pieces: Sequence[_Rows], names: Sequence[str], scores: Scores) -> pd.DataFrame:
    owners = np.repeat(np.arange(len(pieces)), [len(rows.part.starts) for rows in pieces])

    def repeated(cells: list[Mapping[str, Any]]) -> dict[str, Any]:
        return {name: column.array.take(owners) for name, column in pd.DataFrame(cells).items()}

    def values(rows: _Rows, name: str) -> np.ndarray:
        if name not in rows.columns:
            return np.full(len(rows.part.starts), np.nan, np.float32)
        return scores.values(rows.lineup, rows.part, rows.columns[name])

    numbers = {"episode": np.concatenate([rows.part.episodes for rows in pieces])}
    numbers |= {name: np.concatenate([values(rows, name) for rows in pieces]) for name in names}
    before, after = repeated([rows.before for rows in pieces]), repeated([rows.after for rows in pieces])
    return pd.DataFrame(before | numbers | after, copy=False)


def _rows_of(study: Study, scores: Scores) -> Iterator[_Rows]:
    seeds = [manifest_of(dataset).seed for dataset in study.datasets]
    agents = list(dict.fromkeys(agent for cohort in study.cohorts for agent in cohort.agents))
    departures = {key for key in DEPARTURES if any(getattr(cohort.conditions, key) for cohort in study.cohorts)}
    conditions = [key for key in CONDITIONS if key not in DEPARTURES or key in departures]
    has_doubts = any(lineup.doubts for cohort in study.cohorts for lineup in cohort.included)
    written: set[int] = set()
    for cohort in study.cohorts:
        columns = {column.label: column for column in scores.columns(cohort)}
        for lineup in cohort.included:
            # The cohorts mixed by seat and by side hold the same own teams.
            if id(lineup) in written:
                continue
            written.add(id(lineup))
            runs = {agent: seated.run for agent, seated in zip(cohort.agents, lineup.seating, strict=True)}
            labels = {key: getattr(cohort.conditions, key) for key in conditions}
            labels |= {"group": group_of(lineup.seating), "lineup": lineup.label}
            labels |= {f"run.{agent}": runs.get(agent, "") for agent in agents}
            doubts = {"doubts": "; ".join(in_words(lineup.doubts) or ())} if has_doubts else {}
            for part in lineup.distinct_parts():
                yield _Rows(lineup, part, columns, encodable(labels) | {"seed": seeds[part.dataset]}, encodable(doubts))
