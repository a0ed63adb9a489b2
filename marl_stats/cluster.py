"""Connect to a Dask cluster, and check that its workers can do the job."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

from marl_stats.errors import MarlStatsError, note, require_extra

_CONNECT_SECONDS = 10


def active_client() -> Any:
    """The `distributed.Client` that this program has made, if any."""
    try:
        return sys.modules["distributed"].default_client() if "distributed" in sys.modules else None
    except ValueError:
        return None


@contextmanager
def client_for(scheduler: str | None) -> Iterator[Any]:
    """Connect to the scheduler at this address. Without one, yield the program's own client, or None."""
    if scheduler is None:
        yield active_client()
        return
    try:
        client = require_extra("distributed", "cluster").Client(scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise MarlStatsError(
            f"No Dask scheduler answers at {scheduler} ({error}). Check the address, or drop `scheduler` to run here."
        ) from error
    with client:
        yield client


def require_visible(client: Any, is_visible: Callable[[], bool], path: object) -> None:
    """Wait for a worker, then check that all of them have this version of the package and see the path."""
    if not client.nthreads():
        note("Waiting for the cluster's first worker.")
        client.wait_for_workers(1)
    ours = version("marl-stats")
    # A lambda travels as code, so it also runs on a worker that lacks the package.
    versions = client.run(lambda: __import__("importlib.metadata").metadata.version("marl-stats"), on_error="return")
    if others := [worker for worker, theirs in versions.items() if theirs != ours and not isinstance(theirs, OSError)]:
        raise MarlStatsError(f"The worker at {others[0]} lacks marl-stats {ours}. Install it where the workers run.")
    # A worker that has just died answers with an OSError, and the scheduler will drop it.
    answers = client.run(is_visible, on_error="return")
    if blind := [worker for worker, sees in answers.items() if sees is not True and not isinstance(sees, OSError)]:
        way_out = "Use a folder that all machines share under one path, or s3://."
        raise MarlStatsError(f"The worker at {blind[0]} cannot see {path}. {way_out}")
