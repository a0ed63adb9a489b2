"""Test whether agents listen, by intervening on what they hear."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from marl_stats.rollout.intervention import Intervention
from marl_stats.rollout.interventions.messages import DropMessages, hearing, require_plain_channels
from marl_stats.rollout.moment import Moment
from marl_stats.store.schema import LISTENING_TESTS, VARIABLES, Variable
from marl_stats.worlds.draws import Draws
from marl_stats.worlds.interface import Seat, World

# Plays these starts with an intervention, if any, in every seat that hears.
Loop = Callable[[Draws, Intervention | None], dict[str, np.ndarray]]


def listening_variables(seats: Sequence[Seat]) -> list[Variable]:
    """The variables that the listening tests add to a store. Raises if no agent hears messages."""
    require_plain_channels(seats, "Drop `listening`.")
    return [VARIABLES[name] for name in LISTENING_TESTS]


class _Scramble(Intervention):
    """The agent hears what it heard in another episode."""

    name = "scramble"

    def __init__(self, observations: np.ndarray) -> None:
        heard = self._heard = torch.from_numpy(observations)
        # Where that episode ends first, its last message stays on the channel.
        heard[:, 0].nan_to_num_()
        for step in range(1, heard.shape[1]):
            heard[:, step] = torch.where(heard[:, step].isnan(), heard[:, step - 1], heard[:, step])

    def observation(self, seen: Tensor, moment: Moment) -> Tensor:
        other = self._heard[:, moment.step, moment.index]
        return hearing(seen, [(channel, other[:, channel]) for channel in moment.seat.channels.values()])


class _Probe(Intervention):
    """Changes nothing, and notes how far the agent's action would follow each speaker's symbol."""

    name = "probe"

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.influence = np.full(shape, np.nan, np.float32)

    def observation(self, seen: Tensor, moment: Moment) -> Tensor:
        for speaker, channel in moment.seat.channels.items():
            forced = [hearing(seen, [(channel, symbol)]) for symbol in torch.eye(channel.stop - channel.start)]
            bits = moment.policies.information(forced, moment.step)
            self.influence[:, moment.step, speaker, moment.index] = bits.numpy()
        return seen


def listening_tests(usual: Loop, loop: Loop, world: World, draws: Draws, steps: int) -> dict[str, np.ndarray]:
    """Returns the usual variables and those of the tests. `usual` plays the episodes that are stored."""
    # Scrambled messages come from a second episode, whose start depends only on the first one's index.
    scramble = _Scramble(loop(replace(draws, stream="/stranger"), None)["observation"])
    tests = {
        "muted_reward": loop(draws, DropMessages(1))["reward"],
        "scrambled_reward": loop(draws, scramble)["reward"],
    }
    probe = _Probe((draws.rows, steps, len(world.layout(steps).coordinates["speaker"]), len(world.seats)))
    played = usual(draws, probe)
    idle = np.isnan(played["action"][:, :, None, :, 0])
    return played | tests | {"causal_influence": np.where(idle, np.float32(np.nan), probe.influence)}
