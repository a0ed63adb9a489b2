"""Against the installed mpe2, with other counts than the recordings have."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mpe2.all_modules import mpe_environments
from scipy import stats

from marl_stats.worlds.draws import Draws
from marl_stats.worlds.particle.fitting import fitting_settings, observation_widths
from marl_stats.worlds.particle.rules import MPE2
from marl_stats.worlds.particle.scenario import SCENARIOS
from tests.worlds.conformance import assert_replays, rows_first, simulator_for

FEW = st.integers(1, 4)
SETTINGS = {
    "simple_adversary": {"N": FEW, "num_adversaries": st.integers(1, 2), "num_landmarks": FEW},
    "simple_reference": {"local_ratio": st.floats(0, 1)},
    "simple_spread": {"N": st.integers(1, 6), "num_landmarks": FEW, "local_ratio": st.floats(0, 1)},
    "simple_tag": {"num_good": FEW, "num_adversaries": FEW, "num_obstacles": st.integers(0, 4)},
    "simple_world_comm": {
        "num_good": FEW,
        "num_adversaries": FEW,
        "num_obstacles": st.integers(0, 2),
        "num_food": FEW,
        "num_forests": st.integers(0, 3),
    },
}


def real_environment(name, settings, **options):
    module = next(module for key, module in mpe_environments.items() if key.rsplit("_v", 1)[0] == f"mpe/{name}")
    settings = dict(settings)
    landmarks = settings.pop("num_landmarks", None)
    adversaries = settings.pop("num_adversaries") if name == "simple_adversary" and settings else 1
    if adversaries > 1:
        settings["N"] += adversaries - 1
    env = module.parallel_env(**settings, **options)
    # mpe2 has no argument for these two counts, so its world is edited as users edit their copies.
    world = env.unwrapped.world
    if landmarks:
        world.landmarks = [type(world.landmarks[0])() for _ in range(landmarks)]
        for landmark in world.landmarks:
            landmark.collide = False
    for agent in world.agents[1:adversaries]:
        agent.adversary = True
    return env


def goals(world):
    attached = [getattr(agent, "_goal_b", None) or getattr(agent, "_goal_a", None) for agent in world.agents]
    return [world.landmarks.index(goal) if goal in world.landmarks else -1 for goal in attached]


def padded(rows):
    rows = [np.hstack([row]).ravel() if not isinstance(row, tuple) else np.hstack(row) for row in rows]
    return [np.pad(row.astype(float), (0, max(map(len, rows)) - len(row)), constant_values=np.nan) for row in rows]


def record(env, simulator, seed, discrete, steps=12):
    random, world = np.random.default_rng(seed), env.unwrapped.world
    env.reset(seed=seed)
    # A small arena makes contacts common, and a large one tries the boundary.
    scale = random.choice([0.25, 1.0, 1.6])
    for body in world.entities:
        body.state.p_pos = body.state.p_pos * scale
    trace = {name: [] for name in ("position", "velocity", "communication", "observation", "action", "reward")}
    for step in range(steps + 1):
        for name, field in (("position", "p_pos"), ("velocity", "p_vel"), ("communication", "c")):
            trace[name].append([getattr(agent.state, field).copy() for agent in world.agents])
        trace["observation"].append(padded([env.unwrapped.observe(agent) for agent in env.possible_agents]))
        if step == steps:
            break
        sent, vectors = {}, []
        for agent, controls in zip(env.possible_agents, simulator.controls, strict=True):
            if discrete:
                sent[agent] = int(random.integers(env.action_space(agent).n))
                symbol, move = divmod(sent[agent], max(len(controls.moves), 1))
                vectors.append(
                    np.hstack([np.arange(len(controls.moves)) == move, np.arange(controls.symbols) == symbol])
                )
            else:
                sent[agent] = random.random(env.action_space(agent).shape, dtype=np.float32)
                vectors.append(sent[agent])
        _, rewards, _, _, infos = env.step(sent)
        trace["action"].append(padded(vectors))
        trace["reward"].append([rewards[agent] for agent in env.possible_agents])
        if simulator.scenario.benchmark_names:
            data = padded([infos[agent]["benchmark_data"] for agent in env.possible_agents])
            trace.setdefault("benchmark", []).append(data)
    trace["landmark_position"] = np.reshape([landmark.state.p_pos for landmark in world.landmarks], (-1, 2))
    trace["goal"] = goals(world)
    if simulator.scenario.has_key:
        trace["key"] = world.agents[2].key.argmax()
    return {name: np.array(values)[None] for name, values in trace.items()}


@pytest.mark.parametrize("name", SCENARIOS)
@given(data=st.data(), seed=st.integers(0, 2**31), discrete=st.booleans())
def test_steps_agree(name, data, seed, discrete):
    settings = data.draw(st.fixed_dictionaries(SETTINGS.get(name, {})))
    scenario = SCENARIOS[name](**settings)
    env = real_environment(
        name, settings, continuous_actions=not discrete, benchmark_data=bool(scenario.benchmark_names)
    )
    simulator = simulator_for(scenario, MPE2, discrete=discrete)
    assert_replays(simulator, record(env, simulator, seed, discrete))
    given_ratio = {key: value for key, value in settings.items() if key == "local_ratio"}
    assert scenario in fitting_settings(type(scenario), observation_widths(scenario), given_ratio)


@pytest.mark.parametrize("name", SCENARIOS)
def test_names_and_starts_agree(name):
    episodes = 3000
    scenario, env = SCENARIOS[name](), real_environment(name, {})
    world = env.unwrapped.world
    assert [agent.name for agent in scenario.agents] == env.possible_agents
    assert [body.radius for body in (*scenario.agents, *scenario.landmarks)] == [body.size for body in world.entities]

    random, places, choices = np.random.default_rng(0), [], []
    for _ in range(episodes):
        env.unwrapped.scenario.reset_world(world, random)
        places.append(np.ravel([body.state.p_pos for body in world.entities]))
        choices.append((*goals(world), world.agents[2].key.argmax() if scenario.has_key else 0))
    start = simulator_for(scenario, MPE2).start(Draws(seed=0, episodes=range(episodes)))
    ours = np.hstack([rows_first(part).reshape(episodes, -1) for part in (start.position, start.landmark_position)])
    our_choices = np.column_stack([rows_first(start.assigned_goal), start.key.numpy() * scenario.has_key])

    assert not start.velocity.any()
    assert not start.communication.any()
    assert stats.ks_2samp(ours, np.array(places), method="asymp").pvalue.min() > 1e-4
    np.testing.assert_allclose(np.abs(ours).max(axis=0), np.abs(places).max(axis=0), atol=0.01)
    assert np.abs(np.corrcoef(ours.T) - np.eye(ours.shape[1])).max() < 0.08
    (our_kinds, our_counts), (kinds, counts) = (
        np.unique(c, axis=0, return_counts=True) for c in (our_choices, choices)
    )
    np.testing.assert_array_equal(our_kinds, kinds)
    assert stats.chi2_contingency([our_counts, counts]).pvalue > 1e-3
