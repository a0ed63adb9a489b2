"""The networks of JaxMARL's baselines, told apart by their Flax layers and laid out as torch's."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from marl_stats.checkpoints.networks import GRU, Layer, LayerNorm, Linear

_FLAX_EPSILON = 1e-6
_KNOWN = re.compile(r"(Dense|LayerNorm|BatchNorm)_[0-9]+,\w+|ScannedRNN_0,GRUCell_[0-9]+,[ih][rzn],(kernel|bias)")


@dataclass(frozen=True)
class Parameters:
    """A file's tensors, named as Dense_0,kernel, without a mixer's."""

    tensors: Mapping[str, Tensor]

    @staticmethod
    def among(saved: Mapping[str, Tensor]) -> "Parameters":
        matches = ((re.fullmatch(r"(?:agent,|(?!mixer,))(?:params,)?(.+)", name), one) for name, one in saved.items())
        return Parameters({match[1]: tensor for match, tensor in matches if match})

    @property
    def unknown(self) -> list[str]:
        return [name for name, tensor in self.tensors.items() if not _KNOWN.fullmatch(name) or tensor.ndim > 2]

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """Each Dense layer's inputs and outputs."""
        return [tuple(self.tensors[f"Dense_{index},kernel"].shape) for index in range(self.count("Dense"))]

    @property
    def is_recurrent(self) -> bool:
        return any(name.startswith("ScannedRNN_0,") for name in self.tensors)

    @property
    def is_pqn(self) -> bool:
        """It has a BatchNorm even where it does not use it."""
        return self.count("BatchNorm") > 0

    @property
    def is_ppo(self) -> bool:
        """IPPO's three layers are followed by its critic's. MAPPO's critic is not saved."""
        if self.is_pqn:
            return False
        if self.is_recurrent:
            return self.count("Dense") in (3, 5)
        shapes = self.shapes
        return len(shapes) == 6 and shapes[3][0] == shapes[0][0] and shapes[5][1] == 1

    def count(self, kind: str) -> int:
        return len({name.partition(",")[0] for name in self.tensors if name.startswith(f"{kind}_")})

    def chain(self, hidden: int, activation: str, cell_after: int) -> tuple[dict[str, Tensor], list[Layer | str]]:
        """So many hidden Dense layers, a GRU after `cell_after` of them if there is one, and a last Dense layer."""
        weights: dict[str, Tensor] = {}
        layers: list[Layer | str] = []
        for index in range(hidden + 1):
            if self.is_recurrent and index == cell_after:
                weights |= self._cell()
                layers.append(GRU("gru"))
            weights[f"Dense_{index}.weight"] = self.tensors[f"Dense_{index},kernel"].T.contiguous()
            weights[f"Dense_{index}.bias"] = self.tensors[f"Dense_{index},bias"]
            layers.append(Linear(f"Dense_{index}"))
            if f"{(norm := f'LayerNorm_{index}')},scale" in self.tensors:
                weights |= {f"{norm}.{part}": self.tensors[f"{norm},{part}"] for part in ("scale", "bias")}
                layers.append(LayerNorm(norm, ("scale", "bias"), epsilon=_FLAX_EPSILON))
            layers.append(activation)
        return weights, layers[:-1]

    def _cell(self) -> dict[str, Tensor]:
        """Flax's GRU is torch's, with a matrix for each gate and without two of the biases."""
        own = {name.split(",", 2)[2]: one for name, one in self.tensors.items() if name.startswith("ScannedRNN_0,")}
        zeros, weights = torch.zeros_like(own["hn,bias"]), {}
        for side in "ih":
            weights[f"gru.weight_{side}h"] = torch.cat([own[f"{side}{gate},kernel"].T for gate in "rzn"])
            weights[f"gru.bias_{side}h"] = torch.cat([own.get(f"{side}{gate},bias", zeros) for gate in "rzn"])
        return weights
