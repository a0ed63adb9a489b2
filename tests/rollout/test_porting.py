"""`check-port`, on the worked example with planted mistakes and on mpe2."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import marl_stats
from tests.test_docs import blocks
from tests.worlds.ports import MODULES, ORIGINAL, PORT, forgetting_the_example, with_methods, write_example  # noqa: F401

OBSTACLES = "features.obstacle_offsets(seat, self.obstacles)"
SHUFFLING_PORT = (OBSTACLES, f'features.shuffled({OBSTACLES}, "some_obstacle")')
SHUFFLING_ORIGINAL = (
    "        return np.concatenate",
    "        offsets[6:] = np.random.permutation(offsets[6:])\n        return np.concatenate",
)
# The original draws a price for each episode, which rises with each step.
PRICED_ORIGINAL = [
    (
        "    def reset_world(self, world):\n",
        "    def reset_world(self, world):\n        world.price = np.random.rand()\n",
    ),
    ("    def step(self):\n", "    def step(self):\n        self.price += 1\n"),
    ("0.5 * self.hits", "world.price * self.hits"),
]
PRICED_PORT = [
    (
        "0.7 * state.obstacle_position)",
        '0.7 * state.obstacle_position, extra={"price": state.random.uniform("price")})',
    ),
    ("self.hit_cost *", 'state.extra["price"] *'),
    with_methods("""
    def after_step(self, state):
        return replace(state, extra={"price": state.extra["price"] + 1})

    def read_original(self, world):
        return {"price": world.price}
