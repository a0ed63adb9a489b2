"""Decide which differences between models may be claimed. Those of one table are corrected together."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from toolz import groupby

from marl_stats.analysis.cohorts import WORLD
from marl_stats.analysis.groups import COMMON_OPPONENTS
from marl_stats.measures.metric import NEITHER, Direction
from marl_stats.stats import claims
from marl_stats.stats.intervals import Estimate

AHEAD, BEHIND, HIGHER, LOWER, UNDECIDED = "ahead", "behind", "higher", "lower", "undecided"
# Without this share of its variance, an interval is a tenth narrower.
TELLING_START_SHARE = 0.2
_TABLE = (*WORLD, "mix_by", "metric")

AnyRow = TypeVar("AnyRow", bound=Mapping[str, Any])


def families(rows: Sequence[AnyRow]) -> list[list[AnyRow]]:
    """The rows of each table. All sides' scores against common opponents share one, and an agent's have their own."""
    with_members = {(row["scenario"], row["side"]) for row in rows if row["agent"] == row["side"]}

    def table(row: AnyRow) -> str:
        is_member = row["agent"] != row["side"] and (row["scenario"], row["side"]) in with_members
        is_common = row["group"] == COMMON_OPPONENTS
        return repr([*(row[key] for key in _TABLE), is_common, None if is_common and not is_member else row["agent"]])

    return list(groupby(table, rows).values())


def evidence_of(row: Mapping[str, Any], runs: tuple[int, int]) -> dict[str, Any]:
    """The p-value of a row of a difference between this many runs, and the runs that would show it."""
    difference = Estimate(row["estimate"], standard_error=row["standard_error"], freedom=row["freedom"])
    evidence: dict[str, Any] = {"p_value": claims.p_value(difference)}
    if row["start_share"] is not None:
        between_runs = row["standard_error"] ** 2 * (1 - row["start_share"]) / (1 / runs[0] + 1 / runs[1])
        effect = abs(row["estimate"]) / math.sqrt(between_runs) if between_runs else math.inf
        evidence |= {"effect": effect, "fewest_runs": min(runs)}
    return evidence


def give_verdicts(rows: Sequence[dict[str, Any]]) -> None:
    """Add the verdict to each row that has a p-value."""
    for family in families(rows):
        corrected = claims.holm([row.get("p_value", math.nan) for row in family])
        for row, p_value in zip(family, corrected.tolist(), strict=True):
            if math.isnan(p_value):
                continue
            row["corrected_p_value"] = p_value
            row["verdict"] = _claim(row["estimate"], row["direction"]) if p_value < claims.LEVEL else UNDECIDED
            if row["verdict"] == UNDECIDED:
                row |= _what_would_decide(row)


def _claim(difference: float, direction: Direction) -> str:
    if direction is NEITHER:
        return HIGHER if difference > 0 else LOWER
    return AHEAD if direction.sign * difference > 0 else BEHIND


def _what_would_decide(row: Mapping[str, Any]) -> dict[str, Any]:
    if "effect" not in row:
        return {"advice": "More episodes would narrow this, but one run of each says nothing about the models."}
    needed = claims.runs_needed(min(row["effect"], 10))
    if needed is None:
        runs = f"A difference this small would take more than {claims.MOST_RUNS:,} runs of each model."
    else:
        needed = max(needed, row["fewest_runs"] + 1)
        runs = f"If the difference is real, about {needed:,} runs of each model would decide it."
    helps = row["start_share"] >= TELLING_START_SHARE
    return {"runs_needed": needed, "advice": f"{runs} More episodes would {'help too' if helps else 'not help'}."}
