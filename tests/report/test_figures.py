import itertools
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.text import Text
from PIL import Image

import marl_stats
from marl_stats import defaults
from marl_stats.analysis import distributions
from marl_stats.analysis.picking import pick_episode
from marl_stats.analysis.study import Study
from marl_stats.report.animation.replay import caption
from marl_stats.report.figures.arena import arenas
from marl_stats.report.figures.kinds import KINDS
from marl_stats.report.figures.style import FigureOptions
from marl_stats.store import blueprint
from tests.analysis.test_comparison import two_scenarios
from tests.support import LISTENER, SIZES, needs, save_runs

MATHS = r"_$\broken{$ <b>"


@pytest.fixture
def data(monkeypatch):
    monkeypatch.setattr(blueprint, "BLOCK_BYTES", 40_000)
    save_runs(LISTENER, [1, 2])
    store = marl_stats.collect(mixed=True, episodes=11, model="maddpg")
    shutil.rmtree("models")
    return marl_stats.open(store)


def test_the_command_offers_every_kind():
    assert list(KINDS) == list(defaults.PLOTS)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_fits_a_column_and_keeps_names_as_text(kind):
    if kind == "profiles":
        stores = [
            one.assign_coords(source_model=one.source_model.str.replace("^a$", "$a{$")) for one in two_scenarios()
        ]
    else:
        save_runs(LISTENER, [1, 2, 3], model=MATHS)
        for run, stage in itertools.product(Path("models", LISTENER, MATHS).iterdir(), (10, 20)):
            (run / "incremental").mkdir(exist_ok=True)
            shutil.copy(run / "model.pt", run / "incremental" / f"model_ep{stage}.pt")
        asked = (
            [{"intervene": "delay=1,2"}]
            if kind in defaults.PLOTS_OF_TWINS
            else [{"mixed": True}, {"incremental": "all"}]
        )
        stores = [marl_stats.collect(episodes=10, **options) for options in asked]
        stores = stores[0] if kind in defaults.PLOTS_OF_TWINS else stores
    figure = marl_stats.plot(kind, stores, out="figure.svg")
    drawn = figure.get_tightbbox()
    assert figure.get_figwidth() == 3.4
    assert drawn.x0 >= 0
    assert drawn.x1 <= 3.4
    assert min(text.get_fontsize() for text in figure.findobj(Text)) >= 7
    assert ElementTree.parse("figure.svg").getroot().tag.endswith("svg")


@pytest.mark.parametrize("scenario", [name for name in SIZES if name != LISTENER])
@pytest.mark.slow
def test_every_scenario_can_be_drawn(scenario):
    save_runs(scenario, [1, 2])
    store = marl_stats.collect(episodes=4, steps=5, mixed=scenario != "simple", max_lineups=8)
    for kind in ("trajectories", "actions", "steps", *["crossplay"] * (scenario != "simple")):
        figure = marl_stats.plot(kind, store)
        assert all(axes.has_data() for axes in figure.axes)


def test_the_heat_map_and_the_curve_hold_the_stores_numbers(data):
    returns = data.reward.sum("step").mean(["episode", "agent"]).to_pandas()
    cells = marl_stats.plot("crossplay").axes[0].images[0].get_array()
    np.testing.assert_allclose(cells, [returns[["run1", "run1+run2"]], returns[["run2+run1", "run2"]]], rtol=1e-5)
    cross = marl_stats.plot("steps", metric="mean_reward").axes[0].lines[-1].get_ydata()
    np.testing.assert_allclose(
        cross, data.reward.isel(lineup=data.mixed).mean(["lineup", "episode", "agent"]), rtol=1e-5
    )


def test_occupancy_and_action_shares_count_every_step_once(data):
    study = Study.of([data, data.isel(episode=slice(3))])
    own = data.isel(lineup=~data.mixed).sel(agent="listener_0")
    x, y = (own.position - own.goal_position).transpose("xy", ...).values.reshape(2, -1)
    shares = distributions.occupancy(study, study.cohorts[0]).sel(group="self-play", agent="listener_0")
    assert shares.sel(x=slice(0, None), y=slice(None, 0)).sum() == pytest.approx(
        np.mean((x >= 0) & (x <= 1.5) & (y < 0) & (y >= -1.5))
    )
    means = distributions.action_means(study, study.cohorts[0]).sel(group="self-play", agent="listener_0")
    np.testing.assert_allclose(means, own.action.mean(["lineup", "episode", "step"]), atol=1e-6)


