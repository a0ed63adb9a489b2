"""Test whether agents listen, by changing what they hear."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from marl_stats.errors import MarlStatsError
from marl_stats.rollout.seat_policies import SeatPolicies
from marl_stats.store.schema import LISTENING_TESTS, VARIABLES, Variable
from marl_stats.worlds.draws import Draws
from marl_stats.worlds.interface import Seat, World

# Given a seat, its policies, its observation and the step: the observation that the policy gets.
Intervention = Callable[[int, SeatPolicies, Tensor, int], Tensor]
Loop = Callable[[Draws, Intervention | None], dict[str, np.ndarray]]


def listening_variables(seats: Sequence[Seat]) -> list[Variable]:
    """The variables that the listening tests add to a store. Raises if no agent hears messages."""
    if not any(seat.channels for seat in seats):
        raise MarlStatsError("No agent hears messages in this world, so there is nothing to test. Drop `listening`.")
    return [VARIABLES[name] for name in LISTENING_TESTS]


def listening_tests(loop: Loop, world: World, draws: Draws, steps: int) -> dict[str, np.ndarray]:
    """Play the episodes as usual, muted and scrambled. Returns the usual variables and those of the tests."""
    seats = world.seats
    speakers = len(world.layout(steps).coordinates["speaker"])
    influence = np.full((draws.rows, steps, speakers, len(seats)), np.nan, np.float32)

    def probe(seat: int, policies: SeatPolicies, seen: Tensor, step: int) -> Tensor:
        for speaker, channel in seats[seat].channels.items():
            forced = [_hearing(seen, [(channel, symbol)]) for symbol in torch.eye(channel.stop - channel.start)]
            influence[:, step, speaker, seat] = policies.information(forced, step).numpy()
        return seen

    def mute(seat: int, policies: SeatPolicies, seen: Tensor, step: int) -> Tensor:
        return _hearing(seen, [(channel, torch.zeros(())) for channel in seats[seat].channels.values()])

    # Scrambled messages come from a second episode, whose start depends only on the first one's index.
    strangers = torch.from_numpy(loop(replace(draws, stream="/stranger"), None)["observation"])

    def scramble(seat: int, policies: SeatPolicies, seen: Tensor, step: int) -> Tensor:
        channels = seats[seat].channels.values()
        return _hearing(seen, [(channel, strangers[:, step, seat, channel]) for channel in channels])

    tests = {"muted_reward": loop(draws, mute)["reward"], "scrambled_reward": loop(draws, scramble)["reward"]}
    return loop(draws, probe) | tests | {"causal_influence": influence}


def _hearing(seen: Tensor, messages: Sequence[tuple[slice, Tensor]]) -> Tensor:
    changed = seen.clone()
    for channel, message in messages:
        changed[:, channel] = message
    return changed
