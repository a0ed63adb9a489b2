"""Connect to a Dask cluster, and check that its workers can do the job."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import Any

from marl_stats.errors import MarlStatsError, note, require_extra

_CONNECT_SECONDS = 10
_WATCH_SECONDS = 2.0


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
        with _watching(active_client()) as client:
            yield client
        return
    try:
        client = require_extra("distributed", "cluster").Client(scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise MarlStatsError(
            f"No Dask scheduler answers at {scheduler} ({error}). Check the address, or drop `scheduler` to run here."
        ) from error
    with client, _watching(client):
        yield client


@contextmanager
def _watching(client: Any) -> Iterator[Any]:
    """Say so whenever a cluster is left without workers. Dask itself waits for new ones in silence."""
    done = threading.Event()

    def watch() -> None:
        had_workers = True
        with suppress(Exception):  # The work itself reports a lost scheduler.
            while not done.wait(_WATCH_SECONDS):
                has_workers = bool(client.nthreads())
                if had_workers and not has_workers:
                    note("The cluster has no workers. Waiting for one; Ctrl-C stops, and keeps any finished blocks.")
                had_workers = has_workers

    if client:
        threading.Thread(target=watch, daemon=True).start()
    try:
        yield client
    finally:
        done.set()


def ask_workers(client: Any, question: Callable[[], Any]) -> dict[str, Any]:
    """Each worker's answer or exception, by its address. All must have this version of the package."""
    # An adaptive cluster starts a worker only for a task that waits.
    if not client.nthreads():
        first_task = client.submit(int, pure=False)
        first_task.exception()
    ours = version("marl-stats")
    # A lambda travels as code, so it also runs on a worker that lacks the package.
    versions = client.run(lambda: __import__("importlib.metadata").metadata.version("marl-stats"), on_error="return")
    if others := [worker for worker, theirs in versions.items() if theirs != ours and not isinstance(theirs, OSError)]:
        raise MarlStatsError(f"The worker at {others[0]} lacks marl-stats {ours}. Install it where the workers run.")
    answers = client.run(question, on_error="return")
    # A worker that has just died answers with an OSError, and the scheduler will drop it.
    return {worker: answer for worker, answer in answers.items() if not isinstance(answer, OSError)}


def require_visible(client: Any, is_visible: Callable[[], bool], path: object) -> None:
    """Check that all of a cluster's workers see a path."""
    if blind := [worker for worker, sees in ask_workers(client, is_visible).items() if sees is not True]:
        way_out = "Use a folder that all machines share under one path, or s3://."
        raise MarlStatsError(f"The worker at {blind[0]} cannot see {path}. {way_out}")
