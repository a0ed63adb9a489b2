"""Time plain actors against the same weights in a trainer's format, and the search of a folder of 6,000 files."""

import os
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import click
import torch

import marl_stats
from marl_stats.checkpoints.runs import EXAMPLES

KNOWN = EXAMPLES / "simple_spread/maddpg/run1/model.pt"
WORDS = {"activation": "relu", "head": "logits"}
STAGES = 1000


def save_plain(folder: Path) -> None:
    """The example's actors as a file each, and the first of them with three more inputs for an id."""
    states = [agent["policy"] for agent in torch.load(KNOWN, weights_only=True)["agent_params"]]
    (folder / "team").mkdir()
    for seat, state in enumerate(states):
        torch.save(state, folder / f"team/agent_{seat}.pt")
    shared = {name: tensor for name, tensor in states[0].items() if name.startswith("fc")}
    shared["fc1.weight"] = torch.cat([shared["fc1.weight"], torch.randn(len(shared["fc1.weight"]), 3)], 1)
    torch.save(shared, folder / "shared.pt")


def save_stages(folder: Path) -> None:
    """An actor and a critic for each of three seats at each stage."""
    (folder / "stages").mkdir()
    for stage in range(STAGES):
        for seat in range(3):
            for kind in ("actor", "critic"):
                os.link(folder / f"team/agent_{seat}.pt", folder / f"stages/agent_{seat}_{kind}_ep{stage}.pt")


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


@click.command(help=__doc__)
@click.option("--episodes", default=50_000, show_default=True)
@click.option("--repeats", default=7, show_default=True)
def main(episodes: int, repeats: int) -> None:
    warnings.simplefilter("ignore", marl_stats.MarlStatsWarning)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save_plain(folder)
        save_stages(folder)

        def collect(checkpoint: Path, **words: str) -> Callable[[], object]:
            return lambda: marl_stats.collect(
                "simple_spread",
                checkpoint=checkpoint,
                rules="mpe2",
                policy_args=words,
                episodes=episodes,
                out=Path(tempfile.mkdtemp(dir=folder), "store.zarr"),
                check_rules=False,
                progress=False,
            )

        known = collect(KNOWN)
        contestants = {
            "collect, a plain file for each agent": collect(folder / "team", **WORDS),
            "collect, one shared actor with an id": collect(folder / "shared.pt", **WORDS, append="id"),
        }
        known()
        for label, work in contestants.items():
            ratios = [seconds(known) / seconds(work) for _ in range(repeats)]
            click.echo(f"{label}: {statistics.median(ratios):.2f} times the speed in maddpg-pytorch's format")
        found = seconds(lambda: marl_stats.load(folder / "stages", scenario="simple_spread", policy_args=WORDS))
        click.echo(f"load, from a folder of {6 * STAGES:,} files: {found:.1f} s")


if __name__ == "__main__":
    main()
