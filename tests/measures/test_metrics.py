"""Every metric, by every recipe, on an episode small enough to work out by hand."""

from dataclasses import replace

import numpy as np
import pytest

import marl_stats
from marl_stats.measures.choosing import why_not
from marl_stats.measures.metric import METRICS
from marl_stats.measures.table import columns_of, episode_table
from marl_stats.store.schema import CONTACTS
from tests.analysis.handmade import dataset
from tests.support import SIZES, save_runs

NAN = np.nan


def episode(scenario, path, *, radii=None, movable=None, coords=None, agents=None, sides=None, **variables):
    """`path` is (step + 1, agent, xy). One unplayed step is added, which no metric may count."""
    path = np.array(path, float)
    steps, seats = len(path) - 1, path.shape[1]

    def stored(values):
        return np.concatenate([values, np.full_like(values[:1], NAN)])[None, None]

    by_step = (
        "reward",
        "collisions",
        "min_dists",
        "occupied_landmarks",
        "benchmark_reward",
        "squared_goal_distance",
        "utterance",
        "plaintext",
        "muted_reward",
        "scrambled_reward",
        "causal_influence",
        "goal_distance",
        *CONTACTS,
    )
    arrays = {
        name: stored(np.array(values, float)) if name in by_step else np.array(values)[None, None]
        for name, values in variables.items()
    }
    coords = {
        "movable": ("agent", movable or [True] * seats),
        "agent_radius": ("agent", radii or [0.15] * seats),
        **(coords or {}),
    }
    return dataset(
        [("run1",) * seats],
        scenario=scenario,
        agents=agents,
        sides=sides,
        coords=coords,
        position=stored(path[:-1]),
        final_position=path[-1][None, None],
        length=[[steps]],
        **arrays,
    )


def on_a_line(*xs):
    """Agents on the x axis, from one list of positions for each."""
    return np.stack([np.transpose(xs), np.zeros_like(np.transpose(xs))], axis=-1)


LISTENER = episode(
    "simple_speaker_listener",
    [[[9, 9], [6, 8]], [[9, 9], [3, 4]], [[9, 9], [0, 0.05]]],
    movable=[False, True],
    goal_position=[[NAN, NAN], [0, 0]],
    reward=[[-25, -25], [-1, -3]],
    terminated=[1, 0],
    muted_reward=[[-25, -25], [-25, -25]],
    scrambled_reward=[[-25, -25], [-40, -40]],
    causal_influence=[[[NAN, 1.5]], [[NAN, 0.5]]],
    coords={"speaker": ["agent_0"], "feature_name": (("agent", "feature"), [[""], ["agent_0_symbol_0"]])},
    squared_goal_distance=[[NAN, 25], [NAN, 0.0025]],
    goal_distance=[[NAN, 5], [NAN, 0.05]],
    final_goal_distance=[NAN, 0.05],
)
# One pair overlaps for three steps running. The landmarks are at x = 0, 1 and 5.
SPREAD = episode(
    "simple_spread",
    on_a_line([0, 0, 0, 0, 0], [1, 0.2, 0.2, 0.2, 1.05], [3, 3, 3, 3, 3]),
    landmark_position=[[0, 0], [1, 0], [5, 0]],
    collisions=[[1, 1, 0]] * 3 + [[0, 0, 0]],
    min_dists=[2.8, 2.8, 2.8, 2.05],
    occupied_landmarks=[1, 1, 1, 2],
    benchmark_reward=[[-3.8, -3.8, -2.8]] * 3 + [[-2.05] * 3],
)
# The predators overlap each other, which is no touch. The first touches the prey after steps 2 and 4.
TAG = episode(
    "simple_tag",
    on_a_line([0, 0, 0, 0, 0], [-0.1] * 5, [0.5, 0.5, 0.1, 1.2, 0.1]),
    sides=["adversary", "adversary", "good"],
    radii=[0.075, 0.075, 0.05],
    collisions=[[0, 0, 0], [1, 0, 0], [0, 0, 0], [1, 0, 0]],
)
ESCAPE = episode("simple_tag", on_a_line([0] * 4, [0.5] * 4), sides=["adversary", "good"], collisions=[[0, 0]] * 3)
ADVERSARY = episode(
    "simple_adversary",
    on_a_line([0, 0.5], [0, 2], [1, 0.05]),
    sides=["adversary", "good", "good"],
    goal_position=[[0, 0]] * 3,
    squared_goal_distance=[[0.25, 4, 0.0025]],
    final_goal_distance=[0.5, 2, 0.05],
)
# The agent starts on an obstacle, which is no hit. It then overlaps both, the second alone, and neither.
CLUTTERED = episode(
    "cluttered",
    on_a_line([0, 0.2, 0.7, 0.8]),
    coords={"obstacle_radius": ("obstacle", [0.1, 0.3])},
    obstacle_position=[[0, 0], [0.3, 0]],
    obstacle_contacts=[[2], [1], [0]],
    wall_contacts=[[0], [1], [1]],
    landmark_contacts=[[1], [0], [0]],
    body_contacts=[[2], [2], [0]],
)
# The secret is symbol 0. Eve is silent, and the argmax of her zeros must not count as a guess.
_OUTPUTS = [[0, 0, 0, 0], [0.6, 0.4, 0, 0], [0, 0, 1, 0]]
CRYPTO = episode(
    "simple_crypto",
    np.zeros((2, 3, 2)),
    coords={"speaker": ["eve_0", "bob_0", "alice_0"]},
    final_communication=_OUTPUTS,
    assigned_goal=[0, 0, 0],
    utterance=[_OUTPUTS],
    plaintext=[[1, 0, 0, 0]],
)

