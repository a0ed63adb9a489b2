"""DQN, saved as one whole module with two layers."""

from marl_stats.checkpoints.containers.modules import children, flattened
from marl_stats.checkpoints.format import Actor, CheckpointPath, Description, Format
from marl_stats.checkpoints.networks import chain
from marl_stats.checkpoints.weights import UnknownNetwork


def _recognises(saved: CheckpointPath) -> bool:
    return {"fc1", "fc2"} <= children(saved.contents)


def _read(saved: CheckpointPath) -> Description:
    tensors, kinds = flattened(saved.contents)
    if others := set(kinds.values()) - {"Linear", "ReLU"}:
        raise UnknownNetwork(f"holds a network that we do not know: it also has a {min(others)}")
    # Action values are no logits to sample from.
    return Description([Actor(tensors, chain(["fc1", "fc2"]), discrete=True, fixed_mode="greedy")], usual_rules=None)


FORMAT = Format("DQN", _recognises, _read, single_agent=True)
