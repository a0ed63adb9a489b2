"""Play a VMAS scenario at random, to learn what it gives and how it can be batched."""

import hashlib
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from marl_stats.errors import MarlStatsError, warn
from marl_stats.worlds.draws import Draws
from marl_stats.worlds.external.vmas.maker import Maker
from marl_stats.worlds.external.vmas.readings import Reading, continuous_controls
from marl_stats.worlds.external.vmas.simulation import Method, Simulation, Start

_EPISODES, _STEPS = 24, 25
# Enough that a coin which was tossed once for all of them will not pass for one that was tossed for each.
_LONE_EPISODES, _LONE_STEPS = range(1, 12), 2
_MOST_ENVIRONMENTS = _EPISODES // 2
_APART = Method(Start.ALONE, steps_draw=False)


@dataclass(frozen=True)
class Survey:
    """What random play has shown of a scenario. It is played with continuous actions, whatever the policies take."""

    env: Any
    method: Method
    observation_widths: list[int]
    infos: dict[str, int]
    paid_alike: bool
    # A hash of the first steps, which changes when the scenario does.
    fingerprint: str


def survey(maker: Maker) -> Survey:
    """Find the fastest method under which each episode goes as it would alone, and return what it shows."""
    try:
        with warnings.catch_warnings(), torch.inference_mode():
            # VMAS only warns of a misspelt setting, and would play the usual scenario.
            warnings.filterwarnings("error", "Scenario kwargs")
            return _survey(maker)
    except MarlStatsError:
        raise
    except Exception as error:
        if unused := re.match(r"Scenario kwargs: (.*) passed but not used", str(error)):
            raise MarlStatsError(f"{maker.name} does not use {unused[1]}. Check the names in `env_args`.") from error
        raise MarlStatsError(
            f"{maker.name} raised {type(error).__name__} in a trial with random actions: {error}. "
            "Check `env` and `env_args`."
        ) from error


def _survey(maker: Maker) -> Survey:
    method, (simulation, readings) = _batched(maker) or (_APART, _played(maker, _APART, range(2), _STEPS))
    fingerprint = _digest(readings[: _LONE_STEPS + 1])
    if method is _APART and not _repeats(maker, readings):
        fingerprint = "unseeded"
    env, infos = simulation.environments[0].env, dict[str, int]()
    for reading in readings:
        for key, values in reading.items():
            if key.startswith("info_"):
                name = key.partition("/")[0]
                infos[name] = max(infos.get(name, 0), values.shape[1])
    rewards = torch.stack([reading["reward"] for reading in readings[1:]])
    return Survey(
        env=env,
        method=method,
        observation_widths=[readings[0][f"observation/{seat}"].shape[1] for seat in range(len(env.agents))],
        infos=infos,
        paid_alike=bool(rewards.any() and (rewards == rewards[..., :1]).all()),
        fingerprint=fingerprint,
    )


def _batched(maker: Maker) -> tuple[Method, tuple[Simulation, list[Reading]]] | None:
    """The first method that passes, with its trial."""
    draws = Draws(0, range(_EPISODES))
    few_groups = len(Simulation(maker, Method(Start.TOGETHER, False), draws).environments) <= _MOST_ENVIRONMENTS
    for steps_draw in (False, True):
        method = Method(Start.TOGETHER if few_groups else Start.IN_TURN, steps_draw)
        simulation, readings = _played(maker, method, draws.episodes, _STEPS)
        if not simulation.is_entangled:
            return (method, (simulation, readings)) if _is_independent(maker, method, readings) else None
    return None


def _is_independent(maker: Maker, method: Method, readings: Sequence[Reading]) -> bool:
    """Whether episodes go in a batch as they do alone, after a whole reset. VMAS's reset_at can leave things out."""
    alone = Method(Start.TOGETHER, method.steps_draw)
    for episode in _LONE_EPISODES:
        steps = _STEPS if episode == _LONE_EPISODES[-1] else _LONE_STEPS
        _, own = _played(maker, alone, range(episode, episode + 1), steps)
        if not all(_agree(one, 0, other, episode) for one, other in zip(own, readings, strict=False)):
            return False
    return True


def _repeats(maker: Maker, readings: Sequence[Reading]) -> bool:
    """Whether the seed decides the episodes. Raises if it gives the same start to all that should differ."""
    _, again = _played(maker, _APART, range(2), _LONE_STEPS)
    if _digest(again) != _digest(readings[: len(again)]):
        warn(
            f"{maker.name} plays differently on the same seed, so lineups do not share starts and `seed` cannot "
            "repeat the data."
        )
        return False
    if _agree(again[0], 0, again[0], 1):
        _, (together,) = _played(maker, Method(Start.TOGETHER, False), range(_EPISODES), 0)
        _, (apart,) = _played(maker, _APART, range(_EPISODES), 0)
        if _all_agree(apart) and not _all_agree(together):
            raise MarlStatsError(
                f"{maker.name} draws from a generator with a seed of its own, so every episode would start alike. "
                "Have it use torch's global generator."
            )
    return True


def _played(maker: Maker, method: Method, episodes: range, steps: int) -> tuple[Simulation, list[Reading]]:
    draws = Draws(0, episodes)
    simulation = Simulation(maker, method, draws)
    env, readings = simulation.environments[0].env, [simulation.reading]
    spaces = [continuous_controls(env, agent)[0] for agent in env.agents]
    for step in range(steps):
        actions = []
        for seat, space in enumerate(spaces):
            low, high = torch.tensor(space.low), torch.tensor(space.high)
            actions.append(low + (high - low) * torch.tensor(draws.uniform(f"trial/{seat}/{step}", space.size)).float())
        simulation.step(actions)
        readings.append(simulation.reading)
    return simulation, readings


def _agree(first: Reading, row: int, second: Reading, other_row: int) -> bool:
    return all(
        torch.allclose(first[name][row], second[name][other_row], rtol=1e-4, atol=1e-5, equal_nan=True)
        for name in first.keys() & second.keys()
    )


def _all_agree(reading: Reading) -> bool:
    return all(_agree(reading, 0, reading, row) for row in range(1, _EPISODES))


def _digest(readings: Sequence[Reading]) -> str:
    """Of the first episode alone: each further number could round the other way on another processor."""
    digest = hashlib.sha256()
    for reading in readings:
        for name, values in reading.items():
            if name == "reward" or name.startswith("observation"):
                digest.update((values[0].double().numpy().round(3) + 0.0).tobytes())
    return digest.hexdigest()[:16]
