"""A real S3 server (SeaweedFS) on the loopback address."""

import itertools
import json
import os
import shutil
import subprocess
import time
from contextlib import suppress

import pandas as pd
import pytest
import s3fs
import xarray as xr
from botocore.exceptions import EndpointConnectionError

import marl_stats
from marl_stats.errors import MarlStatsError
from marl_stats.naming import user_path
from marl_stats.store import lease, remote
from tests.servers import free_ports, running, wait_until
from tests.support import LISTENER, command, needs, save_runs, unseal

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    needs(shutil.which("weed"), "SeaweedFS")
    home = tmp_path_factory.mktemp("s3")
    identity = {"name": "tests", "credentials": [{"accessKey": "key", "secretKey": "secret"}], "actions": ["Admin"]}
    actions = [f"{action}:study/limited/*" for action in ("Read", "Write", "List")]
    limited = {"name": "limited", "credentials": [{"accessKey": "limited", "secretKey": "secret"}], "actions": actions}
    (home / "s3.json").write_text(json.dumps({"identities": [identity, limited]}))
    (home / "volumes").mkdir()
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
    settings["ENDPOINT_URL"] = f"http://127.0.0.1:{ports['-s3.port']}"

    def is_warm():
        # A new server takes one file, and then stalls for 15 seconds while it makes its volumes.
        began = time.monotonic()
        try:
            files.makedirs("study", exist_ok=True)
            for index in range(20):
                files.pipe_file(f"study/probe/{index}", os.urandom(10_000))
        except Exception:
            return False
        return time.monotonic() - began < 5

    with pytest.MonkeyPatch.context() as patch, running("weed", "server", *flags, cwd=home):
        for name, value in settings.items():
            patch.setenv(f"AWS_{name}", value)
        patch.setenv("NO_PROXY", "127.0.0.1")
        s3fs.S3FileSystem.clear_instance_cache()
        files = s3fs.S3FileSystem(use_listings_cache=False)
        wait_until(is_warm, seconds=180)
        yield files


@pytest.fixture
def bucket(server):
    save_runs(LISTENER, [1, 2])
    return server


def collect(out, episodes, **options):
    return marl_stats.collect(episodes=episodes, out=out, check_rules=False, **options)


def assert_holds(target, episodes):
    xr.testing.assert_identical(marl_stats.open(target), marl_stats.open(collect(f"local{episodes}.zarr", episodes)))


def names_in(bucket, folder):
    return {name.removeprefix(f"{folder}/").split("/")[0] for name in bucket.find(folder)}


class Crash(BaseException):
    pass


def crash(*arguments):
    raise Crash


def test_a_killed_collect_does_not_open_and_resumes(bucket, cli):
    target = "s3://study/runs/all.zarr"
    arguments = "collect", "--mixed", "--episodes", 9000, "--no-check-rules", "--out", target
    local = marl_stats.open(collect("local.zarr", 9000, mixed=True))
    with subprocess.Popen(command(*arguments, "--workers", 1)) as first:
        wait_until(lambda: first.poll() is not None or len(bucket.glob(f"{target}.partial/done-*/c.*")) >= 2)
        first.kill()
    with pytest.raises((FileNotFoundError, ValueError)):
        xr.open_zarr(target, consolidated=False)
    with pytest.raises(MarlStatsError, match="unfinished"):
        marl_stats.open(target)
    assert "Resuming" in cli(*arguments).stderr
    xr.testing.assert_identical(xr.open_zarr(target), local)
    pd.testing.assert_frame_equal(
        marl_stats.summarize("s3://study/runs/", metric="return"), marl_stats.summarize(local, metric="return")
    )
    assert marl_stats.verify(target).ok
    assert "up to date" in cli(*arguments).stderr
    assert names_in(bucket, "study/runs") == {"all.zarr"}


def test_a_store_grows(bucket, cli):
    target = "s3://study/growing/all.zarr"
    collect(target, 3)
    assert "Keeping 6 episodes" in cli("collect", "--episodes", 5, "--no-check-rules", "--out", target).stderr
    assert_holds(target, 5)


