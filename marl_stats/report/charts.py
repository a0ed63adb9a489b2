"""The figures that stand beside tables in a report, as plain values. Each mark has the words that a hover shows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from marl_stats.report import wording
from marl_stats.report.wording import Row

Number = float | None


@dataclass(frozen=True)
class Mark:
    """An estimate with its interval."""

    value: Number
    low: Number = None
    high: Number = None
    text: str = ""


@dataclass(frozen=True)
class Dot:
    """One line of a `Dots` chart. Those of one `kind` share a colour and a symbol."""

    name: str
    kind: str
    mark: Mark
    runs: Mapping[str, Mark] = field(default_factory=dict)


@dataclass(frozen=True)
class Dots:
    """Estimates with their intervals, one below the other."""

    axis: str
    dots: Sequence[Dot]
    shows_zero: bool = False


@dataclass(frozen=True)
class Curve:
    """A line with a band. A mark without a value breaks it."""

    name: str
    places: Sequence[float]
    marks: Sequence[Mark]


@dataclass(frozen=True)
class Curves:
    """Lines over one axis. `ticks` gives its labels, where some are no numbers."""

    across: str
    up: str
    curves: Sequence[Curve]
    ticks: Mapping[float, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Matrix:
    """Values as colours. A `map` has coordinates in place of names, and no words for its cells."""

    down: str
    across: str
    quantity: str
    rows: Sequence[str] | Sequence[float]
    columns: Sequence[str] | Sequence[float]
    marks: Sequence[Sequence[Mark]]
    is_centred: bool = False
    is_map: bool = False
    # The values at the two ends of the colours, where some cells lie beyond those.
    limits: tuple[float, float] | None = None


Chart = Dots | Curves | Matrix


def mark_of(row: Row | None, subject: str, decimals: int) -> Mark:
    """A row's estimate. `subject` says what it is the estimate of."""
    if row is None or row["estimate"] is None:
        return Mark(None)
    lines = [subject, wording.number(row["estimate"], decimals)]
    if row["low"] is not None:
        lines[-1] += f", 95% interval {wording.interval(row, decimals)} over {row['interval_over']}"
    if row.get("doubts"):
        lines.append(f"{wording.DOUBT_MARK} Rests on doubtful runs")
    return Mark(row["estimate"], row["low"], row["high"], "\n".join(lines))


def dots_of(
    rows: Sequence[Row],
    axis: str,
    name_of: Callable[[Row], str],
    kind_of: Callable[[Row], str],
    decimals: int,
    *,
    shows_zero: bool = False,
) -> Dots:
    """A dot for each row, beside its runs' own values where it has those."""
    dots = []
    for row in rows:
        values = {} if row["group"] in wording.WITHOUT_RUN_VALUES else row["run_values"] or {}
        runs = {run: Mark(value, text=f"{run}\n{wording.number(value, decimals)}") for run, value in values.items()}
        dots.append(Dot(name_of(row), kind_of(row), mark_of(row, name_of(row), decimals), runs))
    return Dots(axis, dots, shows_zero)
