"""The words with which a user says how an actor is run, and what they do to its description."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from marl_stats.checkpoints.format import STATED, Actor, Description
from marl_stats.checkpoints.networks import Layer, Layers
from marl_stats.checkpoints.weights import Malformed, Unsaid
from marl_stats.errors import MarlStatsError, unknown, warn
from marl_stats.naming import joined, plain_name
from marl_stats.policies.operations import ACTIVATIONS, Activation
from marl_stats.policies.policy import Policy

# Blanks among an actor's layers, for the user to fill.
SOME_ACTIVATION, SOME_HEAD = "<activation>", "<head>"
USUAL_ACTIVATIONS = ("relu", "tanh", "leaky_relu", "elu", "selu", "gelu", "softplus")
# What each head does to the last layer's outputs.
HEADS: dict[str, tuple[str, ...]] = {
    "logits": (),
    "softmax": ("softmax",),
    "sigmoid": ("sigmoid",),
    "tanh": ("tanh",),
    "scaled_tanh": ("scaled_tanh",),
    "none": (),
    "stretched_tanh": ("tanh",),
}
USUAL_HEADS = tuple(HEADS)[:-1]
# The same, where a graph ends in a function of its own.
_AFTER: dict[str, dict[str, tuple[str, ...]]] = {
    "softmax": {"logits": ("log",), "softmax": (), "none": ()},
    "sigmoid": {"sigmoid": (), "none": (), "logits": ()},
    "tanh": {"tanh": (), "stretched_tanh": (), "scaled_tanh": ("unit_interval",), "none": (), "logits": ()},
}
APPENDED = ("last_action", "id")


def words_for(key: str, value: object) -> str:
    """One of `policy_args`, as a message names it."""
    return f"`policy_args={{'{key}': '{value}'}}`"


@dataclass(frozen=True)
class Reading:
    """How a network is run. What is None or empty was not said."""

    activation: str | None = None
    head: str | None = None
    # What follows the observation in its input.
    append: tuple[str, ...] | None = None
    # Whether observations and outputs are padded to those of the widest seat.
    pad: bool | None = None
    norm: str | None = None
    key: str | None = None
    layers: tuple[str, ...] = ()
    # The rule set that its actions are meant for. In a world with another, they are translated.
    trained_under: str | None = None

    @staticmethod
    def of(words: Mapping[str, Any]) -> "Reading":
        """Check the user's words."""
        return Reading(**{key: _CHECKS[key](value) for key, value in words.items()})

    @property
    def said(self) -> dict[str, str]:
        """Each word that was said, as it is typed."""
        texts = {key: ",".join(value) if isinstance(value, tuple) else value for key, value in vars(self).items()}
        texts["append"] = "none" if self.append == () else texts["append"]
        return {key: str(text) for key, text in texts.items() if text not in (None, "")}

    def applied_to(self, description: Description) -> Description:
        """The description with its blanks filled and its defaults overridden. Raises if a blank is left."""
        blanks = {layer for actor in description.actors for layer in _layers(actor) if isinstance(layer, str)}
        if missing := [key for key in ("activation", "head") if f"<{key}>" in blanks and not getattr(self, key)]:
            raise _unsaid(missing, description.actors)
        if self.trained_under:
            description = replace(description, rules=self.trained_under, rules_reason=STATED)
        if self == Reading(trained_under=self.trained_under):
            return description
        scales = (description.scales_actions and self.head in (None, "tanh")) or self.head == "stretched_tanh"
        return replace(description, actors=list(map(self._actor, description.actors)), scales_actions=scales)

    def _actor(self, actor: Actor) -> Actor:
        if isinstance(actor.network, Policy):
            raise Malformed(f"holds more than a chain of layers, so {joined(list(self.said))} cannot describe it")
        body, head = _body_and_head(actor.network)
        if self.activation:
            is_plain_leaky = self.activation == "leaky_relu" and actor.leaky_slope
            activation = f"leaky_relu:{actor.leaky_slope:.10f}" if is_plain_leaky else self.activation
            # What a plain actor's file states is a fact, and what a format gives is a default.
            body = [activation if _is_replaced(layer, is_plain=SOME_HEAD in head) else layer for layer in body]
            stated = {layer.partition(":")[0] for layer in body if isinstance(layer, str)}
            if stated and activation.partition(":")[0] not in stated:
                warn(f"A file says its activation is {joined(sorted(stated))}, so {self.activation} is not used there.")
        if self.head:
            heads = _AFTER.get(actor.ends_in, HEADS)
            if self.head not in heads:
                raise Unsaid(f"ends in a {actor.ends_in}", f"Give {words_for('head', '|'.join(heads))}.")
            head = [*(head[:-1] if SOME_HEAD in head else ()), *heads[self.head]]
            discrete = self.head == "logits"
            actor = replace(actor, discrete=discrete, fixed_mode=actor.fixed_mode if discrete else None)
        append = actor.append if self.append is None else self.append
        return replace(actor, network=[*body, *head], append=append, pads=actor.pads if self.pad is None else self.pad)


