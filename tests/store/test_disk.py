"""Flushing and locking on a local disk."""

import errno
import fcntl
import os
from pathlib import Path

import pytest

import marl_stats
from tests.support import save_runs

SMALL = ("--episodes", 2, "--no-check-rules")


def test_all_of_a_first_store_is_on_the_disk_before_it_has_its_name(monkeypatch):
    save_runs("simple")
    flushed, fsync = {True: set(), False: set()}, os.fsync

    def recording(descriptor):
        flushed[Path("s.zarr").exists()].add(os.fstat(descriptor).st_ino)
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", recording)
    store = marl_stats.collect(episodes=2, out="s.zarr", check_rules=False)
    assert {path.stat().st_ino for path in [store, *store.rglob("*")]} <= flushed[False]
    assert Path().stat().st_ino in flushed[True]
    assert marl_stats.export(store, out="episodes.csv").stat().st_ino in flushed[True]


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOLCK])
@pytest.mark.filterwarnings("ignore:flock")
def test_a_file_system_without_locks_is_not_taken_for_a_second_writer(cli, refused, monkeypatch, code):
    save_runs("simple")
    cli("collect", *SMALL, "--out", "s.zarr")

    def flock(*arguments):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", flock)
    said = refused("collect", *SMALL, "--out", "s.zarr", "--overwrite")
    assert "Locking is unavailable on the file system of .s.zarr.lock" in said


@pytest.mark.parametrize("command", [("collect", *SMALL), ("export",), ("plot", "returns"), ("replay",)])
def test_a_name_that_is_too_long(cli, refused, command):
    save_runs("simple")
    cli("collect", *SMALL)
    suffix = {"collect": "zarr", "export": "csv", "plot": "png", "replay": "gif"}[command[0]]
    assert "File name too long" in refused(*command, "--out", f"{'x' * 300}.{suffix}")


def test_the_draft_of_a_killed_export_is_removed_by_the_next(cli):
    save_runs("simple")
    cli("collect", *SMALL)
    dead, alive, unrelated = Path(".99999999.all.csv"), Path(f".{os.getppid()}.all.csv"), Path(".old.all.csv")
    for file in (dead, alive, unrelated):
        file.touch()
    cli("export", "--out", "all.csv")
    assert (dead.exists(), alive.exists(), unrelated.exists()) == (False, True, True)