def test_an_interrupted_overwrite_loses_neither_store(bucket, monkeypatch):
    target = "s3://study/overwrite/all.zarr"
    collect(target, 5000)

    def overwrite_until(owner, step):
        with monkeypatch.context() as patch:
            patch.setattr(owner, step, crash)
            with pytest.raises(Crash):
                collect(target, 4, overwrite=True)

    overwrite_until(remote.RemoteStore, "publish")
    assert_holds(target, 5000)
    overwrite_until(user_path(target).fs, "cp_file")
    with pytest.raises(MarlStatsError, match="unfinished"):
        marl_stats.open(target)
    collect(target, 4)
    assert_holds(target, 4)
    assert names_in(bucket, "study/overwrite") == {"all.zarr"}
    assert names_in(bucket, "study/overwrite/all.zarr/reward") == {"zarr.json", "c.0.0.0.0"}


def test_a_second_writer_is_refused(bucket, monkeypatch):
    target, publish = "s3://study/second/all.zarr", remote.RemoteStore.publish

    def meet_another(store):
        with pytest.raises(MarlStatsError, match="Another collect"):
            collect(target, 5, overwrite=True)
        publish(store)

    monkeypatch.setattr(remote.RemoteStore, "publish", meet_another)
    collect(target, 4)
    assert marl_stats.open(target).sizes["episode"] == 4


def test_folders_that_the_server_keeps_after_their_last_file_are_not_in_the_way(bucket):
    target = "s3://study/again/all.zarr"
    for episodes in (4, 4, 5):
        collect(target, episodes, overwrite=True)
        assert_holds(target, episodes)
    # Consoles make folders as empty objects, which never go away.
    bucket.call_s3("put_object", Bucket="study", Key="again/new.zarr/")
    bucket.call_s3("put_object", Bucket="study", Key="again/new.zarr.partial/data/")
    assert_holds(collect("s3://study/again/new.zarr", 4), 4)


@pytest.mark.parametrize("key", ["done-0123456789abcdef/c.0.0", "data/reward/c.0.0.0.0", "data/zarr.json", "plan.json"])
def test_a_write_that_lands_after_the_clean_up_does_no_harm(bucket, key):
    folder = f"study/late/{key.replace('/', '-')}"
    target = collect(f"s3://{folder}/all.zarr", 4)
    late = f"{folder}/all.zarr.partial/{key}", bucket.cat_file(f"{target}/zarr.json")
    bucket.pipe_file(*late)
    assert_holds(collect(target, 4), 4)
    bucket.pipe_file(*late)
    assert_holds(collect(target, 5, overwrite=True), 5)
    assert names_in(bucket, folder) == {"all.zarr"}


def test_other_peoples_files_are_kept(bucket):
    for key, complaint in (("a.zarr.partial/data/thesis.tex", "not ours"), ("b.zarr/thesis.tex", "never replaced")):
        bucket.pipe_file(f"study/theirs/{key}", b"years")
        with pytest.raises(MarlStatsError, match=complaint):
            collect(f"s3://study/theirs/{key[:6]}", 4, overwrite=True)
        assert bucket.cat_file(f"study/theirs/{key}") == b"years"


def test_a_name_is_not_a_pattern(bucket):
    plain, bracketed = collect("s3://study/names/run1.zarr", 4), "s3://study/names/run[1].zarr"
    collect(bracketed, 5)
    collect(bracketed, 6, overwrite=True)
    assert_holds(plain, 4)
    assert_holds(bracketed, 6)


def test_a_missing_bucket_is_named(bucket):
    with pytest.raises(MarlStatsError, match="no bucket"):
        collect("s3://absent/all.zarr", 4)


