"""Play a stored episode again in Gymnasium, to draw it."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np
import xarray as xr

from marl_stats.errors import MarlStatsError
from marl_stats.store.datasets import manifest_of
from marl_stats.worlds.external.gymnasium import Maker, current_spec
from marl_stats.worlds.external.own_randomness import OwnRandomness


def rendered_again(episode: xr.Dataset) -> Iterator[np.ndarray]:
    """Play the stored actions again, and check by the rewards that it is the same episode."""

    manifest = manifest_of(episode)
    spec, _ = current_spec(manifest.kind.name_in(manifest.rules))
    name, seed = spec.id, int(episode["reset_seed"])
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
                    f"{name} no longer plays this episode alike, from step {step}. Collect with `save_images=True`."
                )
