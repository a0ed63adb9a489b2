"""Give each copy of an environment the global generators to itself, so that none can disturb another."""

import ctypes
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

# The Mersenne Twister's 624 words, and its place in them.
_TWISTER_BYTES = 625 * 4


class OwnRandomness:
    """A state of NumPy's and Python's global generators."""

    def __init__(self, seed: int | None = None) -> None:
        """Without a seed, it is their present state."""
        self._bits: Any = None
        self._with_spare_normal: Any = None
        # The bit generator's memory, when it was last known to have no spare normal.
        self._without_spare: bytes | None = None
        if seed is None:
            self.keep()
            return
        self._bits = np.random.MT19937(0)
        np.random.RandomState(self._bits).seed(seed)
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
        self._bits, self._python = np.random.get_bit_generator(), random.getstate()  # type: ignore[attr-defined]
        is_twister = type(self._bits) is np.random.MT19937
        memory = ctypes.string_at(self._bits.ctypes.state_address, _TWISTER_BYTES) if is_twister else None
        # Asking for the state takes longer than most environments' steps. Without a draw, there is no new spare.
        if memory is None or memory != self._without_spare:
            state = np.random.get_state(legacy=False)
            self._with_spare_normal, self._without_spare = (state, None) if state["has_gauss"] else (None, memory)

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
