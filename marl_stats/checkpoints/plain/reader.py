"""Describe the plain actors in a file, or in a file for each agent."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from toolz import groupby
from torch import Tensor

from marl_stats.checkpoints.containers.inert import Record
from marl_stats.checkpoints.format import ANY_RULES, Actor, CheckpointPath, Description
from marl_stats.checkpoints.labels import read_label
from marl_stats.checkpoints.plain.candidates import Candidate, candidates_among, is_a_spread, seats_of
from marl_stats.checkpoints.plain.inventory import Inventory, Place, inventory_of, name_of, place_named
from marl_stats.checkpoints.plain.layers import Found, layers_in
from marl_stats.checkpoints.plain.steps import Sequences, Steps, steps_of
from marl_stats.checkpoints.readings import SOME_HEAD, Reading, words_for
from marl_stats.checkpoints.weights import Malformed, UnknownNetwork, Unsaid, actor_weights
from marl_stats.naming import listed
from marl_stats.policies.operations import Activation

NAME = "plain actor"
_NORM_ASSUMED = (
    "The file does not say on which side of the activation its norms stand, and they are put before it. "
    f"For the other side, add {words_for('norm', 'after')}."
)
_NO_FORMAT = "is in none of the formats that we know"
_RECORDS = {"reward", "rewards", "return", "returns", "score", "scores", "loss", "losses", "history", "noise", "rng"}
_PARTS_OF_NETWORKS = {"weight", "bias", "kernel", "scale", "bound", "rms", "temperature"}
_KERAS_LAYERS_SLOPE = 0.3
# Keras's layers that have no weights, and compute something all the same.
_OPERATION = re.compile(r"(lambda|add|subtract|multiply|average|concatenate|rescaling)(_[0-9]+)?|tf[._].*|tfoplambda")
_LIST_THE_LAYERS = f"name the layers in the order in which they run, with {words_for('layers', 'NAME,NAME,...')}"


def read_plain(saved: CheckpointPath, reading: Reading) -> Description:
    """The actors in a checkpoint's files. Their layers hold a blank for whatever the files do not say."""
    actors: list[Actor] = []
    assumptions: dict[str, str] = {}
    for key, file in (saved.parts or {"": saved.path}).items():
        try:
            own = _actors(saved.read(file), reading, assumptions)
            if len(own) > 1 and len(saved.parts) > 1:
                raise Malformed(f"is named for one seat, but holds the actors {listed(one.label for one in own)}")
        except Malformed as error:
            error.file = error.file or file
            raise
        label = read_label(key)
        seat = label.seat_name or "_".join(map(str, label.bare))
        actors += own if len(own) > 1 else [replace(own[0], label=seat or own[0].label)]
    return Description(actors, ANY_RULES, whole_team=False, assumptions=assumptions)


def holds_layers(contents: Any) -> bool:
    """Whether there is a network here, to be played or refused. A file of scores holds none."""
    inventory = inventory_of(contents)
    is_a_graph = any(module.runs_as for module in inventory.modules.values())
    return is_a_graph or any(not layer.is_norm for layer in layers_in(inventory)[0])


