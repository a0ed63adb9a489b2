"""A study grows without playing anything twice, and ends up as a fresh collect would."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr

import marl_stats
from marl_stats.errors import MarlStatsError
from marl_stats.planning import plan
from marl_stats.rollout import workers
from marl_stats.store import blueprint, reuse
from tests.support import LISTENER, ROOT, files_under, save_runs

STORE = Path("study.zarr")


class Crash(BaseException):
    pass


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(plan, "BLOCK_EPISODES", 16)


@pytest.fixture
def played(monkeypatch):
    """The lineup and episode of everything that is played into a store."""
    rows, play = [], workers.play

    def counting(game, lineups, episodes, images):
        rows.extend((game.labels[lineup], episode) for lineup in lineups for episode in episodes)
        return play(game, lineups, episodes, images)

    monkeypatch.setattr(workers, "play", counting)
    return rows


def collect(out=STORE, **options):
    return marl_stats.collect(out=out, **{"steps": 4, "workers": 1, "check_rules": False} | options)


def rows_of(store):
    data = marl_stats.open(store)
    return {(lineup, episode) for lineup in data.lineup.values.tolist() for episode in data.episode.values.tolist()}


def contents(store):
    return {path.relative_to(store): data for path, data in files_under(store).items()}


def assert_grows(played, **options):
    before = rows_of(STORE)
    played.clear()
    collect(**options)
    assert sorted(played) == sorted(rows_of(STORE) - before)
    assert played
    assert contents(STORE) == contents(collect("fresh.zarr", overwrite=True, **options))


@pytest.mark.parametrize(("first", "second"), [(3, 3), (3, 5), (7, 40), (40, 41), (40, 40)])
def test_a_new_run_and_more_episodes_are_all_that_is_played(played, first, second):
    save_runs(LISTENER, [1, 3])
    collect(mixed=True, episodes=first)
    save_runs(LISTENER, [2])
    assert_grows(played, mixed=True, episodes=second)


@pytest.mark.parametrize(
    "options",
    [{"actions": "sample"}, {"listening": True}, {"record": "reward"}, {"engine": "pettingzoo", "rules": "mpe2"}],
    ids=lambda options: next(iter(options)),
)
def test_other_ways_to_play_grow_alike(played, options):
    save_runs(LISTENER, [1, 2])
    collect(episodes=3, **options)
    assert_grows(played, episodes=5, mixed=True, **options)


def test_images_are_taken_over(played, monkeypatch):
    monkeypatch.setattr(blueprint, "IMAGE_CHUNK_BYTES", 3000)
    options = {"env": "tests.worlds.environments:make_env", "save_images": True, "scenario": "lookout"}
    seats = {"agent_0": "random", "agent_1": "random"}
    collect(episodes=2, seats=seats, **options)
    assert_grows(played, episodes=3, seats=seats, **options)
    assert marl_stats.open(STORE).image_agent_0.isel(episode=0).any()


def test_the_stores_of_interventions_grow_too(played):
    save_runs(LISTENER, [2])
    collect(episodes=3, intervene="drop-messages=0.5")
    save_runs(LISTENER, [1])
    played.clear()
    grown = collect(episodes=3, intervene="drop-messages=0.5")
    assert {lineup for lineup, _ in played} == {"run1"}
    fresh = collect("fresh.zarr", episodes=3, intervene="drop-messages=0.5")
    assert [*map(contents, grown)] == [*map(contents, fresh)]


def test_a_store_of_the_first_release_grows(played):
    shutil.unpack_archive(ROOT / "tests/data/format_1/examples.zip", STORE)
    old = marl_stats.open(STORE).load()
    grown = marl_stats.open(collect(run=3, mixed=True, episodes=3, steps=3))
    assert {episode for _, episode in played} == {2}
    xr.testing.assert_equal(grown.isel(episode=slice(2)), old)


def test_a_retrained_run_is_named_and_only_its_lineups_are_played_again(played, refused, cli):
    save_runs(LISTENER, [1, 2, 3])
    command = "collect", "--mixed", "--episodes", 5, "--steps", 4, "--workers", 1, "--out", STORE
    cli(*command)
    save_runs(LISTENER, [2], seed=100)
    assert "maddpg/run2 has changed" in refused(*command)
    played.clear()
    assert "Keeping 20 episodes of the store that is there, and playing 25." in cli(*command, "--overwrite").stderr
    assert {lineup for lineup, _ in played} == {"run2", "run1+run2", "run2+run1", "run2+run3", "run3+run2"}
    assert contents(STORE) == contents(marl_stats.collect(mixed=True, episodes=5, steps=4, out="fresh.zarr"))


def test_overwriting_the_same_plan_plays_everything(played):
    save_runs(LISTENER, [1])
    collect(episodes=3)
    collect(episodes=3, overwrite=True)
    assert played == [("run1", episode) for episode in range(3)] * 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"episodes": 2}, "episodes 3, not 2"),
        ({"mixed": False}, "2 lineups that this one lacks: run1+run2"),
        ({"exclude_run": 2, "mixed": False}, "maddpg/run2 is gone"),
        ({"seed": 2}, "seed 1, not 2"),
        ({"steps": 5}, "steps 4, not 5"),
        ({"record": "reward"}, "other variables"),
    ],
)
def test_nothing_is_dropped_or_mixed_without_overwrite(options, cause):
    save_runs(LISTENER, [1, 2])
    before = contents(collect(mixed=True, episodes=3))
    options = {"mixed": True, "episodes": 4} | options
    with pytest.raises(MarlStatsError) as refusal:
        collect(**options)
    assert cause in str(refusal.value)
    assert contents(STORE) == before
    assert contents(collect(overwrite=True, **options)) == contents(collect("fresh.zarr", **options))


def test_episodes_of_another_version_of_the_environment_are_not_taken_over(monkeypatch):
    save_runs(LISTENER, [1])
    with monkeypatch.context() as patch:
        patch.setattr(plan, "library_versions", lambda environments: {"mpe2": "0.1"})
        collect(episodes=1, engine="pettingzoo", rules="mpe2")
    with pytest.raises(MarlStatsError, match=r"mpe2 0\.1, not"):
        collect(episodes=2, engine="pettingzoo", rules="mpe2")


@pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning", "ignore::zarr.errors.UnstableSpecificationWarning")
@pytest.mark.parametrize("added", ["note", "reward.unit", "notes.txt"])
def test_what_a_user_added_is_not_lost(added):
    save_runs(LISTENER, [1])
    collect(episodes=2)
    if added == "notes.txt":
        (STORE / added).write_text("Figure 3")
    else:
        *array, name = added.split(".")
        zarr.open(STORE.joinpath(*array), mode="r+").attrs[name] = "mine"
    with pytest.raises(MarlStatsError, match=f"what was added to it: {added}"):
        collect(episodes=3)


def test_a_damaged_or_foreign_chunk_is_played_again_and_not_copied(played):
    save_runs(LISTENER, [1])
    collect(episodes=32)
    shutil.copy(STORE / "reward/c.0.0.0.0", STORE / "reward/c.0.1.0.0")
    with pytest.raises(marl_stats.MarlStatsError, match="is not whole"):
        collect(episodes=48)
    played.clear()
    collect(episodes=48, overwrite=True)
    assert sorted(episode for _, episode in played) == list(range(16, 48))
    assert contents(STORE) == contents(collect("fresh.zarr", episodes=48))


def test_the_old_store_stays_whole_until_the_new_one_is(played, monkeypatch):
    save_runs(LISTENER, [1])
    before = contents(collect(episodes=20))
    pieces = reuse.Earlier.pieces

    def failing(self, variable, part, shape):
        if part.episodes.start == 0:
            raise Crash
        return pieces(self, variable, part, shape)

    with monkeypatch.context() as patch:
        patch.setattr(reuse.Earlier, "pieces", failing)
        with pytest.raises(Crash):
            collect(episodes=64)
    assert contents(STORE) == before
    collect(episodes=64)
    assert np.bincount([episode for _, episode in played]).tolist() == [1] * 64
    assert contents(STORE) == contents(collect("fresh.zarr", episodes=64))


@pytest.mark.parametrize("name", [".git/HEAD", "reward/notes.txt"])
def test_a_file_that_was_put_into_a_store_is_not_lost(name):
    save_runs(LISTENER, [1])
    file = collect(episodes=2) / name
    file.parent.mkdir(exist_ok=True)
    file.write_text("mine")
    with pytest.raises(marl_stats.MarlStatsError, match="would lack what was added"):
        collect(episodes=3)


def test_overwriting_plays_a_users_code_again_where_no_run_has_changed(played):
    save_runs(LISTENER, [1])
    seats = {"speaker_0": lambda seen: seen}
    collect(episodes=2, seats=seats)
    played.clear()
    collect(episodes=3, seats=seats, overwrite=True)
    assert sorted(episode for _, episode in played) == [0, 1, 2]
