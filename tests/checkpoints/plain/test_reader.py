"""What the reader of plain actors takes, and what it asks for."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn

import marl_stats
from marl_stats import MarlStatsError, MarlStatsWarning
from tests.checkpoints.plain.actors import RELU_LOGITS, RELU_NONE, Mlp, assert_plays_as, saved
from tests.support import actors, save_checkpoint


def loaded(contents, **words):
    (policy,) = marl_stats.load(saved("actor.pt", contents), policy_args=RELU_NONE | words)
    return policy


def refusal(contents, **words):
    with pytest.raises(MarlStatsError) as caught:
        loaded(contents, **words)
    return str(caught.value)


def test_a_refusal_shows_the_layers_and_the_words_to_add(refused):
    line = refused("collect", "--checkpoint", saved("a.pth", Mlp(4).state_dict()))
    for words in ("fc1 (4>12), fc2 (12>12), fc3 (12>5)", "--policy-arg activation=relu|tanh|", "ONNX", "Player"):
        assert words in line
    line = refused("collect", "--checkpoint", "a.pth", "--policy-arg", "activation=tanh")
    assert "--policy-arg head=logits|softmax|" in line
    assert "activation=" not in line


def test_several_candidates_need_a_key_and_targets_are_none():
    first, second = Mlp(4, seed=1), Mlp(4, seed=2)
    contents = {"old": first.state_dict(), "new": second.state_dict(), "new_target": first.state_dict()}
    assert "'key': 'old|new'" in refusal(contents)
    assert_plays_as(loaded(contents, key="new"), second)
    assert "Choose from: old, new." in refusal(contents, key="new_target")


def test_copies_whose_sizes_happen_to_chain_are_not_run_one_after_the_other():
    assert "several networks" in refusal({"a": Mlp(3, 3).state_dict(), "b": Mlp(3, 3).state_dict()})


def test_heads_for_a_value_and_a_deviation_are_left_out():
    actor = Mlp(4)
    actor.value, actor.log_std_layer, actor.log_std = nn.Linear(12, 1), nn.Linear(12, 5), nn.Parameter(torch.zeros(5))
    assert_plays_as(loaded(actor.state_dict()), actor)
    actor.other = nn.Linear(12, 5)
    assert "no single chain" in refusal(actor.state_dict())
    assert_plays_as(loaded(actor.state_dict(), layers="fc1,fc2,fc3"), actor)


def test_a_dueling_network_is_not_taken_for_a_chain():
    actor = Mlp(4)
    actor.stream = nn.Linear(12, 1)
    assert "no single chain" in refusal(actor.state_dict())


@pytest.mark.parametrize("statistics", [torch.zeros(4), np.zeros(4), [0.0] * 4, torch.ones(1)])
def test_a_network_is_not_played_without_the_statistics_beside_it(statistics):
    actor = Mlp(4)
    contents = {"actor": actor.state_dict(), "obs_mean": statistics, "rewards": torch.zeros(4), "lr": torch.tensor(1.0)}
    assert "it has obs_mean. If" in refusal(contents)
    assert "obs_mean" in refusal(contents, key="actor")
    assert "obs_mean" in refusal(contents | {"actor": [actor.state_dict(), Mlp(4, seed=1).state_dict()]})
    assert_plays_as(loaded(contents, layers="fc1,fc2,fc3"), actor)


@pytest.mark.parametrize("extra", [nn.Conv2d(1, 1, 2), nn.PReLU(12), nn.GRU(12, 6, bidirectional=True)])
def test_layers_that_we_cannot_run_are_named(extra):
    actor = Mlp(4)
    actor.extra = extra
    assert "extra" in refusal(actor.state_dict())


def test_a_pickled_sequential_says_its_own_activations():
    steps = [nn.Linear(4, 8), nn.LeakyReLU(0.3), nn.LayerNorm(8, eps=0.1, elementwise_affine=False), nn.Dropout()]
    actor = nn.Sequential(*steps, nn.Sequential(nn.Linear(8, 8), nn.GELU("tanh")), nn.Linear(8, 5)).eval()
    (policy,) = marl_stats.load(saved("whole.pt", actor), policy_args={"head": "none"})
    assert_plays_as(policy, actor)
    assert "Hardshrink" in refusal(nn.Sequential(nn.Linear(4, 8), nn.Hardshrink(), nn.Linear(8, 5)))
    assert "1.weight" in refusal(nn.Sequential(nn.Linear(4, 8), nn.GroupNorm(2, 8), nn.Linear(8, 5)))


def test_norms_after_their_activations():
    actor = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.LayerNorm(8), nn.Linear(8, 5))
    assert_plays_as(loaded(actor.state_dict()), actor)
    named = nn.ModuleDict({"fc1": actor[0], "fc2": actor[3], "ln1": actor[2]}).state_dict()
    assert_plays_as(loaded(named, norm="after"), actor)
    assert_plays_as(loaded(named, layers="fc1,relu,ln1,fc2"), actor)
    assert_plays_as(loaded(named), nn.Sequential(actor[0], actor[2], actor[1], actor[3]))


def test_layers_that_were_made_in_another_order_go_by_their_numbers():
    layers = [nn.Linear(4, 8), nn.Linear(8, 8), nn.Linear(8, 8), nn.Linear(8, 5)]
    state = nn.ModuleDict({f"fc{number + 1}": layers[number] for number in (0, 2, 1, 3)}).state_dict()
    assert_plays_as(loaded(state), nn.Sequential(*(step for layer in layers for step in (nn.ReLU(), layer)))[1:])


def test_an_order_that_a_sorted_file_has_lost_is_asked_for():
    layers = {"first": nn.Linear(4, 8), "then": nn.Linear(8, 8), "later": nn.Linear(8, 8), "out": nn.Linear(8, 5)}
    save_file(nn.ModuleDict(layers).state_dict(), "a.safetensors")
    with pytest.raises(MarlStatsError, match="or the order of its layers"):
        marl_stats.load("a.safetensors", policy_args=RELU_NONE)
    (policy,) = marl_stats.load("a.safetensors", policy_args=RELU_NONE | {"layers": list(layers)})
    assert_plays_as(policy, nn.Sequential(*(step for layer in layers.values() for step in (nn.ReLU(), layer)))[1:])


@pytest.mark.parametrize("names", [("W{}", "b{}"), ("dense_{}/kernel", "dense_{}/bias"), None])
def test_arrays_with_their_inputs_first(names):
    actor = Mlp(4)
    arrays = [array.detach().numpy().T for array in actor.parameters()]
    if names:
        np.savez("a.npz", **{names[index % 2].format(index // 2 + 1): one for index, one in enumerate(arrays)})
    else:
        np.savez("a.npz", *arrays)
    assert_plays_as(marl_stats.load("a.npz", policy_args=RELU_NONE)[0], actor)


@pytest.mark.parametrize("keyed", [list, lambda team: {"agent_params": [{"policy": one} for one in team]}])
def test_a_team_in_one_file(keyed):
    team = [Mlp(4, 4, seed=1), Mlp(8, 4, seed=2), Mlp(8, 4, seed=3)]
    path = saved("team.pt", keyed([actor.state_dict() for actor in team]))
    policies = marl_stats.load(path, scenario="simple_crypto", policy_args=RELU_NONE)
    for policy, actor in zip(policies, team, strict=True):
        assert_plays_as(policy, actor)


@pytest.mark.parametrize("key", ["actor", "eval_net"])
def test_a_trainers_names_under_a_key_that_is_no_agent_are_a_plain_actor(key):
    actor = nn.ModuleDict({"net": nn.Sequential(*(step for one in Mlp(4).children() for step in (one, nn.Tanh())))})
    with pytest.raises(MarlStatsError, match="does not say which activation"):
        marl_stats.load(saved("a.pt", {key: actor.state_dict()}), scenario="simple")


def test_the_words_override_a_formats_defaults_and_make_another_plan(cli, refused):
    (actor,) = actors([(4, 5)])
    path = save_checkpoint(Path("simple/m/run1/model.pt"), [actor])
    (policy,) = marl_stats.load(path, policy_args={"activation": "softplus", "head": "sigmoid"})
    soft = nn.Softplus()
    assert_plays_as(policy, nn.Sequential(actor.in_fn, actor.fc1, soft, actor.fc2, soft, actor.fc3, nn.Sigmoid()))
    command = ["collect", "--checkpoint", path, "--episodes", 2, "--no-check-rules"]
    cli(*command)
    assert "is up to date" in cli(*command, "--policy-arg", "activation=relu").stderr
    assert "m/run1 has changed" in refused(*command, "--policy-arg", "activation=elu")


def test_a_toml_file_describes_the_runs_beside_it():
    team = {"first": Mlp(4, seed=1), "second": Mlp(4, seed=2)}
    for (name, actor), head in zip(team.items(), ("none", "sigmoid"), strict=True):
        saved(f"{name}/seed1/actor.pt", actor.state_dict())
        text = f'activation = "relu"\nhead = "{head}"\nscenario = "simple"\nrules = "iqbal"\n'
        Path(name, "marl-stats-policy.toml").write_text(text)
    store = marl_stats.collect(checkpoint=list(team), episodes=3, steps=2)
    data = marl_stats.open(store)
    seen = torch.tensor(data.observation.values)
    np.testing.assert_allclose(data.action[0], team["first"](seen[0]).detach(), atol=1e-5)
    np.testing.assert_allclose(data.action[1], team["second"](seen[1]).sigmoid().detach(), atol=1e-5)
    assert "activation=relu, head=sigmoid" in data.attrs["plan"]
    with pytest.warns(MarlStatsWarning, match="overrides the head"):
        marl_stats.load("first", policy_args={"head": "tanh"})
    for text, expected in [('activaton = "relu"', "did you mean 'activation'"), ('format = "os:x"', "Unknown key")]:
        Path("first/marl-stats-policy.toml").write_text(text)
        with pytest.raises(MarlStatsError, match=expected):
            marl_stats.load("first")


def test_untrained_weights_are_told_by_their_values():
    torch.manual_seed(0)
    actor = nn.Sequential(nn.Linear(4, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 5))
    options = {"rules": "mpe2", "policy_args": RELU_LOGITS, "episodes": 2, "steps": 2, "overwrite": True}
    with pytest.warns(MarlStatsWarning, match="Untrained, with weights"):
        marl_stats.collect("simple", checkpoint=saved("a.pt", actor.state_dict()), check_rules=False, **options)
    optimiser = torch.optim.Adam(actor.parameters(), lr=1e-3)
    for _ in range(5):
        optimiser.zero_grad()
        actor(torch.randn(32, 4)).square().sum().backward()
        optimiser.step()
    assert not marl_stats.inspect(saved("a.pt", actor.state_dict()), policy_args=RELU_LOGITS)["untrained"]


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:900]), "truncated"),
        (lambda path: path.write_bytes(b""), "is empty"),
        (lambda path: saved(path, {"episode": 3}), "holds no weights"),
        (lambda path: saved(path, {"fc.weight": torch.full((5, 18), torch.nan)}), "NaN"),
    ],
)
def test_a_bad_file_in_a_team_is_refused_and_not_passed_over(refused, damage, expected):
    for seat in range(3):
        saved(f"run/agent_{seat}.pt", Mlp(18).state_dict())
    shutil.copytree("run", "other")
    for path in (Path("run/agent_2.pt"), Path("other/agent_0.pt")):
        damage(path)
        line = refused("collect", "--checkpoint", path.parent, "--scenario", "simple_spread")
        assert str(path) in line
        assert expected in line


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning", "ignore::UserWarning")
def test_a_network_that_is_no_chain_plays_through_onnx():
    class Residual(Mlp):
        def forward(self, seen):
            hidden = self.fc1(seen).sin()
            return self.fc3(hidden + self.fc2(hidden)).softmax(-1)

    actor = Residual(4)
    torch.onnx.export(actor, (torch.zeros(1, 4),), "actor.onnx", dynamo=False)
    with pytest.raises(MarlStatsError, match="how its outputs become an action"):
        marl_stats.load("actor.onnx")
    with pytest.raises(MarlStatsError, match="ends in a softmax"):
        marl_stats.load("actor.onnx", policy_args={"head": "tanh"})
    assert_plays_as(marl_stats.load("actor.onnx", policy_args={"head": "softmax"})[0], actor)
    options = {"rules": "mpe2", "policy_args": {"head": "logits"}, "episodes": 5, "steps": 3}
    data = marl_stats.open(marl_stats.collect("simple", checkpoint="actor.onnx", **options))
    expected = actor(torch.tensor(data.observation.values)).argmax(-1)
    np.testing.assert_array_equal(data.action.argmax("control"), expected)


def state_of(**sizes):
    kinds = {1: nn.BatchNorm1d, 2: nn.Linear}
    return nn.ModuleDict({name: kinds[len(own)](*own) for name, own in sizes.items()}).state_dict()


@pytest.mark.parametrize(
    "sizes",
    [
        {"fc1": (4, 8), "fc2": (8, 8), "pi": (8, 5), "fc3": (8, 8), "v": (8, 1)},
        {"shared": (4, 8), "c1": (8, 8), "value": (8, 1), "a1": (8, 8), "action": (8, 5)},
        {"fc1": (4, 8), "mixer": (8, 8), "out": (8, 5)},
        {"fc1": (4, 8), "fc2": (8, 8), "bn1": (8,), "fc3": (8, 5)},
    ],
)
def test_a_chain_that_the_file_leaves_open_is_asked_for(sizes):
    assert "'layers'" in refusal(state_of(**sizes))


def test_a_listed_layer_is_taken_whatever_it_is_called():
    actor = Mlp(4)
    state = {name.replace("fc2", "mixer"): tensor for name, tensor in actor.state_dict().items()}
    assert_plays_as(loaded(state, layers="fc1,mixer,fc3"), actor)


def test_what_a_file_states_is_not_overridden():
    actor = nn.Sequential(nn.Linear(4, 8), nn.LeakyReLU(0.3), nn.Linear(8, 5), nn.Tanh())
    assert_plays_as(loaded(actor, activation="leaky_relu", head="tanh"), actor)
    with pytest.warns(MarlStatsWarning, match="activation is leaky_relu, so relu is not used"):
        assert_plays_as(loaded(actor, head="scaled_tanh"), lambda seen: (actor(seen) + 1) / 2)
    assert "ends in a tanh" in refusal(actor, activation="leaky_relu", head="sigmoid")
    close = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 8), nn.Linear(8, 5))
    assert_plays_as(loaded(close.state_dict()), close)


@pytest.mark.parametrize("convert", [lambda tensor: tensor, lambda tensor: tensor.numpy()])
@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_a_plain_pickle(convert, protocol):
    actor = Mlp(4)
    Path("a.pkl").write_bytes(pickle.dumps({name: convert(one) for name, one in actor.state_dict().items()}, protocol))
    assert_plays_as(marl_stats.load("a.pkl", policy_args=RELU_NONE)[0], actor)


def test_a_dueling_network_plays_its_advantages_where_the_streams_are_named():
    actor = Mlp(4)
    streams = {"value_stream": nn.Sequential(nn.Linear(12, 12), nn.ReLU(), nn.Linear(12, 1))}
    streams["advantage"] = nn.Sequential(actor.fc2, nn.ReLU(), actor.fc3)
    assert_plays_as(loaded(nn.ModuleDict({"feature": actor.fc1} | streams).state_dict()), actor)


@pytest.mark.parametrize("name", ["scale_layer", "fc_var", "std_fc"])
def test_a_hidden_layer_that_is_named_like_a_deviation_runs(name):
    actor = Mlp(4)
    actor.log_sigma = nn.Linear(12, 5)
    assert_plays_as(loaded({key.replace("fc2", name): value for key, value in actor.state_dict().items()}), actor)


def test_a_stretch_of_the_action_is_named_and_is_no_norm():
    actor = Mlp(4)
    contents = {"action_scale": torch.full((5,), 0.5), "action_bias": torch.full((5,), 0.5)} | actor.state_dict()
    assert "it has action_scale, action_bias" in refusal(contents)
    assert_plays_as(loaded(contents, layers="fc1,fc2,fc3", head="scaled_tanh"), lambda x: actor(x).tanh() / 2 + 0.5)


def test_stages_in_one_file_are_no_team():
    stages = {stage: Mlp(4, seed=stage) for stage in (1000, 2000, 3000)}
    contents = {stage: actor.state_dict() for stage, actor in stages.items()}
    assert "'key': '1000|2000|3000'" in refusal(contents)
    assert_plays_as(loaded(contents, key="2000"), stages[2000])


def test_the_offered_key_chooses_each_agents_own_network():
    team = [Mlp(18, seed=seat) for seat in range(3)]
    contents = {f"agent_{n}": {"pi": one.state_dict(), "q": Mlp(69, 1).state_dict()} for n, one in enumerate(team)}
    assert "'key': 'pi|q'" in refusal(contents)
    for policy, actor in zip(marl_stats.load("actor.pt", policy_args=RELU_NONE | {"key": "pi"}), team, strict=True):
        assert_plays_as(policy, actor)
