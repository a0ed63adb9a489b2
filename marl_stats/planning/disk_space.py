"""Refuse what the disk cannot hold."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
from rich.filesize import decimal

from marl_stats.errors import MarlStatsError
from marl_stats.naming import is_remote
from marl_stats.planning.plan import Plan
from marl_stats.rollout.play import play
from marl_stats.store import chunks

_SAMPLE_EPISODES = 32
_SAMPLE_LINEUPS = 8
_MARGIN = 1.1


def require_space(plan: Plan, target: Path, episodes: int) -> None:
    """Raise unless the target's disk has room for this many of the plan's episodes."""
    if is_remote(target):
        return
    existing = next(folder for folder in target.absolute().parents if folder.exists())
    free = shutil.disk_usage(existing).free
    if episodes * plan.blueprint.layout.episode_bytes() * _MARGIN <= free:
        return
    needed = int(episodes * _compressed_episode_bytes(plan) * _MARGIN)
    if needed > free:
        raise MarlStatsError(
            f"{target} needs about {decimal(needed)} after compression, and its disk has {decimal(free)} free. "
            "Free some space, ask for fewer `episodes`, or choose another `out`."
        )


def _compressed_episode_bytes(plan: Plan) -> float:
    """Measured on a few episodes of lineups from all over the plan."""
    count = len(plan.manifest.lineups)
    lineups = range(0, count, -(-count // _SAMPLE_LINEUPS))
    episodes = range(1 if plan.game.world.one_by_one else min(_SAMPLE_EPISODES, plan.manifest.block[1]))
    # A cluster's workers may have a GPU that this machine lacks.
    game, sizes = replace(plan.game, device="cpu"), []

    def measure_image(name: str, row: int, step: int, image: np.ndarray) -> None:
        sizes.append(len(chunks.encode(image)))

    for lineup in lineups:
        played = play(game, range(lineup, lineup + 1), episodes, measure_image).variables
        for variable in plan.blueprint.layout.variables:
            if not variable.is_image:
                sizes += map(len, plan.blueprint.encoding(variable).pieces(played[variable.name][None]))
    return sum(sizes) / (len(lineups) * len(episodes))
