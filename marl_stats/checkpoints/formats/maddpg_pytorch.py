"""The files of maddpg-pytorch and its forks."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from torch import Tensor

from marl_stats.checkpoints.format import Actor, CheckpointPath, Description, Format
from marl_stats.checkpoints.networks import BatchNorm, Builder, Convolutions, Layer, Layers, Linear
from marl_stats.checkpoints.weights import Malformed, UnknownNetwork, actor_weights, cell_names, has_keys, limit_agents
from marl_stats.policies.operations import Dense
from marl_stats.policies.recurrence import through_gates

ORDER = 1
_CONVOLUTIONS = Convolutions(strides={"emb.cnn.0": 2, "emb.cnn.2": 1, "emb.cnn.4": 1, "emb.cnn.6": 1}, side=16)


class _RestartingLSTM(Layer):
    """A fork's LSTM starts from its learned state at every call, so its step is a fixed function of its input."""

    def add_to(self, builder: Builder) -> None:
        lstm = builder.cell(self.tensors[:4], 4, builder.outputs)
        hidden, cell = (builder.tensor(name, lstm.size) for name in self.tensors[4:])
        builder.add(Dense(lstm.from_input.weight, lstm.from_input.bias + lstm.from_state(hidden[:, None])[:, 0]))
        builder.add(partial(_through_gates, cell), outputs=lstm.size)


def _through_gates(cell: Tensor, units: Tensor) -> Tensor:
    return through_gates(units, cell[:, None])[0]


def _recognises(saved: CheckpointPath) -> bool:
    return has_keys(saved.contents, "init_dict", "agent_params")


def _read(saved: CheckpointPath) -> Description:
    contents = saved.contents
    settings, agents = contents["init_dict"], contents["agent_params"]
    if not isinstance(settings, Mapping) or not isinstance(agents, list | tuple) or not agents:
        raise Malformed("has maddpg-pytorch's keys, but no agents under them")
    if "critic_params" in contents or "attend_heads" in settings:
        raise UnknownNetwork("is a MAAC checkpoint, whose actors differ from maddpg-pytorch's")
    if not isinstance(settings.get("discrete_action"), int):
        raise UnknownNetwork("does not say whether its actions are discrete (init_dict lacks discrete_action)")
    if not all(isinstance(agent, Mapping) for agent in agents):
        raise Malformed("has an entry in agent_params that is no agent")
    limit_agents(len(agents))
    discrete = bool(settings["discrete_action"])
    weights = [actor_weights(agent.get("policy"), f"agent {seat}") for seat, agent in enumerate(agents)]
    optimisers = [agent.get("policy_optimizer") for agent in agents]
    return Description(
        [Actor(own, _layers(own, discrete), discrete) for own in weights],
        usual_rules="openai" if "fc2.h_0" in weights[0] else "iqbal",
        untrained=all(isinstance(saved, Mapping) and saved.get("state") == {} for saved in optimisers),
        **_recorded_world(contents.get("marl_stats", {})),
    )


def _layers(weights: Mapping[str, Tensor], discrete: bool) -> Layers:
    """The trainer can be told not to normalise its inputs, and its forks add convolutions or an LSTM."""

    def has(part: str) -> bool:
        return any(name.startswith(part) for name in weights)

    lstm = _RestartingLSTM("fc2", (*cell_names("lstm", "_l0"), "h_0", "c_0"))
    layers: list[Layer | str] = []
    if has("emb"):
        layers += [_CONVOLUTIONS, Linear("emb.fc.0"), "relu"]
    if has("in_fn"):
        layers.append(BatchNorm("in_fn"))
    layers += [Linear("fc1"), "relu", lstm if has("fc2.lstm") else Linear("fc2"), "relu", Linear("fc3")]
    return layers if discrete else [*layers, "tanh"]


def _recorded_world(record: Any) -> dict[str, Any]:
    kinds = {"scenario": str, "rules": str, "env_args": dict}
    if not isinstance(record, Mapping) or not all(isinstance(record[key], kinds.get(key, ())) for key in record):
        raise Malformed("has a marl_stats record that is not scenario and rules as text, and env_args as a dict")
    return dict(record)


FORMAT = Format("maddpg-pytorch", _recognises, _read)
