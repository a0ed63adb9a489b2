"""A real S3 server (SeaweedFS) on the loopback address."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import s3fs
import xarray as xr

import marl_stats
from marl_stats.errors import MarlStatsError
from marl_stats.store import remote
from tests.servers import free_ports, running, wait_until
from tests.support import LISTENER, command, needs, save_runs

pytestmark = pytest.mark.slow


@pytest.fixture
def bucket(monkeypatch):
    needs(shutil.which("weed"), "SeaweedFS")
    identity = {"name": "tests", "credentials": [{"accessKey": "key", "secretKey": "secret"}], "actions": ["Admin"]}
    Path("s3.json").write_text(json.dumps({"identities": [identity]}))
    Path("volumes").mkdir()
    names = [f"-{service}.port{kind}" for service in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    flags = [
        "-ip=127.0.0.1",
        "-dir=volumes",
        "-s3",
        "-s3.config=s3.json",
        "-s3.port.iceberg=0",
        "-master.telemetry=false",
    ]
    flags += ["-master.volumeSizeLimitMB=200", "-volume.max=30", *(f"{name}={port}" for name, port in ports.items())]
    settings = {
        "ACCESS_KEY_ID": "key",
        "SECRET_ACCESS_KEY": "secret",
        "DEFAULT_REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
    }
    for name, value in (settings | {"ENDPOINT_URL": f"http://127.0.0.1:{ports['-s3.port']}"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    s3fs.S3FileSystem.clear_instance_cache()
    files = s3fs.S3FileSystem(use_listings_cache=False)

    def takes_a_file():
        try:
            files.makedirs("study", exist_ok=True)
            files.pipe_file("study/probe", os.urandom(100_000))
        except Exception:
            return False
        return True

    with running("weed", "server", *flags):
        wait_until(takes_a_file)
        yield files


class Crash(BaseException):
    pass


def test_nothing_partial_opens_and_nothing_finished_is_lost(bucket, monkeypatch, cli):
    save_runs(LISTENER, [1, 2])
    target, plan = "s3://study/runs/all.zarr", {"mixed": True, "episodes": 9000}
    local = marl_stats.open(marl_stats.collect(**plan, out="local.zarr"))

    with subprocess.Popen(command("collect", "--mixed", "--episodes", 9000, "--workers", 1, "--out", target)) as first:
        wait_until(lambda: first.poll() is not None or len(bucket.glob(f"{target}.partial/done-*/c.*")) >= 2)
        first.kill()
    with pytest.raises((FileNotFoundError, ValueError)):
        xr.open_zarr(target, consolidated=False)
    with pytest.raises(MarlStatsError, match="unfinished"):
        marl_stats.open(target)
    monkeypatch.setattr(remote, "_BEAT_SECONDS", 0.2)
    assert "Resuming" in cli("collect", "--mixed", "--episodes", 9000, "--out", target).stderr
    xr.testing.assert_identical(xr.open_zarr(target), local)
    pd.testing.assert_frame_equal(
        marl_stats.summarize("s3://study/runs/", metric="return"), marl_stats.summarize(local, metric="return")
    )
    assert marl_stats.verify(target).ok
    assert "up to date" in cli("collect", "--mixed", "--episodes", 9000, "--out", target).stderr

    def crash(*arguments):
        with pytest.raises(MarlStatsError, match="Another collect"):
            marl_stats.collect(episodes=4, out=target, overwrite=True)
        raise Crash

    # Once while the old store is still whole, and once while it is being replaced.
    for owner, step in ((remote.RemoteStore, "publish"), (s3fs.S3FileSystem, "cp_file")):
        assert marl_stats.open(target).sizes["episode"] == 9000
        with monkeypatch.context() as patch:
            patch.setattr(owner, step, crash, raising=False)
            if owner is s3fs.S3FileSystem:
                patch.setattr(marl_stats.naming.user_path(target).fs, step, crash)
            with pytest.raises(Crash):
                marl_stats.collect(episodes=4, out=target, overwrite=True)
    with pytest.raises(MarlStatsError, match="unfinished"):
        marl_stats.open(target)
    marl_stats.collect(episodes=4, out=target)
    xr.testing.assert_identical(
        marl_stats.open(target), marl_stats.open(marl_stats.collect(episodes=4, out="small.zarr"))
    )
    assert {name.split("/")[2] for name in bucket.find("study/runs")} == {"all.zarr"}
    assert len(bucket.find(f"{target}/reward")) == 2
    with pytest.raises(MarlStatsError, match="no bucket"):
        marl_stats.collect(episodes=4, out="s3://absent/all.zarr")
