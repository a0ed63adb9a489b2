"""A DDPG actor with layer norms, saved as a bare state dict."""

from marl_stats.checkpoints.format import Actor, CheckpointPath, Description, Format
from marl_stats.checkpoints.networks import LayerNorm, Layers, Linear
from marl_stats.checkpoints.weights import has_tensors


def _read(saved: CheckpointPath) -> Description:
    def norm(name: str) -> LayerNorm:
        # The trainer's own norm has gamma and beta. Copies that use torch's have weight and bias.
        if has_tensors(saved.contents, "ln1.gamma"):
            return LayerNorm(name, ("gamma", "beta"), by_sample_deviation=True)
        return LayerNorm(name)

    layers: Layers = [
        Linear("linear1"),
        norm("ln1"),
        "relu",
        Linear("linear2"),
        norm("ln2"),
        "relu",
        Linear("mu"),
        "tanh",
    ]
    return Description([Actor(saved.contents, layers)], usual_rules=None, scales_actions=True)


FORMAT = Format(
    "DDPG", lambda saved: has_tensors(saved.contents, "linear1.weight", "mu.weight"), _read, single_agent=True
)
