"""Give each copy of an environment the global generators to itself, so that none can disturb another."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np


class OwnRandomness:
    """A state of NumPy's and Python's global generators."""

    def __init__(self, seed: int | None = None) -> None:
        """Without a seed, it is their present state."""
        if seed is None:
            self.keep()
            return
        self._bits: Any = np.random.MT19937(0)
        np.random.RandomState(self._bits).seed(seed)
        self._with_spare_normal: Any = None
        self._python = random.Random(seed).getstate()

    def install(self) -> None:
        """Make this the state of the global generators."""
        # Swapping the bit generator is far faster than copying its state, but forgets the spare of a pair of normals.
        np.random.set_bit_generator(self._bits)  # type: ignore[attr-defined]
        if self._with_spare_normal:
            np.random.set_state(self._with_spare_normal)
        random.setstate(self._python)

    def keep(self) -> None:
        """Take on the state of the global generators."""
        self._bits = np.random.get_bit_generator()  # type: ignore[attr-defined]
        state = np.random.get_state(legacy=False)
        self._with_spare_normal = state if state["has_gauss"] else None
        self._python = random.getstate()

    @contextmanager
    def active(self) -> Iterator[None]:
        with restoring_generators():
            self.install()
            try:
                yield
            finally:
                self.keep()


@contextmanager
def restoring_generators() -> Iterator[None]:
    """Leave the global generators as they were found."""
    outer = OwnRandomness()
    try:
        yield
    finally:
        outer.install()
