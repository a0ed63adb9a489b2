"""JaxMARL: its own outputs, and generated networks against plain torch."""

from pathlib import Path

import pytest
import torch
import yaml
from safetensors.torch import save_file
from torch.nn import functional

import marl_stats
from tests.checkpoints.formats.own_outputs import (
    assert_recorded_actions,
    collected,
    refusal_of,
    row_named,
    rows_of,
    runs_found,
)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def dense(*shapes):
    tensors = {}
    for index, (inputs, outputs) in enumerate(shapes):
        tensors |= {f"Dense_{index},kernel": torch.randn(inputs, outputs), f"Dense_{index},bias": torch.randn(outputs)}
    return tensors


def norms(kind, count, size):
    return {f"{kind}_{index},{part}": torch.randn(size) for index in range(count) for part in ("scale", "bias")}


def cell(size):
    names = [f"{side}{gate}" for side in "ih" for gate in "rzn"]
    tensors = {f"{name},kernel": torch.randn(size, size) for name in names}
    tensors |= {f"{name},bias": torch.randn(size) for name in ("ir", "iz", "in", "hn")}
    return {f"ScannedRNN_0,GRUCell_0,{name}": tensor for name, tensor in tensors.items()}


def apply(tensors, name, inputs):
    return inputs @ tensors[f"{name},kernel"] + tensors.get(f"{name},bias", 0)


def through_cell(tensors, inputs):
    def gate(name, values):
        return apply(tensors, f"ScannedRNN_0,GRUCell_0,{name}", values)

    state, states = torch.zeros_like(inputs[:, 0]), []
    for now in inputs.unbind(1):
        reset, keep = ((gate(f"i{name}", now) + gate(f"h{name}", state)).sigmoid() for name in "rz")
        state = (1 - keep) * (gate("in", now) + reset * gate("hn", state)).tanh() + keep * state
        states.append(state)
    return torch.stack(states, 1)


def prepared(seen, width, seat, seats):
    ids = torch.eye(seats)[seat].expand(*seen.shape[:-1], -1)
    return torch.cat([functional.pad(seen, (0, width - seen.shape[-1])), ids], -1)


def save(tensors, name="vdn_ff", env="MPE_simple_spread_v3", prefix="params,", end="", seed=0, **settings):
    folder = Path("models", env).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    stem = f"{name}_{env}_seed{seed}"
    config = {"SEED": seed, "ENV_NAME": env, "ENV_KWARGS": {}, "HIDDEN_SIZE": 8, "NUM_LAYERS": 3} | settings
    (folder / f"{stem}_config.yaml").write_text(yaml.safe_dump(config))
    save_file({prefix + key: one for key, one in tensors.items()}, file := folder / f"{stem}_vmap0{end}.safetensors")
    return file


@pytest.mark.parametrize("variant", rows_of("jaxmarl"))
def test_it_gives_the_trainers_own_actions(variant):
    row, words = row_named("jaxmarl", variant), {}
    if row["algorithm"] == "ippo":
        words = {"scenario": row["scenario"], "policy_args": {"activation": "relu"} if "relu" in variant else {}}
    assert_recorded_actions(marl_stats.load(row["path"], **words), row)


@pytest.mark.parametrize("option", ["checkpoint", "models"])
def test_every_level_leads_to_the_runs(option):
    file = row_named("jaxmarl", "qmix-rnn-spread")["file"]
    for path in [file, *file.parents[:3]]:
        wanted = ["qmix_rnn/seed4_vmap0", "qmix_rnn/seed4_vmap1"][: 1 if path == file else 2]
        assert runs_found(**{option: (path,) if option == "checkpoint" else path}) == wanted


def test_ippo_states_what_no_file_says(cli):
    path = row_named("jaxmarl", "ippo-ff-spread")["path"]
    said = cli("collect", "simple_spread", "--checkpoint", path, "--episodes", 2).stderr
    assert all(words in said for words in ("assumed: tanh", "26 steps", "total_return", "--actions sample"))


