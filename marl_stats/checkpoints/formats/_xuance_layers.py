"""One of XuanCe's networks, an encoder and a head, as a chain of layers."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from marl_stats.checkpoints.format import Actor
from marl_stats.checkpoints.formats._refusals import AS_A_PLAYER, refusal
from marl_stats.checkpoints.networks import GRU, LSTM, Builder, FixedSpread, Layer, LayerNorm, Linear, Spread
from marl_stats.policies.operations import Gaussian
from marl_stats.policies.recurrence import Cell

_TENSOR = re.compile(r"(actor_representation|representation|actor|eval_Qhead)\.([^.]+)\.(.+)")
_SAC_LIMITS = (-20.0, 2.0)


def networks_in(weights: Mapping[str, Tensor]) -> dict[str, "Parts"]:
    """Each agent's network, without critics, targets and mixers."""
    found: dict[str, dict[str, Tensor]] = {}
    for name, tensor in weights.items():
        if match := _TENSOR.fullmatch(name):
            part = "encoder" if match[1].endswith("representation") else "head"
            found.setdefault(match[2], {})[f"{part}.{match[3]}"] = tensor
    return {agent: Parts(own, f"eval_Qhead.{agent}.model.0.weight" in weights) for agent, own in found.items()}


class _ForgetfulGRU(GRU):
    """XuanCe's Gaussian policy hands back the state that it was given, so every step starts from zeros."""

    def add_to(self, builder: Builder) -> None:
        cell = builder.cell(self.tensors, self.gates, builder.outputs)
        builder.add(partial(_from_zeros, cell), cell.from_input.weight.shape[1], cell.size)


class _ForgetfulLSTM(_ForgetfulGRU):
    gates = 4


def _from_zeros(cell: Cell, units: Tensor) -> Tensor:
    return cell.step(units, None)[0]


@dataclass(frozen=True)
class Parts:
    """A network's tensors, named encoder.* and head.*, and what they show of it."""

    weights: Mapping[str, Tensor]
    gives_q_values: bool

    @property
    def head(self) -> str:
        """The name of the head's blocks: mu and output are those of Gaussian actors."""
        return next((name for name in ("mu", "output") if f"head.{name}.0.weight" in self.weights), "model")

    @property
    def cells(self) -> int:
        return sum(name.startswith("encoder.rnn.weight_ih") for name in self.weights)

    @property
    def cell_kind(self) -> str:
        gates, size = self.weights["encoder.rnn.weight_hh_l0"].shape
        return "LSTM" if gates == 4 * size else "GRU"

    @property
    def has_norms(self) -> bool:
        return any(name.endswith("weight") and tensor.ndim == 1 for name, tensor in self.weights.items())

    @property
    def encoder_sizes(self) -> list[int]:
        return [len(matrix) for matrix in self._matrices("encoder.mlp" if self.cells else "encoder.model")]

    @property
    def head_sizes(self) -> list[int]:
        """Those of its hidden layers."""
        sizes = [len(matrix) for matrix in self._matrices(f"head.{self.head}")]
        return sizes if self.head == "output" else sizes[:-1]

    @property
    def outputs(self) -> int:
        sac = self.weights.get("head.out_mu.weight")
        return len(self._matrices(f"head.{self.head}")[-1] if sac is None else sac)

    def encoded(self, observed: int) -> int | None:
        """The width that the encoder gives for an observation of this width, or None if it takes another."""
        matrices = self._matrices("encoder.mlp" if self.cells else "encoder.model")
        if self.cells:
            matrices += [self.weights["encoder.rnn.weight_ih_l0"], self.weights["encoder.rnn.weight_hh_l0"].T]
        if not matrices:
            return observed
        return len(matrices[-1]) if matrices[0].shape[1] == observed else None

    def fits(self, observed: int, ids: int) -> bool:
        return self.weights[f"head.{self.head}.0.weight"].shape[1] - ids == self.encoded(observed)

    def actor(self, label: str, place: int, ids: int, activation: str, ending: str | None) -> Actor:
        """The actor for one of `ids` agents that share the network. Without an ending, it is discrete."""
        if any("running_mean" in name for name in self.weights):
            raise refusal("has a BatchNorm, with which XuanCe's actions depend on the rest of the batch", AS_A_PLAYER)
        weights, first = dict(self.weights), f"head.{self.head}.0"
        if ids:
            # The one-hot id follows the encoder's output, so in each seat it only adds a column to the bias.
            matrix = weights[f"{first}.weight"]
            weights[f"{first}.weight"] = matrix[:, :-ids].contiguous()
            weights[f"{first}.bias"] = weights[f"{first}.bias"] + matrix[:, place - ids]
        layers = [*self._encoder(activation), *self._blocks(f"head.{self.head}", activation)]
        if self.head == "output":
            for part in ("weight", "bias"):
                weights[f"out.{part}"] = torch.cat([weights.pop(f"head.out_{one}.{part}") for one in ("mu", "log_std")])
            layers += [Linear("out"), Spread(gaussian=Gaussian(limits=_SAC_LIMITS))]
        else:
            layers.pop()  # The last linear layer has no hidden activation.
        if ending is None:
            mode = "greedy" if self.gives_q_values else None
            return Actor(weights, layers, discrete=True, fixed_mode=mode, label=label)
        layers.append(ending)
        if self.head == "mu":
            layers.append(FixedSpread(log_deviations=tuple(weights.pop("head.logstd").tolist())))
        return Actor(weights, [*layers, "unit_clip"], label=label)

    def _encoder(self, activation: str) -> list[Layer | str]:
        if not self.cells:
            return self._blocks("encoder.model", activation)
        kinds = {"GRU": _ForgetfulGRU, "LSTM": _ForgetfulLSTM} if self.head == "mu" else {"GRU": GRU, "LSTM": LSTM}
        layers = self._blocks("encoder.mlp", activation)
        for depth in range(self.cells):
            layers.append(kinds[self.cell_kind]("encoder.rnn", tuple(f"{part}_l{depth}" for part in GRU.parts)))
        if "encoder.input_norm.weight" in self.weights:
            return [LayerNorm("encoder.input_norm"), *layers, LayerNorm("encoder.norm_rnn")]
        return layers

    def _names(self, prefix: str) -> list[str]:
        matches = (re.fullmatch(rf"{re.escape(prefix)}\.([0-9]+)\.weight", name) for name in self.weights)
        return [f"{prefix}.{index}" for index in sorted(int(match[1]) for match in matches if match)]

    def _matrices(self, prefix: str) -> list[Tensor]:
        return [tensor for name in self._names(prefix) if (tensor := self.weights[f"{name}.weight"]).ndim == 2]

    def _blocks(self, prefix: str, activation: str) -> list[Layer | str]:
        """Each is linear, then the activation, then perhaps a norm."""
        layers: list[Layer | str] = []
        for name in self._names(prefix):
            layers += [LayerNorm(name)] if self.weights[f"{name}.weight"].ndim == 1 else [Linear(name), activation]
        return layers
