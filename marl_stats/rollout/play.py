"""The one rollout loop."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from marl_stats.errors import MarlStatsError
from marl_stats.policies.policy import Policy
from marl_stats.rollout.listening import Intervention, listening_tests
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
    listening: bool = False


@torch.inference_mode()
def play(game: Game, lineups: range, episodes: range) -> dict[str, np.ndarray]:
    """Play each of these lineups on each of these starts. Rows go lineup by lineup."""
    draws = Draws(game.seed, episodes, copies=len(lineups))
    loop = partial(_loop, game, lineups)
    return listening_tests(loop, game.world, draws, game.steps) if game.listening else loop(draws, None)


def _loop(game: Game, lineups: range, draws: Draws, intervene: Intervention | None) -> dict[str, np.ndarray]:
    players = [
        SeatPlayer(game.world, seat, [game.teams[lineup][seat] for lineup in lineups], draws, game.action_mode)
        for seat in range(len(game.world.seats))
    ]
    batch = game.world.begin(draws, game.steps)
    step = 0
    try:
        while not batch.finished:
            seen = batch.observe()
            if intervene:
                seen = [intervene(seat, players[seat], own, step) for seat, own in enumerate(seen)]
            batch.step([player.act(own, step) for player, own in zip(players, seen, strict=True)])
            step += 1
    except NotFinite as fault:
        lineup, episode = divmod(fault.row, len(draws.episodes))
        raise MarlStatsError(
            f"The policy of {game.world.seats[fault.seat].name} put out NaN or infinity in lineup "
            f"{game.labels[lineups[lineup]]}, episode {draws.episodes[episode]}, step {step}. "
            "Check its checkpoint, or leave its run out with --exclude-run."
        ) from None
    return batch.recorded()