"""),
]


def checked(port=(), original=(), **options):
    write_example(detour=port, make_env=original)
    return marl_stats.check_port(PORT, env=ORIGINAL, **{"episodes": 20, "steps": 5} | options)


def test_the_port_is_short_and_agrees(cli):
    assert len(MODULES["detour"].splitlines()) < 80
    write_example()
    said = cli("check-port", PORT, "--env", ORIGINAL, "--episodes", 10).stdout
    assert "detour agrees with the original under the openai rules, in 250 steps" in said


@pytest.mark.parametrize(
    ("edit", "variable", "expected"),
    [
        (
            ("(0, 1, 1), (1, 0, 1)", "(1, 0, 1), (0, 1, 1)"),
            "observation",
            r"at the start, number 0 of agent_0's .*goal_red",
        ),
        (("own_velocity", "own_position"), "observation", r"number 0 of agent_1's observation \(position_x\)"),
        (("setting(0.5", "setting(0.501"), "reward", "the reward of agent_0 is"),
        (("symbols = 5", "symbols = 5; damping = 0.2501"), "velocity", "after step 2, the velocity of agent_1"),
        ((", solid=True", ""), "position", "the position of agent_1 along x"),
        (("radius=0.04", "radius=0.05"), "bodies", "radius of landmark_0 is 0.05 in the port and 0.04 in the original"),
        (("obstacles(4", "obstacles(3"), "bodies", "has 3 obstacles, and the original 4"),
        (("symbols = 5", "symbols = 6"), "bodies", "can say 6 symbols"),
        ((f"{OBSTACLES},", ""), "observation", "observes 19 numbers in the port, and 27"),
        (("assigned.flip(0)", "assigned"), "goal", "the landmark that agent_1 is scored on reaching is -1"),
        (('"openai"', '"mpe2"'), "position", "The two agree under `rules='openai'`"),
        pytest.param(
            ("0.7 *", "0.77 *"), "start", "position of obstacle_0 along x is from -0.7", marks=pytest.mark.slow
        ),
        (
            SHUFFLING_PORT,
            "observation",
            "shuffles numbers 14 to 21 of agent_1's observation, and the original does not",
        ),
    ],
)
def test_a_planted_mistake_is_named(edit, variable, expected):
    check = checked([edit])
    assert not check.ok
    assert check.difference.variable == variable
    assert re.search(expected, check.difference.message)


def test_the_command_fails_with_both_values(refused):
    write_example()
    said = refused("check-port", PORT, "--env", ORIGINAL, "--episodes", 9, "--scenario-arg", "hit_cost=1.5")
    port, original = re.search(r"reward of agent_0 is (\S+) in the port and (\S+) in the original", said).groups()
    assert float(original) - float(port) == pytest.approx(1, abs=1e-5)


def test_shuffled_points_and_extra_state_are_compared():
    original = [SHUFFLING_ORIGINAL, *PRICED_ORIGINAL]
    assert checked([SHUFFLING_PORT, *PRICED_PORT], original).ok
    assert checked(PRICED_PORT, original).difference.variable == "observation"
    assert checked([SHUFFLING_PORT, *PRICED_PORT, ('"] + 1', '"] + 2')], original).difference.variable == "extra"


def test_an_original_that_ends_early_or_moves_its_landmarks_is_no_match():
    assert checked(original=[("[False, False]", "[True, True]")]).difference.variable == "length"
    drifting = ("    def step(self):\n", "    def step(self):\n        self.landmarks[2].state.p_pos += 0.1\n")
    assert "the position of landmark_2 along x" in checked(original=[drifting]).difference.message


@pytest.mark.parametrize(
    ("original", "options", "expected"),
    [
        ([], {"env_args": {"scenario_name": "maze"}}, "The original raised ValueError"),
        ([], {"scenario_args": {"hit_cost": -1}}, "`scenario_args` hit_cost takes"),
        ([("self.world", "self.arena")], {}, "has no particle world"),
        ([("goal_b", "target")], {}, "give assigned_goal from read_original"),
    ],
)
def test_what_cannot_be_compared_is_refused(original, options, expected):
    with pytest.raises(marl_stats.MarlStatsError, match=expected):
        checked(original=original, **options)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "continuous"), [("reference", False), ("world_comm", True), ("crypto", False)])
def test_pettingzoo_originals(name, continuous):
    options = {"env": f"mpe2.simple_{name}_v3:env", "env_args": {"continuous_actions": continuous}, "episodes": 2}
    assert marl_stats.check_port(f"simple_{name}", **options).ok


@pytest.mark.slow
def test_a_contact_that_rounding_decides_is_no_difference():
    """A body that starts inside an obstacle and stays is pushed to its very edge."""
    crowded = [("0.12", "0.4")]
    other_rounding = ("[0] < reach)", "[0] < reach - 1e-14)")
    assert checked([*crowded, other_rounding], crowded, episodes=150, steps=1).ok
    assert (
        checked([*crowded, ("[0] < reach)", "[0] < reach - 1e-6)")], crowded, episodes=150, steps=1).difference.variable
        == "reward"
    )


@pytest.mark.slow
def test_the_page_runs_and_prints_what_is_shown(cli, refused):
    write_example()
    unchanged, ported, windy = blocks("scenarios.md", "python")
    exec(unchanged + ported, names := {})
    lines = "".join(blocks("scenarios.md", "sh")).splitlines()
    printed = "".join(cli(*shlex.split(line)[1:]).stdout for line in lines)
    printed += refused("check-port", PORT, "--env", ORIGINAL, "--scenario-arg", "hit_cost=1")
    for shown in blocks("scenarios.md", "text"):
        assert " ".join(shown.split()) in " ".join(printed.split())

    metrics = ["reached", "mean_distance", "obstacle_hits", "muted_change", "scrambled_change"]
    original, port = (
        marl_stats.summarize(store, metric=metrics).query("agent.isna()").set_index("metric")
        for store in ("original.zarr", "port.zarr")
    )
    assert (abs(original.estimate - port.estimate) < original.high - original.low).all()
    assert len(port) == len(metrics)
    data = marl_stats.open("port.zarr").sel(agent="agent_1")
    assert (data.obstacle_contacts == data.info_hits).all()
    # Obstacles are the only large dark areas.
    with Image.open("detour.gif") as replay:
        assert 0.015 < (np.asarray(replay.convert("L")) < 60).mean() < 0.08

    Path("edited.py").write_text(windy)
    gusty = marl_stats.open(marl_stats.collect("edited:Windy", seats=names["pair"], episodes=10))
    assert not np.allclose(gusty.final_position.sel(agent="agent_1"), data.final_position[:, :10])
