"""Find the players that can be set against each other, because they have all met the same others.

A run's score with its own training partner measures both of them. So a side is scored against *common opponents*, and
in a cooperative world a run is scored with strangers. Both are called opponents here.
"""

import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from toolz import groupby

from marl_stats.analysis.arenas import Arena, at_their_latest
from marl_stats.analysis.contrasts import Contrast, Sample
from marl_stats.analysis.groups import COMMON_OPPONENTS, STRANGERS, Group
from marl_stats.analysis.identities import SeatedRun, Unit
from marl_stats.errors import counted
from marl_stats.naming import FINAL, joined
from marl_stats.stats.series import Series

# For each player and each opponent that it has met, the indices of their lineups in the arena.
Meetings = Mapping[SeatedRun, Mapping[SeatedRun, Sequence[int]]]


@dataclass(frozen=True)
class League:
    """Players, the opponents that they have in common, and one metric's values in the arena's lineups."""

    arena: Arena
    series: Sequence[Series | None]
    meetings: Meetings
    players: Sequence[SeatedRun]
    opponents: Sequence[SeatedRun]

    @property
    def runs(self) -> list[SeatedRun]:
        """The players that are no baselines."""
        return [player for player in self.players if player not in self.arena.baselines]

    @property
    def entrants(self) -> list[list[SeatedRun]]:
        """The players, with those of one model at one stage together."""
        return _by_model(self.players)

    @cached_property
    def opposing_models(self) -> list[list[SeatedRun]]:
        return _by_model(self.opponents)

    @property
    def is_complete(self) -> bool:
        """Whether every player has met every opponent but its own run."""
        return all(_has_met_all(player, self.opponents, self.meetings) for player in self.players)

    def rivals_of(self, player: SeatedRun) -> list[SeatedRun]:
        """The opponents that count in a player's score."""
        met = self.meetings[player]
        return [one for runs in self.opposing_models for one in _other_than(player, runs) if one in met]

    def group(self, players: Sequence[SeatedRun]) -> Group:
        """The score of these runs of one model. Every opposing model weighs the same."""
        has_opponents = self.arena.cohort.has_opponents
        samples = [sample for player in players for sample in self._samples[player]]
        contrast = Contrast(samples, mixes_runs=not has_opponents, as_played=len(players) == 1)
        remark = f"{'against' if has_opponents else 'with'} {joined(map(self._named, self.opposing_models))}"
        if any(one.unit == player.unit for player in players for one in self.rivals_of(player)):
            remark += ", including its own run, since its model has no other there"
        return Group(COMMON_OPPONENTS if has_opponents else STRANGERS, contrast, remark=remark)

    def _named(self, runs: Sequence[SeatedRun]) -> str:
        first = runs[0]
        if first in self.arena.baselines:
            return first.model
        stage = "" if first.stage == FINAL else f"@{first.stage}"
        return first.name if len(runs) == 1 else f"{counted(len(runs), 'run')} of {first.model}{stage}"

    @cached_property
    def _samples(self) -> dict[SeatedRun, list[Sample]]:
        # The only opponent of its model cannot be left out, so the intervals hold it fixed.
        resampled = {one for runs in self.opposing_models if len(runs) > 1 for one in runs}
        samples: dict[SeatedRun, list[Sample]] = {player: [] for player in self.players}
        for player, opponent in itertools.product(self.players, self.opponents):
            for index in self.meetings[player].get(opponent, ()):
                lineup, series = self.arena.cohort.lineups[index], self.series[index]
                assert series
                units: set[Unit] = {one.unit for one in lineup.seating if one in resampled}
                if player not in self.arena.baselines:
                    units.add(player.unit)
                strata = player.unit, opponent.model, opponent.run
                samples[player].append(
                    Sample(frozenset(units), series, lineup.doubts, strata, opponent.unit == player.unit)
                )
        return samples


def meetings_of(arena: Arena, side: str, series: Sequence[Series | None]) -> Meetings:
    """The lineups in which one player fills this side, and one player all the other seats."""
    meetings: dict[SeatedRun, dict[SeatedRun, list[int]]] = {}
    for index, lineup in enumerate(arena.cohort.lineups):
        seats = list(zip(lineup.seating, arena.cohort.sides, strict=True))
        ours, theirs = {one for one, own in seats if own == side}, {one for one, own in seats if own != side}
        if series[index] and len(ours) == len(theirs) == 1:
            meetings.setdefault(ours.pop(), {})[theirs.pop()] = [index]
    return meetings


def side_league(arena: Arena, side: str, series: Sequence[Series | None], *, all_stages: bool = False) -> League | None:
    """The league of a side's latest checkpoints or of all of them, if some have an opponent in common."""
    meetings = meetings_of(arena, side, series)
    players = [player for player in meetings if arena.is_meant(player)]
    players = players if all_stages else at_their_latest(players)
    # The models that were asked for are each other's opponents. Failing that, other models may serve.
    among_them = {one: {other: met[other] for other in met if arena.is_meant(other)} for one, met in meetings.items()}
    leagues = [_league(arena, series, own, players) for own in ([among_them, meetings] if arena.models else [meetings])]
    return max(filter(None, leagues), key=lambda league: min(len(_by_model(league.runs)), 2), default=None)