@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize("dueling", [False, True])
def test_pqn_acts_as_plain_torch_does(recurrent, dueling):
    tensors = dense((21, 8), (8, 8), (8, 5), *[(8, 1)] * dueling) | norms("LayerNorm", 2, 8) | norms("BatchNorm", 1, 21)
    tensors |= cell(8) if recurrent else {}
    settings = {"NUM_LAYERS": 2, "NORM_TYPE": "layer_norm", "DUELING": dueling}
    path, seen = save(tensors, "pqn", prefix="", **settings), torch.randn(20, 6, 18)
    units = prepared(seen, 18, 1, 3)
    for index in range(2):
        gain, offset = (tensors[f"LayerNorm_{index},{part}"] for part in ("scale", "bias"))
        units = functional.layer_norm(apply(tensors, f"Dense_{index}", units), [8], gain, offset, 1e-6).relu()
    units = through_cell(tensors, units) if recurrent else units
    values = apply(tensors, "Dense_2", units)
    values += apply(tensors, "Dense_3", units) - values.mean(-1, keepdim=True) if dueling else 0
    assert torch.equal(marl_stats.load(path)[1](seen).argmax(-1), values.argmax(-1))


def test_mappo_has_no_critic_and_no_id():
    tensors, seen = dense((18, 8), (8, 8), (8, 5)) | cell(8), torch.randn(20, 6, 18)
    units = through_cell(tensors, apply(tensors, "Dense_0", seen).relu())
    logits = apply(tensors, "Dense_2", apply(tensors, "Dense_1", units).relu())
    assert torch.equal(marl_stats.load(save(tensors, "mappo", end="_rng12"))[2](seen).argmax(-1), logits.argmax(-1))


def test_a_smaller_tag_is_padded_to_the_usual_width_and_warned_of():
    tensors = dense((16 + 3, 8), (8, 5))
    with pytest.warns(marl_stats.MarlStatsWarning, match="landmarks start within 1"):
        policies = marl_stats.load(save(tensors, env="MPE_simple_tag_v3", ENV_KWARGS={"num_adversaries": 2}))
    for seat, width in enumerate((14, 14, 12)):
        seen = torch.randn(50, width)
        values = apply(tensors, "Dense_1", apply(tensors, "Dense_0", prepared(seen, 16, seat, 3)).relu())
        assert torch.equal(policies[seat](seen).argmax(-1), values.argmax(-1))


def test_the_world_comes_from_the_configuration():
    settings = {"num_agents": 4, "max_steps": 5, "local_ratio": 0.1}
    data = collected(checkpoint=save(dense((22 + 4, 8), (8, 5)), ENV_KWARGS=settings))
    assert (data.sizes["agent"], data.sizes["landmark"], data.sizes["step"]) == (4, 3, 6)
    assert '"local_ratio": 0.1' in data.attrs["env_args"]


def test_runs_with_other_settings_are_another_model():
    for seed, rate in enumerate((0.1, 0.1, 0.2)):
        save(dense((21, 8), (8, 5)), seed=seed, LR=rate)
    wanted = ["vdn_ff/LR=0.1/seed0_vmap0", "vdn_ff/LR=0.1/seed1_vmap0", "vdn_ff/LR=0.2/seed2_vmap0"]
    assert runs_found(checkpoint=(Path("models"),)) == wanted


@pytest.mark.parametrize(
    ("extra", "settings", "words"),
    [
        ({}, {"env": "MPE_simple_crypto_v3"}, "simple_crypto"),
        ({}, {"env": "MPE_simple_facmac_v1"}, "the environment MPE_simple_facmac_v1"),
        ({}, {"env": "MPE_simple_tag_v3", "ENV_KWARGS": {"num_good_agents": 2}}, "num_good_agents 2"),
        ({}, {"ENV_KWARGS": {"damping": 0.5}}, "damping 0.5"),
        ({}, {"ENV_KWARGS": {"num_agents": 4}}, "with 4 agents"),
        ({}, {"HIDDEN_SIZE": 64}, "HIDDEN_SIZE 64"),
        ({}, {"NUM_LAYERS": 4}, "2 Dense layers"),
        (cell(8), {}, "a recurrent network"),
        (norms("BatchNorm", 1, 21), {"NORM_TYPE": "layer_norm", "NORM_INPUT": True}, "NORM_INPUT"),
        (norms("BatchNorm", 1, 21), {"NORM_TYPE": "batch_norm"}, "batch_norm"),
        ({}, None, "there is no"),
    ],
)
def test_a_configuration_that_cannot_be_followed_is_refused_with_both_files(extra, settings, words):
    file = save(dense((21, 8), (8, 5)) | extra, **settings or {})
    (config,) = file.parent.glob("*.yaml")
    if settings is None:
        config.unlink()
    line = refusal_of("models")
    assert all(part in line for part in (words, str(config), str(file))), line


def test_a_transformer_is_refused_by_its_layers():
    assert "EncoderBlock_0" in refusal_of(save(dense((21, 8)) | norms("EncoderBlock", 1, 8), "transf_qmix"))
