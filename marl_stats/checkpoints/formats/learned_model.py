"""A learned model of the change of state and the reward, saved as a bare state dict, with a planner over it."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from marl_stats.checkpoints.description import Malformed, Team, actor_weights, has_tensors, require_names
from marl_stats.checkpoints.networks import SOLE, linear_names, network
from marl_stats.policies.planners import MPPI, Feedback, LearnedModel, Planner, Shooting

NAME = "a learned model with a planner"
# What the file does not say. A tuple lists the choices, the default first.
SETTINGS = {
    "planner": ("mppi", "shooting", "feedback", "hybrid"),
    "activation": ("relu", "selu", "sine"),
    "horizon": 5,
    "samples": 40,
    "sigma": 0.2,
    "lambda": 0.1,
}
# Where the hybrid planner's policy is put among the model's tensors.
GUIDE = "policy."


def recognises(contents: Any) -> bool:
    return has_tensors(contents, "mu.0.weight", "reward_fun.0.weight")


def read(contents: Mapping[str, Any], **settings: Any) -> Team:
    # The model's own noise is used only in training.
    weights = {name: tensor for name, tensor in actor_weights(contents, SOLE).items() if "log_std" not in name}
    change, reward, guide = (_layers(weights, prefix) for prefix in ("mu", "reward_fun", f"{GUIDE}mu"))
    require_names(weights, linear_names([*change, *reward, *guide]), SOLE)
    dynamics = network(weights, change, None, hidden=settings["activation"])
    model = LearnedModel(dynamics, network(weights, reward, dynamics.inputs, hidden=settings["activation"]))
    actions, name = dynamics.inputs - dynamics.outputs, settings["planner"]
    if actions < 1:
        raise Malformed("has a model that takes no action")
    planner: Planner
    if name in ("shooting", "feedback"):
        planner = (Shooting if name == "shooting" else Feedback)(model, settings["horizon"])
    else:
        policy = network(weights, guide, dynamics.outputs) if guide and name == "hybrid" else None
        if name == "hybrid" and (policy is None or policy.outputs != 2 * actions):
            raise Malformed("needs a fitting policy_<frame>.pt beside it for the hybrid planner")
        planner = MPPI(model, settings["horizon"], settings["samples"], settings["sigma"], settings["lambda"], policy)
    return Team(NAME, (planner,), (weights,), usual_rules=None, scales_actions=True)


def _layers(weights: Mapping[str, Tensor], prefix: str) -> list[str]:
    return [f"{prefix}.{depth}" for depth in (0, 2, 4) if f"{prefix}.{depth}.weight" in weights]
