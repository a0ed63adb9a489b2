"""Who recovers the secret in simple_crypto."""

from collections.abc import Callable
from functools import partial

import numpy as np

from marl_stats.measures.kernels import Chunk
from marl_stats.measures.metric import HIGHER, LOWER, SHARE, Metric, Recipe

ORDER = 5
_CRYPTO = ("simple_crypto",)


def _from_verdicts(kernel: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> tuple[Recipe, ...]:
    """Recipes for a function of whether Bob, and whether Eve, ends on the right symbol."""

    def judged(e: Chunk, outputs: np.ndarray, secret: np.ndarray) -> np.ndarray:
        right = ((outputs != 0).any(axis=1) & (outputs.argmax(axis=1) == secret)).astype(np.float32)
        return kernel(right[e.world.speakers.index("bob_0")], right[e.world.speakers.index("eve_0")])

    return (
        Recipe(
            ("final_communication", "assigned_goal"),
            lambda e: judged(e, e["final_communication"], e["assigned_goal"][0]),
        ),
        Recipe(
            ("utterance", "plaintext"),
            lambda e: judged(e, e.last(e["utterance"]), e.last(e["plaintext"]).argmax(axis=0)),
        ),
    )


_of_crypto = partial(Metric, scenarios=_CRYPTO, headline_in=_CRYPTO, side="good", bounds=SHARE)
METRICS = (
    _of_crypto(
        "bob_correct",
        "share",
        HIGHER,
        "Whether the largest entry of Bob's last output is the secret. An all-zero output is no symbol.",
        _from_verdicts(lambda bob, eve: bob),
    ),
    _of_crypto("eve_correct", "share", LOWER, "The same for Eve.", _from_verdicts(lambda bob, eve: eve)),
    _of_crypto(
        "secrecy",
        "share",
        HIGHER,
        "bob_correct minus eve_correct.",
        _from_verdicts(lambda bob, eve: bob - eve),
        bounds=(-1, 1),
    ),
)
