"""The one rollout loop."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from marl_stats.errors import MarlStatsError
from marl_stats.policies.policy import Policy, PolicyFailed
from marl_stats.rollout.devices import moved
from marl_stats.rollout.intervention import Intervention
from marl_stats.rollout.listening import listening_tests
from marl_stats.rollout.moment import DisturbedSeat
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
    # Each with the seat in which it acts.
    interventions: Sequence[tuple[int, Intervention]] = ()
    # Whether there is enough to play for compiling the policies to pay. The plan decides it, and never the workers.
    is_long: bool = False

    @property
    def needs_gradients(self) -> bool:
        return any(intervention.needs_gradients for _, intervention in self.interventions)


@dataclass
class Recording:
    """The variables that a block's episodes gave."""

    variables: dict[str, np.ndarray]
    caveats: frozenset[Caveat]


def play(game: Game, lineups: Sequence[int], episodes: range, images: ImageSink | None = None) -> Recording:
    """Play each of these lineups on each of these starts. Rows go lineup by lineup."""
    with torch.no_grad() if game.needs_gradients else torch.inference_mode():
        draws = Draws(game.seed, episodes, copies=len(lineups))
        if game.device != "cpu":
            with torch.device(game.device):
                return _loop(moved(game, game.device), lineups, draws)
        return (_with_listening_tests if game.listening else _loop)(game, lineups, draws, images)


def _with_listening_tests(game: Game, lineups: Sequence[int], draws: Draws, images: ImageSink | None) -> Recording:
    caveats: set[Caveat] = set()

    def loop(starts: Draws, test: Intervention | None, sink: ImageSink | None = None) -> dict[str, np.ndarray]:
        tests = [(index, test) for index, seat in enumerate(game.world.seats) if test and seat.channels]
        recording = _loop(replace(game, interventions=[*game.interventions, *tests]), lineups, starts, sink)
        caveats.update(recording.caveats)
        return recording.variables

    tested = listening_tests(partial(loop, sink=images), loop, game.world, draws, game.steps)
    return Recording(tested, frozenset(caveats))


def _loop(game: Game, lineups: Sequence[int], draws: Draws, images: ImageSink | None = None) -> Recording:
    compiled = game.is_long and game.device == "cpu" and not game.needs_gradients
    seats = [
        SeatPolicies(game.world, seat, policies, draws, game.action_mode, compiled=compiled)
        for seat, policies in enumerate(zip(*(game.policies[lineup] for lineup in lineups), strict=True))
    ]
    actors = [
        DisturbedSeat(game.world, index, policies, [one for seat, one in game.interventions if seat == index], draws)
        for index, policies in enumerate(seats)
    ]
    step = 0
    try:
        with closing(game.world.begin(draws, game.steps, images)) as batch:
            new_lives: torch.Tensor | None = torch.ones(draws.rows, dtype=torch.bool)
            while not batch.finished:
                if new_lives is not None:
                    for policies in seats:
                        policies.begin_life(batch, new_lives)
                batch.step([actor.act(batch, seen, step) for actor, seen in zip(actors, batch.observe(), strict=True)])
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
