"""Give each world of a VMAS environment the random numbers of its own episode.

VMAS draws for all worlds at once from one generator, so a world's numbers would depend on its place in the batch.
"""

import inspect
import pickle
import random
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from types import FrameType
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from marl_stats.worlds.draws import Draws
from marl_stats.worlds.external.vmas.maker import vmas_package

# These have frames of their own only before Python 3.12.
_COMPREHENSIONS = ("<listcomp>", "<dictcomp>", "<setcomp>")


def _parameters(args: Sequence[Any], kwargs: Mapping[str, Any], names: tuple[str, str]) -> list[float]:
    """The two numbers that follow the tensor in uniform_ and normal_, which default to 0 and 1."""
    given = dict(zip(names, (0, 1), strict=True)) | dict(zip(names, args[1:], strict=False)) | dict(kwargs)
    return [float(given[name]) for name in names]


def _uniform(chances: Tensor, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Tensor:
    low, high = _parameters(args, kwargs, ("from", "to"))
    # Cut to float32's precision, since rounding to it could give the upper end.
    return low + (high - low) * (chances * 2**24).floor() / 2**24


def _normal(chances: Tensor, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Tensor:
    mean, deviation = _parameters(args, kwargs, ("mean", "std"))
    return mean + deviation * torch.special.ndtri(chances.clamp(min=2**-53))


def _whole(chances: Tensor, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Tensor:
    bounds = [*(args if "size" in kwargs else args[:-1]), *(kwargs[key] for key in ("low", "high") if key in kwargs)]
    low, high = map(int, [0, *bounds][-2:])
    return low + ((high - low) * chances).floor()


# For each of torch's functions: its values, from uniform numbers (world, value) and the call's arguments.
_DISTRIBUTIONS: dict[Any, Callable[[Tensor, Sequence[Any], Mapping[str, Any]], Tensor]] = {
    Tensor.uniform_: _uniform,
    Tensor.normal_: _normal,
    torch.randint: _whole,
    torch.randperm: lambda chances, *_: chances.argsort(1),
    **dict.fromkeys((torch.rand, torch.rand_like), lambda chances, *_: _uniform(chances, (), {})),
    **dict.fromkeys((torch.randn, torch.randn_like), lambda chances, *_: _normal(chances, (), {})),
}


class EpisodeDraws(TorchFunctionMode):
    """Answers torch's random functions from `Draws`, while it runs a call. `episodes` has one for each world.

    A draw with a row for each world gives each its episode's numbers. Any other is *shared*: it can only take the
    first episode's, and `shared` notes what each world (world, value) should have had.
    """

    def __init__(self, draws: Draws, episodes: np.ndarray, purpose: str) -> None:
        super().__init__()
        first = int(episodes.min())
        self._draws = replace(draws, episodes=range(first, int(episodes.max()) + 1), copies=1)
        self._places, self._purpose = episodes - first, purpose
        self._addresses: dict[FrameType | None, str] = {}
        self._events: Counter[FrameType | None] = Counter()
        self.shared: list[np.ndarray] = []

    def run(self, call: Callable[[], Any]) -> Any:
        self._addresses[inspect.currentframe()] = self._purpose
        try:
            with self:
                return call()
        finally:
            # The frames hold all their tensors.
            self._addresses.clear()
            self._events.clear()

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func not in _DISTRIBUTIONS or kwargs.get("generator") is not None:
            return func(*args, **kwargs)
        # The real call checks the arguments, and gives the shape and the type.
        with torch.random.fork_rng(devices=[]):
            result = func(*args, **kwargs)
        if not result.numel():
            return result
        worlds = len(self._places)
        is_shared = func is torch.randperm or result.shape[:1] != (worlds,)
        width = result.numel() if is_shared else result.numel() // worlds
        chances = self._draws.uniform(self._next_address(inspect.currentframe()), width)[self._places]
        values = _DISTRIBUTIONS[func](torch.from_numpy(chances), args, kwargs)
        if is_shared:
            self.shared.append(values.numpy())
        return result.copy_((values[0] if is_shared else values).reshape(result.shape))

    def _next_address(self, frame: FrameType | None) -> str:
        """A name for the next random event in the frame's caller, such as reset/0/2/1.

        Events are counted within each call, and not through the whole reset. A function that draws again until every
        world has a free place then leaves all later draws as they are, however many tries other worlds need.
        """
        assert frame
        caller = frame.f_back
        while caller and caller.f_code.co_name in _COMPREHENSIONS:
            caller = caller.f_back
        if caller not in self._addresses:
            self._addresses[caller] = self._next_address(caller)
        self._events[caller] += 1
        return f"{self._addresses[caller]}/{self._events[caller]}"


class OwnGenerators:
    """One environment's state of torch's, NumPy's and Python's generators. VMAS keeps one for all environments."""

    def __init__(self) -> None:
        self._common = vmas_package().simulator.environment.Environment.vmas_random_state
        self._states = list(self._common)
        self._callers = torch.get_rng_state(), np.random.get_state(), random.getstate()

    @contextmanager
    def active(self) -> Iterator[None]:
        others, self._common[:] = list(self._common), self._states
        try:
            yield
        except BaseException:
            # VMAS gives the global generators back after each call, except when a scenario raises.
            torch.set_rng_state(self._callers[0])
            np.random.set_state(self._callers[1])
            random.setstate(self._callers[2])
            raise
        finally:
            self._states, self._common[:] = list(self._common), others

    def mark(self) -> bytes:
        """A value that changes with every draw from these generators."""
        of_torch, of_numpy, of_python = self._states
        return of_torch.numpy().tobytes() + of_numpy[1].tobytes() + pickle.dumps((of_numpy[2:], of_python))
