"""Whether messages matter to those who hear them. Counts of symbols cannot show that."""

import numpy as np

from marl_stats.measures.metric import NOT_NEGATIVE, Chunk, Metric, Recipe, every_agent

_SPOKEN = ("simple_speaker_listener", "simple_reference", "simple_crypto", "simple_world_comm")
_HINT = "collect with `listening=True`"


def _change(name: str) -> tuple[Recipe, ...]:
    return (Recipe((name, "reward"), lambda e: e.total(e[name]) - e.total(e["reward"])),)


def _influence(e: Chunk) -> np.ndarray:
    by_step = e["causal_influence"]
    return e.mean(by_step.reshape(-1, *by_step.shape[2:]))


METRICS = (
    Metric(
        "muted_change",
        "reward",
        "neither",
        "The return when all channels are heard as zeros, minus the ordinary return on the same start.",
        _change("muted_reward"),
        scenarios=_SPOKEN,
        seats=every_agent,
        hint=_HINT,
    ),
    Metric(
        "scrambled_change",
        "reward",
        "neither",
        "The return when the same lineup's messages from another episode are heard, minus the ordinary return.",
        _change("scrambled_reward"),
        scenarios=_SPOKEN,
        seats=every_agent,
        hint=_HINT,
    ),
    Metric(
        "causal_influence",
        "bits",
        "neither",
        "The mutual information between a symbol forced at random and the listener's action, averaged over the "
        "states visited. It is 0 for a deaf listener, and log2(3) for one that acts differently on each of three.",
        (Recipe(("causal_influence",), _influence),),
        scenarios=_SPOKEN,
        seats=lambda world: world.hears.sum(axis=0) > 0,
        bounds=NOT_NEGATIVE,
        hint=_HINT,
    ),
)
