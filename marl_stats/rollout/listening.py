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
    if seat := next((seat for seat in seats if seat.overhears), None):
        raise MarlStatsError(
            f"In a trial, {seat.name} did not observe the message of {seat.overhears[0]} as just one plain copy, so it "
            "cannot be muted or replaced. Drop `listening`."
        )
    if not any(seat.channels for seat in seats):
        raise MarlStatsError("No agent hears messages in this world, so there is nothing to test. Drop `listening`.")
    return [VARIABLES[name] for name in LISTENING_TESTS]


def listening_tests(usual: Loop, loop: Loop, world: World, draws: Draws, steps: int) -> dict[str, np.ndarray]:
    """Returns the usual variables and those of the tests. `usual` plays the episodes that are stored."""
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
    # Where that episode ends first, its last message stays on the channel.
    strangers[:, 0].nan_to_num_()
    for step in range(1, steps):
        strangers[:, step] = torch.where(strangers[:, step].isnan(), strangers[:, step - 1], strangers[:, step])

    def scramble(seat: int, policies: SeatPolicies, seen: Tensor, step: int) -> Tensor:
        channels = seats[seat].channels.values()
        return _hearing(seen, [(channel, strangers[:, step, seat, channel]) for channel in channels])

    tests = {"muted_reward": loop(draws, mute)["reward"], "scrambled_reward": loop(draws, scramble)["reward"]}
    played = usual(draws, probe)
    idle = np.isnan(played["action"][:, :, None, :, 0])
    return played | tests | {"causal_influence": np.where(idle, np.float32(np.nan), influence)}


def _hearing(seen: Tensor, messages: Sequence[tuple[slice, Tensor]]) -> Tensor:
    changed = seen.clone()
    for channel, message in messages:
        changed[:, channel] = message
    return changed
