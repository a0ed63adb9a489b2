"""Time `collect` in external environments against bare loops over the same environments, on one core."""

import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch

import marl_stats
from marl_stats.errors import silenced
from marl_stats.registry import imported

HEADER = ["Environment", "Bare loop, steps/s", "`collect`", "Of the bare loop", "Range", "Of the loop with actors"]


@dataclass(frozen=True)
class Case:
    env: str
    episodes: int
    steps: int

    @property
    def is_pettingzoo(self) -> bool:
        return ":" in self.env

    def make(self) -> Any:
        return imported("env", self.env, Path.cwd())() if self.is_pettingzoo else gymnasium.make(self.env)

    def spaces(self, env: Any) -> list[tuple[Any, Any]]:
        if self.is_pettingzoo:
            return [(env.observation_space(agent), env.action_space(agent)) for agent in env.possible_agents]
        return [(env.observation_space, env.action_space)]


# No episode of these ends early.
CASES = [
    Case("mpe2.simple_spread_v4:parallel_env", 1024, 25),
    Case("mpe2.simple_tag_v4:parallel_env", 512, 25),
    Case("mpe2.simple_speaker_listener_v4:parallel_env", 1024, 25),
    Case("Ant-v5", 32, 1000),
    Case("Pendulum-v1", 512, 200),
]


def actor_for(seen: Any, taken: Any) -> torch.nn.Module:
    outputs = int(taken.n) if hasattr(taken, "n") else taken.shape[0]
    linear = torch.nn.Linear
    layers = linear(seen.shape[0], 64), torch.nn.ReLU(), linear(64, 64), torch.nn.ReLU(), linear(64, outputs)
    return torch.nn.Sequential(*layers).requires_grad_(False)


def loop(case: Case, choosers: Sequence[Callable[[Any], Any]]) -> float:
    """Steps per CPU-second of one environment that is reset for each episode. Nothing is stored."""
    env, episodes = case.make(), max(1, case.episodes // 4)
    start = time.process_time()
    for episode in range(episodes):
        seen, _ = env.reset(seed=episode)
        for _ in range(case.steps):
            if case.is_pettingzoo:
                actions = {agent: choose(seen[agent]) for agent, choose in zip(env.agents, choosers, strict=True)}
                seen, *_ = env.step(actions)
            else:
                seen, *_ = env.step(choosers[0](seen))
    return episodes * case.steps / (time.process_time() - start)


def always(action: Any, seen: np.ndarray) -> Any:
    return action


def chosen_by(actor: torch.nn.Module, space: Any, seen: np.ndarray) -> Any:
    output = actor(torch.from_numpy(seen).float())
    return int(output.argmax()) if hasattr(space, "n") else output.tanh().numpy()


def collect_rate(case: Case, actors: Path, head: str, store: Path) -> float:
    start = time.process_time()
    with silenced():
        marl_stats.collect(
            checkpoint=actors,
            env=case.env,
            policy_args={"activation": "relu", "head": head},
            episodes=case.episodes,
            steps=case.steps,
            out=store,
            workers=1,
            check_rules=False,
            progress=False,
        )
    seconds = time.process_time() - start
    steps = int(marl_stats.open(store)["length"].sum())
    shutil.rmtree(store)
    return steps / seconds


def rows(repeats: int) -> Iterator[list[str]]:
    """A row of the table for each environment. Ratios are taken within each round."""
    for case in CASES:
        torch.manual_seed(0)
        spaces = case.spaces(case.make())
        actors = [actor_for(*pair) for pair in spaces]
        fixed = [partial(always, taken.sample()) for _, taken in spaces]
        acting = [partial(chosen_by, actor, taken) for actor, (_, taken) in zip(actors, spaces, strict=True)]
        with tempfile.TemporaryDirectory() as name:
            (run := Path(name, "run1")).mkdir()
            for seat, actor in enumerate(actors):
                torch.save(actor.state_dict(), run / f"actor_{seat}.pt")
            collect = partial(collect_rate, case, run, "logits" if case.is_pettingzoo else "tanh", Path(name, "s.zarr"))
            rounds = np.array([(loop(case, fixed), collect(), loop(case, acting)) for _ in range(repeats)])
        bare, collected, with_actors = rounds.T
        ratios = collected / bare
        yield [
            case.env.partition(":")[0],
            *(f"{np.median(rates):,.0f}" for rates in (bare, collected)),
            f"{np.median(ratios):.0%}",
            f"{ratios.min():.0%} to {ratios.max():.0%}",
            f"{np.median(collected / with_actors):.0%}",
        ]