KEYS = tuple(field.name for field in fields(Reading))


def in_words(actor: Actor) -> str:
    """Everything that an actor runs, in order."""
    steps = [(layer.name or "its graph") if isinstance(layer, Layer) else layer for layer in _layers(actor)]
    return ", ".join([*steps, *(["a choice"] if actor.discrete else [])])


def _layers(actor: Actor) -> Layers:
    return () if isinstance(actor.network, Policy) else actor.network


def _is_replaced(layer: Layer | str, is_plain: bool) -> bool:
    return layer == SOME_ACTIVATION if is_plain else isinstance(layer, str)


def _body_and_head(layers: Layers) -> tuple[list[Layer | str], list[Layer | str]]:
    end = max((index + 1 for index, layer in enumerate(layers) if isinstance(layer, Layer) and not layer.in_head))
    return list(layers[:end]), list(layers[end:])


def _unsaid(missing: Sequence[str], actors: Sequence[Actor]) -> Unsaid:
    choices = {"activation": USUAL_ACTIVATIONS, "head": USUAL_HEADS}
    about = {"activation": "which activation runs between its layers", "head": "how its outputs become an action"}
    found = next(filter(None, (actor.shown for actor in actors)), "a graph")
    heads = " (logits is a discrete choice; softmax sends the vector; scaled_tanh is (tanh + 1) / 2)"
    return Unsaid(
        f"holds {found}, and does not say {' or '.join(about[key] for key in missing)}",
        f"From your network's code, add {joined([words_for(key, '|'.join(choices[key])) for key in missing])}"
        f"{heads if 'head' in missing else ''}. `marl-stats inspect` tries each against random play.",
        keys=missing,
    )


def _activation(value: Any) -> str:
    if (activation := Activation.named(str(value))) is None:
        raise unknown("activation", str(value), ACTIVATIONS)
    return str(activation)


def _choice(key: str, value: Any, choices: Sequence[str]) -> str:
    if (text := plain_name(str(value).strip())) not in choices:
        raise unknown(key, text, choices)
    return text


def _several(value: Any) -> tuple[str, ...]:
    texts = map(str, value) if isinstance(value, list | tuple) else re.split(r"[,\s]+", str(value))
    return tuple(filter(None, texts))


def _appended(value: Any) -> tuple[str, ...]:
    names = tuple(_choice("`policy_args` append", name, (*APPENDED, "none")) for name in _several(value))
    if len(set(names)) < len(names) or (len(names) > 1 and "none" in names):
        raise MarlStatsError(f"`policy_args` append takes id, last_action or both, and not {','.join(names)}.")
    return () if names == ("none",) else names


_CHECKS: dict[str, Callable[[Any], Any]] = {
    "activation": _activation,
    "head": lambda value: _choice("head", value, tuple(HEADS)),
    "append": _appended,
    "pad": lambda value: _choice("`policy_args` pad", value, ("true", "false")) == "true",
    "norm": lambda value: _choice("`policy_args` norm", value, ("before", "after")),
    "key": str,
    "trained_under": str,
    "layers": _several,
}
