"""Interventions on the channel."""

import math
from collections.abc import Collection, Sequence

import torch
from torch import Tensor

from marl_stats.errors import MarlStatsError
from marl_stats.naming import listed
from marl_stats.rollout.intervention import Intervention, Stage
from marl_stats.rollout.moment import Moment
from marl_stats.worlds.interface import Seat

ORDER = 3


def hearing(seen: Tensor, messages: Sequence[tuple[slice, Tensor]]) -> Tensor:
    """An observation with these messages on these channels."""
    changed = seen.clone()
    for channel, message in messages:
        changed[:, channel] = message
    return changed


def require_plain_channels(seats: Sequence[Seat], way_out: str) -> None:
    """Raise unless some agent hears messages, and each message is just one copy in its observation."""
    if seat := next((seat for seat in seats if seat.overhears), None):
        raise MarlStatsError(
            f"In a trial, {seat.name} did not observe the message of {seat.overhears[0]} as just one plain copy, so it "
            f"cannot be muted or replaced. {way_out}"
        )
    if not any(seat.channels for seat in seats):
        raise MarlStatsError(f"No agent hears messages in this world, so there is nothing to test. {way_out}")


class DropMessages(Intervention):
    name = "drop-messages"
    level_is = "a probability"
    does = "The agent hears a message as zeros. For an agent that hears nothing, the messages that it sends are dropped"
    levels = (0, 1)

    def __init__(self, level: float, speakers: Collection[int] | None = None) -> None:
        super().__init__(level)
        self._speakers = speakers

    def in_seats(self, stage: Stage, named: Sequence[int]) -> dict[int, Intervention]:
        seats = stage.world.seats
        require_plain_channels(seats, f"Drop {self.name}.")
        only_speaking = {
            place for place, seat in enumerate(stage.speakers) if seat in named and not seats[seat].channels
        }
        lost = {
            index: set(seat.channels) if index in named else only_speaking & set(seat.channels)
            for index, seat in enumerate(seats)
        }
        if not any(lost.values()):
            hearers = listed(seat.name for seat in seats if seat.channels)
            raise MarlStatsError(f"{self.name} does not apply to {seats[named[0]].name}. Those that hear: {hearers}.")
        return {index: DropMessages(self.level, speakers) for index, speakers in lost.items() if speakers}

    def observation(self, seen: Tensor, moment: Moment) -> Tensor:
        heard = [
            (channel, torch.where(moment.uniform(f"drop/{speaker}") < self.level, 0, seen[:, channel]))
            for speaker, channel in moment.seat.channels.items()
            if self._speakers is None or speaker in self._speakers
        ]
        return hearing(seen, heard)


class ForceMessage(Intervention):
    name = "force-message"
    level_is, does = "a symbol, counted from 0", "The speaker sends this symbol at every step, whatever it chose"
    levels, has_whole_levels, null_level = (0, math.inf), True, None

    def misfit(self, seat: Seat, stage: Stage) -> str | None:
        seats = stage.world.seats
        heard = {seats[stage.speakers[place]].name for one in seats for place in one.channels}
        heard |= {name for one in seats for name in one.overhears}
        symbols = {symbol for _, symbol in _sayings(seat).values()}
        if seat.name not in heard or not symbols:
            return "sends no message that is heard" + (
                f", unlike {listed(sorted(heard))}" if heard - {seat.name} else ""
            )
        return None if self.level in symbols else f"has only the symbols 0 to {max(symbols)}"

    def in_seats(self, stage: Stage, named: Sequence[int]) -> dict[int, Intervention]:
        # A speaker's reason says the most.
        return super().in_seats(stage, sorted(named, key=lambda seat: seat not in stage.speakers))

    def action(self, action: Tensor, moment: Moment) -> Tensor:
        sayings, forced = _sayings(moment.seat), action.clone()
        forced[:, list(sayings)] = 0
        for control, (move, symbol) in sayings.items():
            if symbol == self.level:
                # Where one choice packs a move and a symbol, the move is kept.
                alike = [other for other, (its_move, _) in sayings.items() if its_move == move]
                forced[:, control] = action[:, alike].sum(1) if move else 1
        return forced


def _sayings(seat: Seat) -> dict[int, tuple[str, int]]:
    """For each control that sends a symbol: the move that is packed with it, if any, and that symbol."""
    parts = {control: name.rpartition("say_") for control, name in enumerate(seat.control_names)}
    sayings = {control: (move, int(symbol)) for control, (move, says, symbol) in parts.items() if says}
    is_packed = any(move for move, _ in sayings.values())
    return {control: (move or ("stay" if is_packed else ""), symbol) for control, (move, symbol) in sayings.items()}
