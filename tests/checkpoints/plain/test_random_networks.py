"""Random networks, saved under random names in random layouts, give torch's own actions."""

import random
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn

import marl_stats
from tests.checkpoints.plain.actors import HEADS, Mlp

ACTIVATIONS = {
    **{"relu": nn.ReLU, "tanh": nn.Tanh, "leaky_relu": nn.LeakyReLU, "elu": nn.ELU},
    **{"selu": nn.SELU, "gelu": nn.GELU, "softplus": nn.Softplus},
}
CELLS = (nn.GRUCell, nn.LSTMCell, nn.GRU, nn.LSTM)
WORDS = ("fc", "linear", "dense", "l", "hidden", "mu", "out", "head", "enc", "proj", "affine", "body", "core", "bn")
SEATS, OBSERVED, OUTPUTS = 3, 18, 5


class Chain(nn.Module):
    def __init__(self, names, modules):
        super().__init__()
        self.steps = modules
        for name, module in zip(names, modules, strict=True):
            if list(module.parameters()):
                self.add_module(name, module)


def random_modules(draw, inputs, activation, distinct_widths):
    widths = draw.sample(range(6, 17), 5) if distinct_widths else [draw.choice((8, 16)) for _ in range(5)]
    modules = [draw.choice((nn.BatchNorm1d, nn.LayerNorm))(inputs)] if draw.random() < 0.3 else []
    norm = draw.choice((None, None, nn.BatchNorm1d, nn.LayerNorm))
    for width in widths[: draw.randint(1, 3)]:
        modules += [nn.Linear(inputs, width, bias=draw.random() < 0.9), *([norm(width)] if norm else [])]
        modules.append(ACTIVATIONS[activation]())
        inputs = width
    if draw.random() < 0.5:
        cell = draw.choice(CELLS)
        stack = {"num_layers": draw.randint(1, 2)} if cell in CELLS[2:] else {}
        modules.append(cell(inputs, inputs := widths[4], **stack))
    modules.append(nn.Linear(inputs, OUTPUTS))
    for module in modules:
        for name, tensor in module.eval().state_dict().items():
            if tensor.is_floating_point():
                tensor.uniform_(0.5, 2) if "var" in name else tensor.normal_(0, 0.4)
    return modules


@torch.no_grad()
def actions_of(modules, head, append, seen, seat):
    states, last, actions = {}, torch.zeros(len(seen), OUTPUTS), []
    for step in range(seen.shape[1]):
        extra = {"last_action": last, "id": torch.eye(SEATS)[[seat] * len(seen)]}
        units = torch.cat([seen[:, step], *(extra[name] for name in append)], 1)
        for module in modules:
            if isinstance(module, nn.RNNBase):
                units, states[module] = module(units[None], states.get(module))
                units = units[0]
            elif isinstance(module, nn.RNNCellBase):
                states[module] = module(units, states.get(module))
                units = states[module][0] if isinstance(module, nn.LSTMCell) else states[module]
            else:
                units = module(units)
        actions.append(last := HEADS[head](units))
    return torch.stack(actions, 1)


def save(draw, container, modules):
    names = [f"{word}{draw.choice(['', '_layer', 1])}" for word in draw.sample(WORDS, len(modules))]
    network = nn.Sequential(*modules) if draw.random() < 0.3 else Chain(names, modules)
    path = Path(draw.choice(["actor.pt", "model_-1.65.pth", "weights", "my policy.bin"]))
    outer = draw.choice(["", "net", "eval_rnn", "state_dict", "actor"])
    state, others = network.state_dict(), {"target_net": network.state_dict(), "critic": Mlp(69, 1).state_dict()}
    flat = {f"{outer}.{name}".lstrip("."): tensor.clone() for name, tensor in state.items()}
    if container == "safetensors":
        save_file(flat, path)
    elif container == "npz":
        with path.open("wb") as file:
            np.savez(file, **{name: tensor.numpy() for name, tensor in flat.items()})
    else:
        contents = network if container == "module" else state
        optimiser = torch.optim.Adam(network.parameters()).state_dict()
        for _ in range(draw.randint(1, 2) if outer else 0):
            contents = dict(draw.sample([(outer, contents), *others.items(), ("adam", optimiser), ("episode", 7)], 5))
        torch.save(contents, path, _use_new_zipfile_serialization=draw.random() < 0.7)
    return path


@pytest.mark.parametrize("container", ["state dict", "module", "safetensors", "npz"])
@pytest.mark.slow
def test_a_random_network_gives_its_actions_back(container):
    for seed in range(25):
        draw = random.Random(f"{container}{seed}")
        torch.manual_seed(seed)
        activation, head = draw.choice(list(ACTIVATIONS)), draw.choice(list(HEADS))
        append = draw.choice([(), (), ("id",), ("last_action",), ("last_action", "id")])
        inputs = OBSERVED + SEATS * ("id" in append) + OUTPUTS * ("last_action" in append)
        # safetensors sorts its names, so only sizes are left to show the order.
        modules = random_modules(draw, inputs, activation, distinct_widths=container == "safetensors")
        words = {"activation": activation, "head": head} | ({"append": ",".join(append)} if append else {})
        policies = marl_stats.load(save(draw, container, modules), scenario="simple_spread", policy_args=words)
        seen = torch.randn(6, 4, OBSERVED)
        assert len(policies) == SEATS
        for seat, policy in enumerate(policies):
            expected = actions_of(modules, head, append, seen, seat)
            torch.testing.assert_close(policy(seen), expected, atol=1e-3, rtol=1e-3, msg=f"seed {seed}: {modules}")
