"""Measure `collect` on simple_spread, store included, against a plain loop over mpe2 with the same actors."""

import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import click
import torch
from mpe2.all_modules import mpe_environments

import marl_stats
from marl_stats.checkpoints.discovery import EXAMPLES
from marl_stats.checkpoints.loading import load_checkpoint

STEPS = 25
CHECKPOINT = EXAMPLES / "simple_spread" / "maddpg" / "run1" / "model.pt"


def mpe2_loop(episodes: int) -> None:
    module = next(module for name, module in mpe_environments.items() if "simple_spread" in name)
    env = module.parallel_env(max_cycles=STEPS)
    actors = dict(zip(env.possible_agents, load_checkpoint(CHECKPOINT).team.policies, strict=True))
    with torch.inference_mode():
        for episode in range(episodes):
            seen, _ = env.reset(seed=episode)
            while env.agents:
                rows = {agent: torch.from_numpy(seen[agent])[None] for agent in env.agents}
                logits = {agent: actors[agent].decide(row, None, torch.rand).output for agent, row in rows.items()}  # type: ignore[arg-type]
                seen, *_ = env.step({agent: int(values.argmax()) for agent, values in logits.items()})


def collect(episodes: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        marl_stats.collect(checkpoint=CHECKPOINT, episodes=episodes, out=Path(folder, "spread.zarr"), progress=False)


def steps_per_second(play: Callable[[int], None], episodes: int) -> float:
    start = time.perf_counter()
    play(episodes)
    return episodes * STEPS / (time.perf_counter() - start)


@click.command(help=__doc__)
@click.option("--episodes", default=100_000, show_default=True, help="For collect; the loop plays one in 1,000.")
@click.option("--repeats", default=5, show_default=True)
def main(episodes: int, repeats: int) -> None:
    players = {"mpe2 loop": (mpe2_loop, max(1, episodes // 1000)), "collect": (collect, episodes)}
    for play, _ in players.values():
        play(1)
    rates: dict[str, list[float]] = {name: [] for name in players}
    for _ in range(repeats):
        for name, (play, count) in players.items():
            rates[name].append(steps_per_second(play, count))
    medians = {name: statistics.median(values) for name, values in rates.items()}
    for name, values in rates.items():
        click.echo(f"{name:10} {medians[name]:12,.0f} steps/s (from {min(values):,.0f} to {max(values):,.0f})")
    click.echo(f"ratio      {medians['collect'] / medians['mpe2 loop']:12,.0f}")


if __name__ == "__main__":
    main()
