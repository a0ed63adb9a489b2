"""A learned model of the change of state and the reward, saved as a bare state dict, with a planner over it."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from marl_stats.checkpoints.format import Actor, CheckpointPath, Description, Format
from marl_stats.checkpoints.networks import build, chain
from marl_stats.checkpoints.weights import SOLE, Malformed, actor_weights, has_tensors, linear_names, require_names
from marl_stats.errors import warn
from marl_stats.policies.network import Network
from marl_stats.policies.planners import MPPI, Feedback, Guide, LearnedModel, Planner, Shooting

_SETTINGS = {
    "planner": ("mppi", "shooting", "feedback", "feedback_afresh", "hybrid"),
    "activation": ("relu", "selu", "sine"),
    "horizon": 5,
    "samples": 40,
    "sigma": 0.2,
    "lambda": 0.1,
}
_ASSUMPTIONS = {
    "activation": (
        "The file does not say which activation the model has, so it is given relu. "
        "If training used another, give it as in `policy_args={'activation': 'sine'}`."
    ),
    "frame_skip": (
        "The file does not say how many frames a step of the model lasts, so each action lasts one. "
        "Training often uses 2, and 4 or 5 in some tasks: give its number with `frame_skip`."
    ),
}
# By the planner or the activation that each concerns.
_REVISIONS = {"feedback": "one optimiser;", "hybrid": "density of the deviation;", "sine": "relu in the reward;"}
# Where the hybrid planner's policy is put among the model's tensors.
_GUIDE = "policy."


def _recognises(saved: CheckpointPath) -> bool:
    return has_tensors(saved.contents, "mu.0.weight", "reward_fun.0.weight")


def _read(saved: CheckpointPath, **settings: Any) -> Description:
    name, activation = settings["planner"], settings["activation"]
    weights = actor_weights(saved.contents, SOLE)
    # The model's own noise is used only in training.
    weights = {key: tensor for key, tensor in weights.items() if "log_std" not in key}
    change, reward = _layers(weights, "mu"), _layers(weights, "reward_fun")
    require_names(weights, linear_names([*change, *reward]), SOLE)
    dynamics = build(weights, chain(change, activation))
    # The trainer's sine is for the change of state alone. Its version with SELU has that in both networks.
    reward_activation = "relu" if activation == "sine" else activation
    model = LearnedModel(dynamics, build(weights, chain(reward, reward_activation), dynamics.inputs))
    if dynamics.inputs <= dynamics.outputs:
        raise Malformed("has a model that takes no action")
    planner: Planner
    if name == "shooting":
        planner = Shooting(model, settings["horizon"])
    elif name in ("feedback", "feedback_afresh"):
        planner = Feedback(model, settings["horizon"], afresh=name == "feedback_afresh")
    else:
        guide = None
        if name == "hybrid":
            guide, own = _guide(saved, dynamics, activation)
            weights |= {f"{_GUIDE}{key}": tensor for key, tensor in own.items()}
        planner = MPPI(model, settings["horizon"], settings["samples"], settings["sigma"], settings["lambda"], guide)
    return Description(
        [Actor(weights, planner)],
        usual_rules=None,
        scales_actions=True,
        assumptions=_ASSUMPTIONS,
        revision=_REVISIONS.get(name, "") + _REVISIONS.get(activation, ""),
    )


def _guide(saved: CheckpointPath, dynamics: Network, activation: str) -> tuple[Guide, dict[str, Tensor]]:
    """The policy that lies beside the model, and its weights."""
    file = saved.path.with_name(saved.path.name.replace("model", "policy", 1))
    if file == saved.path:
        raise Malformed("must be called model_<frame>.pt, with policy_<frame>.pt beside it, for the hybrid planner")
    weights = actor_weights(saved.read(file), file.name)
    mean, spread = _layers(weights, "mu"), _layers(weights, "log_std")
    require_names(weights, linear_names([*mean, *spread]), file.name)
    # With sine, the trainer gives the deviation a network of its own. Otherwise one network gives both.
    chains = [chain(mean, "sine"), chain(spread)] if spread else [chain(mean)]
    networks = [build(weights, layers, dynamics.outputs, file.name) for layers in chains]
    actions = dynamics.inputs - dynamics.outputs
    if any(network.outputs * len(networks) != 2 * actions for network in networks):
        raise Malformed(f"needs a fitting policy beside it for the hybrid planner, and {file.name} has other actions")
    if spread and activation != "sine":
        warn(
            f"{file} was trained with sine, and so probably was its model, which is played with {activation}. "
            "Add `policy_args={'activation': 'sine'}`."
        )
    return Guide(networks), weights


def _layers(weights: Mapping[str, Tensor], prefix: str) -> list[str]:
    return [f"{prefix}.{depth}" for depth in (0, 2, 4) if f"{prefix}.{depth}.weight" in weights]


FORMAT = Format("a learned model with a planner", _recognises, _read, _SETTINGS, single_agent=True)