def partner_leagues(arena: Arena, series: Sequence[Series | None]) -> list[League]:
    """One league if all models have played with each other's runs, and else one for each model that can have it."""
    seated = {one for lineup in arena.cohort.lineups for one in lineup.seating} - arena.baselines
    players = at_their_latest(filter(arena.is_meant, seated))
    whole = _among_strangers(arena, series, players)
    if whole and len(_by_model(whole.runs)) == len(_by_model(players)):
        return [whole]
    return list(filter(None, (_among_strangers(arena, series, own) for own in _by_model(arena.in_order(players)))))


def _among_strangers(arena: Arena, series: Sequence[Series | None], players: Collection[SeatedRun]) -> League | None:
    allowed, lineups = set(players), arena.cohort.lineups
    theirs = [index for index, lineup in enumerate(lineups) if series[index] and allowed.issuperset(lineup.seating)]
    # Seats that always go together are one place.
    places = len({tuple(lineups[index].seating[seat] for index in theirs) for seat in range(len(arena.cohort.agents))})
    strangers = [index for index in theirs if len(set(lineups[index].seating)) == places > 1]
    turns = Counter(pair for index in strangers for pair in enumerate(lineups[index].seating))
    mixing = {player for _, player in turns}
    if len(set(turns.values())) != 1 or len(turns) != len(mixing) * len(arena.cohort.agents):
        return None
    meetings: dict[SeatedRun, dict[SeatedRun, list[int]]] = {}
    for index in strangers:
        for player, partner in itertools.permutations(dict.fromkeys(lineups[index].seating), 2):
            meetings.setdefault(player, {}).setdefault(partner, []).append(index)
    return _league(arena, series, meetings, mixing)


def _league(
    arena: Arena, series: Sequence[Series | None], meetings: Meetings, players: Collection[SeatedRun]
) -> League | None:
    """Around the opposing model that the most have met. Trained opponents come before baselines."""
    runs = [player for player in players if player not in arena.baselines]
    models = _by_model(arena.in_order({opponent for player in runs for opponent in meetings[player]}))

    def visitors(model: Sequence[SeatedRun]) -> list[SeatedRun]:
        return [player for player in runs if not meetings[player].keys().isdisjoint(_other_than(player, model))]

    def worth(model: Sequence[SeatedRun]) -> tuple[bool, bool, int]:
        return len(_by_model(visitors(model))) > 1, model[0] not in arena.baselines, len(visitors(model))

    for centre in sorted(models, key=worth, reverse=True):
        core = visitors(centre)
        common = [one for model in models for one in _met_by_all(core, model, meetings)] if core else []
        opponents = at_their_latest([one for one in common if one not in arena.baselines] or common)
        if any(other != one and other in meetings[one] for one in core for other in opponents):
            admitted = [one for one in players if one in core or _has_met_all(one, opponents, meetings)]
            return League(arena, series, meetings, arena.in_order(admitted), arena.in_order(opponents))
    return None


def _met_by_all(players: Sequence[SeatedRun], model: Sequence[SeatedRun], meetings: Meetings) -> Sequence[SeatedRun]:
    """A model's runs if all the players' models have met them evenly, and else those that every player has met."""
    if all(_meet_evenly(own, model, meetings) for own in _by_model(players)):
        return model
    shared = [one for one in model if all(one in meetings[player] or one.unit == player.unit for player in players)]
    return shared if shared and all(_has_met_all(player, shared, meetings) for player in players) else []


def _meet_evenly(players: Sequence[SeatedRun], model: Sequence[SeatedRun], meetings: Meetings) -> bool:
    """Whether all pairs have met, or a sample of them in which every run has about as many as its peers."""
    pairs = [(player, opponent) for player in players for opponent in _other_than(player, model)]
    played = [(player, opponent) for player, opponent in pairs if opponent in meetings[player]]
    if len(played) == len(pairs):
        return True
    for role, runs in enumerate((players, model)):
        games = Counter(pair[role] for pair in played)
        fewest = min(games[run] for run in runs)
        if fewest < 2 or max(games.values()) > fewest + 1:
            return False
    return True


def _has_met_all(player: SeatedRun, opponents: Iterable[SeatedRun], meetings: Meetings) -> bool:
    return all(one in meetings[player] for model in _by_model(opponents) for one in _other_than(player, model))


def _other_than(player: SeatedRun, model: Sequence[SeatedRun]) -> Sequence[SeatedRun]:
    """A model's runs without the player's own, with which it co-adapted, unless there is no other."""
    return [one for one in model if one.unit != player.unit] or model


def _by_model(players: Iterable[SeatedRun]) -> list[list[SeatedRun]]:
    return list(groupby(lambda player: (player.model, player.stage), players).values())
