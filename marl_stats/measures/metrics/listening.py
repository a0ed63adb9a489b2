"""Whether messages matter to those who hear them. Counts of symbols cannot show that."""

from functools import partial

import numpy as np

from marl_stats.measures.kernels import Chunk, every_agent
from marl_stats.measures.metric import NEITHER, NOT_NEGATIVE, Elsewhere, Metric, Recipe

ORDER = 6
_SPOKEN = ("simple_speaker_listener", "simple_reference", "simple_crypto", "simple_world_comm")
_HINT = "collect with `listening=True`"


def _change(name: str) -> tuple[Recipe, ...]:
    return (Recipe((name, "reward"), lambda e: e.total(e[name]) - e.total(e["reward"])),)


def _influence(e: Chunk) -> np.ndarray:
    by_step = e["causal_influence"]
    return e.mean(by_step.reshape(-1, *by_step.shape[2:]))


_CHANNELS = Elsewhere("a channel", lambda world: bool(world.hears.any()))
_of_listening = partial(Metric, scenarios=_SPOKEN, elsewhere=_CHANNELS, seats=every_agent, hint=_HINT)
METRICS = (
    _of_listening(
        "muted_change",
        "reward",
        NEITHER,
        "The return when all channels are heard as zeros, minus the ordinary return on the same start.",
        _change("muted_reward"),
    ),
    _of_listening(
        "scrambled_change",
        "reward",
        NEITHER,
        "The return when the same lineup's messages from another episode are heard, minus the ordinary return.",
        _change("scrambled_reward"),
    ),
    _of_listening(
        "causal_influence",
        "bits",
        NEITHER,
        "The mutual information between a symbol forced at random and the listener's action, averaged over the "
        "states visited. It is 0 for a deaf listener, and log2(3) for one that acts differently on each of three.",
        (Recipe(("causal_influence",), _influence),),
        seats=lambda world: world.hears.sum(axis=0) > 0,
        bounds=NOT_NEGATIVE,
        needs_discrete_actions=True,
    ),
)
