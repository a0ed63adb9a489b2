"""Measure the time and peak memory of the real commands as the number of episodes grows, and what --record costs."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

COLLECT = ("collect", "simple_spread", "maddpg", "1")


def measured(*arguments: object) -> tuple[float, float]:
    """Seconds, start-up included, and the peak resident memory in MB. Linux only."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "marl_stats", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"{' '.join(command)} failed.")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def size_of(store: Path) -> int:
    return sum(file.stat().st_size for file in store.rglob("*") if file.is_file())


@click.command(help=__doc__)
@click.option("--episodes", multiple=True, default=[100_000, 1_000_000], show_default=True)
def main(episodes: tuple[int, ...]) -> None:
    click.echo(f"--help: {min(measured('--help')[0] for _ in range(5)):.2f} s\n")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        store = Path("spread.zarr")
        click.echo("| Command | Episodes | Seconds | Peak MB |\n|---|--:|--:|--:|")
        for count in episodes:
            commands = {
                "collect": (*COLLECT, "--episodes", count, "--out", store),
                "summarize": ("summarize", store),
                "summarize --metric all": ("summarize", store, "--metric", "all"),
            }
            for name, arguments in commands.items():
                seconds, memory = measured(*arguments)
                click.echo(f"| `{name}` | {count:,} | {seconds:.1f} | {memory:,.0f} |")
            shutil.rmtree(store)
        click.echo("\n| `--record` | Bytes an episode |\n|---|--:|")
        for names in (
            "reward",
            "reward,benchmark",
            "reward,benchmark,position",
            "reward,benchmark,position,action",
            "all",
        ):
            measured(*COLLECT, "--episodes", 8000, "--record", names, "--out", store)
            click.echo(f"| `{names}` | {size_of(store) / 8000:,.0f} |")
            shutil.rmtree(store)


if __name__ == "__main__":
    main()
