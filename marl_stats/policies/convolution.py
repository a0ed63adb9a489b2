"""Convolutional front ends."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from marl_stats.policies.policy import Decision, Noise, Policy


@dataclass(frozen=True)
class Convolutions:
    """Kernel, bias and stride of each layer, with ReLU after each. Gives flat features."""

    layers: Sequence[tuple[Tensor, Tensor, int]]
    side: int

    @property
    def image_shape(self) -> tuple[int, int, int]:
        return self.layers[0][0].shape[1], self.side, self.side

    @property
    def inputs(self) -> int:
        return math.prod(self.image_shape)

    @property
    def outputs(self) -> int:
        height = width = self.side
        for kernel, _, stride in self.layers:
            height, width = (
                max((size - reach) // stride + 1, 0)
                for size, reach in zip((height, width), kernel.shape[2:], strict=True)
            )
        return len(self.layers[-1][0]) * height * width

    def __call__(self, images: Tensor) -> Tensor:
        units = images.reshape(-1, *self.image_shape).float()
        for kernel, bias, stride in self.layers:
            units = torch.conv2d(units, kernel, bias, stride).relu_()
        return units.flatten(1)


class Convolutional(Policy):
    """Another policy, on the features of an image."""

    def __init__(self, front: Convolutions, rest: Policy) -> None:
        self._front, self._rest = front, rest
        self.image_shape = front.image_shape
        self.inputs, self.outputs, self.discrete = front.inputs, rest.outputs, rest.discrete

    def decide(self, observation: Tensor, memory: Any, noise: Noise) -> Decision:
        return self._rest.decide(self._front(observation), memory, noise)
