"""What is said, whether it is heard, and whether runs say it alike."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from marl_stats.analysis.cohorts import CONDITIONS, DEPARTURES, Cohort, PlayedLineup
from marl_stats.analysis.doubts import in_words
from marl_stats.analysis.identities import Doubt
from marl_stats.analysis.signalling import GOAL_INFORMATION, MEASURES, SignalTally, pushes_of, with_room_to_shuffle
from marl_stats.analysis.study import Study
from marl_stats.analysis.summary import COLUMNS, frame_of, summary_of
from marl_stats.analysis.tallies import tallies
from marl_stats.errors import Unavailable
from marl_stats.measures.choosing import why_not
from marl_stats.measures.metric import METRICS, Metric
from marl_stats.naming import natural_key
from marl_stats.stats.information import agreement, entropy, mutual_information
from marl_stats.store.schema import LISTENING_TESTS

_ORDINARY = tuple(name for name in CONDITIONS if name not in DEPARTURES)
_LAST = ("doubts", *DEPARTURES)
_WHO = (*_ORDINARY, "speaker", "run", "lineup")
_PAIRS = (*_ORDINARY, "speaker", "run", "other_run", "agreement", "relabelled_agreement", *_LAST)
# 99 shuffles give p-values in hundredths. With many episodes, chance varies so little that 19 do.
_SHUFFLES, _FEW_SHUFFLES, _MANY_EPISODES = 99, 19, 20_000


@dataclass(frozen=True)
class Communication:
    """Data frames with a row for each speaker of each run. A `symbol` of -1 is silence."""

    signalling: pd.DataFrame  # Each measure, with the level that chance gives.
    frequencies: pd.DataFrame  # The share of each symbol.
    codes: pd.DataFrame  # The share of each symbol, for each goal.
    agreement: pd.DataFrame  # For each pair of runs, before and after the best relabelling.
    listening: pd.DataFrame  # Rows like those of `summarize`; empty without `collect --listening`.
    findings: list[str]


def communication_of(study: Study, *, by_lineup: bool = False, brief: bool = False) -> Communication:
    """`brief` counts symbols and goals only: no moves, chance levels or listening tests."""
    study = study.having("message")
    if not study.cohorts:
        raise Unavailable("These stores hold no messages: no agent speaks in their scenarios, or none were stored.")
    signalling: list[dict[str, Any]] = []
    frequencies, codes, pairs, findings = [], [], [], []
    for cohort in study.cohorts:
        voices = list(_voices(study, cohort, by_lineup, brief))
        for voice in voices:
            if not brief:
                signalling += voice.measures()
            frequencies += voice.frequencies()
            codes += voice.code_rows()
        agreements = [] if by_lineup else list(_agreements(voices))
        pairs += agreements
        sentences = [
            *filter(None, (voice.finding(by_lineup) for voice in voices)),
            *_agreement_findings(agreements, voices),
        ]
        findings += [f"{cohort.conditions.scenario}, {cohort.conditions.model}: {sentence}" for sentence in sentences]
    return Communication(
        frame_of(signalling, (*_WHO, "listener", "measure", "unit", "value", "chance", "p_value", *_LAST)),
        frame_of(frequencies, (*_WHO, "symbol", "share", *_LAST)),
        frame_of(codes, (*_WHO, "goal", "symbol", "share", *_LAST)),
        frame_of(pairs, _PAIRS),
        frame_of([], COLUMNS) if brief else _listening(study, by_lineup),
        findings,
    )


@dataclass(frozen=True)
class _Voice:
    """One speaker in one lineup."""

    who: dict[str, Any]
    counts: dict[tuple[str, str | None], np.ndarray]  # By measure and listener.
    is_heard: bool
    doubts: frozenset[Doubt]

    @property
    def code(self) -> np.ndarray | None:
        """(goal, symbol) shares, with NaN for a goal that never came up."""
        if (joint := self.counts.get((GOAL_INFORMATION, None))) is None:
            return None
        totals = joint[0].sum(axis=1, keepdims=True)
        return joint[0] / np.where(totals > 0, totals, np.nan)

    def measures(self) -> Iterator[dict[str, Any]]:
        def row(measure: str, value: float, **more: Any) -> dict[str, Any]:
            return self.who | {"measure": measure, "unit": MEASURES[measure][0], "value": float(value), **more}

        yield row("entropy", float(entropy(self.counts["symbols", None])))
        switches, chances = self.counts["switches", None]
        if chances:
            yield row("switching_rate", switches / chances)
        for (measure, listener), joint in self.counts.items():
            if measure in MEASURES and joint[0].any():
                bits, *by_chance = mutual_information(joint)
                p_value = (1 + sum(level >= bits - 1e-12 for level in by_chance)) / (1 + len(by_chance))
                yield row(measure, bits, listener=listener, chance=float(np.mean(by_chance)), p_value=float(p_value))

    def frequencies(self) -> list[dict[str, Any]]:
        counts = self.counts["symbols", None]
        return [self.who | share for share in _shares(counts / counts.sum())]

    def code_rows(self) -> list[dict[str, Any]]:
        goals = [] if self.code is None else [(goal, row) for goal, row in enumerate(self.code) if not np.isnan(row[0])]
        return [self.who | {"goal": goal} | share for goal, row in goals for share in _shares(row)]

    def finding(self, by_lineup: bool) -> str | None:
        if not self.is_heard:
            return None
        name = self.who["lineup" if by_lineup else "run"]
        speaker, counts = self.who["speaker"], self.counts["symbols", None]
        if np.count_nonzero(counts) == 1:
            does = "stays silent" if counts[-1] else f"repeats one symbol ({counts.argmax()})"
            return f"In {name}, {speaker} {does}: its entropy is 0 and its messages carry no information."
        if self.code is None:
            return None
        # A goal has a symbol only if it is nearly always sent, which a cipher's is not.
        goals_of = [np.flatnonzero(column > 0.9).tolist() for column in self.code.T[:-1]]
        for symbol, goals in enumerate(goals_of):
            if len(goals) > 1:
                many = "two" if len(goals) == 2 else len(goals)
                return (
                    f"{name} uses one symbol for {many} goals: {speaker} sends {symbol} for goals "
                    f"{' and '.join(map(str, goals))}, so no listener can tell them apart."
                )
        return None


def _shares(shares: np.ndarray) -> list[dict[str, Any]]:
    symbols = [*range(len(shares) - 1), -1]
    return [{"symbol": s, "share": float(share)} for s, share in zip(symbols, shares, strict=True) if s >= 0 or share]


def _voices(study: Study, cohort: Cohort, by_lineup: bool, brief: bool) -> Iterator[_Voice]:
    world = study.facts(cohort)
    dataset = study.dataset(cohort, "message", "action") or study.dataset(cohort, "message")
    assert dataset is not None
    wanted = ("message", "assigned_goal") if brief else ("message", "assigned_goal", "action")
    needs = [name for name in wanted if name in dataset]
    chosen: dict[tuple[str, str], PlayedLineup] = {}
    for lineup in sorted(cohort.included, key=lambda lineup: len(set(lineup.seating)) > 1):
        for speaker in world.speakers:
            run = lineup.seating[world.agents.index(speaker)].run
            chosen.setdefault((speaker, lineup.label if by_lineup else run), lineup)
    lineups = list({id(lineup): lineup for lineup in chosen.values()}.values())
    shuffles = _SHUFFLES if dataset.sizes["episode"] <= _MANY_EPISODES else _FEW_SHUFFLES
    tally = SignalTally(
        symbols=dataset.sizes["symbol"],
        goals=dataset.sizes["landmark"] if "assigned_goal" in needs else 0,
        pushes=pushes_of(dataset) if "action" in needs else None,
        shuffles=0 if brief else shuffles,
    )
    datasets = [with_room_to_shuffle(data) for data in study.datasets]
    counted = dict(zip(map(id, lineups), tallies(datasets, lineups, world, needs, tally), strict=True))
    for (speaker, _), lineup in sorted(
        chosen.items(), key=lambda item: (world.speakers.index(item[0][0]), natural_key(item[0][1]))
    ):
        who = {"speaker": speaker, "run": lineup.seating[world.agents.index(speaker)].run, "lineup": lineup.label}
        own = {
            (measure, listener): counts
            for (measure, name, listener), counts in counted[id(lineup)].items()
            if name == speaker
        }
        if own:
            is_heard = bool(world.hears[world.speakers.index(speaker)].any())
            row = cohort.conditions.as_row() | who | {"doubts": in_words(lineup.doubts)}
            yield _Voice(row, own, is_heard, lineup.doubts)


def _agreements(voices: list[_Voice]) -> Iterator[dict[str, Any]]:
    for first, second in itertools.combinations([voice for voice in voices if voice.is_heard], 2):
        ours, theirs = first.code, second.code
        if first.who["speaker"] == second.who["speaker"] and ours is not None and theirs is not None:
            shared = ~np.isnan(ours[:, 0] + theirs[:, 0])
            if shared.any():
                before, after = agreement(ours[shared], theirs[shared])
                both = {"other_run": second.who["run"], "doubts": in_words(first.doubts | second.doubts)}
                yield first.who | both | {"agreement": before, "relabelled_agreement": after}


def _agreement_findings(pairs: list[dict[str, Any]], voices: list[_Voice]) -> Iterator[str]:
    for speaker in dict.fromkeys(pair["speaker"] for pair in pairs):
        before, after = (
            np.mean([pair[key] for pair in pairs if pair["speaker"] == speaker])
            for key in ("agreement", "relabelled_agreement")
        )
        # Speakers that tell no goals apart also agree after relabelling.
        codes = [one.counts.get((GOAL_INFORMATION, None)) for one in voices if one.who["speaker"] == speaker]
        bits = np.mean([mutual_information(joint)[0] for joint in codes if joint is not None and joint[0].any()])
        sentence = (
            f"Between two runs, on average, {speaker} sends the same symbol for {before:.0%} of goals, "
            f"and for {after:.0%} after the best relabelling of symbols."
        )
        if after > 0.8 and after - before > 0.2 and bits > 0.5:
            sentence += (
                " The runs draw much the same distinctions with different symbols, so the same symbol means "
                "another goal to a listener from another run."
            )
        yield sentence


def listening_metrics() -> list[Metric]:
    """The metrics that are made from the variables of the listening tests."""
    return [
        metric for metric in METRICS.values() if metric.recipes and set(metric.recipes[0].needs) & set(LISTENING_TESTS)
    ]


def _listening(study: Study, by_lineup: bool) -> pd.DataFrame:
    tested = study.having("muted_reward")
    names = [metric.name for metric in listening_metrics() if any(not why_not(metric, data) for data in tested.used)]
    return summary_of(tested, *names, by_lineup=by_lineup) if names else frame_of([], COLUMNS)
