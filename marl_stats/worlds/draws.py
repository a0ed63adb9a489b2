"""Random numbers that depend on the seed, the episode's index and their purpose, and on nothing else."""

import hashlib
import math
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

import numpy as np

_WORDS_PER_COUNT = 4  # Philox gives four 64-bit words for each value of its counter.
_LOOK_UPS_PER_WORD = 4  # Each takes 16 bits.


@dataclass(frozen=True)
class Draws:
    """The randomness of a batch whose rows are `episodes`, repeated for each of `copies` lineups.

    The generators can jump to any episode, so how episodes are cut into blocks never shows.

    >>> whole = Draws(seed=1, episodes=range(10)).uniform("start", 3)
    >>> bool((Draws(seed=1, episodes=range(7, 10)).uniform("start", 3) == whole[7:]).all())
    True
    """

    seed: int
    episodes: range
    copies: int = 1
    # Another stream gives other episodes under the same seed and indices.
    stream: str = ""

    @property
    def rows(self) -> int:
        return len(self.episodes) * self.copies

    def uniform(self, purpose: str, width: int) -> np.ndarray:
        """`width` numbers in [0, 1) for each row."""
        counts = math.ceil(width / _WORDS_PER_COUNT)
        generator = np.random.Philox(key=self._key(purpose), counter=self.episodes.start * counts)
        # NumPy keeps the raw stream the same between versions, which it does not promise of distributions.
        words = generator.random_raw((len(self.episodes), counts * _WORDS_PER_COUNT))[:, :width]
        return np.tile((words >> np.uint64(11)) * 2.0**-53, (self.copies, 1))

    def normal(self, purpose: str, width: int) -> np.ndarray:
        """`width` standard normal numbers for each row, as float32. Looking them up is ten times the faster way."""
        count = math.ceil(width / _LOOK_UPS_PER_WORD)
        # This generator can jump too, and is several times as fast as Philox.
        generator = np.random.PCG64DXSM(self._key(purpose)).advance(self.episodes.start * count)
        words = generator.random_raw((len(self.episodes), count)).astype("<u8", copy=False)
        # Rows go last in memory, as in the simulator.
        indices = words.view("<u2")[:, :width].T.astype(np.intp, order="C")
        values = _normal_quantiles().take(indices, mode="wrap")
        return (np.tile(values, self.copies) if self.copies > 1 else values).T

    def _key(self, purpose: str) -> int:
        return int.from_bytes(hashlib.sha256(f"{self.seed}{self.stream}/{purpose}".encode()).digest()[:16])


@cache
def _normal_quantiles() -> np.ndarray:
    """65,536 equally likely values, which reach 4.3 standard deviations."""
    return np.array([*map(NormalDist().inv_cdf, ((np.arange(2**16) + 0.5) / 2**16).tolist())], np.float32)
