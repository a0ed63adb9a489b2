"""Check that a chain is the whole network. Played without a part, it would give plausible wrong actions."""

import re
from collections.abc import Iterator, Mapping, Sequence

from torch import Tensor

from marl_stats.checkpoints.labels import is_named_as_statistics, read_label
from marl_stats.checkpoints.plain.candidates import Candidate, is_a_spread
from marl_stats.checkpoints.plain.inventory import Inventory, Place, name_of
from marl_stats.checkpoints.plain.layers import Found
from marl_stats.checkpoints.plain.steps import Sequences

_RECORDS = {"reward", "rewards", "return", "returns", "score", "scores", "loss", "losses", "history", "noise", "rng"}
_PARTS_OF_NETWORKS = {"weight", "bias", "kernel", "scale", "bound", "max", "temperature"}
# Keras's layers that have no weights, and compute something all the same.
_OPERATION = re.compile(
    r"(lambda|add|subtract|multiply|average|concatenate|rescaling|(unit_)?normalization)(_[0-9]+)?|tf[._].*|tfoplambda"
)


def statistics_in(loose: Mapping[Place, Tensor]) -> list[str]:
    """What the trainer may have scaled observations with, wherever it lies in the file."""
    return [name_of(place) for place in loose if is_named_as_statistics(read_label(name_of(place)))]


def scope_of(candidate: Candidate, layers: Sequence[Found]) -> Place:
    """The place of the network that a chain is part of: the module around a Sequential, or the whole file."""
    scope = candidate.place
    while scope and not read_label(scope[-1]).role and _is_only_branch(scope, layers):
        scope = scope[:-1]
    return scope


def unused_parts(
    candidate: Candidate, scope: Place, layers: Sequence[Found], loose: Mapping[Place, Tensor], inventory: Inventory
) -> Iterator[str]:
    """All within the scope that could be a part of the network, and is not in the chain."""

    def is_within(place: Place) -> bool:
        return place[: len(scope)] == scope

    yield from (name_of(place) for place in loose if is_within(place) and _may_matter(place, loose[place], candidate))
    yield from (str(one) for one in layers if one.is_norm and is_within(one.place) and one not in candidate.layers)
    sequences = Sequences(inventory, candidate.layers)
    placed = {place for places in (*sequences.before.values(), *sequences.after.values()) for place in places}
    placed |= {layer.module for layer in candidate.layers}
    for place, module in inventory.modules.items():
        if is_within(place):
            yield from [f"{name_of(place)} ({module.kind})"] if "Norm" in module.kind and place not in placed else []
            yield from filter(_OPERATION.fullmatch, [module.kind.lower(), *module.settings.get("without_weights", ())])
    yield from _misnamed_layers(candidate, inventory)


def _misnamed_layers(candidate: Candidate, inventory: Inventory) -> list[str]:
    """A hidden layer can be called `mixer` or `target_encoder`. A critic or a target has more than square layers."""
    depth, widths = len(candidate.place), {layer.outputs for layer in candidate.layers[:-1]}
    beside = {
        place[:-1]: tuple(tensor.shape)
        for place, tensor in inventory.left_out.items()
        if place[:depth] == candidate.place and tensor is not None and tensor.ndim == 2
    }
    are_square = all(rows == columns in widths for rows, columns in beside.values())
    return list(map(name_of, beside)) if are_square else []


def _may_matter(place: Place, tensor: Tensor, candidate: Candidate) -> bool:
    words = set(read_label(name_of(place)).words)
    if is_a_spread(place) or words & _RECORDS:
        return False
    widths = {width for layer in candidate.layers for width in (layer.inputs, layer.outputs)}
    return tensor.ndim > 1 or tensor.numel() in widths - {1} or bool(words & _PARTS_OF_NETWORKS)


def _is_only_branch(place: Place, layers: Sequence[Found]) -> bool:
    around = [layer for layer in layers if layer.place[: len(place) - 1] == place[:-1] and not layer.is_norm]
    return all(layer.place[: len(place)] == place for layer in around)