# The first column of each metric: the team's, or the first side's.
CASES = [
    (LISTENER, {"return": -27, "mean_reward": -13.5, "length": 2, "path_length": 5 + np.hypot(3, 3.95)}),
    (LISTENER, {"final_distance": 0.05, "mean_distance": 2.525, "reached": 1, "squared_goal_distance": 12.50125}),
    (LISTENER, {"muted_change": -23, "scrambled_change": -38, "causal_influence": 1, "terminated": 0.5}),
    (LISTENER, {"team_return": -54, "total_return": -54}),
    (SPREAD, {"collision_steps": 3, "collision_onsets": 1, "any_collision": 1, "collisions": 2}),
    (SPREAD, {"final_landmark_distance": 2.05, "mean_landmark_distance": 2.6125, "final_occupied": 2}),
    (SPREAD, {"all_occupied": 0, "occupied_landmarks": 1.25, "benchmark_reward": -12.45}),
    (TAG, {"touch_steps": 2, "touch_onsets": 2, "any_touch": 1, "time_to_touch": 2, "out_of_bounds": 0.25}),
    (TAG, {"collisions": 1}),
    (ESCAPE, {"touch_steps": 0, "touch_onsets": 0, "any_touch": 0, "time_to_touch": 3, "out_of_bounds": 0}),
    (ADVERSARY, {"good_reached": 1, "adversary_reached": 0, "deception": 1, "good_final_distance": 0.05}),
    (ADVERSARY, {"final_distance": 0.5}),
    (CLUTTERED, {"obstacle_hits": 3, "any_obstacle_hit": 1, "wall_hits": 2, "landmark_hits": 1, "body_hits": 4}),
    (CRYPTO, {"bob_correct": 1, "eve_correct": 0, "secrecy": 1}),
]


def by_each_recipe(data, name, radius=0.1):
    recipes = [recipe for recipe in METRICS[name].recipes if set(recipe.needs) <= set(data)]
    tables = [episode_table(data, [replace(METRICS[name], recipes=(recipe,))], radius)[name] for recipe in recipes]
    columns = columns_of(name, tables[0].attrs, data.agent.values.tolist(), data.side.values.tolist())
    return [np.stack([column.of(table.values[0]) for column in columns], axis=-1)[None] for table in tables]


@pytest.mark.parametrize(
    ("data", "name", "expected"),
    [pytest.param(data, name, value, id=name) for data, values in CASES for name, value in values.items()],
)
def test_by_hand(data, name, expected):
    found = [values[0, 0, 0] for values in by_each_recipe(data, name)]
    assert found == pytest.approx([expected] * len(METRICS[name].recipes), rel=1e-6)


def test_no_metric_is_left_out():
    assert {name for _, values in CASES for name in values} == set(METRICS)


def test_a_teams_sum_leaves_out_opponents_and_agents_that_never_played():
    sides = ["adversary", "good", "adversary", "adversary"]
    data = episode("custom", np.zeros((3, 4, 2)), sides=sides, reward=[[1, -10, 2, NAN], [4, -20, NAN, NAN]])
    table = marl_stats.episodes(data, metric=["team_return", "total_return"])
    assert table["team_return"].values[0, 0].tolist() == [7, -30, 7, 7]
    assert table["total_return"].item() == -23
    summary = marl_stats.summarize(data, metric="team_return").set_index("agent").estimate
    assert (summary["adversary"], summary["agent_1"]) == (7, -30)


def test_the_sums_are_given_only_by_name():
    assert not {"team_return", "total_return"} & set(marl_stats.episodes(LISTENER, metric="all"))
    assert {"team_return", "return"} <= set(marl_stats.episodes(LISTENER, metric=["all", "team_return"]))


def test_the_radius_decides_what_is_reached():
    assert by_each_recipe(LISTENER, "reached", radius=0.04)[0][0, 0, 0] == 0
    assert by_each_recipe(SPREAD, "all_occupied", radius=2.5)[0][0, 0, 0] == 1


@pytest.mark.parametrize("scenario", SIZES)
def test_the_logged_state_and_the_benchmark_data_agree(scenario):
    save_runs(scenario)
    data = marl_stats.open(marl_stats.collect(episodes=100)).load()
    for name in [name for name, metric in METRICS.items() if not why_not(metric, data)]:
        first, *others = by_each_recipe(data, name)
        assert np.isfinite(first).all()
        for other in others:
            np.testing.assert_allclose(other, first, atol=1e-5, err_msg=name)


def test_in_another_scenario_only_solid_agents_collide_whatever_its_own_count_says():
    path = on_a_line([0, 0, 0], [1, 0.2, 1], [0, 0, 0])
    solid = {"agent_solid": ("agent", [True, True, False])}
    data = episode("crowd", path, coords=solid, collisions=[[8, 8, 8]] * 2)
    assert marl_stats.episodes(data, metric="collision_steps").collision_steps.item() == 1


def test_a_metric_that_a_store_cannot_give_is_refused():
    with pytest.raises(
        marl_stats.MarlStatsError, match=r"metric of simple_spread and .* no adversaries, not of simple_tag"
    ):
        marl_stats.summarize(TAG, metric="any_collision")
    with pytest.raises(marl_stats.MarlStatsError, match="cannot give touch_onsets: it needs position"):
        marl_stats.summarize(TAG.drop_vars("position"), metric="touch_onsets")
    with pytest.raises(marl_stats.MarlStatsError, match="did you mean 'return'"):
        marl_stats.summarize(TAG, metric="returns")
