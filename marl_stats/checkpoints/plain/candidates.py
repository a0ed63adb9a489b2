"""Find the networks among a file's layers that could be the actor."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from toolz import groupby

from marl_stats.checkpoints.labels import MOST_SEAT_NUMBER, read_label
from marl_stats.checkpoints.plain.inventory import Place, name_of
from marl_stats.checkpoints.plain.layers import Found
from marl_stats.checkpoints.plain.ordering import orders_of, stem_of

# Heads beside the action's, which a deterministic action does not need.
_SPREAD = re.compile(r"(log)?(std|stds|stdev|sigma|var|scale)")
_VALUE = re.compile(r"v|vf|val|value|values|baseline")


@dataclass(frozen=True)
class Candidate:
    """Layers that make one chain, under one place in the file."""

    place: Place
    layers: Sequence[Found]
    # Whether the file shows that this is their order.
    is_settled: bool = True

    @property
    def key(self) -> str:
        """The words that choose it."""
        return name_of(self.place)

    def __str__(self) -> str:
        return ", ".join(map(str, self.layers))


def candidates_among(layers: Sequence[Found], is_ordered: bool, depth: int = 0) -> Iterator[Candidate]:
    """The largest chains, among layers whose places agree up to `depth`."""
    branches = groupby(lambda layer: layer.place[depth : depth + 1], layers)
    if len(branches) == 1 and () not in branches and len(layers) > 1:
        yield from candidates_among(layers, is_ordered, depth + 1)
        return
    place = layers[0].place[:depth]
    if not _are_peers(branches) and (whole := _chained(place, layers, is_ordered)):
        yield whole
        return
    own = [branch[0] for key, branch in branches.items() if len(branch) == 1 and not read_label(name_of(key)).role]
    if len(own) < len(layers) and (loose := _chained(place, own, is_ordered)) and len(own) > 1:
        yield loose
        branches = {key: branch for key, branch in branches.items() if branch[0] not in own}
    for branch in branches.values():
        if len(branch) > 1:
            yield from candidates_among(branch, is_ordered, depth + 1)
        elif not branch[0].is_norm:
            yield Candidate(branch[0].place, branch)


def _are_peers(branches: dict[Place, list[Found]]) -> bool:
    """Several agents' networks, or copies of one, can have sizes that happen to chain."""
    outlines = {tuple((layer.inputs, layer.outputs) for layer in own) for own in branches.values()}
    are_twins = len(outlines) == 1 and len(outlines.pop()) > 1
    return len(branches) > 1 and (are_twins or all(read_label(name_of(key)).role for key in branches))


def _chained(place: Place, layers: Sequence[Found], is_ordered: bool) -> Candidate | None:
    for chosen in (_without_side_heads(layers, len(place), is_ordered), layers):
        if orders := orders_of(chosen, is_ordered):
            is_settled = len(orders) == 1 and not _may_hold_a_critics_layer(orders[0], layers, is_ordered)
            return Candidate(place, orders[0], is_settled)
    return None


def _may_hold_a_critics_layer(chain: Sequence[Found], layers: Sequence[Found], is_ordered: bool) -> bool:
    """Where a value head was left out, a square layer of the chain could be one that leads only to that head."""
    maps = [layer for layer in chain if not layer.is_norm]
    left = [layer for layer in layers if layer not in chain and not layer.is_norm]
    has_its_own_layers = any(layer.inputs in (maps[0].inputs, layer.outputs) for layer in left)
    if has_its_own_layers or not any(layer.outputs == 1 for layer in left):
        return False
    for earlier, layer in itertools.pairwise(maps[:-1]):
        if layer.inputs == layer.outputs and not layer.is_cell and any(one.inputs == layer.outputs for one in left):
            is_saved_late = is_ordered and layers.index(layer) > layers.index(maps[-1])
            is_named_as_the_actors = {"actor", "policy", "pi"} & set(read_label(name_of(layer.place)).words)
            if is_saved_late or not (stem_of(layer) == stem_of(earlier) or is_named_as_the_actors):
                return True
    return False


def _without_side_heads(layers: Sequence[Found], depth: int, is_ordered: bool) -> list[Found]:
    """Leave out the heads for a value and for a deviation. A hidden layer can share their names, not their widths."""

    def head_of(layer: Found) -> str:
        words = [word.rstrip("0123456789") for word in read_label(name_of(layer.place[depth:])).words]
        return next(filter(_SPREAD.fullmatch, words), "value" if any(map(_VALUE.fullmatch, words)) else "")

    heads = groupby(head_of, layers)
    widths = {head: {layer.outputs for layer in own} for head, own in heads.items()}
    left_out = {"value"} if 1 in widths.get("value", ()) else set()
    spreads = heads.keys() - {"", "value"}
    rest = [layer for layer in layers if head_of(layer) not in left_out | spreads]
    if spreads and (orders := orders_of(rest, is_ordered)):
        spreads = {head for head in spreads if widths[head] & {1, orders[0][-1].outputs}}
    return [layer for layer in layers if head_of(layer) not in left_out | spreads]


def is_a_spread(place: Place) -> bool:
    """Whether a loose tensor is a Gaussian's deviation, such as log_std. An observation's is not."""
    words = set(read_label(name_of(place)).words)
    return bool(words & {"logstd", "logsigma"} or ("log" in words and any(map(_SPREAD.fullmatch, words))))


def seats_of(candidates: Sequence[Candidate]) -> list[str] | None:
    """Where candidates differ only in the seat that their places name: those seats."""
    places = [candidate.place for candidate in candidates]
    if len(places) == 1:
        return [next((label.seat_name for label in map(read_label, places[0]) if label.role), "")]
    if len(set(map(len, places))) > 1:
        return None
    differing = [keys for keys in zip(*places, strict=True) if len(set(keys)) > 1]
    if len(differing) != 1:
        return None
    labels = [read_label(key) for key in differing[0]]
    if len({tuple(label.words) for label in labels}) > 1 or any(len(label.bare) > 1 for label in labels):
        return None
    # Numbered layers that do not chain, such as fc1 and fc2, are no agents.
    if any(len(one.layers) == 1 and not label.role for one, label in zip(candidates, labels, strict=True)):
        return None
    if any((label.own_words or "q" in label.words) and not label.role for label in labels):
        return None
    seats = ["_".join(filter(None, [label.seat_name, *map(str, label.bare)])) for label in labels]
    if any(number > MOST_SEAT_NUMBER for label in labels for number in label.bare):
        return None  # These count stages.
    return seats if all(seats) and len(set(seats)) == len(seats) else None
