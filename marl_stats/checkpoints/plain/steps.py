"""Fill in what runs between a chain's layers, as far as the file says it."""

import itertools
from collections.abc import Sequence

from marl_stats.checkpoints.containers.modules import Module
from marl_stats.checkpoints.networks import Layer, LayerNorm
from marl_stats.checkpoints.plain.inventory import Inventory, Place, name_of
from marl_stats.checkpoints.plain.layers import Found
from marl_stats.checkpoints.readings import SOME_ACTIVATION
from marl_stats.checkpoints.weights import UnknownNetwork
from marl_stats.policies.operations import EPSILON, Activation

_IDLE = ("Dropout", "Dropout1d", "AlphaDropout", "Identity", "Flatten")
Steps = list[Layer | str]


class Sequences:
    """What the Sequential modules of a file run between their layers. A state dict has no modules."""

    def __init__(self, inventory: Inventory, layers: Sequence[Found]) -> None:
        self._modules, own = inventory.modules, {layer.module for layer in layers}
        # The modules without weights before and after each layer's, and the layer that comes next in its sequence.
        self.before: dict[Place, list[Place]] = {}
        self.after: dict[Place, list[Place]] = {}
        self.next: dict[Place, Place] = {}
        members = {place: self._outermost(place) for place in self._modules if not self._is_a_sequence(place)}
        for sequence in set(members.values()) - {None}:
            last: Place | None = None
            waiting: list[Place] = []
            for place in (place for place, outer in members.items() if outer == sequence):
                if place in own:
                    self.before[place] = waiting if last is None else []
                    self.next |= {} if last is None else {last: place}
                    last, waiting = place, self.after.setdefault(place, [])
                elif any(module[: len(place)] == place for module in own):
                    last, waiting = None, []
                else:
                    waiting.append(place)

    def steps(self, places: Sequence[Place]) -> Steps:
        return [step for place in places for step in _step(place, self._modules[place])]

    def _is_a_sequence(self, place: Place) -> bool:
        return place in self._modules and self._modules[place].kind == "Sequential"

    def _outermost(self, place: Place) -> Place | None:
        outer = None
        while place and self._is_a_sequence(place[:-1]):
            outer = place = place[:-1]
        return outer


def steps_of(chain: Sequence[Found], sequences: Sequences, norm: str | None) -> tuple[Steps, bool]:
    """The chain up to its last layer, and whether a norm was put before an activation without evidence."""
    steps: Steps = sequences.steps(sequences.before.get(chain[0].module, ()))
    is_assumed = False
    starts = [index for index, layer in enumerate(chain) if not (layer.is_norm and index)]
    for start, end in itertools.pairwise(starts):
        block, following = chain[start:end], chain[end]
        own = _as_stated(block, following, sequences)
        is_stated = any(isinstance(step, str) for step in own) or sequences.next.get(block[-1].module) is not None
        if not (is_stated or block[0].is_norm or block[0].is_cell or _has_no_room(block, following, chain)):
            side = norm or (_side_by_numbers(block[0], block[1], following) if block[1:] else "before")
            is_assumed |= side is None
            own.insert(1 if side == "after" else len(own), SOME_ACTIVATION)
        steps += own
    return [*steps, chain[-1].layer], is_assumed


def _as_stated(block: Sequence[Found], following: Found, sequences: Sequences) -> Steps:
    steps: Steps = []
    for layer, then in itertools.pairwise([*block, following]):
        steps.append(layer.layer)
        if then.module != layer.module:
            steps += sequences.steps([*sequences.after.get(layer.module, ()), *sequences.before.get(then.module, ())])
    return steps


def _has_no_room(block: Sequence[Found], following: Found, chain: Sequence[Found]) -> bool:
    """Whether a Sequential's numbers leave no place for an activation here. A ModuleList's leave none anywhere."""
    numbers = [
        int(one.place[-1]) for one in chain if one.place[:-1] == following.place[:-1] and one.place[-1].isdecimal()
    ]
    own = [one for one in (*block, following) if one.place[:-1] == following.place[:-1] and one.place[-1].isdecimal()]
    is_close = len(own) == len(block) + 1 and int(following.place[-1]) - int(block[0].place[-1]) == len(block)
    return is_close and max(numbers) - min(numbers) >= len(numbers)


def _side_by_numbers(linear: Found, norm: Found, following: Found) -> str | None:
    """In a Sequential's state dict, a gap in the numbers shows where a module without weights stands."""
    if linear.place[:-1] != norm.place[:-1] or not (linear.place[-1].isdecimal() and norm.place[-1].isdecimal()):
        return None
    if int(norm.place[-1]) - int(linear.place[-1]) == 1:
        return "before"
    is_adjacent = following.place[:-1] != norm.place[:-1] or following.place[-1] == str(int(norm.place[-1]) + 1)
    return "after" if is_adjacent else None


def _step(place: Place, module: Module) -> Steps:
    kind, settings = module.kind, module.settings
    if kind in _IDLE:
        return []
    if kind == "LogSoftmax":
        return ["softmax", "log"]
    if kind == "LayerNorm" and not any(entry is not None for entry in module.entries.values()):
        return [LayerNorm(name_of(place), (), epsilon=float(settings.get("eps", EPSILON)))]
    text = "gelu_tanh" if settings.get("approximate") == "tanh" else kind
    if (parameter := settings.get("negative_slope", settings.get("alpha"))) is not None and kind != "SELU":
        text = f"{kind}:{float(parameter):.10f}"
    if (activation := Activation.named(text)) is None or settings.get("beta", 1) != 1:
        raise UnknownNetwork(f"holds a network that we do not know: it has a {kind} ({name_of(place)})")
    return [str(activation)]
