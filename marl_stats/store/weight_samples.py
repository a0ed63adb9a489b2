"""A few weights of each checkpoint, kept so that runs which share a seed are noticed also when collected apart."""

import base64
import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from marl_stats.defaults import SUSPICIOUS_CORRELATION

# These give a correlation of 0.9 a standard error of 0.02.
_SAMPLED = 128


def sample_of(weights: np.ndarray | None) -> str:
    """Evenly spaced weights as signed bytes, in base 64. It is empty where there is nothing to tell runs apart by."""
    if weights is None or weights.size < _SAMPLED:
        return ""
    sample = weights.flat[np.linspace(0, weights.size - 1, _SAMPLED).astype(int)]
    if not 0 < sample.std() < np.inf:
        return ""
    return base64.b64encode((sample * 127 / np.abs(sample).max()).round().astype(np.int8).tobytes()).decode()


def similar_pairs(samples: Mapping[str, Sequence[str]]) -> Iterator[tuple[str, str, float]]:
    """Given each checkpoint's sample for each seat, the pairs that correlate suspiciously in some seat."""
    found: dict[tuple[str, str], float] = {}
    for seat in itertools.zip_longest(*samples.values()):
        known = {name: sample for name, sample in zip(samples, seat, strict=True) if sample}
        if len(known) < 2:
            continue
        names = list(known)
        correlations = np.corrcoef([np.frombuffer(base64.b64decode(one), np.int8) for one in known.values()])
        for first, second in np.argwhere(np.triu(correlations > SUSPICIOUS_CORRELATION, 1)):
            pair = names[first], names[second]
            found[pair] = max(found.get(pair, 0.0), float(correlations[first, second]))
    return ((*pair, correlation) for pair, correlation in found.items())
