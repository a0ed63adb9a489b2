"""Measure how summarize, export, replay and report grow, as ratios between real commands in one run. Linux only."""

import multiprocessing
import os
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click

from pipelines.scaling import measured

SCENARIO = "simple_spread"
# No metric reads the observations, which are most of a store.
RECORD = "reward,benchmark,position,velocity,action"
LINEUPS, MIXED_RUNS = 2500, 14
LONG_STEPS, UNTHINNED_STEPS = 2500, 400


def save_runs(model: str, count: int, seed: int) -> None:
    """Runs with the example's layers and random weights."""
    import torch

    from marl_stats.checkpoints.runs import EXAMPLES

    saved = torch.load(EXAMPLES / SCENARIO / "maddpg/run1/model.pt", weights_only=True)
    layers = [own for agent in saved["agent_params"] for name, own in agent["policy"].items() if name.startswith("fc")]
    torch.manual_seed(seed)
    for run in range(1, count + 1):
        for layer in layers:
            layer.normal_(0, 0.2)
        folder = Path("models", SCENARIO, model, f"run{run}")
        folder.mkdir(parents=True)
        torch.save(saved, folder / "model.pt")


def collect_stores(episodes: int, models: int) -> None:
    import marl_stats

    def collect(model: str, out: str, **options: object) -> None:
        marl_stats.collect(SCENARIO, model, out=out, check_rules=False, **options)  # type: ignore[arg-type]

    warnings.simplefilter("ignore", marl_stats.MarlStatsWarning)
    save_runs("mixed", MIXED_RUNS, seed=0)
    collect("mixed", "tenth.zarr", run=1, episodes=episodes // 10, record=RECORD)
    collect("mixed", "whole.zarr", run=1, episodes=episodes, record=RECORD)
    collect("mixed", "lineups.zarr", mixed=True, max_lineups=LINEUPS, episodes=episodes // LINEUPS, record=RECORD)
    for steps in (LONG_STEPS, UNTHINNED_STEPS):
        collect("mixed", f"steps{steps}.zarr", run=1, episodes=1, steps=steps)
    for number in range(1, models + 1):
        save_runs(f"model{number}", 3, seed=number)
        collect(f"model{number}", f"study/model{number}.zarr", episodes=100)


def show(what: str, against: str, ours: float, theirs: float, unit: str) -> None:
    first, second = (f"{value:.{0 if unit == 'MB' else 1}f} {unit}" for value in (ours, theirs))
    click.echo(f"| {what} | {first} | {against} | {second} | {ours / theirs:.2f} |")


@click.command(help=__doc__)
@click.option("--episodes", default=1_000_000, show_default=True, type=click.IntRange(LINEUPS))
@click.option("--models", default=50, show_default=True, type=click.IntRange(1))
def main(episodes: int, models: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        # A child's peak memory starts at its parent's, so this process must stay small.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(collect_stores, episodes, models).result()
        click.echo("| Command | Takes | Against | Takes | Ratio |\n|---|--:|---|--:|--:|")

        _, tenth_memory = measured("summarize", "tenth.zarr", "--metric", "all")
        summary, memory = measured("summarize", "whole.zarr", "--metric", "all")
        what = f"`summarize --metric all`, {episodes:,} episodes"
        show(what, f"{episodes // 10:,} episodes", memory, tenth_memory, "MB")

        one, many = (measured("export", f"{name}.zarr", "--out", f"{name}.csv")[0] for name in ("whole", "lineups"))
        show(f"CSV `export`, {episodes:,} episodes", "`summarize --metric all`", one, summary, "s")
        show(f"CSV `export`, as many in {LINEUPS:,} lineups", "one lineup", many, one, "s")

        long, short = (measured("replay", f"steps{steps}.zarr")[0] for steps in (LONG_STEPS, UNTHINNED_STEPS))
        show(f"`replay`, {LONG_STEPS:,} steps", f"{UNTHINNED_STEPS} steps, all shown", long, short, "s")

        of_all, of_one = (measured("report", stores)[0] for stores in ("study", "study/model1.zarr"))
        show(f"`report`, {models} models", "one model", of_all, of_one, "s")


if __name__ == "__main__":
    main()
