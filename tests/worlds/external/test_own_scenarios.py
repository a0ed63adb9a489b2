"""A paper's own particle scenario, played unchanged, against the same episodes stepped by hand."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from matplotlib.patches import Circle, Rectangle
from mpe2 import simple_spread_v4
from pettingzoo.utils import BaseParallelWrapper
from PIL import Image

import marl_stats
from marl_stats.report.figures.arena import arenas
from marl_stats.report.figures.style import FigureOptions, house_style
from marl_stats.worlds.particle.real import mpe2_modules
from tests.worlds.paper_scenario import HEARD, Guided, guide, walker

ENV = "tests.worlds.paper_scenario:make_env"
SPREAD = "mpe2.simple_spread_v4:parallel_env"
EPISODES, STEPS = 12, 15


def collected(twist=None, **options):
    usual = {"scenario": "guided", "env": ENV, "seats": {"agent_0": guide, "agent_1": walker}, "workers": 1}
    usual |= {"episodes": EPISODES, "steps": STEPS, "env_args": {"twist": twist}, "progress": False}
    return marl_stats.open(marl_stats.collect(**usual | options)).load()


def at_random(env=SPREAD, **options):
    usual = {"seats": {"team": "random"}, "episodes": 2, "steps": 5, "workers": 1, "overwrite": True}
    return marl_stats.open(marl_stats.collect(env=env, **usual | options)).load()


def by_hand(data, note, twist=None, muted=False):
    """(episode, step, ...): what `note` makes of the environment and its result after each step."""
    rows = []
    for seed in data.reset_seed.values[0]:
        np.random.seed(seed)
        env = Guided(twist)
        seen = env._reset()
        for _ in range(STEPS):
            if muted:
                seen[1][HEARD] = 0
            choices = [
                policy(own[None].astype(np.float32))[0] for policy, own in zip((guide, walker), seen, strict=True)
            ]
            seen, rewards, _, info = env._step([np.eye(5)[choice] for choice in choices])
            rows.append(note(env, rewards, info["n"]))
    return np.reshape(rows, (EPISODES, STEPS, -1))


def values(data, *metrics, agent="agent_1"):
    table = marl_stats.episodes(data, metric=metrics).sel(agent=agent).isel(lineup=0)
    return [one.values for one in table.data_vars.values()]


def offered(data, selection="all"):
    return set(marl_stats.summarize(data, metric=selection).metric)


@pytest.fixture(scope="module")
def guided(tmp_path_factory):
    return collected(listening=True, out=tmp_path_factory.mktemp("guided") / "guided.zarr")


def assert_the_papers_table(data, twist=None):
    _, distance, _, hits = np.moveaxis(by_hand(data, lambda env, rewards, infos: infos[1], twist), -1, 0)
    expected = {
        "reached": distance[:, -1] < 0.1,
        "final_distance": distance[:, -1],
        "mean_distance": distance.mean(1),
        "obstacle_hits": hits.sum(1),
        "any_obstacle_hit": hits.any(1),
    }
    assert 0 < expected["any_obstacle_hit"].mean() < 1
    np.testing.assert_allclose(values(data, *expected), list(expected.values()), rtol=1e-5)
    rows = marl_stats.summarize(data, metric=list(expected))
    team = rows[rows.agent.isna()].set_index("metric")
    assert team.estimate.to_dict() == pytest.approx({name: own.mean() for name, own in expected.items()}, rel=1e-5)
    assert team.low["obstacle_hits"] < team.estimate["obstacle_hits"] < team.high["obstacle_hits"]


def test_reach_distance_and_hits(guided):
    assert_the_papers_table(guided)
    assert offered(guided, "headline") == {"return", "reached", "final_distance", "obstacle_hits"}


def test_a_store_with_only_positions_gives_the_same_table(guided):
    assert_the_papers_table(guided.drop_vars(["obstacle_contacts", "goal_distance", "final_goal_distance"]))


@pytest.mark.slow
def test_goals_and_obstacles_that_move_are_followed():
    assert_the_papers_table(collected("drift", record="position"), "drift")


def test_a_goal_need_not_be_a_landmark():
    data = collected("errand")
    assert_the_papers_table(data, "errand")
    assert "goal_information" not in set(marl_stats.communication(data).signalling.measure)


def test_a_goal_that_changes_is_followed_and_pointed_out():
    with pytest.warns(marl_stats.MarlStatsWarning, match="goal changed within an episode.*agent_0"):
        data = collected("fickle")
    assert_the_papers_table(data, "fickle")


def test_metrics_whose_meaning_does_not_hold_are_not_offered(guided):
    assert not offered(guided) & {"final_occupied", "collision_steps", "touch_steps", "deception", "wall_hits"}
    with pytest.raises(marl_stats.MarlStatsError, match="no goals or adversaries, not of guided"):
        marl_stats.summarize(guided, metric="final_occupied")


def test_the_listening_tests_find_the_channel(guided):
    assert guided.feature_name[1, 1:8].values.tolist() == [
        "feature_1",
        *(f"agent_0_symbol_{symbol}" for symbol in range(5)),
        "feature_7",
    ]
    usual, muted = (by_hand(guided, lambda env, rewards, infos: rewards[1], muted=muted) for muted in (False, True))
    np.testing.assert_allclose(values(guided, "muted_change")[0], (muted - usual).sum((1, 2)), atol=1e-4)
    seen = np.repeat(guided.observation.values[0, 3, 0, 1][None], 5, axis=0)
    seen[:, HEARD] = np.eye(5)
    shares = np.unique(walker(seen), return_counts=True)[1] / 5
    assert guided.causal_influence[0, 3, 0, 0, 1] == pytest.approx(-(shares * np.log2(shares)).sum())
    result = marl_stats.communication(guided)
    assert set(result.listening.metric) == {"muted_change", "scrambled_change", "causal_influence"}
    assert {"goal_information", "instantaneous_coordination"} <= set(result.signalling.measure)
    assert all(row.share == (row.symbol == min(row.goal, 4)) for row in result.codes.itertuples())


@pytest.mark.slow
def test_listening_in_episodes_that_end_early():
    data = collected("short", listening=True)
    assert (data.causal_influence.sel(agent="agent_1").count(["step", "speaker"]) == data.length).all()
    assert (data.scrambled_reward.count("step") == data.length).all()


def test_a_message_that_is_also_heard_later_cannot_be_muted():
    with pytest.raises(marl_stats.MarlStatsError, match="agent_1 did not observe the message of agent_0 as just one"):
        collected("echo", listening=True)


@pytest.mark.slow
@pytest.mark.parametrize("scenario", ["simple_speaker_listener", "simple_reference", "simple_crypto"])
def test_the_channels_found_in_mpe2_are_the_built_in_ones(scenario):
    seats = {"good": "random", "adversary": "random"} if scenario == "simple_crypto" else {"team": "random"}
    module = mpe2_modules()[scenario].__name__
    found = at_random(f"{module}:parallel_env", seats=seats, listening=True)
    known = at_random(None, scenario=scenario, rules="mpe2", seats=seats, listening=True)
    heard = [np.where(np.char.find(own.feature_name, "_symbol_") > 0, own.feature_name, "") for own in (found, known)]
    assert heard[1].any()
    np.testing.assert_array_equal(*heard)


class MoveAndSymbol(BaseParallelWrapper):
    """simple_reference, with its 50 actions taken apart."""

    def __init__(self):
        super().__init__(mpe2_modules()["simple_reference"].parallel_env())

    def action_space(self, agent):
        return spaces.MultiDiscrete([5, 10])

    def step(self, actions):
        return self.env.step({agent: int(move + 5 * symbol) for agent, (move, symbol) in actions.items()})


@pytest.mark.slow
def test_a_symbol_that_steers_two_parts_of_an_action_counts_once():
    def parrot(seen):
        heard = np.asarray(seen)[:, -10:].argmax(1)
        return np.stack([heard % 5, heard], axis=1)

    data = at_random(MoveAndSymbol, seats={"team": parrot}, listening=True)
    assert data.control_name[0, :7].values.tolist() == [
        "stay",
        "move_-x",
        "move_+x",
        "move_-y",
        "move_+y",
        "say_0",
        "say_1",
    ]
    np.testing.assert_allclose(values(data, "causal_influence")[0], np.log2(10), rtol=1e-6)


@pytest.mark.slow
def test_walls_scripted_agents_and_solid_landmarks_are_counted_and_drawn():
    def touched(env, rewards, infos):
        x, y = env.walker.state.p_pos
        wall = np.hypot(x - np.clip(x, 0.2, 0.4), y - np.clip(y, -0.5, 0.9)) < 0.075
        return wall, env._gap(env.world.agents[2]) < 0.375, env._gap(env.world.landmarks[5]) < 0.375

    data = collected("furnished")
    expected = by_hand(data, touched, "furnished").sum(1).T
    assert expected.any(axis=1).all()
    np.testing.assert_array_equal(values(data, "wall_hits", "body_hits", "landmark_hits"), expected)

    patches = marl_stats.plot("trajectories", data, episode=0).axes[0].patches
    (wall,) = (patch for patch in patches if isinstance(patch, Rectangle))
    np.testing.assert_allclose(wall.get_bbox().extents, [0.2, -0.5, 0.4, 0.9], atol=1e-6)
    discs = [patch for patch in patches if isinstance(patch, Circle)]
    obstacles = [disc for disc in discs if disc.radius == 0.2]
    np.testing.assert_allclose([disc.center for disc in obstacles], data.obstacle_position[0, 0])
    np.testing.assert_allclose([disc.get_facecolor()[0] for disc in discs if disc.radius == 0.04], np.arange(5) / 5)
    assert any(np.allclose(disc.center, data.body_path[0, 0, -1, 0]) for disc in discs)


@pytest.mark.slow
def test_a_replay_shows_the_obstacles(guided):
    def grey_pixels(data):
        with Image.open(marl_stats.replay(data, episode=0, out="replay.gif", overwrite=True)) as gif:
            return (np.abs(np.asarray(gif.convert("RGB"), int) - 153).max(axis=-1) < 8).sum()

    assert grey_pixels(guided) > grey_pixels(guided.drop_vars("obstacle_position")) + 300


@pytest.mark.slow
def test_a_replays_texts_do_not_overlap_among_many_kinds_of_body():
    picked = collected("furnished", episodes=1).isel(episode=0)
    with house_style():
        figure, ((axes, _),) = arenas(picked, FigureOptions(width=3.2), "guided", columns=1, caption_lines=3)
        caption = axes.set_xlabel("step 0\none says 1\nanother says 2")
        figure.draw_without_rendering()
    from_the_top = [part.get_window_extent() for part in (*figure.texts, axes.title, caption, *figure.legends)]
    assert all(upper.y0 > lower.y1 for upper, lower in itertools.pairwise(from_the_top))


def test_benchmark_columns_are_chosen_named_and_never_added(guided):
    columns = by_hand(guided, lambda env, rewards, infos: infos[1])
    asked = [f"{how}_of=info_benchmark_data.1:{how}" for how in ("sum", "mean", "last", "max")]
    distance = columns[..., 1]
    expected = [distance.sum(1), distance.mean(1), distance[:, -1], distance.max(1)]
    np.testing.assert_allclose(values(guided, *asked), expected, rtol=1e-5)
    # Only the walker has a fourth column, so the team's share is the walker's.
    rows = marl_stats.summarize(guided, metric="bumped=info_benchmark_data.3:any:lower")
    assert set(rows.metric) == {"bumped"}
    assert rows.estimate.tolist() == pytest.approx([columns[..., 3].any(1).mean()] * 2)


def test_a_placeholder_in_a_column_is_pointed_out_and_can_be_left_out(guided):
    with pytest.warns(marl_stats.MarlStatsWarning, match="always -1 for agent_1.*info_benchmark_data.2@agent_0:mean"):
        marl_stats.summarize(guided, metric="info_benchmark_data.2:mean")
    symbols = by_hand(guided, lambda env, rewards, infos: infos[0][2])
    rows = marl_stats.summarize(guided, metric="info_benchmark_data.2@agent_0:mean")
    assert rows.estimate.tolist() == pytest.approx([symbols.mean()] * 2)


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("info_benchmark_data", "has 4 columns, which are never added together"),
        ("info_benchmark_data.4", "the last column of info_benchmark_data is 3"),
        ("info_benchmark_data.cost", "no column number"),
        ("info_benchmark_data.0:median", "sum, mean, last, any, max"),
        ("info_benchmark_data.0:sum:less", "higher, lower"),
        ("my cost=info_benchmark_data.0", "no name for a metric"),
        ("info_benchmark_data.0@walker", "no agent 'walker', only agent_0"),
        ("info_success", "there is info_benchmark_data"),
    ],
)
def test_a_badly_chosen_column(guided, metric, expected):
    with pytest.raises(marl_stats.MarlStatsError, match=expected):
        marl_stats.summarize(guided, metric=metric)


def test_an_edited_scenario_does_not_borrow_a_stock_name():
    edited = collected(scenario="simple_speaker_listener", episodes=2, steps=25)
    stock = marl_stats.open(marl_stats.collect(run=1, episodes=2))
    assert edited.scenario == "custom_simple_speaker_listener"
    assert set(marl_stats.summarize(edited, stock, scenario=stock.scenario).model) == {"maddpg"}
    assert set(marl_stats.summarize(edited, scenario=stock.scenario).scenario) == {edited.scenario}


def with_large_agents():
    env = simple_spread_v4.parallel_env()
    for agent in env.unwrapped.world.agents:
        agent.size = 0.6
    return env


@pytest.mark.slow
def test_an_edit_of_mpe2_has_its_own_name_and_keeps_the_metrics():
    data = at_random(with_large_agents, scenario="simple_spread")
    assert data.scenario == "custom_simple_spread"
    assert offered(data, "headline") == {"return", "final_landmark_distance", "final_occupied", "collision_steps"}
    after = np.concatenate([data.position[0, :, 1:], data.final_position.values[0, :, None]], axis=1)
    pairs = sum(np.linalg.norm(after[:, :, a] - after[:, :, b], axis=-1) < 1.2 for a, b in ((0, 1), (0, 2), (1, 2)))
    assert pairs.any()
    np.testing.assert_array_equal(marl_stats.episodes(data, metric="collision_steps").collision_steps[0], pairs.sum(1))


def test_newer_options_of_mpe2_keep_three_landmarks_and_the_name():
    settings = {"num_landmark_neighbors": 2, "num_agent_neighbors": 1, "terminate_on_success": True}
    data = at_random(scenario="simple_spread", env_args=settings)
    assert (data.scenario, data.sizes["landmark"], data.sizes["feature"]) == ("simple_spread", 3, 12)


@pytest.mark.parametrize("steps", [5, 10])
def test_spread_is_one_team_at_any_length(steps):
    assert at_random(steps=steps).side.values.tolist() == ["team"] * 3


def test_the_arrays_of_an_own_scenario_are_imported(guided, refused):
    folder = Path("models/guided/mine/run2/stats")
    folder.mkdir(parents=True)
    junk = [7e9] * 7
    rows = by_hand(guided, lambda env, rewards, infos: [*infos[0], *junk, *infos[1], *junk[1:]])
    np.save(folder / "all_infos.npy", rows.reshape(EPISODES, STEPS, 2, 10))
    np.save(folder / "all_positions.npy", guided.position.values[0, :, :, 1:])
    np.save(folder / "all_actions.npy", guided.action.values[0])
    assert "also give --env make_env:make_env" in refused("import", folder, "--scenario", "guided")

    data = marl_stats.open(marl_stats.import_arrays(folder, "guided", env=ENV)).load()
    assert (data.scenario, data.model) == ("guided", "mine (imported)")
    for name in ("info_benchmark_data", "message"):
        np.testing.assert_allclose(data[name], guided[name], rtol=1e-6)
    np.testing.assert_array_equal(values(data, "info_benchmark_data.3"), values(guided, "obstacle_hits"))
    borrowed = marl_stats.import_arrays(folder, "simple_speaker_listener", env=ENV)
    assert marl_stats.open(borrowed).scenario == "custom_simple_speaker_listener"
