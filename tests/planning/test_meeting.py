"""Policies that learned under different rule sets, in one world."""

from pathlib import Path

import numpy as np
import pytest
import torch

import marl_stats
from marl_stats import MarlStatsWarning
from marl_stats.policies.choosing import choose
from tests.checkpoints.formats import test_xuance as xuance
from tests.checkpoints.plain.actors import Mlp, saved
from tests.support import LISTENER, SIZES, actors, constant_actor, reference, save_checkpoint

QUICK = {"episodes": 20, "steps": 6, "check_rules": False, "overwrite": True}
pytestmark = pytest.mark.filterwarnings("ignore:.*cannot be translated")


def trained(name, team, scenario, rules, **options):
    return save_checkpoint(Path(name, "run1/model.pt"), team, record={"scenario": scenario, "rules": rules}, **options)


def collected(**options):
    return marl_stats.open(marl_stats.collect(out="store.zarr", **QUICK | options)).load()


@pytest.mark.parametrize(
    ("own", "world", "scenario", "sizes", "discrete"),
    [
        ("openai", "pettingzoo-1.22", "simple_spread", SIZES["simple_spread"], True),
        ("pettingzoo-1.22", "openai", "simple_reference", [(21, 50)] * 2, True),
        ("openai", "pettingzoo-1.22", "simple_reference", [(21, 15)] * 2, True),
        ("pettingzoo-1.23", "mpe2", LISTENER, SIZES[LISTENER], False),
        ("pettingzoo-1.22", "openai", LISTENER, SIZES[LISTENER], False),
        ("iqbal", "pettingzoo-1.22", "simple", [(4, 2)], False),
    ],
)
def test_a_translated_team_moves_and_speaks_as_at_home(own, world, scenario, sizes, discrete):
    """Each pair of rule sets has the same physics, so the paths must be the same."""
    path = trained("m", actors(sizes), scenario, own, discrete=discrete)
    at_home = collected(checkpoint=path)
    abroad = collected(checkpoint=path, rules=world, policy_args={"trained_under": own})
    assert abroad.rules == world
    assert f"translated_from={own}" in abroad.attrs["plan"]
    np.testing.assert_allclose(abroad.final_observation, at_home.final_observation, atol=1e-5)
    assert np.ptp(at_home.final_position.values - at_home.position.values[:, :, 0]) > 0.1


def test_a_guest_from_a_mirrored_world_pushes_the_way_it_learned():
    to_the_right = {"openai": [0, 1, 0, 0, 0], "mpe2": [0, 0, 1, 0, 0]}
    paths = {
        rules: trained(rules, [constant_actor(width, push) for width in (8, 19)], "simple_push", rules)
        for rules, push in to_the_right.items()
    }
    with pytest.warns(MarlStatsWarning, match="cannot be translated: a push moves a body one step later"):
        data = collected(checkpoint=paths["mpe2"], seats={"good": paths["openai"]})
    assert data.rules == "mpe2"
    assert (data.action.argmax("control") == 2).all()
    data = collected(checkpoint=list(paths.values()), mixed=True, rules="iqbal")
    assert data.sizes["lineup"] == 4
    assert (data.action.argmax("control") == 1).all()


def test_rules_alone_say_what_one_trainers_checkpoints_learned_under():
    path = trained("m", [constant_actor(4, [0, 1, 0, 0, 0])], "simple", "openai")
    with pytest.warns(MarlStatsWarning, match="sent as they are.*'trained_under': 'openai'"):
        assert (collected(checkpoint=path, rules="mpe2").action.argmax("control") == 1).all()


def test_a_translated_policy_remembers_its_own_last_action():
    # It plays move 1 at first, and afterwards the move that follows its last.
    weight = torch.cat([torch.zeros(5, 4), 2 * torch.eye(5).roll(1, 0)], 1)
    path = saved("actor.pt", {"fc.weight": weight, "fc.bias": torch.tensor([0.0, 1, 0, 0, 0])})
    words = {"head": "logits", "append": "last_action", "trained_under": "openai"}
    data = collected(scenario="simple", checkpoint=path, rules="mpe2", policy_args=words)
    assert data.action.argmax("control").values[0, 0, :, 0].tolist() == [2, 1, 4, 3, 0, 2]