@pytest.mark.parametrize("finished", [False, True])
def test_a_kill_before_any_deletion_is_recovered_from(bucket, monkeypatch, finished):
    """An overwrite of an unfinished or a finished store, stopped at each of its calls to delete in turn."""
    delete = remote.delete
    for survives in itertools.count():
        folder = f"study/kills/{finished}/{survives}"
        target, calls = f"s3://{folder}/all.zarr", itertools.count()
        with monkeypatch.context() as patch, suppress(Crash):
            if not finished:
                patch.setattr(remote.RemoteStore, "publish", crash)
            collect(target, 5)
        with monkeypatch.context() as patch, suppress(Crash):
            patch.setattr(
                remote, "delete", lambda *keys, n=calls, k=survives: (crash if next(n) == k else delete)(*keys)
            )
            collect(target, 4, overwrite=True)
            break
        assert_holds(collect(target, 4, overwrite=not finished), 4)
        assert names_in(bucket, folder) == {"all.zarr"}
    assert survives >= 6


def test_credentials_that_reach_one_prefix_are_enough(bucket):
    def run(*arguments):
        limited = os.environ | {"AWS_ACCESS_KEY_ID": "limited"}
        return subprocess.run(command(*arguments), env=limited, capture_output=True, text=True)

    collecting = "collect", "--episodes", 4, "--no-check-rules", "--out"
    assert "credentials" in run(*collecting, "s3://study/forbidden/all.zarr").stderr.splitlines()[-1]
    for arguments in ((*collecting, "s3://study/limited/all.zarr"), ("summarize", "s3://study/limited/all.zarr")):
        result = run(*arguments)
        assert result.returncode == 0, result.stderr
    assert_holds("s3://study/limited/all.zarr", 4)


def lose_connection(*arguments, **options):
    raise EndpointConnectionError(endpoint_url="the server")


def test_the_lease_keeps_beating_after_a_connection_error(bucket, monkeypatch):
    monkeypatch.setattr(lease, "_BEAT_SECONDS", 0.05)
    target, failures = user_path("s3://study/beating/all.zarr"), []
    with lease.Lease(target) as held:
        with monkeypatch.context() as patch:
            patch.setattr(target.fs, "cat_file", lambda path: lose_connection(failures.append(path)))
            wait_until(lambda: failures)
        seen = bucket.cat_file("study/beating/.all.zarr.lock")
        wait_until(lambda: bucket.cat_file("study/beating/.all.zarr.lock") != seen)
        held.require_held()
    assert names_in(bucket, "study/beating") == set()


def test_a_writer_that_lost_its_lease_unnoticed_neither_publishes_nor_unlocks(bucket, monkeypatch):
    monkeypatch.setattr(lease, "_BEAT_SECONDS", 3600)
    lock, publish = "study/taken/.all.zarr.lock", remote.RemoteStore.publish

    def taken_over(store):
        bucket.pipe_file(lock, b"another writer")
        publish(store)

    monkeypatch.setattr(remote.RemoteStore, "publish", taken_over)
    with pytest.raises(MarlStatsError, match="took over"):
        collect("s3://study/taken/all.zarr", 4)
    assert not bucket.exists("study/taken/all.zarr/zarr.json")
    assert bucket.cat_file(lock) == b"another writer"


def test_a_lost_connection_is_one_error_and_the_store_resumes(bucket, monkeypatch):
    target = "s3://study/connection/all.zarr"
    with monkeypatch.context() as patch:
        patch.setattr(remote.RemoteStore, "publish", lose_connection)
        with pytest.raises(MarlStatsError, match=r"Could not connect.*same command to resume"):
            collect(target, 4)
    assert_holds(collect(target, 4), 4)


@pytest.mark.parametrize("is_sealed", [True, False])
def test_an_open_dataset_never_takes_the_values_of_its_replacement(bucket, is_sealed):
    target = collect(f"s3://study/replaced/{is_sealed}.zarr", 4)
    if not is_sealed:
        unseal(target)
    data = marl_stats.open(target)
    assert data.length.values.min() == 25
    collect(target, 4, seed=9, overwrite=True)
    with pytest.raises(MarlStatsError, match="has been replaced"):
        data.reward.load()


def test_a_lease_can_be_checked_while_it_is_being_renewed(bucket, monkeypatch):
    monkeypatch.setattr(lease, "_BEAT_SECONDS", 0.001)
    with lease.Lease(user_path("s3://study/renewed.zarr")) as held:
        assert all(held._is_held() for _ in range(100))
