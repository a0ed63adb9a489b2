"""Whatever happens to a store's files, the result is the same or one clear error."""

import random
import shutil
import threading
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr
from click.testing import CliRunner

import marl_stats
from marl_stats.cli import main
from marl_stats.errors import MarlStatsError
from marl_stats.store import blueprint, snapshot
from tests.support import LISTENER, ROOT, files_under, save_runs, unseal

STORE = Path("stores/study.zarr")


def collect(out=STORE, **options):
    return marl_stats.collect(mixed=True, episodes=6, steps=3, out=out, check_rules=False, workers=1, **options)


@pytest.fixture
def store(monkeypatch):
    monkeypatch.setattr(blueprint, "BLOCK_BYTES", 12_000)
    save_runs(LISTENER, [1, 2])
    collect()
    assert len(list((STORE / "reward").glob("c.*"))) == 2
    return STORE


def outcome_of(*arguments):
    """A command's output, or None where it ends in one line of error. A traceback fails the test."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    if result.exit_code == 0:
        return result.stdout
    assert result.stderr.splitlines()[-1].startswith("Error: ")
    assert result.stderr.count("Error: ") == 1
    return None


def flips(files, count, seed):
    """Change one bit at a time, and put it back afterwards."""
    chance = random.Random(seed)
    for file in chance.choices(sorted(files), k=count):
        whole = file.read_bytes()
        changed = bytearray(whole)
        changed[chance.choice([place for place, byte in enumerate(whole) if byte != 32])] ^= 1 << chance.randrange(8)
        file.write_bytes(changed)
        yield file
        file.write_bytes(whole)


@pytest.mark.parametrize(
    ("pattern", "count"),
    [
        *[("zarr.json", 100), ("*/zarr.json", 3), ("*/c.*", 6)],
        *[
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [("zarr.json", 1500), ("*/zarr.json", 20), ("*/c.*", 60)]
        ],
    ],
)
@pytest.mark.slow
def test_one_changed_bit_gives_the_same_result_or_one_error(store, pattern, count):
    summarize = "summarize", "stores", "--format", "csv", "--metric", "return"
    expected, whole = outcome_of(*summarize), marl_stats.open(store).load()
    assert "return" in expected
    del whole.attrs["seal"]
    for file in flips(store.glob(pattern), count, seed=count):
        assert outcome_of(*summarize) in (expected, None)
        if outcome_of("verify", store, "--sample", 0) is None:
            continue
        # What passes `verify` is whole for every reader.
        assert file.name == "zarr.json"
        for found in (marl_stats.open(store), xr.open_zarr(store), xr.open_zarr(store, consolidated=False)):
            xr.testing.assert_equal(found, whole)
            assert whole.attrs.items() <= found.attrs.items()


@pytest.mark.slow
def test_one_changed_bit_in_a_store_without_a_seal_gives_no_traceback(store):
    unseal(store)
    arrays_begin = (store / "zarr.json").read_text().index("consolidated_metadata")
    whole = (store / "zarr.json").read_bytes()
    summarize = "summarize", "stores", "--format", "csv", "--metric", "return"
    expected = outcome_of(*summarize)
    assert "return" in expected
    for file in flips([store / "zarr.json"], 60, seed=1):
        found = outcome_of(*summarize)
        if file.read_bytes()[:arrays_begin] == whole[:arrays_begin]:
            assert found in (expected, None)


@pytest.mark.parametrize("array", ["reward", "source_run"])
def test_a_chunk_from_another_store_is_refused(store, refused, array):
    shutil.move("models/simple_speaker_listener/maddpg/run2", "models/simple_speaker_listener/maddpg/run3")
    other = collect("other.zarr", seed=9)
    shutil.move("models/simple_speaker_listener/maddpg/run3", "models/simple_speaker_listener/maddpg/run2")
    chunk = sorted((other / array).glob("c.*"))[0]
    shutil.copy(chunk, store / array)
    again = "collect", "--mixed", "--episodes", 6, "--steps", 3, "--out", store, "--no-check-rules"
    for command in (("summarize", store), ("verify", store), again):
        assert f"{array}/{chunk.name} is not the one that was written there" in refused(*command)


def test_two_chunks_that_changed_places_are_refused(store):
    first, second = sorted((store / "reward").glob("c.*"))
    contents = first.read_bytes(), second.read_bytes()
    second.write_bytes(contents[0])
    first.write_bytes(contents[1])
    assert len(marl_stats.verify(store).damaged) == 2


def test_verify_misses_no_metadata(store):
    (store / "reward" / "zarr.json").unlink()
    assert marl_stats.verify(store).damaged == ["reward/zarr.json is missing"]


@pytest.mark.parametrize("contents", [None, b"", b"[]", b"{}"])
def test_a_store_without_its_root_is_never_passed_over_and_can_be_replaced(store, refused, contents):
    collect("stores/sound.zarr", seed=9)
    whole = files_under(store)
    (store / "zarr.json").unlink()
    if contents is not None:
        (store / "zarr.json").write_bytes(contents)
    assert "study.zarr is damaged" in refused("summarize", "stores")
    collect(overwrite=True)
    assert files_under(store) == whole


@pytest.mark.parametrize("is_sealed", [True, False])
def test_users_may_add_to_a_store(store, is_sealed):
    if not is_sealed:
        unseal(store)
    expected = marl_stats.summarize(store)
    with warnings.catch_warnings(action="ignore"):
        mine = marl_stats.open(store).reward.sum("step").reset_coords(drop=True).load()
        mine.to_dataset(name="my_return").assign_attrs(marl_stats.open(store).attrs, note="mine").to_zarr(
            store, mode="a"
        )
        zarr.open_array(store / "reward", mode="r+").attrs["units"] = "points"
        zarr.consolidate_metadata(store)
        zarr.open_array(store / "length", mode="r+").attrs["units"] = "steps"
        xr.Dataset({"x": ("k", [1, 2])}).to_zarr(store, group="mine", mode="a")
    data = marl_stats.open(store)
    np.testing.assert_array_equal(data.my_return, mine)
    assert (data.attrs["note"], data.reward.attrs["units"]) == ("mine", "points")
    assert marl_stats.summarize(store).equals(expected)
    assert marl_stats.verify(store).ok


@pytest.mark.parametrize("is_sealed", [True, False])
def test_an_open_dataset_never_takes_the_values_of_its_replacement(store, is_sealed):
    if not is_sealed:
        unseal(store)
    data = marl_stats.open(store)
    collect(seed=9, overwrite=True)
    with pytest.raises(MarlStatsError, match=r"study\.zarr has been replaced"):
        data.reward.load()


READING = {
    "summarize": ["stores", "--format", "csv"],
    "crossplay": ["stores", "--format", "csv"],
    "communication": ["stores", "--format", "csv"],
    "compare": ["stores", "stores_too", "--format", "csv"],
    "inspect": [STORE, "--format", "json"],
    "verify": [STORE, "--sample", 3],
    "export": ["stores", "--format", "csv", "--out", "made/episodes.csv"],
    "plot": ["crossplay", "stores", "--out", "made/matrix.png"],
    "replay": [STORE, "--out", "made/episode.gif"],
    "report": ["stores", "--out", "made/report.html"],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", READING)
@pytest.mark.parametrize("is_sealed", [True, False])
def test_an_overwrite_during_a_command_gives_the_old_result_or_one_error(store, monkeypatch, name, is_sealed):
    if name == "compare":
        save_runs(LISTENER, [1, 2], model="other", seed=5, root="more")
        collect("stores_too/other.zarr", models="more")
    replacement = collect("new.zarr", seed=9)
    if not is_sealed:
        unseal(store)
        unseal(replacement)
    reads, swap_at, fault_in = 0, None, snapshot.ChunkGuard.fault_in

    def swap():
        store.rename("between.zarr")
        replacement.rename(store)
        Path("between.zarr").rename(replacement)

    def counting(guard, key, value):
        nonlocal reads
        fault = fault_in(guard, key, value)
        with lock:
            # A command that has failed can leave reads under way, which must not count for the next one.
            if first_seen.setdefault(id(guard), (guard, swap_at))[1] != swap_at:
                return fault
            reads += 1
            if reads == swap_at:
                swap()
        return fault

    def run():
        shutil.rmtree("made", ignore_errors=True)
        output = outcome_of(name, *READING[name])
        return None if output is None else (output, files_under("made"))

    lock, first_seen = threading.Lock(), {}
    monkeypatch.setattr(snapshot.ChunkGuard, "fault_in", counting)
    expected = run()
    assert expected
    for swap_at in random.Random(name).sample(range(1, reads + 1), 4):  # noqa: B007
        reads = 0
        assert run() in (expected, None)
        swap()


def test_a_folder_is_not_summarized_without_a_store_that_is_being_replaced(store, refused):
    collect("stores/sound.zarr", seed=9)
    staged = Path("stores/study.zarr.partial")
    staged.mkdir()
    (staged / "marl-stats").touch()
    store.rename(staged / "replaced")
    assert "study.zarr is being replaced" in refused("summarize", "stores")


def test_a_sealed_store_of_this_format_stays_readable():
    zipfile.ZipFile(ROOT / "tests/data/format_1/sealed.zip").extractall("kept")
    found = marl_stats.verify("kept/sealed.zarr", sample=3)
    assert (found.ok, found.notes, found.replayed_steps) == (True, [], 3)
