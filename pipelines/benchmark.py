"""Measure world steps per second, in one run and on the same actors.

    python -m venv peers && peers/bin/pip install vmas jaxmarl
    python pipelines/benchmark.py --peers peers/bin/python

    python pipelines/benchmark.py --in-vmas
    python pipelines/benchmark.py --port
    python pipelines/benchmark.py --start-up
    python pipelines/benchmark.py --external

Without --peers, VMAS and JaxMARL are left out. Stores go to the temporary folder, which TMPDIR chooses.
Use an otherwise idle machine.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
import torch
from dask.system import CPU_COUNT

import marl_stats
from marl_stats.checkpoints.loading import load_checkpoint
from marl_stats.checkpoints.runs import EXAMPLES
from marl_stats.errors import silenced
from marl_stats.registry import imported
from marl_stats.rollout.interventions.senses import ObservationNoise
from marl_stats.rollout.play import Game, play
from marl_stats.store.blueprint import block_shape
from marl_stats.worlds.external.vmas.maker import Maker
from marl_stats.worlds.external.vmas.world import VmasWorld
from marl_stats.worlds.interface import Seat
from marl_stats.worlds.particle.real import mpe2_modules
from marl_stats.worlds.particle.rules import MPE2
from marl_stats.worlds.particle.scenario import SCENARIOS
from marl_stats.worlds.particle.world import ParticleWorld
from pipelines import benchmark_external, benchmark_start_up

STEPS = 25
SPREAD = "simple_spread"
LISTENER = "simple_speaker_listener"
PORT, PORT_FOLDER = "detour:Detour", Path(__file__).parent.parent / "docs/examples"
PEERS = ("VMAS", "JaxMARL")


def random_actors(seats: Sequence[Seat]) -> list[dict[str, Any]]:
    """As maddpg-pytorch saves them."""
    sizes = [(seat.inputs, 64, 64, seat.action_space.size) for seat in seats]
    actors = [
        torch.nn.ModuleDict({f"fc{n + 1}": torch.nn.Linear(own[n], own[n + 1]) for n in range(3)}) for own in sizes
    ]
    return [{"policy": actor.state_dict()} for actor in actors]


def save_runs(scenario: str, models: Path, count: int) -> None:
    """Runs of 64 x 64 actors: the examples, or for tag, random weights."""
    torch.manual_seed(0)
    example = EXAMPLES / (scenario if (EXAMPLES / scenario).exists() else SPREAD) / "maddpg"
    for run in range(count):
        contents = torch.load(example / f"run{run % 5 + 1}/model.pt", weights_only=True)
        contents["marl_stats"]["scenario"] = scenario
        if example.parent.name != scenario:
            contents["agent_params"] = random_actors(ParticleWorld(SCENARIOS[scenario](), MPE2).seats)
        for agent in contents["agent_params"]:
            # Shuffling hidden units makes another run that plays as well.
            weights, order = agent["policy"], torch.randperm(64)
            for name in ("fc2.weight", "fc2.bias"):
                weights[name] = weights[name][order]
            weights["fc3.weight"] = weights["fc3.weight"][:, order]
        (folder := models / scenario / "maddpg" / f"run{run + 1}").mkdir(parents=True)
        torch.save(contents, folder / "model.pt")


def mpe2_loop(scenario: str, actors: Sequence[Any], episodes: int) -> None:
    env = mpe2_modules()[scenario].parallel_env(max_cycles=STEPS)
    for episode in range(episodes):
        seen, _ = env.reset(seed=episode)
        while env.agents:
            pairs = zip(env.agents, actors, strict=True)
            seen, *_ = env.step(
                {agent: int(actor(torch.from_numpy(seen[agent])[None]).argmax()) for agent, actor in pairs}
            )


def on_all_cores(work: Callable[[range], object], episodes: int, block: int) -> None:
    with ThreadPoolExecutor(CPU_COUNT) as pool:
        list(
            pool.map(lambda first: work(range(first, min(first + block, episodes))) and None, range(0, episodes, block))
        )


def stored_bytes(collect: Callable[[], Any]) -> int:
    store = collect()
    size = sum(file.stat().st_size for file in store.rglob("*"))
    shutil.rmtree(store)
    return size


def write_like(episode_bytes: int, episodes: int, folder: Path) -> None:
    """Put the bytes of so many episodes on the disk, in large files. No `collect` can be faster than this."""
    piece = np.random.default_rng(0).bytes(episode_bytes * 100) * 10

    def write(part: range) -> None:
        with (folder / str(part.start)).open("wb") as file:
            file.write(memoryview(piece)[: len(part) * episode_bytes])
            file.flush()
            os.fsync(file.fileno())

    folder.mkdir()
    on_all_cores(write, episodes, 1000)


def save_shared_actors(seat: Seat, folder: Path) -> dict[str, Path]:
    """Actors that take every seat: one as the others are, and one with a GRU as its second layer."""
    files = {}
    for kind, middle in {"shared": torch.nn.Linear(64, 64), "recurrent": torch.nn.GRUCell(64, 64)}.items():
        layers = {"fc1": torch.nn.Linear(seat.inputs, 64), "middle": middle}
        actor = torch.nn.ModuleDict(layers | {"out": torch.nn.Linear(64, seat.action_space.size)})
        files[kind] = folder / f"{kind}.pt"
        torch.save(actor.state_dict(), files[kind])
    return files


def contestants(scenario: str, folder: Path, episodes: int) -> dict[str, tuple[int, Callable[[], object]]]:
    """Each one's number of episodes, and the call that plays them."""
    actors = load_checkpoint(folder / "models" / scenario / "maddpg/run1/model.pt").policies
    world = ParticleWorld(SCENARIOS[scenario](), MPE2)
    game = Game(world, ["run1"], [actors], STEPS, 1, "greedy", is_long=True)
    _, block = block_shape(1, episodes, world.layout(STEPS).episode_bytes())

    def in_memory(game: Game) -> Callable[[], object]:
        return lambda: on_all_cores(lambda some: play(game, range(1), some), episodes, block)

    def collect(**options: Any) -> Callable[[], object]:
        options = {"models": folder / "models"} | options
        return lambda: marl_stats.collect(out=folder / "store.zarr", progress=False, check_rules=False, **options)

    sample = stored_bytes(collect(run=1, episodes=block)) // block
    found: dict[str, tuple[int, Callable[[], object]]] = {
        "loop over mpe2": (40, lambda: mpe2_loop(scenario, actors, 40)),
        "rollout in memory": (episodes, in_memory(game)),
        "collect, everything stored": (episodes, collect(run=1, episodes=episodes)),
        "writing as many bytes alone": (episodes, partial(write_like, sample, episodes, folder / "store.zarr")),
    }
    if torch.cuda.is_available():
        found["collect on a GPU"] = episodes, collect(run=1, episodes=episodes, device="cuda")
    if scenario == SPREAD:
        reading = {"activation": "relu", "head": "logits"}
        plain = {"scenario": SPREAD, "models": None, "rules": "mpe2", "policy_args": reading}
        for kind, file in save_shared_actors(world.seats[0], folder).items():
            found[f"collect, one {kind} actor"] = episodes, collect(checkpoint=file, episodes=episodes, **plain)
        noisy = replace(game, interventions=[(seat, ObservationNoise(0.1)) for seat in range(len(world.seats))])
        found["rollout with observation noise"] = episodes, in_memory(noisy)
        each = max(1, episodes // 2000)
        found["collect, 1 lineup"] = 1000 * each, collect(run=1, episodes=1000 * each)
        found["collect, 1,000 lineups"] = 1000 * each, collect(mixed=True, episodes=each)
    return found


def save_actors(scenario: str, folder: Path) -> Path:
    actors: Any = load_checkpoint(folder / "models" / scenario / "maddpg/run1/model.pt").policies
    layers = {
        f"{seat}.{depth}": layer
        for seat, actor in enumerate(actors)
        for depth, layer in enumerate(actor.operations[::2])
    }
    np.savez(
        folder / "actors.npz",
        **{f"{key}.{part}": getattr(one, part).numpy() for key, one in layers.items() for part in ("weight", "bias")},
    )
    return folder / "actors.npz"


@contextmanager
def waiting_peer(python: Path, peer: str, scenario: str, actors: Path) -> Iterator[tuple[str, Callable[[], float]]]:
    """A peer's name with its best setting, and a call that times it once."""
    command = [str(python), str(Path(__file__).with_name("peers.py")), peer, scenario, str(actors)]
    process: Any = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def answer() -> str:
        if not (line := process.stdout.readline()):
            raise click.ClickException(f"{peer} failed in {python}.")
        return line.strip()

    def rate() -> float:
        print(file=process.stdin, flush=True)
        return float(answer())

    with process:
        yield f"{peer} ({answer()})", rate


def own_rate(episodes: int, work: Callable[[], object], folder: Path) -> float:
    start = time.perf_counter()
    work()
    seconds = time.perf_counter() - start
    shutil.rmtree(folder / "store.zarr", ignore_errors=True)
    return episodes * STEPS / seconds


def measure(scenario: str, peers: Path | None, episodes: int, repeats: int) -> dict[str, list[float]]:
    """Everyone takes a turn in each round, so that a machine whose speed drifts favours nobody."""
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        save_runs(scenario, folder / "models", 10)
        actors = save_actors(scenario, folder)
        timers = dict(stack.enter_context(waiting_peer(peers, one, scenario, actors)) for one in PEERS) if peers else {}
        for player, (count, work) in contestants(scenario, folder, episodes).items():
            timers[player] = partial(own_rate, count, work, folder)
        rounds = [{player: timer() for player, timer in timers.items()} for _ in range(repeats)]
    return {player: [one[player] for one in rounds] for player in timers}


def measure_in_vmas(scenario: str, episodes: int, repeats: int) -> list[str]:
    """A row of the table: the bare loop at its best setting, `collect`, and their ratio within each round."""
    env = f"vmas:{scenario}"
    seats = VmasWorld(Maker.of(env).with_settings({}, continuous=False)).seats
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (run := folder / "models" / scenario / "maddpg/run1").mkdir(parents=True)
        torch.manual_seed(0)
        torch.save({"init_dict": {"discrete_action": True}, "agent_params": random_actors(seats)}, run / "model.pt")
        options: dict[str, Any] = {"episodes": episodes, "steps": STEPS, "out": folder / "store.zarr"}
        collect = partial(marl_stats.collect, checkpoint=run, env=env, progress=False, **options)
        with waiting_peer(Path(sys.executable), "VMAS", scenario, save_actors(scenario, folder)) as (peer, bare_rate):
            rounds = np.array([(bare_rate(), own_rate(episodes, collect, folder)) for _ in range(repeats)])
    ratios = rounds[:, 1] / rounds[:, 0]
    rates = [f"{rate:,.0f}" for rate in np.median(rounds, axis=0)]
    return [scenario, peer, *rates, f"{np.median(ratios):.0%}", f"{ratios.min():.0%} to {ratios.max():.0%}"]


def measure_port(episodes: int, repeats: int) -> list[str]:
    """A row of the table: steps per CPU-second of `collect` in both scenarios, and their ratio within each round."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        kinds = {LISTENER: SCENARIOS[LISTENER], PORT: imported("The port", PORT, PORT_FOLDER)}
        for kind in kinds.values():
            torch.manual_seed(0)
            actors = random_actors(ParticleWorld(kind(), MPE2).seats)
            torch.save({"init_dict": {"discrete_action": True}, "agent_params": actors}, folder / f"{kind.name}.pt")

        def rate(scenario: str) -> float:
            start = time.process_time()
            marl_stats.collect(
                scenario,
                checkpoint=folder / f"{kinds[scenario].name}.pt",
                rules="openai",
                episodes=episodes,
                out=folder / "store.zarr",
                progress=False,
                check_rules=False,
            )
            seconds = time.process_time() - start
            shutil.rmtree(folder / "store.zarr")
            return episodes * STEPS / seconds

        with silenced():
            rounds = [(rate(LISTENER), rate(PORT)) for _ in range(repeats)]
    ratios = [built_in / port for built_in, port in rounds]
    rates = [f"{rate:,.0f}" for rate in np.median(rounds, axis=0)]
    return [*rates, f"{np.median(ratios):.2f}", f"{min(ratios):.2f} to {max(ratios):.2f}"]


def rows_against_peers(scenario: str, peers: Path | None, episodes: int, repeats: int) -> Iterator[list[str]]:
    with silenced():
        rates = measure(scenario, peers, episodes, repeats)
    fastest = max((statistics.median(own) for name, own in rates.items() if name.startswith(PEERS)), default=0)
    for player, own in rates.items():
        median = statistics.median(own)
        yield [
            scenario.removeprefix("simple_"),
            player,
            f"{median:,.0f}",
            f"{min(own) / median - 1:+.0%} to {max(own) / median - 1:+.0%}",
            f"{median / statistics.median(rates['loop over mpe2']):,.0f}",
            f"{median / fastest:.2f}" if fastest else "",
        ]


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int) -> None:
    """In Markdown. The first `labels` columns are text, and the others numbers."""
    click.echo(f"| {' | '.join(header)} |\n|{'---|' * labels}{'--:|' * (len(header) - labels)}")
    for row in rows:
        click.echo(f"| {' | '.join(row)} |")


@click.command(help=__doc__)
@click.option("--peers", type=click.Path(exists=True, path_type=Path), help="The Python that has vmas and jaxmarl.")
@click.option("--scenario", "scenarios", multiple=True, default=[SPREAD, LISTENER, "simple_tag"])
@click.option("--episodes", default=200_000, show_default=True)
@click.option("--repeats", default=5, show_default=True)
@click.option("--in-vmas", "table", flag_value="vmas", help="Time `collect --env vmas:SCENARIO` against bare VMAS.")
@click.option("--port", "table", flag_value="port", help="Time the ported example against speaker-listener.")
@click.option("--start-up", "table", flag_value="start", help="Time the README's collect against importing torch.")
@click.option("--external", "table", flag_value="external", help="Time external environments against bare loops.")
def main(peers: Path | None, scenarios: Sequence[str], episodes: int, repeats: int, table: str | None) -> None:
    torch.set_num_threads(1)
    if table == "port":
        header = ["Built-in, steps per CPU-second", "Port", "Port's time over the built-in's", "Range"]
        print_table(header, [measure_port(episodes, repeats)], labels=0)
    elif table == "vmas":
        header = ["Scenario", "Bare loop", "Its steps/s", "`collect`", "Ratio", "Range"]
        print_table(header, (measure_in_vmas(scenario, episodes, repeats) for scenario in scenarios), labels=2)
    elif table == "start":
        print_table(benchmark_start_up.HEADER, benchmark_start_up.rows(repeats), labels=1)
    elif table == "external":
        print_table(benchmark_external.HEADER, benchmark_external.rows(repeats), labels=1)
    else:
        header = ["Scenario", "Player", "Steps/s, median", "Range", "x mpe2 loop", "x fastest peer"]
        rows = (row for scenario in scenarios for row in rows_against_peers(scenario, peers, episodes, repeats))
        print_table(header, rows, labels=2)


if __name__ == "__main__":
    main()
