"""The single-agent trainers' networks in plain torch layers, with their tensors under the trainers' names."""

from pathlib import Path

import torch
from torch import nn

import marl_stats


class Parts(nn.Module):
    def __init__(self, **parts):
        super().__init__()
        for name, part in parts.items():
            setattr(self, name, part)


class Statistics:
    def __init__(self, mean, var):
        self.mean, self.var = mean, var


class SampleNorm(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.gamma, self.beta = nn.Parameter(torch.rand(size) + 0.5), nn.Parameter(torch.zeros(size))

    def forward(self, x):
        return self.gamma * (x - x.mean(1, keepdim=True)) / (x.std(1, keepdim=True) + 1e-5) + self.beta


class QNetwork(nn.Module):
    def __init__(self, inputs, actions):
        super().__init__()
        self.fc1, self.fc2 = nn.Linear(inputs, 128), nn.Linear(128, actions)

    def forward(self, x):
        return self.fc2(self.fc1(x).relu())


class DDPGActor(nn.Module):
    def __init__(self, inputs, actions):
        super().__init__()
        self.linear1, self.linear2, self.mu = nn.Linear(inputs, 64), nn.Linear(64, 64), nn.Linear(64, actions)
        self.ln1, self.ln2 = SampleNorm(64), SampleNorm(64)

    def forward(self, x):
        return self.mu(self.ln2(self.linear2(self.ln1(self.linear1(x)).relu())).relu()).tanh()


def mlp(*sizes, activation=nn.ReLU, last=False):
    layers = [part for depth in range(len(sizes) - 1) for part in (nn.Linear(*sizes[depth : depth + 2]), activation())]
    return nn.Sequential(*layers[: None if last else -1])


def atari_convolutions(channels):
    sizes = ((channels, 32, 8, 4), (32, 64, 4, 2), (64, 64, 3, 1))
    return [nn.Sequential(nn.Conv2d(*size), nn.ReLU()) for size in sizes]


def world_model():
    def stack(kind, channels, kernels):
        layers = [
            part for n, kernel in enumerate(kernels) for part in (kind(*channels[n : n + 2], kernel, 2), nn.ReLU())
        ]
        return nn.Sequential(*layers[: None if kind is nn.Conv2d else -1])

    vae = Parts(
        encoder=stack(nn.Conv2d, (3, 32, 64, 128, 256), (4,) * 4),
        mu=nn.Linear(1024, 64),
        logvar=nn.Linear(1024, 64),
        h=nn.Linear(64, 1024),
        decoder=stack(nn.ConvTranspose2d, (1024, 128, 64, 32, 3), (5, 5, 6, 6)),
    )
    rnn = Parts(rnn=nn.LSTMCell(68, 512), action_embed=nn.Embedding(3, 4), output=nn.Linear(512, 961))
    return vae, rnn, Parts(fc=nn.Sequential(nn.Linear(1088, 16), nn.ReLU(), nn.Linear(16, 1, bias=False), nn.Tanh()))


def saved(contents, path, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    torch.save(contents, path, **options)
    return path


def collected(checkpoint, **options):
    options = {"episodes": 2, "overwrite": True, "workers": 1} | options
    return marl_stats.open(marl_stats.collect(checkpoint=checkpoint, **options)).load()
