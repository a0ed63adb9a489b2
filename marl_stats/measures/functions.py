"""Turn a function of a Dataset into a metric of chunks, which reads only the variables that the function does."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core.indexing import LazilyIndexedArray

from marl_stats.errors import MarlStatsError
from marl_stats.measures.chunks import in_order
from marl_stats.measures.kernels import PLACES, Chunk, Unread
from marl_stats.measures.metric import SHARE, Metric, Recipe
from marl_stats.naming import listed
from marl_stats.store.datasets import compute
from marl_stats.store.schema import EPISODE

_EXPECTED = "a DataArray of numbers over lineup and episode, and optionally agent"
_SAMPLE = {"lineup": slice(2), "episode": slice(4)}


class MetricFailed(MarlStatsError):
    """A user's function raised, or returned something that is no metric."""


class _Touched(BaseException):
    """No Exception, so that the function's own handlers let it through."""


class _NotRead(BackendArray):
    """Stands in for a variable that was not read, and says so when its values are wanted."""

    def __init__(self, name: str, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.name, self.shape, self.dtype = name, shape, dtype

    def __getitem__(self, key: Any) -> np.ndarray:
        raise _Touched(self.name)


@dataclass(frozen=True)
class _Caller:
    """Calls the function on some episodes of one dataset. It holds none of that dataset's chunks."""

    name: str
    function: Callable[[xr.Dataset], Any]
    # The coordinates and attributes, and any variable that is the same in all episodes.
    labels: xr.Dataset
    # Each other variable, without lineups or episodes.
    outlines: Mapping[str, xr.Variable]

    def __call__(self, places: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> xr.DataArray:
        data = self.labels.isel(places).copy(deep=True)
        rows = tuple(data.sizes[dim] for dim in EPISODE)
        variables = {}
        for name, outline in self.outlines.items():
            shape = (*rows, *outline.shape[len(EPISODE) :])
            unread = LazilyIndexedArray(_NotRead(name, shape, outline.dtype))
            values = np.array(arrays[name], order="C").reshape(shape) if name in arrays else unread
            variables[name] = xr.Variable(outline.dims, values, outline.attrs)
        try:
            result = self.function(data.assign(variables))
            result = result.compute() if isinstance(result, xr.DataArray) else result
        except _Touched as touched:
            raise Unread(self.name, touched.args[0]) from None
        except Exception as error:
            raise MetricFailed(
                f"The metric {self.name} raised {type(error).__name__}: {error}. "
                f"It is given a Dataset with {listed(self.outlines, most=30)}, and should return {_EXPECTED}."
            ) from error
        return self._checked(result, data)

    def _checked(self, result: Any, data: xr.Dataset) -> xr.DataArray:
        """The result over all of the data's lineups and episodes, in their order."""
        if not isinstance(result, xr.DataArray):
            raise self._wrong(f"a {type(result).__name__}")
        if set(result.dims) - {"agent"} != set(EPISODE):
            raise self._wrong(f"the dimensions ({', '.join(map(str, result.dims))})")
        if result.dtype.kind not in "biuf" or np.isinf(result.values).any():
            raise self._wrong("infinity" if result.dtype.kind == "f" else f"values of type {result.dtype}")
        for dim in map(str, result.dims):
            if dim not in result.coords and result.sizes[dim] == data.sizes[dim]:
                result = result.assign_coords({dim: data[dim].values})
            own, known = result[dim].values.tolist(), data[dim].values.tolist()
            if dim not in result.coords or len(set(own)) < len(own) or not set(own) <= set(known):
                raise self._wrong(f"other labels along {dim} than it was given")
            if dim != "agent" and own != known:
                result = result.reindex({dim: known})
        return result.transpose(*EPISODE, ...)

    def _wrong(self, what: str) -> MetricFailed:
        return MetricFailed(f"The metric {self.name} returned {what}, and should return {_EXPECTED}.")


def fitted_to(metric: Metric, dataset: xr.Dataset) -> Metric:
    """A user's metric with a recipe for this dataset. A few episodes show what it reads and what it returns."""
    assert metric.function
    varying = [str(name) for name, values in dataset.data_vars.items() if set(EPISODE) <= set(values.dims)]
    outlines = {name: _outline(in_order(dataset, name)) for name in varying}
    caller = _Caller(metric.name, metric.function, dataset.drop_vars(varying).compute(), outlines)
    sample: dict[str, np.ndarray] = {}
    while True:
        try:
            result = caller(_SAMPLE, sample)
            _require_episodes_apart(caller, sample, result)
            break
        except Unread as unread:
            (sample[unread.variable],) = compute(dataset, in_order(dataset, unread.variable).isel(_SAMPLE).data)
    agents = dataset["agent"].values.tolist() if "agent" in result.dims else None
    having = np.isin(agents, result["agent"].values) if agents else None
    is_share = result.dtype == bool
    return replace(
        metric,
        unit=metric.unit or ("share" if is_share else ""),
        definition=metric.definition or inspect.getdoc(metric.function) or "A metric of your own.",
        recipes=(Recipe((*PLACES, *sample), _Kernel(caller, agents)),),
        seats=None if having is None else lambda world: having,
        bounds=SHARE if is_share else (-math.inf, math.inf),
    )


def _outline(values: xr.DataArray) -> xr.Variable:
    return xr.Variable(values.dims, np.empty((0, 0, *values.shape[len(EPISODE) :]), values.dtype), values.attrs)


def _require_episodes_apart(caller: _Caller, sample: Mapping[str, np.ndarray], together: xr.DataArray) -> None:
    """A value that depends on the other episodes of its chunk would change with the size of the chunks."""
    lineup, episode = together.sizes["lineup"] - 1, together.sizes["episode"] - 1
    places = {"lineup": [lineup], "episode": [episode]}
    alone = caller(places, {name: values[lineup, episode] for name, values in sample.items()})
    expected = together.isel(places)
    if alone.shape != expected.shape or not np.allclose(alone, expected, rtol=1e-3, atol=1e-5, equal_nan=True):
        raise MetricFailed(
            f"The metric {caller.name} gives an episode another value alone than among others. It is run chunk by "
            "chunk, so it must not be random, or reduce over lineup or episode."
        )


@dataclass(frozen=True)
class _Kernel:
    caller: _Caller
    # All of the world's, for a metric of agents.
    agents: Sequence[str] | None

    def __call__(self, chunk: Chunk) -> np.ndarray:
        places = {dim: list(dict.fromkeys(chunk[name].tolist())) for dim, name in zip(EPISODE, PLACES, strict=True)}
        arrays = {name: np.moveaxis(chunk[name], -1, 0) for name in self.caller.outlines if name in chunk}
        result = self.caller(places, arrays).astype(float)
        if self.agents and "agent" in result.dims:
            return result.reindex(agent=list(self.agents)).values.reshape(-1, len(self.agents)).T
        return result.values.ravel()