def test_occupancy_is_absolute_where_an_agent_has_no_goal(data):
    study = Study.of([data.assign(goal_position=data.goal_position * np.nan)])
    shares = distributions.occupancy(study, study.cohorts[0]).sel(group="self-play", agent="listener_0")
    places = data.isel(lineup=~data.mixed).position.sel(agent="listener_0")
    assert not shares.attrs["from_goal"]
    assert shares.sum() == pytest.approx(float((abs(places) <= 1.5).all("xy").mean()))


def test_formats_and_refusals(data, cli, refused):
    assert Path(cli("plot", "returns", "--format", "pdf").stdout.strip()).read_bytes().startswith(b"%PDF")
    with Image.open(cli("plot", "returns", "--out", "one.png").stdout.strip()) as picture:
        assert picture.width == 1020
    assert "End it in .png" in refused("plot", "returns", "--out", "one.jpg")
    assert "--incremental all" in refused("plot", "learning")
    assert "no value at each step" in refused("plot", "steps", "--metric", "length")
    assert "did you mean 'listener_0'" in refused("plot", "occupancy", "--agent", "listener")
    assert "from 0 to 10" in refused("replay", "--episode", 11)
    assert "Choose from: run1, run2" in refused("replay", "--lineup", "run9")
    assert "--fps takes" in refused("replay", "--fps", 0)


def test_best_median_and_worst(data):
    order = np.argsort(data.reward.sel(lineup="run2").sum(["step", "agent"]).values)
    picked = [pick_episode(data, rank, ["run2", "run1"]).episode.item() for rank in ("worst", "median", "best")]
    assert picked == order[[0, 5, -1]].tolist()
    distance = data.squared_goal_distance.sel(lineup="run2", agent="listener_0").isel(step=-1)
    assert pick_episode(data, "best", ["run2"], "final_distance").episode == distance.values.argmin()


def test_a_frame_shows_the_stored_state_and_message(data):
    episode = data.sel(lineup="run1+run2", episode=4).load()
    _, [(_, arena)] = arenas(pick_episode(data, 4, ["run1+run2"]), FigureOptions(), "", 1)
    assert arena.show(7)[-1].center == tuple(episode.position[7, 1].values)
    assert arena.show(25)[-1].center == tuple(episode.final_position[1].values)
    assert (
        caption(arena, 7)
        == f"step 7, return {episode.reward[:7, 0].sum():.1f}\nspeaker_0 says {episode.message[7].item()}"
    )


def test_replay_writes_a_gif_and_keeps_what_is_there(data, cli, refused):
    with Image.open(cli("replay", "--episode", 2, "--fps", 20, "--out", "a.gif").stdout.strip()) as animation:
        assert (animation.n_frames, animation.info["duration"]) == (26, 50)
    assert "--overwrite" in refused("replay", "--out", "a.gif")


def test_replay_writes_an_mp4(data):
    needs(shutil.which("ffprobe"), "ffmpeg")
    probe = [
        "ffprobe",
        "-v",
        "error",
        "-count_frames",
        "-show_entries",
        "stream=nb_read_frames,r_frame_rate",
        "-of",
        "csv",
    ]
    assert (
        subprocess.check_output([*probe, marl_stats.replay(out="a.mp4", fps=5)], text=True).strip() == "stream,5/1,26"
    )


@pytest.mark.slow
def test_save_gifs_never_overwrites(cli):
    save_runs("simple")
    folder = Path("outputs/simple/maddpg/all_gifs")
    folder.mkdir(parents=True)
    (folder / "episode0.gif").write_text("mine")
    cli("collect", "--episodes", 12, "--steps", 2, "--save_gifs", "--fps", 5)
    cli("collect", "--episodes", 12, "--steps", 2, "--save_gifs", "--fps", 5, "--gif-episodes", 2)
    assert (folder / "episode0.gif").read_text() == "mine"
    assert {file.name for file in folder.iterdir()} == {"episode0_2.gif"} | {
        f"episode{index}.gif" for index in range(10)
    }


def test_lineups_that_are_masked_are_passed_over(data):
    masked = data.where(data.mixed)
    assert marl_stats.plot("trajectories", masked).axes[0].get_title() == "run1+run2"
    assert set(marl_stats.communication(masked).signalling.run) == {"run1", "run2"}
