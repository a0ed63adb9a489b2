"""`marl_stats.replay`."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import xarray as xr

from marl_stats import defaults
from marl_stats.arguments import as_list, frame_rate
from marl_stats.errors import MarlStatsError
from marl_stats.naming import PathLike, listed, user_path
from marl_stats.report.animation.replay import write_replay
from marl_stats.store.datasets import Store, datasets_of, manifest_of, name_of
from marl_stats.store.manifest import WorldKind


def replay(
    store: Store | None = None,
    *,
    episode: int | str = "median",
    lineup: str | Iterable[str] | None = None,
    metric: str = "return",
    agent: str | None = None,
    fps: float = defaults.FPS,
    out: PathLike | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Path:
    """Animate lineups side by side on one start, as a GIF or an MP4, and return the file's path.

    `episode` is an index, or "best", "median" or "worst" by the first lineup's `metric`. Without `out`, a GIF
    goes beside the store under a name that is free. Only a Gymnasium store without images needs its environment.
    """
    dataset, *others = datasets_of(as_list(store))
    if others:
        raise MarlStatsError(f"replay shows one store. Choose from: {listed(map(name_of, [dataset, *others]))}.")
    renderer = _rendered if manifest_of(dataset).kind is WorldKind.GYMNASIUM and "action" in dataset else None
    target = None if out is None else user_path(out)
    return write_replay(
        dataset, episode, as_list(lineup), metric, agent, frame_rate(fps), target, overwrite, renderer, progress
    )


def _rendered(episode: xr.Dataset) -> Iterator[np.ndarray]:
    """Play the stored actions again, and check by the rewards that it is the same episode."""
    from marl_stats.worlds.external.adapter import OwnRandomness
    from marl_stats.worlds.external.gymnasium import Maker, current_id

    manifest = manifest_of(episode)
    name, seed = current_id(manifest.kind.name_in(manifest.rules)), int(episode["reset_seed"])
    actions = episode["action"].values[: int(episode["length"]), 0]
    rewards = episode["reward"].values[:, 0] if "reward" in episode else None
    randomness = OwnRandomness(seed)
    with closing(Maker(name, pictures=True)(**manifest.env_args)) as copy:
        with randomness.active():
            copy.reset(seed)
        for step, action in enumerate(actions):
            picture = copy.picture()
            assert picture is not None
            yield picture
            with randomness.active():
                reward = copy.step({0: action}).rewards[0]
            if rewards is not None and not np.isclose(reward, rewards[step], rtol=1e-3, atol=1e-3):
                raise MarlStatsError(
                    f"{name} no longer plays this episode alike, from step {step}. Collect with --save-images."
                )
