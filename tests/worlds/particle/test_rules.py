"""The differences between rule sets that have caught users out."""

from dataclasses import replace

import pytest
import torch

from marl_stats.errors import MarlStatsError
from marl_stats.worlds.draws import Draws
from marl_stats.worlds.particle.fitting import fit_scenario, observation_widths
from marl_stats.worlds.particle.rules import RULES
from marl_stats.worlds.particle.scenario import SCENARIOS
from marl_stats.worlds.particle.settings import settings_of
from marl_stats.worlds.particle.versions import scenario_named
from tests.worlds.conformance import simulator_for


def pushed_from_rest(rules, action, *, discrete):
    simulator = simulator_for(SCENARIOS["simple"](), RULES[rules], discrete=discrete)
    start = simulator.start(Draws(0, range(1)))
    after = simulator.advance(start, torch.tensor(action, dtype=torch.float32)[None, :, None])
    return (after.position - start.position)[0, 0].item(), after.velocity[0, 0].item(), simulator.controls[0].names


@pytest.mark.parametrize(("rules", "vx", "name"), [("pettingzoo-1.23", 0.5, "move_+x"), ("mpe2", -0.5, "move_-x")])
def test_continuous_moves_are_mirrored(rules, vx, name):
    _, velocity, names = pushed_from_rest(rules, [0, 1, 0, 0, 0], discrete=False)
    assert (velocity, names[1]) == (pytest.approx(vx), name)


@pytest.mark.parametrize(("rules", "moved"), [("pettingzoo-1.22", 0.05), ("mpe2", 0.0)])
def test_one_push_from_rest(rules, moved):
    assert pushed_from_rest(rules, [0, 0, 1, 0, 0], discrete=True)[0] == pytest.approx(moved)


@pytest.mark.parametrize(("rules", "vx"), [("mpe2", -0.5), ("openai", 1.5)])
def test_only_pettingzoo_clips_actions(rules, vx):
    assert pushed_from_rest(rules, [0, 2, -1, 0, 0], discrete=False)[1] == pytest.approx(vx)


@pytest.mark.parametrize(
    ("scenario", "usual", "in_mappo"),
    [
        ("simple_spread", 1, 0.8),
        ("simple_reference", 1, 0.8),
        ("simple_push", 1, 0.8),
        ("simple_tag", 0.9, 0.8),
        ("simple_world_comm", 0.9, 0.8),
        ("simple_speaker_listener", 1, 1),
        ("simple_adversary", 1, 1),
    ],
)
def test_only_mappo_starts_landmarks_nearer_to_the_centre(scenario, usual, in_mappo):
    for name, rules in RULES.items():
        start = simulator_for(SCENARIOS[scenario](), rules).start(Draws(0, range(1000)))
        assert start.landmark_position.abs().max() == pytest.approx(in_mappo if name == "mappo" else usual, abs=0.005)
        assert start.position.abs().max() == pytest.approx(1, abs=0.005)


@pytest.mark.parametrize("rules", RULES)
def test_distant_agents_do_not_collide(rules):
    simulator = simulator_for(SCENARIOS["simple_spread"](), RULES[rules])
    apart = torch.tensor([[-1, 0], [0, 0], [1, 0]], dtype=torch.float64)[..., None]
    state = replace(simulator.start(Draws(0, range(1))), position=apart)
    assert simulator.score(state)["collisions"].flatten().tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        ("simple_spread", []),
        ("simple_spread_v2", ["pettingzoo-1.22"]),
        ("simple_spread_v3", ["mpe2", "pettingzoo-1.23"]),
        ("simple_spread_v4", ["mpe2"]),
        ("simple_speaker_listener_v3", ["pettingzoo-1.22"]),
        ("simple_speaker_listener_v4", ["mpe2", "pettingzoo-1.23"]),
    ],
)
def test_versions_in_names(name, rules):
    assert [one.name for one in scenario_named(name).possible_rules()] == rules


@pytest.mark.parametrize(
    ("name", "widths", "settings"),
    [
        ("simple_tag", [20, 20, 20, 18, 18], {"num_good": 2, "num_adversaries": 3, "num_obstacles": 2}),
        ("simple_tag", [20, 20, 20, 18], {"num_good": 1, "num_adversaries": 3, "num_obstacles": 4}),
        ("simple_adversary", [12, 12, 14, 14], {"N": 2, "num_adversaries": 2, "num_landmarks": 3}),
        ("simple_spread", [36] * 6, {"N": 6, "num_landmarks": 6, "local_ratio": 0.5}),
    ],
)
def test_counts_come_from_sizes(name, widths, settings):
    assert settings_of(fit_scenario(SCENARIOS[name], widths, {}, "it")) == settings


def test_counts_that_sizes_leave_open_must_be_given():
    kind = SCENARIOS["simple_world_comm"]
    trained = kind(num_obstacles=2)
    with pytest.raises(MarlStatsError, match=r"settings of simple_world_comm.*env_args"):
        fit_scenario(kind, observation_widths(trained), {}, "it")
    assert fit_scenario(kind, observation_widths(trained), {"num_obstacles": 2, "num_food": 2}, "it") == trained