def _actors(contents: Any, reading: Reading, assumptions: dict[str, str]) -> list[Actor]:
    inventory = inventory_of(contents)
    root = inventory.modules.get(())
    if root and root.runs_as:
        ends_in = str(root.settings.get("last_operation", "")).lower()
        return [Actor(root.entries, [root.runs_as, SOME_HEAD], ends_in=ends_in)]
    layers, loose = layers_in(inventory)
    if all(layer.is_norm for layer in layers):
        raise _no_layers(contents, inventory, loose)
    if reading.key is not None:
        layers = _under(reading.key, layers, inventory)
    candidates = _listed(reading.layers, layers) if reading.layers else _all_candidates(layers, inventory)
    if (seats := seats_of(candidates)) is None:
        raise _several(candidates)
    actors = []
    for seat, candidate in zip(seats, candidates, strict=True):
        weights = {name: tensor for layer in candidate.layers for name, tensor in layer.tensors.items()}
        actor_weights(weights, seat or "the actor")  # NaN is the first thing to know of.
        if not reading.layers:
            _require_whole(candidate, layers, loose, inventory, is_chosen=reading.key is not None)
        sequences = Sequences(inventory, candidate.layers)
        if any(map(Activation.named, reading.layers)):
            steps = _as_listed(reading.layers, candidate)
        else:
            steps, is_assumed = steps_of(candidate.layers, sequences, reading.norm)
            assumptions |= {"norm": _NORM_ASSUMED} if is_assumed else {}
        last = sequences.kinds(sequences.after.get(candidate.layers[-1].module, ()))
        shown = ", ".join([str(candidate), *last])
        actors.append(Actor(weights, [*steps, SOME_HEAD], label=seat, shown=shown, leaky_slope=_leaky_slope(inventory)))
    return actors


def _leaky_slope(inventory: Inventory) -> float | None:
    """In Keras, the leaky ReLU function and the layer have different slopes, and neither is torch's."""
    root = inventory.modules.get(())
    if root and any(name.startswith("leaky_re_lu") for name in root.settings.get("without_weights", ())):
        return _KERAS_LAYERS_SLOPE
    return root.settings.get("leaky_slope") if root else None


def _all_candidates(layers: Sequence[Found], inventory: Inventory) -> list[Candidate]:
    return list(candidates_among(layers, inventory.is_ordered))


def _no_layers(contents: Any, inventory: Inventory, loose: Mapping[Place, Tensor]) -> Malformed:
    if loose:
        shapes = (f"{name_of(place) or 'one tensor'} {tuple(tensor.shape)}" for place, tensor in loose.items())
        return UnknownNetwork(f"{_NO_FORMAT}, and holds no linear layers, only {listed(shapes, most=6)}")
    if inventory.left_out:
        names = dict.fromkeys(place[0] for place in inventory.left_out)
        return Malformed(f"holds no actor, only critics, targets or optimisers ({listed(names, most=6)})")
    found = f"a {contents.name if isinstance(contents, Record) else type(contents).__name__}"
    if isinstance(contents, Mapping) and (keys := [key for key in contents if isinstance(key, str | int)]):
        found = f"the keys {listed(keys, most=8)}"
    return Malformed(f"{_NO_FORMAT}, and holds no weights, only {found}")


def _under(key: str, layers: Sequence[Found], inventory: Inventory) -> list[Found]:
    """The layers whose places begin with the key, or else have it further in, as each agent's `actor` does."""
    wanted = place_named(key)
    first = [layer for layer in layers if layer.place[: len(wanted)] == wanted]
    inner = [layer for layer in layers if f".{name_of(wanted)}." in f".{name_of(layer.place)}."]
    by_letters = [layer for layer in layers if name_of(layer.place).startswith(name_of(wanted))]
    if (chosen := first or inner or by_letters) and not all(layer.is_norm for layer in chosen):
        return chosen
    keys = listed(one.key or "the whole file, with no key" for one in _all_candidates(layers, inventory))
    raise Unsaid(f"has no actor under {key!r}", f"Targets and critics are none. Choose from: {keys}.")


def _several(candidates: Sequence[Candidate]) -> Malformed:
    if all(len(candidate.layers) == 1 for candidate in candidates):
        return UnknownNetwork(
            f"holds layers that make no single chain: {listed(candidates, most=16)}",
            f"If only some of them give the action, {_LIST_THE_LAYERS}.",
        )
    found = listed((f"{one.key or 'at the top'} [{one}]" for one in candidates), most=6)
    keys = "|".join(one.key for one in candidates[:6] if one.key)
    return UnknownNetwork(
        f"holds several networks that could be the actor: {found}",
        f"Choose one with {words_for('key', keys)}, or {_LIST_THE_LAYERS}.",
    )


