"""The one rollout loop."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from marl_stats.errors import MarlStatsError
from marl_stats.policies.policy import Policy, PolicyFailed
from marl_stats.rollout.devices import moved
from marl_stats.rollout.listening import Intervention, listening_tests
from marl_stats.rollout.policy_logs import logged_variables, logs_of
from marl_stats.rollout.seat_policies import SeatPolicies
from marl_stats.worlds.draws import Draws
from marl_stats.worlds.interface import Caveat, ImageSink, World, WorldFailed


@dataclass(frozen=True)
class Game:
    """The world, the policies and the settings: all that a worker needs in order to play."""

    world: World
    labels: Sequence[str]
    policies: Sequence[Sequence[Policy]]  # lineup, seat
    steps: int
    seed: int
    action_mode: str
    listening: bool = False
    device: str = "cpu"


@dataclass
class Recording:
    """The variables that a block's episodes gave."""

    variables: dict[str, np.ndarray]
    caveats: frozenset[Caveat]


@torch.inference_mode()
def play(game: Game, lineups: range, episodes: range, images: ImageSink | None = None) -> Recording:
    """Play each of these lineups on each of these starts. Rows go lineup by lineup."""
    draws = Draws(game.seed, episodes, copies=len(lineups))
    if game.device != "cpu":
        with torch.device(game.device):
            return _loop(moved(game, game.device), lineups, draws, None)
    if not game.listening:
        return _loop(game, lineups, draws, None, images)
    caveats: set[Caveat] = set()

    def loop(starts: Draws, intervene: Intervention | None, sink: ImageSink | None = None) -> dict[str, np.ndarray]:
        recording = _loop(game, lineups, starts, intervene, sink)
        caveats.update(recording.caveats)
        return recording.variables

    tested = listening_tests(partial(loop, sink=images), loop, game.world, draws, game.steps)
    return Recording(tested, frozenset(caveats))


def _loop(
    game: Game, lineups: range, draws: Draws, intervene: Intervention | None, images: ImageSink | None = None
) -> Recording:
    seats = [
        SeatPolicies(game.world, seat, [game.policies[lineup][seat] for lineup in lineups], draws, game.action_mode)
        for seat in range(len(game.world.seats))
    ]
    step = 0
    try:
        with closing(game.world.begin(draws, game.steps, images)) as batch:
            new_lives: torch.Tensor | None = torch.ones(draws.rows, dtype=torch.bool)
            while not batch.finished:
                if new_lives is not None:
                    for policies in seats:
                        policies.begin_life(batch, new_lives)
                actions = []
                for seat, (policies, seen) in enumerate(zip(seats, batch.observe(), strict=True)):
                    heard = intervene(seat, policies, seen, step) if intervene else seen
                    actions.append(policies.act(heard, step, batch.acting(seat), batch.allowed(seat)))
                batch.step(actions)
                step += 1
                new_lives = batch.lost_life()
            recorded = batch.recorded()
            logs = logs_of(seats, logged_variables(game.policies), recorded["action"])
            return Recording(recorded | logs, batch.caveats)
    except (PolicyFailed, WorldFailed) as failure:
        lineup, episode = divmod(failure.row, len(draws.episodes))
        raise MarlStatsError(
            f"The {'policy' if isinstance(failure, PolicyFailed) else 'environment'} {failure} in lineup "
            f"{game.labels[lineups[lineup]]}, episode {draws.episodes[episode]}, step {step}. "
            "Finished blocks are kept: once that is put right, the same command resumes."
        ) from failure
