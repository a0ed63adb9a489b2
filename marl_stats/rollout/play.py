"""The one rollout loop."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from marl_stats.errors import MarlStatsError
from marl_stats.policies.policy import Policy
from marl_stats.rollout.seat_player import NotFinite, SeatPlayer
from marl_stats.worlds.draws import Draws
from marl_stats.worlds.interface import World


@dataclass(frozen=True)
class Game:
    """All that a worker needs in order to play: no file, and no state."""

    world: World
    labels: Sequence[str]
    teams: Sequence[Sequence[Policy]]  # lineup, seat
    steps: int
    seed: int
    action_mode: str


@torch.inference_mode()
def play(game: Game, lineups: range, episodes: range) -> dict[str, np.ndarray]:
    """Play each of these lineups on each of these starts. Rows go lineup by lineup."""
    draws = Draws(game.seed, episodes, copies=len(lineups))
    players = [
        SeatPlayer(game.world, seat, [game.teams[lineup][seat] for lineup in lineups], draws, game.action_mode)
        for seat in range(len(game.world.seats))
    ]
    batch = game.world.begin(draws, game.steps)
    step = 0
    try:
        while not batch.finished:
            batch.step([player.act(seen, step) for player, seen in zip(players, batch.observe(), strict=True)])
            step += 1
    except NotFinite as fault:
        lineup, episode = divmod(fault.row, len(episodes))
        raise MarlStatsError(
            f"The policy of {game.world.seats[fault.seat].name} put out NaN or infinity in lineup "
            f"{game.labels[lineups[lineup]]}, episode {episodes[episode]}, step {step}. "
            "Check its checkpoint, or leave its run out with --exclude-run."
        ) from None
    return batch.recorded()
