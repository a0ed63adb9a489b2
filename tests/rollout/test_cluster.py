"""`dask scheduler` and two `dask worker` processes."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_task_stream

import marl_stats
from marl_stats import cluster
from marl_stats.rollout import devices
from tests.servers import free_ports, running, wait_until
from tests.support import LISTENER, files_under, needs, save_runs

DASK = (sys.executable, "-m", "dask")


def chunks_of(store):
    return {path.relative_to(store): data for path, data in files_under(store).items()}


def started(stack, *prefixes):
    (port,) = free_ports(1)
    local, address = (
        ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
        f"tcp://127.0.0.1:{port}",
    )
    stack.enter_context(running(*DASK, "scheduler", "--port", port, *local))
    workers = [
        stack.enter_context(running(*prefix, *DASK, "worker", address, "--no-nanny", "--nthreads", 1, *local, cwd="/"))
        for prefix in prefixes
    ]
    with Client(address, timeout=90) as client:
        client.wait_for_workers(len(workers), timeout=90)
    return address, workers


@pytest.mark.slow
def test_a_cluster_gives_the_same_data_even_when_a_worker_is_killed():
    save_runs(LISTENER, [1, 2])
    plan = {"mixed": True, "episodes": 24_000}
    local = marl_stats.collect(**plan, out="local.zarr")
    with ExitStack() as stack:
        address, workers = started(stack, (), ())
        collecting = stack.enter_context(ThreadPoolExecutor(1)).submit(
            marl_stats.collect, **plan, scheduler=address, out="far.zarr"
        )
        wait_until(lambda: collecting.done() or len(list(Path().glob("far.zarr.partial/done-*/c.*"))) >= 3)
        # The workers have been sent the policies, and never read these.
        shutil.move("models", "elsewhere")
        workers[0].kill()
        assert not collecting.done(), collecting.result()
        assert chunks_of(collecting.result(120)) == chunks_of(local)
        shutil.move("elsewhere", "models")

        pd.testing.assert_frame_equal(marl_stats.summarize(local, scheduler=address), marl_stats.summarize(local))
        with Client(address) as client, get_task_stream(client) as stream:
            marl_stats.collect(episodes=5, out="implicit.zarr")
        assert any("play_block" in str(task["key"]) for task in stream.data)


@pytest.mark.slow
def test_workers_that_cannot_see_the_output_folder():
    hiding = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        f'mount -t tmpfs none "{Path.cwd()}" && exec "$@"',
        "sh",
    ]
    needs(
        shutil.which("unshare") and subprocess.run([*hiding, "true"], capture_output=True).returncode == 0,
        "a private mount",
    )
    save_runs("simple")
    with ExitStack() as stack:
        address, _ = started(stack, hiding)
        with pytest.raises(marl_stats.MarlStatsError, match=r"cannot see .*all\.zarr\.partial.*all machines share"):
            marl_stats.collect(episodes=2, scheduler=address)
        marl_stats.collect(episodes=2)
        with pytest.raises(marl_stats.MarlStatsError, match="cannot see"):
            marl_stats.summarize(scheduler=address)


def test_an_unreachable_scheduler(refused, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.3)
    save_runs("simple")
    assert "No Dask scheduler answers at" in refused("collect", "--scheduler", f"tcp://127.0.0.1:{free_ports(1)[0]}")


LOCAL = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}


@pytest.mark.slow
def test_an_adaptive_cluster_without_workers_is_woken(monkeypatch, caplog):
    monkeypatch.setattr(cluster, "_WATCH_SECONDS", 0.01)
    save_runs("simple")
    with LocalCluster(n_workers=0, **LOCAL) as adaptive, caplog.at_level("INFO", "marl_stats"):
        adaptive.adapt(minimum=0, maximum=1, interval="200ms", wait_count=50)
        store = marl_stats.collect(episodes=2, scheduler=adaptive.scheduler_address)
    assert chunks_of(store) == chunks_of(marl_stats.collect(episodes=2, out="local.zarr"))
    assert "The cluster has no workers" in caplog.text


@pytest.mark.slow
def test_the_workers_are_asked_for_the_gpu_and_not_the_client(refused):
    save_runs("simple")
    with ExitStack() as stack:
        address, _ = started(stack, ())
        said = refused("collect", "--device", "cuda:99", "--scheduler", address)
        assert "There is no cuda:99 on the worker at tcp://127.0.0.1" in said
        with Client(address) as client:
            client.run(lambda: setattr(__import__("torch").cuda, "device_count", lambda: 100))
            devices.require_device("cuda:99", client)
            with pytest.raises(marl_stats.MarlStatsError, match="no cuda:99 here"):
                devices.require_device("cuda:99", None)


@pytest.mark.slow
def test_a_users_metric_runs_on_workers_that_lack_its_module():
    Path("far_metric.py").write_text("def last(data):\n    return data.reward.isel(step=-1)\n")
    store = marl_stats.collect(run=1, episodes=20)
    with ExitStack() as stack:
        address, _ = started(stack, ())
        table = marl_stats.episodes(store, metric="far_metric:last", scheduler=address)
    assert (table["last"].values == marl_stats.open(store).reward.values[:, :, -1]).all()
