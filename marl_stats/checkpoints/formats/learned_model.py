"""A learned model of the change of state and the reward, saved as a bare state dict, with a planner over it."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from marl_stats.checkpoints.format import Actor, CheckpointPath, Description, Format
from marl_stats.checkpoints.networks import build, chain
from marl_stats.checkpoints.weights import SOLE, Malformed, actor_weights, has_tensors, linear_names, require_names
from marl_stats.policies.planners import MPPI, Feedback, LearnedModel, Planner, Shooting

_SETTINGS = {
    "planner": ("mppi", "shooting", "feedback", "hybrid"),
    "activation": ("relu", "selu", "sine"),
    "horizon": 5,
    "samples": 40,
    "sigma": 0.2,
    "lambda": 0.1,
}
# Where the hybrid planner's policy is put among the model's tensors.
_GUIDE = "policy."


def _recognises(saved: CheckpointPath) -> bool:
    return has_tensors(saved.contents, "mu.0.weight", "reward_fun.0.weight")


def _read(saved: CheckpointPath, **settings: Any) -> Description:
    contents = saved.contents
    if settings["planner"] == "hybrid":
        beside = saved.read_torch(saved.path.with_name(saved.path.name.replace("model", "policy", 1)))
        contents = contents | {f"{_GUIDE}{name}": tensor for name, tensor in beside.items()}
    # The model's own noise is used only in training.
    weights = {name: tensor for name, tensor in actor_weights(contents, SOLE).items() if "log_std" not in name}
    change, reward, guide = (_layers(weights, prefix) for prefix in ("mu", "reward_fun", f"{_GUIDE}mu"))
    require_names(weights, linear_names([*change, *reward, *guide]), SOLE)
    dynamics = build(weights, chain(change, settings["activation"]))
    model = LearnedModel(dynamics, build(weights, chain(reward, settings["activation"]), dynamics.inputs))
    actions, name = dynamics.inputs - dynamics.outputs, settings["planner"]
    if actions < 1:
        raise Malformed("has a model that takes no action")
    planner: Planner
    if name in ("shooting", "feedback"):
        planner = (Shooting if name == "shooting" else Feedback)(model, settings["horizon"])
    else:
        policy = build(weights, chain(guide), dynamics.outputs) if guide and name == "hybrid" else None
        if name == "hybrid" and (policy is None or policy.outputs != 2 * actions):
            raise Malformed("needs a fitting policy_<frame>.pt beside it for the hybrid planner")
        planner = MPPI(model, settings["horizon"], settings["samples"], settings["sigma"], settings["lambda"], policy)
    return Description([Actor(weights, planner)], usual_rules=None, scales_actions=True)


def _layers(weights: Mapping[str, Tensor], prefix: str) -> list[str]:
    return [f"{prefix}.{depth}" for depth in (0, 2, 4) if f"{prefix}.{depth}.weight" in weights]


FORMAT = Format("a learned model with a planner", _recognises, _read, _SETTINGS)
