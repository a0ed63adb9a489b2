"""Describe the plain actors in a file, or in a file for each agent."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from toolz import concat
from torch import Tensor

from marl_stats.checkpoints.containers.inert import Record
from marl_stats.checkpoints.format import ANY_RULES, Actor, CheckpointPath, Description
from marl_stats.checkpoints.labels import read_label
from marl_stats.checkpoints.plain.candidates import Candidate, candidates_among, seats_of
from marl_stats.checkpoints.plain.completeness import scope_of, statistics_in, unused_parts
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
_KERAS_LAYERS_SLOPE = 0.3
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


def widths_of_outputs(contents: Any) -> list[int]:
    """Of each layer that could be an actor's. A file of scores has none, and a graph has one of unknown width."""
    inventory = inventory_of(contents)
    if any(module.runs_as for module in inventory.modules.values()):
        return [0]
    return [layer.outputs for layer in layers_in(inventory)[0] if not layer.is_norm]


def _actors(contents: Any, reading: Reading, assumptions: dict[str, str]) -> list[Actor]:
    # Layers that the user has listed are taken whatever they are called.
    is_listed = any(read_label(name).is_no_actor for name in reading.layers)
    inventory = inventory_of(contents, whole=is_listed)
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
        raise _several(candidates, layers)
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
        ending = sequences.steps(sequences.after.get(candidate.layers[-1].module, ()))
        stated = [step for step in ending if isinstance(step, str)]
        actors.append(
            Actor(
                weights,
                [*steps, *ending, SOME_HEAD],
                label=seat,
                shown=", ".join([str(candidate), *stated]),
                ends_in=stated[-1] if stated else "",
                leaky_slope=_leaky_slope(inventory),
            )
        )
    return actors


def _leaky_slope(inventory: Inventory) -> float | None:
    """What the file means by a leaky ReLU. In Keras, the function and the layer have different slopes."""
    root = inventory.modules.get(())
    if root and any(name.startswith("leaky_re_lu") for name in root.settings.get("without_weights", ())):
        return _KERAS_LAYERS_SLOPE
    slopes = {one.settings.get("negative_slope") for one in inventory.modules.values() if one.kind == "LeakyReLU"}
    if len(slopes) == 1:
        return slopes.pop()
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


def _several(candidates: Sequence[Candidate], layers: Sequence[Found]) -> Malformed:
    if all(len(candidate.layers) == 1 for candidate in candidates):
        return UnknownNetwork(
            f"holds layers that make no single chain: {listed(layers, most=16)}",
            f"If only some of them give the action, {_LIST_THE_LAYERS}.",
        )
    found = listed((f"{one.key or 'at the top'} [{one}]" for one in candidates), most=6)
    # Without the agents' names, a key chooses each agent's own network.
    names = (name_of(tuple(key for key in one.place if not read_label(key).role)) or one.key for one in candidates)
    keys = "|".join(list(dict.fromkeys(filter(None, names)))[:6])
    return UnknownNetwork(
        f"holds several networks that could be the actor: {found}",
        f"Choose one with {words_for('key', keys)}, or {_LIST_THE_LAYERS}.",
    )


def _require_whole(
    candidate: Candidate, layers: Sequence[Found], loose: Mapping[Place, Tensor], inventory: Inventory, is_chosen: bool
) -> None:
    if not candidate.is_settled:
        raise UnknownNetwork(
            f"does not show which of its layers give the action, or the order of its layers: {listed(layers, most=16)}",
            f"Please {_LIST_THE_LAYERS}.",
        )
    scope, statistics = candidate.place if is_chosen else scope_of(candidate, layers), statistics_in(loose)
    unused = list(dict.fromkeys([*unused_parts(candidate, scope, layers, loose, inventory), *statistics]))
    if unused:
        # Without the start of their names, the layers are those of every seat's actor.
        names = ",".join(name_of(layer.place[len(candidate.place) :] or layer.place) for layer in candidate.layers)
        is_within = set(statistics) or scope == candidate.place or any(read_label(key).role for key in candidate.place)
        way_out = "" if is_within else f"{words_for('key', candidate.key)}, or "
        key = f" {words_for('key', candidate.key)}" if is_chosen else ""
        raise UnknownNetwork(
            f"holds a network that we do not know: beside {candidate} it has {listed(unused, most=6)}",
            f"If the action does not depend on those, add {way_out}{words_for('layers', names)}{key}.",
        )


def _listed(names: Sequence[str], layers: Sequence[Found]) -> list[Candidate]:
    """The chains that the user has spelt out. Names may leave out a beginning that they share."""
    wanted = [place_named(name) for name in names if not Activation.named(name)]
    by_start: dict[Place, dict[Place, list[Found]]] = {}
    for end in wanted:
        for layer in layers:
            # The name of a stack of cells stands for all of them.
            if place := next((one for one in (layer.place, layer.module) if one[-len(end) :] == end), None):
                by_start.setdefault(place[: -len(end)], {}).setdefault(end, []).append(layer)
    complete = {start: list(concat(own.values())) for start, own in by_start.items() if len(own) == len(wanted)}
    if not complete or any(own[-1].is_norm for own in complete.values()):
        raise Unsaid(f"has no chain {','.join(names)}", f"Its layers are {listed(layers, most=20)}.")
    return [Candidate(start, own) for start, own in complete.items() if start == () or () not in complete]


def _as_listed(names: Sequence[str], candidate: Candidate) -> Steps:
    if Activation.named(names[-1]):
        raise Unsaid(
            f"is described with {names[-1]} after its last layer", f"Give that as {words_for('head', 'NAME')}."
        )
    steps: Steps = []
    for name in names:
        end = place_named(name)
        own = [one.layer for one in candidate.layers if end in (one.place[-len(end) :], one.module[-len(end) :])]
        steps += [name] if Activation.named(name) else own
    return steps