def test_each_part_of_an_action_has_its_own_choice_and_its_own_gumbel_softmax():
    logits, uniform = torch.tensor([[1.0, 0.0, 5.0, 6.0, 4.0]]), torch.tensor([[0.1, 0.9, 0.5, 0.2, 0.7]])
    assert choose(logits, "greedy", None, (2, 3)).tolist() == [[1, 0, 0, 1, 0]]
    weights = logits.exp() / -uniform.log()
    expected = torch.cat([part / part.sum() for part in weights.split([2, 3], 1)], 1)
    torch.testing.assert_close(choose(logits, "gumbel", lambda *_: uniform.double(), (2, 3)), expected)


@pytest.mark.parametrize(("rules", "moves"), [("mpe2", [0, 1, 2, 3, 4]), ("mappo", [0, 2, 1, 4, 3])])
def test_mappos_speaker_meets_benchmarls_listener(rules, moves):
    """Each acts as it does by itself, which its trainer's own outputs confirm. MAPPO's world mirrors the moves."""
    host = reference("trainers/mappo/listener-separate-mlp-relu")
    guest = reference("trainers/benchmarl/mappo-gru-shared")
    data = collected(checkpoint=host, seats={"listener_0": guest}, rules=rules).squeeze("lineup")
    seen, done = data.observation.values, data.action.values
    symbols, pushes = marl_stats.load(host)[0](seen[:, :, 0]), marl_stats.load(guest)[1](seen[:, :, 1])
    assert pushes[..., 1:].any()
    np.testing.assert_array_equal(done[:, :, 0, :3], symbols)
    np.testing.assert_array_equal(done[:, :, 1], pushes[..., moves])
    np.testing.assert_array_equal(seen[:, 1:, 1, -3:], symbols[:, :-1])


def test_epymarls_predators_meet_xuances_prey():
    torch.manual_seed(0)
    prey = xuance.Network("model", inputs=14, ids=0)
    settings = {"env_id": "simple_tag_v3", "n_agents": 1, "use_parameter_sharing": False}
    guest = xuance.benchmark({"agent_0": prey}, "IDDPG", **settings)
    host = reference("trainers/epymarl/mappo-tag-pretrained")
    data = collected(checkpoint=host, seats={"good": guest}).squeeze("lineup")
    seen, done = torch.tensor(data.observation.values), data.action.values
    np.testing.assert_allclose(done[:, :, 3], prey(seen[:, :, 3, :14], 0).sigmoid(), atol=1e-5)
    np.testing.assert_array_equal(done[:, :, 0], marl_stats.load(host)[0](seen[:, :, 0]))


def test_two_trainers_mappo_are_two_models():
    """One calls the scenario simple_spread_v3, and the other simple_spread."""
    paths = [reference("trainers/epymarl/mappo-spread-gru"), reference("trainers/benchmarl/mappo-mlp-shared")]
    models = collected(checkpoint=paths).source_model.values[:, 0]
    assert models.tolist() == ["mappo/trainer=EPyMARL", "mappo/trainer=BenchMARL"]


def test_a_word_that_reaches_two_formats_is_warned_of():
    host, guest = reference("trainers/mappo/spread-shared-mlp-relu/results"), saved("a.pt", Mlp(18).state_dict())
    with pytest.warns(MarlStatsWarning, match="activation goes to MAPPO and plain actor alike"):
        collected(checkpoint=host, seats={"agent_0": guest}, policy_args={"activation": "tanh", "head": "logits"})


def test_a_q_learner_is_said_not_to_sample():
    with pytest.warns(MarlStatsWarning, match=r"does not apply to qmix \(greedy\)"):
        collected(checkpoint=reference("trainers/epymarl/qmix-spread/results"), actions="sample")