def _require_whole(
    candidate: Candidate, layers: Sequence[Found], loose: Mapping[Place, Tensor], inventory: Inventory, is_chosen: bool
) -> None:
    """Played without a part that it was trained with, a network would give plausible wrong actions."""
    if not candidate.is_settled:
        raise UnknownNetwork(f"does not show the order of its layers: {candidate}", f"Please {_LIST_THE_LAYERS}.")
    scope = candidate.place
    # What lies in the module around a Sequential belongs to the same network.
    while scope and not is_chosen and not read_label(scope[-1]).role and _is_only_branch(scope, layers):
        scope = scope[:-1]

    def is_within(place: Place) -> bool:
        return place[: len(scope)] == scope

    unused = [name_of(place) for place in loose if is_within(place) and _may_matter(place, loose[place], candidate)]
    unused += [str(one) for one in layers if one.is_norm and is_within(one.place) and one not in candidate.layers]
    placed = {place for places in Sequences(inventory, candidate.layers).after.values() for place in places}
    placed |= {layer.module for layer in candidate.layers}
    unused += [
        f"{name_of(place)} ({module.kind})"
        for place, module in inventory.modules.items()
        if is_within(place) and "Norm" in module.kind and place not in placed and not place[-1].isdecimal()
    ]
    for module in (module for place, module in inventory.modules.items() if is_within(place)):
        unused += filter(_OPERATION.fullmatch, [module.kind.lower(), *module.settings.get("without_weights", ())])
    if unused:
        way_out = f"{words_for('key', candidate.key)}, or " if scope != candidate.place else ""
        names = ",".join(name_of(layer.place) for layer in candidate.layers)
        raise UnknownNetwork(
            f"holds a network that we do not know: beside {candidate} it has {listed(unused, most=6)}",
            f"If the action does not depend on those, add {way_out}{words_for('layers', names)}.",
        )


def _may_matter(place: Place, tensor: Tensor, candidate: Candidate) -> bool:
    """Whether a loose tensor could be a part of the network, such as the statistics of its observations."""
    words = set(read_label(name_of(place)).words)
    if is_a_spread(place) or words & _RECORDS:
        return False
    widths = {width for layer in candidate.layers for width in (layer.inputs, layer.outputs)}
    return tensor.ndim > 1 or tensor.numel() in widths - {1} or bool(words & _PARTS_OF_NETWORKS)


def _is_only_branch(place: Place, layers: Sequence[Found]) -> bool:
    around = [layer for layer in layers if layer.place[: len(place) - 1] == place[:-1] and not layer.is_norm]
    return all(layer.place[: len(place)] == place for layer in around)


def _listed(names: Sequence[str], layers: Sequence[Found]) -> list[Candidate]:
    """The chains that the user has spelt out. Names may leave out a beginning that they share."""
    wanted = [place_named(name) for name in names if not Activation.named(name)]
    by_start = groupby(
        lambda pair: pair[0],
        [(one.place[: -len(end)], one) for end in wanted for one in layers if one.place[-len(end) :] == end],
    )
    complete = {start: [one for _, one in own] for start, own in by_start.items() if len(own) == len(wanted)}
    if not complete or any(own[-1].is_norm for own in complete.values()):
        raise Unsaid(f"has no chain {','.join(names)}", f"Its layers are {listed(layers, most=20)}.")
    return [Candidate(start, own) for start, own in complete.items() if start == () or () not in complete]


def _as_listed(names: Sequence[str], candidate: Candidate) -> Steps:
    layers = iter(candidate.layers)
    if Activation.named(names[-1]):
        raise Unsaid(
            f"is described with {names[-1]} after its last layer", f"Give that as {words_for('head', 'NAME')}."
        )
    return [name if Activation.named(name) else next(layers).layer for name in names]
