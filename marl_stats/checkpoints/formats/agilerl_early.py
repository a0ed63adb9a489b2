"""MADDPG and MATD3 as AgileRL 0.1 saved them."""

from marl_stats.checkpoints.format import Actor, CheckpointPath, Description, Format
from marl_stats.checkpoints.formats._agilerl_layers import activation_named, evolvable_mlp
from marl_stats.checkpoints.weights import actor_weights, has_keys, limit_agents


def _read(saved: CheckpointPath) -> Description:
    contents, actors = saved.contents, []
    limit_agents(len(contents["actors_state_dict"]))
    for seat, (state, described) in enumerate(
        zip(contents["actors_state_dict"], contents["actors_init_dict"], strict=True)
    ):
        owner = f"agent {seat}"
        weights = actor_weights(state, owner)
        output = described["mlp_output_activation"]
        # The file need not say whether actions were discrete. A Gumbel softmax is only used where they are.
        discrete = output == "GumbelSoftmax" or contents.get("discrete_actions") is True
        layers = evolvable_mlp(weights, "feature_net.", 0, activation_named(described["mlp_activation"], owner))
        if not (discrete and output in ("GumbelSoftmax", "Softmax")):
            layers += activation_named(output, owner)
        actors.append(Actor(weights, layers, discrete))
    return Description(actors, usual_rules="pettingzoo-1.23")


FORMAT = Format("AgileRL 0.1", lambda saved: has_keys(saved.contents, "actors_state_dict", "actors_init_dict"), _read)
