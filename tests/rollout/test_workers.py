import subprocess
import sys

import pytest
import xarray as xr

import marl_stats
from marl_stats.planning import plan
from marl_stats.rollout import workers
from tests.servers import wait_until
from tests.support import LISTENER, save_runs


@pytest.mark.slow
def test_a_worker_ends_with_the_process_that_it_watches_whatever_getppid_says():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as watched:
        code = (
            f"from marl_stats.rollout import workers; workers._start_process({watched.pid}); print(flush=True); input()"
        )
        with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
            worker.stdout.readline()
            assert worker.poll() is None
            watched.kill()
            wait_until(lambda: worker.poll() is not None)


@pytest.mark.slow
def test_a_long_run_goes_to_processes_with_the_same_data_unless_the_users_code_plays(monkeypatch):
    save_runs(LISTENER, [1, 2])
    monkeypatch.setattr(plan, "_LONG_DECISIONS", 1)
    options = {"mixed": True, "episodes": 3000, "steps": 3, "check_rules": False}
    alone = marl_stats.collect(**options, workers=1, out="alone.zarr")
    monkeypatch.setattr(workers, "_DECISIONS_FOR_PROCESSES", 1)
    kinds, pool = [], workers._pool
    monkeypatch.setattr(
        workers, "_pool", lambda count, processes: kinds.append(processes) or pool(count, processes=processes)
    )
    shared = marl_stats.collect(**options, workers=2, out="shared.zarr")
    xr.testing.assert_identical(marl_stats.open(shared), marl_stats.open(alone))
    seats = {"speaker_0": lambda seen: seen.argmax(1)}
    marl_stats.collect(**options | {"mixed": False}, seats=seats, workers=2, out="own.zarr")
    assert kinds == [True, False]
