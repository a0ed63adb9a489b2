"""Nothing is lost, and nothing partial looks whole."""

import os
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
import xarray as xr

import marl_stats
from marl_stats.errors import MarlStatsError, MarlStatsWarning
from marl_stats.rollout import workers
from marl_stats.store import blueprint
from tests.support import LISTENER, command, files_under, needs, save_runs

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

PLAN = {"mixed": True, "episodes": 12_000}
COLLECT = command("collect", "--mixed", "--episodes", PLAN["episodes"], "--workers", 1, "--out", "out/big.zarr")
TARGET, STAGING = Path("out/big.zarr"), Path("out/big.zarr.partial")


@pytest.fixture(autouse=True)
def _runs():
    save_runs(LISTENER, [1, 2])


def contents(store):
    return {path.relative_to(store): data for path, data in files_under(store).items()}


def assert_same_as_unbroken(store):
    assert contents(store) == contents(marl_stats.collect(**PLAN, out="unbroken.zarr"))


def halted_midway(*extra):
    """A real collect, frozen once it has finished some of its blocks."""
    # A shell that starts the tests in the background has them ignore Ctrl-C.
    process = subprocess.Popen(
        [*COLLECT, *extra],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while len(list(STAGING.glob("done-*/c.*"))) < 2:
        assert process.poll() is None, process.communicate()[1]
        time.sleep(0.002)
    process.send_signal(signal.SIGSTOP)
    return process


def assert_does_not_open():
    for path in (TARGET, STAGING, STAGING / "data"):
        with pytest.raises((FileNotFoundError, ValueError)):
            xr.open_zarr(path, consolidated=False)
    with pytest.raises(MarlStatsError, match="unfinished"):
        marl_stats.open(TARGET)


@posix
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
@pytest.mark.slow
def test_a_stopped_run_resumes_to_the_same_data(stop):
    process = halted_midway()
    process.send_signal(getattr(signal, stop))
    process.send_signal(signal.SIGCONT)
    _, said = process.communicate()
    if stop == "SIGINT":
        assert (process.returncode, said.splitlines()[-1]) == (130, "Interrupted. Run the same command to resume.")
    assert_does_not_open()
    first_chunk = next(iter(sorted(STAGING.glob("done-*/c.*")))).name + ".0.0"
    written = (STAGING / "data/reward" / first_chunk).stat().st_mtime_ns

    assert "Resuming" in subprocess.run(COLLECT, capture_output=True, text=True, check=True).stderr
    assert (TARGET / "reward" / first_chunk).stat().st_mtime_ns == written
    assert not STAGING.exists()
    assert_same_as_unbroken(TARGET)


@posix
@pytest.mark.slow
def test_a_second_writer_is_refused_and_the_old_store_outlives_a_killed_overwrite():
    old = contents(marl_stats.collect(episodes=5, out=TARGET))
    process = halted_midway("--overwrite")
    try:
        with pytest.raises(MarlStatsError, match="Another collect is writing"):
            marl_stats.collect(**PLAN, out=TARGET, overwrite=True)
    finally:
        process.kill()
        process.communicate()
    assert contents(TARGET) == old
    with pytest.warns(MarlStatsWarning, match="unfinished and is left out"):
        assert set(marl_stats.summarize("out").episodes) == {10}
    marl_stats.collect(**PLAN, out=TARGET, overwrite=True)
    assert_same_as_unbroken(TARGET)


@pytest.mark.slow
def test_a_full_disk_keeps_the_old_store_and_resumes():
    private_mounts = ["unshare", "--map-root-user", "--mount"]
    probe = shutil.which("unshare") and subprocess.run(
        [*private_mounts, "mount", "-t", "tmpfs", "none", "."], capture_output=True
    )
    needs(probe and probe.returncode == 0, "a private mount, for a small disk")
    old = contents(marl_stats.collect(episodes=5, out="old.zarr"))
    collect = shlex.join([*COLLECT, "--overwrite"])
    script = f"""
        mkdir out && mount -t tmpfs -o size=400m none out && cp -r old.zarr {TARGET}
        {collect} 2>first.log & pid=$!
        until [ -e {STAGING}/done-*/c.0.1 ] || ! kill -0 $pid; do sleep 0.002; done
        kill -STOP $pid; cat /dev/zero >out/filler; kill -CONT $pid
        wait $pid; echo $? >first.status
        cp -r {TARGET} kept.zarr
        {collect} 2>second.log
        rm out/filler
        {collect} 2>third.log && cp -r {TARGET} resumed.zarr
    """
    subprocess.run([*private_mounts, "sh", "-c", script], capture_output=True, check=True)
    first, second = (Path(f"{name}.log").read_text().strip().splitlines()[-1] for name in ("first", "second"))
    assert Path("first.status").read_text() == "1\n"
    assert first.endswith("No space left on device. Free some space and run the same command to resume.")
    assert "Free some space" in second
    assert "Resuming" in Path("third.log").read_text()
    assert contents(Path("kept.zarr")) == old
    assert_same_as_unbroken(Path("resumed.zarr"))


class Crash(BaseException):
    pass


@pytest.fixture
def unfinished(monkeypatch):
    """Options whose store has been stopped after two of its four blocks."""
    monkeypatch.setattr(blueprint, "BLOCK_BYTES", 30_000)
    options, play, calls = {"episodes": 10, "out": TARGET, "workers": 1}, workers.play, []

    def failing(*arguments):
        calls.append(arguments)
        if len(calls) == 3:
            raise Crash
        return play(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(workers, "play", failing)
        with pytest.raises(Crash):
            marl_stats.collect(**options)
    return options


def test_a_marked_block_whose_chunks_did_not_survive_is_played_again(unfinished):
    mark = next(STAGING.glob("done-*/c.*")).name
    (STAGING / "data/reward" / f"{mark}.0.0").write_bytes(b"\0" * 100)
    assert contents(marl_stats.collect(**unfinished)) == contents(marl_stats.collect(episodes=10, out="whole.zarr"))


def test_an_unfinished_store_of_another_plan_is_kept(unfinished):
    before = contents(STAGING)
    with pytest.raises(MarlStatsError, match=r"unfinished store of another plan \(seed 1, not 2\)"):
        marl_stats.collect(**unfinished, seed=2)
    assert contents(STAGING) == before
    replaced = marl_stats.collect(**unfinished, seed=2, overwrite=True)
    assert contents(replaced) == contents(marl_stats.collect(episodes=10, seed=2, out="whole.zarr"))


@pytest.mark.parametrize("crash_before", ["first rename", "second rename", "clean-up"])
def test_a_crash_while_publishing_loses_neither_store(monkeypatch, crash_before):
    old = contents(marl_stats.collect(episodes=5, out=TARGET))
    new = contents(marl_stats.collect(episodes=6, out="new.zarr"))
    rename, remaining = Path.rename, [["first rename", "second rename", "clean-up"].index(crash_before)]

    def failing(path, target):
        if not remaining[0]:
            raise Crash
        remaining[0] -= 1
        rename(path, target)
        if crash_before == "clean-up" and not remaining[0]:
            raise Crash

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", failing)
        with pytest.raises(Crash):
            marl_stats.collect(episodes=6, out=TARGET, overwrite=True)
    assert old in (contents(TARGET), contents(STAGING / "replaced"))
    assert contents(marl_stats.collect(episodes=6, out=TARGET, overwrite=True)) == new
    assert not STAGING.exists()


def test_the_same_command_again_is_harmless(cli, refused):
    store = Path(cli("collect", "--episodes", 5).stdout.strip())
    written = (store / "zarr.json").stat().st_mtime_ns
    shutil.move("models", "moved")
    assert "is up to date" in cli("collect", "--episodes", 5, "--models", "moved").stderr
    assert (store / "zarr.json").stat().st_mtime_ns == written
    shutil.move("moved", "models")
    assert "episodes 5, not 4" in refused("collect", "--episodes", 4)
    save_runs(LISTENER, [2], seed=100)
    assert "other checkpoints" in refused("collect", "--episodes", 5)


def test_a_store_with_a_lost_chunk_is_not_up_to_date(refused):
    (marl_stats.collect(episodes=5) / "reward/c.0.0.0.0").unlink()
    assert "reward/c.0.0.0.0 is missing" in refused("collect", "--episodes", 5)


def test_overwrite_never_replaces_what_is_not_a_store(refused):
    Path("thesis").mkdir()
    Path("thesis/chapter1.tex").write_text("Years of work")
    for out in ("thesis", "thesis/chapter1.tex"):
        assert "never replaced" in refused("collect", "--out", out, "--overwrite")
    assert "models folder" in refused("collect", "--out", "models/here.zarr")


def test_what_the_disk_cannot_hold_is_refused(refused):
    episodes = shutil.disk_usage(".").free // 100
    assert "fewer --episodes" in refused("collect", "--episodes", episodes)


def test_a_folder_that_only_looks_like_staging_is_kept():
    (STAGING / "data").mkdir(parents=True)
    (STAGING / "data/mine.csv").write_text("1,2")
    with pytest.raises(MarlStatsError, match="is not ours"):
        marl_stats.collect(episodes=2, out=TARGET, overwrite=True)
    assert (STAGING / "data/mine.csv").exists()
