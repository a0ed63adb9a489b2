"""The network builder, against torch's own layers."""

import pytest
import torch
from torch import nn

from marl_stats.checkpoints.networks import BatchNorm, LayerNorm, Linear, build_whole

DESCRIBED = {nn.Linear: Linear, nn.LayerNorm: LayerNorm, nn.BatchNorm1d: BatchNorm}


@pytest.mark.parametrize(
    "modules",
    [
        [nn.BatchNorm1d(4), nn.Linear(4, 6), nn.LayerNorm(6), nn.ReLU(), nn.Linear(6, 3)],
        [nn.LayerNorm(4), nn.Linear(4, 6), nn.Tanh(), nn.LayerNorm(6), nn.Linear(6, 3), nn.Sigmoid()],
        [nn.Linear(4, 6), nn.BatchNorm1d(6), nn.ELU(), nn.BatchNorm1d(6), nn.Linear(6, 3)],
    ],
)
@torch.no_grad()
def test_norms_before_and_after_an_activation(modules):
    torch.manual_seed(0)
    theirs = nn.Sequential(*modules).eval()
    weights = {name: tensor for name, tensor in theirs.state_dict().items() if tensor.is_floating_point()}
    for name, tensor in weights.items():
        tensor.uniform_(0.5 if name.endswith("var") else -1, 1)
    layers = [
        DESCRIBED[type(one)](str(place)) if type(one) in DESCRIBED else type(one).__name__.lower()
        for place, one in enumerate(modules)
    ]
    ours, seen = build_whole(weights, layers, "agent 0"), torch.randn(7, 4)
    expected = theirs(seen)
    torch.testing.assert_close(ours(seen), expected)
    torch.testing.assert_close(
        ours.fed(range(3), torch.zeros(4))(seen[:, :3]), theirs(seen * torch.tensor([1, 1, 1, 0]))
    )
