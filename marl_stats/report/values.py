"""A `Report`: all that a report shows, as plain values. HTML is one way to draw it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from marl_stats.report.replays import Replay
from marl_stats.report.tables.table import Table

SCENARIO, METRIC, MODEL, SIDE = FACETS = ("scenario", "metric", "model", "side")
CAUTIONS = "cautions"


@dataclass(frozen=True)
class Finding:
    """A result in a sentence or two, with the key of the exhibit that bears it out."""

    text: str
    evidence: str
    is_doubt: bool = False


@dataclass(frozen=True)
class Exhibit:
    """A table with its figures. One without rows is only figures."""

    key: str
    table: Table
    # The values of each facet that it is about. It is about all values of a facet that is not here.
    about: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # What its metric means.
    definition: str = ""
    replay: str | None = None
    # For each cell of its matrix, the replay's clips that play side by side. Without any, all clips do.
    cells: Sequence[Sequence[Sequence[int]]] = ()
    # For a world without positions: the frames that were stored.
    gif: bytes | None = None


@dataclass(frozen=True)
class Section:
    """One question, with the meanings of the terms that its exhibits use."""

    title: str
    question: str
    exhibits: Sequence[Exhibit]
    terms: Mapping[str, str] = field(default_factory=dict)
    remarks: Sequence[str] = ()


@dataclass(frozen=True)
class Report:
    """The findings, and their evidence. Exhibits name their replays, since several can share one."""

    title: str
    findings: Sequence[Finding]
    sections: Sequence[Section]
    replays: Mapping[str, Replay]
    cautions: Sequence[str]
