"""XuanCe: its published benchmark, and generated networks against plain torch."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import marl_stats
from marl_stats.checkpoints.formats import _pettingzoo as pettingzoo
from marl_stats.planning.worlds.particle_fit import places_of
from marl_stats.worlds.particle.scenario import SCENARIOS
from tests.checkpoints.formats.own_outputs import collected, refusal_of, runs_found, sampled
from tests.support import reference

BENCHMARK = "public/agi-brain"
SPREAD = ("agent_0", "agent_1", "agent_2")


def blocks(sizes, activation, norm):
    layers = []
    for inputs, outputs in itertools.pairwise(sizes):
        layers += [nn.Linear(inputs, outputs), activation(), *([nn.LayerNorm(outputs)] if norm else [])]
    return layers


class Network(nn.Module):
    """An encoder, a one-hot id after it, and a head."""

    def __init__(self, head, inputs=18, ids=3, outputs=5, encoder=(), rnn=None, activation=nn.ReLU, norm=False):
        super().__init__()
        self.kind, self.ids, self.encoder, self.head = head, ids, nn.Module(), nn.Module()
        width = (inputs, *encoder)[-1]
        setattr(self.encoder, "mlp" if rnn else "model", nn.Sequential(*blocks((inputs, *encoder), activation, norm)))
        if rnn:
            self.encoder.rnn, width = rnn(width, 7, num_layers=2, batch_first=True), 7
            self.encoder.input_norm, self.encoder.norm_rnn = (
                nn.LayerNorm(size) if norm else nn.Identity() for size in (inputs, 7)
            )
        hidden = blocks((width + ids, 9), activation, norm)
        if head == "output":
            self.head.output = nn.Sequential(*hidden)
            self.head.out_mu, self.head.out_log_std = nn.Linear(9, outputs), nn.Linear(9, outputs)
        else:
            setattr(self.head, head, nn.Sequential(*hidden, nn.Linear(9, outputs)))
        if head == "mu":
            self.head.logstd = nn.Parameter(torch.zeros(outputs))
        for tensor in self.requires_grad_(False).parameters():
            tensor.normal_(0, 0.5)

    def features(self, seen, seat):
        if hasattr(self.encoder, "rnn"):
            seen = self.encoder.norm_rnn(self.encoder.rnn(self.encoder.mlp(self.encoder.input_norm(seen)))[0])
        else:
            seen = self.encoder.model(seen)
        if self.ids:
            seen = torch.cat([seen, torch.eye(self.ids)[seat].expand(*seen.shape[:-1], -1)], -1)
        return getattr(self.head, self.kind)(seen)

    def forward(self, seen, seat):
        features = self.features(seen, seat)
        return self.head.out_mu(features) if self.kind == "output" else features


def save(file, networks, *, q=False, wrapped=False):
    encoder, head = ("representation", "eval_Qhead") if q else ("actor_representation", "actor")
    state = {"critic.agent_0.model.0.weight": torch.ones(3, 3)}
    for agent, network in networks.items():
        for prefix, part in ((encoder, network.encoder), (head, network.head)):
            state |= {f"{prefix}.{agent}.{name}": tensor for name, tensor in part.state_dict().items()}
            state |= {f"target_{prefix}.{agent}.{name}": -tensor for name, tensor in part.state_dict().items()}
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    torch.save({"policy": state, "optimizer": {}, "rng_state": torch.get_rng_state()} if wrapped else state, file)
    return Path(file).absolute()


def benchmark(networks, agent, folder="results/seed_1", *, q=False, wrapped=False, **settings):
    save(Path(folder, "best_model/best_model.pth"), networks, q=q, wrapped=wrapped)
    config = {
        **{"dl_toolbox": "torch", "agent": agent, "env_name": "mpe", "env_id": "simple_spread_v3", "seed": 1},
        **{"activation": "relu", "activation_action": "sigmoid", "continuous_action": not q},
        **{"use_parameter_sharing": len(networks) == 1, "n_agents": 3, "episode_length": 25},
    }
    Path(folder, "config.json").write_text(json.dumps(config | settings))
    return Path(folder).absolute()


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def chosen(outputs):
    return torch.eye(outputs.shape[-1])[outputs.argmax(-1)]


def clipped(outputs):
    return outputs.clamp(0, 1)


@pytest.mark.parametrize(
    ("agent", "network", "settings", "ending"),
    [
        ("IPPO", {"head": "mu", "encoder": (8,), "norm": True}, {}, torch.sigmoid),
        ("MAPPO", {"head": "mu", "encoder": (8, 6)}, {"wrapped": True}, clipped),
        ("ISAC", {"head": "output", "activation": nn.ELU}, {"activation": "elu"}, torch.sigmoid),
        ("MASAC", {"head": "output", "encoder": (8,), "rnn": nn.LSTM, "norm": True}, {"rnn": "LSTM"}, torch.sigmoid),
        ("ITD3", {"head": "model"}, {"activation_action": "tanh"}, lambda outputs: clipped(outputs.tanh())),
        ("IDDPG", {"head": "model"}, {"activation_action": "softmax"}, lambda outputs: outputs.softmax(-1)),
        ("VDAC", {"head": "model", "encoder": (8,), "rnn": nn.GRU}, {"continuous_action": False}, chosen),
        ("OWQMIX", {"head": "model", "encoder": (8,), "rnn": nn.GRU, "norm": True}, {"q": True}, chosen),
    ],
)
@pytest.mark.parametrize("is_shared", [True, False])
def test_it_acts_as_plain_torch_does(agent, network, settings, ending, is_shared):
    networks = {name: Network(ids=3 * is_shared, **network) for name in SPREAD[: 1 if is_shared else 3]}
    seen = torch.randn(6, 5, 18)
    for seat, policy in enumerate(marl_stats.load(benchmark(networks, agent, **settings))):
        wanted = ending(networks[SPREAD[0 if is_shared else seat]](seen, seat))
        torch.testing.assert_close(policy(seen), wanted, atol=1e-4, rtol=0)


def test_a_recurrent_gaussian_actor_forgets_as_in_the_trainer():
    network, seen = Network("mu", encoder=(8,), rnn=nn.GRU), torch.randn(6, 5, 18)
    policy = marl_stats.load(benchmark({"agent_0": network}, "IPPO", use_rnn=True))[1]
    torch.testing.assert_close(policy(seen), network(seen.reshape(30, 1, 18), 1).sigmoid().reshape(6, 5, 5))


@pytest.mark.parametrize("agent", ["MAPPO", "IPPO", "MASAC"])
def test_the_noise_comes_where_the_trainer_adds_it(agent):
    network, seen = Network("output" if agent == "MASAC" else "mu"), torch.randn(18) / 4
    mean, noise = network(seen, 2), torch.randn(4000, 5)
    if agent == "MASAC":
        wanted = (mean + noise * network.head.out_log_std(network.features(seen, 2)).clamp(-20, 2).exp()).sigmoid()
    else:
        wanted = clipped((mean.sigmoid() if agent == "IPPO" else mean) + noise * network.head.logstd.exp())
    ours = sampled(marl_stats.load(benchmark({"agent_0": network}, agent))[2], seen)
    torch.testing.assert_close(torch.std_mean(ours, 0), torch.std_mean(wanted, 0), atol=0.03, rtol=0)


def test_sampled_actions_do_not_depend_on_the_runs_beside_them():
    for seed in (1, 2):
        benchmark({"agent_0": Network("output")}, "MASAC", f"results/seed_{seed}", seed=seed)
    options = {"steps": 3, "actions": "sample"}
    both, alone = collected(checkpoint="results", **options), collected(checkpoint="results/seed_2", **options)
    np.testing.assert_allclose(both.action[1], alone.action[0], atol=1e-4)
    assert not np.allclose(alone.action, collected(checkpoint="results/seed_2", steps=3).action, atol=0.01)


def test_a_models_folder_is_played_with_the_usual_settings_and_says_so(cli):
    network, seen = Network("model", activation=nn.LeakyReLU), torch.randn(9, 18)
    folder = Path("models/maddpg/torch/simple_spread_v3/seed_4_2025_0102_030405")
    save(folder / "final_train_model.pth", {"agent_0": network})
    best = save(folder / "best_model.pth", {"agent_0": Network("model")})
    first, other = (marl_stats.load(path, rules="mpe2")[1](seen) for path in ("models", best))
    torch.testing.assert_close(first, network(seen, 1).sigmoid())
    assert not torch.allclose(first, other)
    assert runs_found(models=Path("models")) == ["maddpg/seed4"]
    said = cli("collect", "--models", "models", "--episodes", 2, "--rules", "mpe2").stderr
    assert "leaky_relu between layers" in said
    assert "best_model.pth" in said


def test_one_side_of_a_competition_takes_its_own_seats():
    network, seen = Network("model", inputs=10, ids=2, activation=nn.LeakyReLU), torch.randn(9, 10)
    file = save("models/iddpg/torch/simple_adversary_v3/side_1/seed_1_2025/best_model.pth", {"agent_0": network})
    adversary, _, second = marl_stats.load(file.parent, rules="mpe2")
    assert adversary is None
    torch.testing.assert_close(second(seen), network(seen, 1).sigmoid())


def test_the_sides_that_trained_against_each_other_are_one_run():
    top = Path("models/iddpg/simple_adversary_v3")
    adversary = Network("model", inputs=8, ids=1, activation=nn.LeakyReLU)
    good = Network("model", inputs=10, ids=2, activation=nn.LeakyReLU)
    save(top / "side_0/seed_1_2026_0101_120059/final_train_model.pth", {"adversary_0": adversary})
    file = save(top / "side_1/seed_1_2026_0101_120101/final_train_model.pth", {"agent_0": good})
    assert runs_found(checkpoint=(Path("models"),)) == runs_found(models=Path("models")) == ["iddpg/seed1"]
    policies, seen = marl_stats.load("models", rules="mpe2"), torch.randn(9, 10)
    torch.testing.assert_close(policies[0](seen[:, :8]), adversary(seen[:, :8], 0).sigmoid())
    torch.testing.assert_close(policies[2](seen), good(seen, 1).sigmoid())
    file.parent.rename(top / "side_1/seed_1_2026_0102_120101")
    assert runs_found(checkpoint=(Path("models"),)) == ["iddpg/side_0/seed1", "iddpg/side_1/seed1"]


def test_runs_with_other_settings_are_another_model():
    for seed, rate in ((1, 0.1), (2, 0.1), (3, 0.5)):
        benchmark({"agent_0": Network("model")}, "MADDPG", f"results/seed_{seed}", seed=seed, lr=rate, gamma=0.9)
    wanted = ["maddpg/lr=0.1/seed1", "maddpg/lr=0.1/seed2", "maddpg/lr=0.5/seed3"]
    assert runs_found(checkpoint=(Path("results"),)) == wanted
    assert runs_found(models=Path(), model="maddpg/lr=0.1") == wanted[:2]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"agent": "CommNet"}, "the algorithm CommNet"),
        ({"env_name": "StarCraft2"}, "env_name StarCraft2"),
        ({"env_id": "my_world_v1"}, "the scenario my_world_v1"),
        ({"normalize": "BatchNorm"}, "normalize BatchNorm"),
        ({"representation": "Basic_CNN"}, "Basic_CNN"),
        ({"activation": "softmax"}, "the activation softmax"),
        ({"activation": None}, "no valid activation"),
        ({"agent": "MASAC"}, "says MASAC"),
        ({"continuous_action": False}, "continuous_action False"),
        ({"n_agents": 4}, "n_agents 4"),
        ({"env_id": "simple_reference_v3"}, "simple_reference_v3"),
        ({"use_parameter_sharing": False}, "use_parameter_sharing False"),
        ({"use_rnn": True}, "use_rnn True"),
        ({"actor_hidden_size": [64]}, "actor_hidden_size [64]"),
        (None, "there is no"),
    ],
)
def test_a_configuration_that_cannot_be_followed_is_refused_with_both_files(settings, words):
    folder = benchmark({"agent_0": Network("model")}, **{"agent": "MADDPG"} | (settings or {}))
    if settings is None:
        (folder / "config.json").unlink()
    line = refusal_of(folder)
    assert all(part in line for part in (words, str(folder / "config.json"), "best_model.pth")), line


@pytest.mark.parametrize(
    ("scenario", "settings"),
    [
        *((name, {}) for name in pettingzoo.USUAL),
        ("simple_spread", {"N": 5, "num_landmarks": 2}),
        ("simple_adversary", {"N": 3}),
        ("simple_tag", {"num_good": 3, "num_adversaries": 2, "num_obstacles": 1}),
        ("simple_world_comm", {"num_good": 3, "num_adversaries": 2, "num_food": 1, "num_forests": 3}),
    ],
)
def test_the_seats_that_formats_expect_are_those_of_the_worlds(scenario, settings):
    places = places_of(SCENARIOS[scenario](**pettingzoo.settings_of(scenario, settings)))
    wanted = [(place.name, place.inputs, place.outputs[True][0], place.outputs[False][0]) for place in places]
    seats = pettingzoo.seats_of(scenario, settings)
    assert [(seat.name, seat.inputs, seat.outputs(True), seat.outputs(False)) for seat in seats] == wanted


@pytest.mark.parametrize("option", ["checkpoint", "models"])
def test_every_level_of_the_benchmark_leads_to_its_runs(option):
    file = reference(BENCHMARK, "MPE/simple_spread_v3/matd3/results/seed_3/best_model/best_model.pth")
    for level, path in enumerate([file, *file.parents[:7]]):
        where = {"checkpoint": (path,)} if option == "checkpoint" else {"models": path, "model": "matd3"}
        found = [run for run in runs_found(**where) if run.startswith("matd3")]
        assert found == [f"matd3/seed{seed}" for seed in ([3] if level < 3 else range(1, 6))], path


@pytest.mark.slow
def test_one_collect_and_one_compare_give_the_published_benchmark(cli):
    rows = [
        row for row in json.loads(reference("public/expected.json").read_text()) if "agi-brain" in row["checkpoint"]
    ]
    store = cli("collect", "--checkpoint", reference(BENCHMARK), "--record", "reward").stdout.strip()
    data = marl_stats.open(store)
    returns = data.reward.sum("step").transpose("lineup", "agent", "episode").values
    lineups = [str(label) for label in data.lineup.values]
    assert len(lineups) == len(rows) >= 36
    for row in rows:
        *_, model, _, seed = row["checkpoint"].split("/")
        ours = returns[lineups.index(f"{model}/{seed.replace('_', '')}")]
        error = np.hypot(ours.std(1) / np.sqrt(ours.shape[1]), row["standard_error"])
        assert (abs(ours.mean(1) - row["mean_return"]) < 4 * error).all(), row["checkpoint"]
    assert "matd3: seed1 -7.4, seed2 -7.4, seed3 -24.3," in cli("compare", store).stdout


@pytest.mark.slow
@pytest.mark.parametrize(("model", "late"), [("mappo", -11.6), ("masac", -12.8)])
def test_sampling_gives_the_scores_of_its_own_last_evaluations(model, late):
    options = {"checkpoint": reference(BENCHMARK, "MPE/simple_spread_v3", model), "episodes": 500, "record": "reward"}
    scores = [float(collected(actions=mode, **options).reward.sum("step").mean()) for mode in ("sample", "greedy")]
    assert scores[0] == pytest.approx(late, abs=0.6)
    assert scores[0] != scores[1]
