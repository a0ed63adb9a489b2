"""Plain actors in torch's own layers, to check the reader against."""

from pathlib import Path

import torch
from torch import nn

HEADS = {
    "logits": lambda out: nn.functional.one_hot(out.argmax(-1), out.shape[-1]).float(),
    "softmax": lambda out: out.softmax(-1),
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "scaled_tanh": lambda out: (out.tanh() + 1) / 2,
    "none": lambda out: out,
}
RELU_LOGITS = {"activation": "relu", "head": "logits"}
RELU_NONE = {"activation": "relu", "head": "none"}


class Mlp(nn.Module):
    """With weights beyond their initial range, as after training."""

    def __init__(self, inputs, outputs=5, seed=0, hidden=12):
        super().__init__()
        torch.manual_seed(seed)
        self.fc1, self.fc2, self.fc3 = nn.Linear(inputs, hidden), nn.Linear(hidden, hidden), nn.Linear(hidden, outputs)
        with torch.no_grad():
            for parameter in self.parameters():
                parameter.normal_(0, 0.4)

    def forward(self, seen):
        return self.fc3(self.fc2(self.fc1(seen).relu()).relu())


def saved(path, contents):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    torch.save(contents, path)
    return Path(path)


def save_mlps(sizes, seed=0):
    """A file for each name, with an actor of that many inputs. Returns the actors."""
    actors = {name: Mlp(inputs, seed=seed + index) for index, (name, inputs) in enumerate(sizes.items())}
    for name, actor in actors.items():
        saved(name, actor.state_dict())
    return list(actors.values())


def assert_plays_as(policy, actor):
    seen = torch.randn(7, policy.inputs, generator=torch.Generator().manual_seed(1))
    torch.testing.assert_close(policy(seen), actor(seen).detach(), atol=1e-5, rtol=1e-4)
