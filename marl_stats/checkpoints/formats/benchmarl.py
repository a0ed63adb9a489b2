"""BenchMARL's runs in PettingZoo's particle scenarios and in VMAS."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor

from marl_stats.checkpoints.containers.inert import Record
from marl_stats.checkpoints.format import Actor, CheckpointPath, Description, Format
from marl_stats.checkpoints.formats import _pettingzoo as pettingzoo
from marl_stats.checkpoints.formats._benchmarl_config import Config, config_beside, config_from, name_of, runs_in
from marl_stats.checkpoints.formats._benchmarl_layers import AddMidpoint, layers_of, spread
from marl_stats.checkpoints.formats._configuration import OWN_RULES
from marl_stats.checkpoints.formats._refusals import contradicted, missing, unreadable, unsupported
from marl_stats.checkpoints.networks import Layer, build
from marl_stats.checkpoints.readings import words_for
from marl_stats.checkpoints.weights import actor_weights, has_keys, limit_agents
from marl_stats.errors import counted
from marl_stats.naming import listed

_GAUSSIAN, _DETERMINISTIC = ("mappo", "ippo", "masac", "isac"), ("maddpg", "iddpg")
# Where each algorithm's loss keeps what acts. For all others, value_network_params is a critic.
_ACTING = {
    **dict.fromkeys((*_GAUSSIAN, *_DETERMINISTIC), "actor_network_params."),
    "iql": "value_network_params.",
    **dict.fromkeys(("qmix", "vdn"), "local_value_network_params."),
}


@dataclass(frozen=True)
class _Group:
    """The agents that BenchMARL trains together: an actor for each, or one that they share."""

    name: str
    actors: Sequence[Actor]
    is_shared: bool
    is_squashed: bool


def _recognises(saved: CheckpointPath) -> bool:
    contents = saved.contents
    is_experiment = has_keys(contents, "state") and has_keys(contents["state"], "total_frames", "n_iters_performed")
    return is_experiment and any(str(key).startswith("loss_") for key in contents)


def _read(saved: CheckpointPath, task: str) -> Description:
    if not (file := config_beside(saved.path)).is_file():
        raise missing(file)
    config = config_from(saved.read_bytes(file), file)
    is_vmas = task == "vmas" or config.task.kind == "VmasClass"
    if not is_vmas and config.task.kind != "PettingZooClass":
        way_out = f"If that only makes a VMAS scenario, add {words_for('task', 'vmas')}, and name your own with `env`."
        raise unsupported(file, f"the task class {config.task.name}", way_out)
    if not is_vmas and config.task_name not in pettingzoo.USUAL:
        raise unsupported(file, f"PettingZoo's {config.task_name}")
    losses = {key.removeprefix("loss_"): state for key, state in saved.contents.items() if key.startswith("loss_")}
    algorithms = {name: _of_group(config, config.algorithm, "algorithm_configs_map", name) for name in losses}
    if unknown := [one.kind for one in algorithms.values() if name_of(one) not in _ACTING]:
        raise unsupported(file, f"the algorithm {unknown[0]}")
    continuous = _is_continuous(config, set(map(name_of, algorithms.values())))
    groups = [_group(config, name, losses[name], algorithms[name], continuous, is_vmas) for name in losses]
    actors = [actor for group in groups for actor in group.actors]
    activations = [layer for actor in actors for layer in _hidden(actor) if isinstance(layer, str)]
    return replace(
        _in_vmas(config, groups, continuous) if is_vmas else _in_pettingzoo(config, groups),
        configured={"activation": ",".join(dict.fromkeys(activations)) or "identity"},
        world_from=file,
        own_logs=_own_logs(config, groups),
    )


def _hidden(actor: Actor) -> list[Layer | str]:
    layers = list(actor.network) if isinstance(actor.network, list) else []
    return layers[: max(index for index, layer in enumerate(layers) if isinstance(layer, Layer) and layer.parts)]


def _of_group(config: Config, record: Record, ensemble: str, group: str) -> Record:
    """An ensemble has an algorithm, or a model, for each group."""
    by_group = record.get(ensemble) or {group: record}
    if group not in by_group:
        raise contradicted(config.file, f"that the groups are {listed(by_group)}", f"the group {group}")
    return by_group[group]


def _is_continuous(config: Config, algorithms: set[str]) -> bool:
    if algorithms <= set(_GAUSSIAN):
        return bool(config.experiment.state["prefer_continuous_actions"])
    return bool(algorithms & set(_DETERMINISTIC))


def _group(config: Config, name: str, loss: Mapping, algorithm: Record, continuous: bool, is_vmas: bool) -> _Group:
    kind = name_of(algorithm)
    prefix = _ACTING[kind]
    acting = {key.removeprefix(prefix): one for key, one in loss.items() if key.startswith(prefix)}
    has_actor = any(key.startswith("actor_network_params.") for key in loss)
    if not acting or has_actor != prefix.startswith("actor"):
        raise contradicted(config.file, kind, "the networks of another algorithm")
    tensors = actor_weights({key: one for key, one in acting.items() if isinstance(one, Tensor)}, name)
    # Only a continuous Gaussian's model lies two sequences deep.
    depths = {len(key) - len(_bare(key)) for key in tensors}
    if depths != {len("0.0." if continuous and kind in _GAUSSIAN else "0.")}:
        said = f"{kind} with {'continuous' if continuous else 'discrete'} actions"
        raise contradicted(config.file, said, "the actor of another algorithm or kind of action")
    tensors = {_bare(key): tensor for key, tensor in tensors.items()}
    model = _of_group(config, config.model, "model_configs_map", name)
    is_shared = bool(config.experiment.state["share_policy_params"])
    teams = _of_each_agent(config, tensors, is_shared)
    layers = layers_of(model, teams[0], config.file)
    is_squashed = continuous and bool(algorithm.state["use_tanh_normal" if kind in _GAUSSIAN else "use_tanh_mapping"])
    if continuous and kind in _GAUSSIAN:
        layers.append(spread(algorithm.get("scale_mapping"), config.file))
    if is_squashed and kind in _DETERMINISTIC:
        layers.append(AddMidpoint(middle=None if is_vmas else 0.5))
    if is_squashed:
        layers.append("tanh" if is_vmas else "scaled_tanh")
    elif continuous and not is_vmas:
        layers.append("unit_clip")
    mode = None if has_actor else "greedy"
    return _Group(name, [Actor(own, layers, not continuous, mode) for own in teams], is_shared, is_squashed)


def _bare(key: str) -> str:
    return re.sub(r"^([0-9]+\.)+", "", key)


def _of_each_agent(config: Config, tensors: Mapping[str, Tensor], is_shared: bool) -> list[Mapping[str, Tensor]]:
    """Without sharing, every tensor has a leading axis of agents."""
    biases = [tensor for key, tensor in tensors.items() if re.search(r"mlp\.params\.0\.bias$", key)]
    if biases and (biases[0].ndim == 1) != is_shared:
        found = "a network for each agent" if is_shared else "one shared network"
        raise contradicted(config.file, f"share_policy_params {is_shared}", found)
    if is_shared or not biases:
        return [tensors]
    limit_agents(len(biases[0]))
    return [{key: tensor[agent] for key, tensor in tensors.items()} for agent in range(len(biases[0]))]


def _in_pettingzoo(config: Config, groups: Sequence[_Group]) -> Description:
    scenario, settings = config.task_name, dict(config.task_settings)
    version, steps = str(settings.pop("task")), settings.pop("max_cycles")
    settings.pop("continuous_actions", None)
    if type(steps) is not int or steps < 1:
        raise unreadable(config.file, "has no valid max_cycles")
    if unknown := [key for key in settings if key not in pettingzoo.USUAL[scenario][1]]:
        raise unsupported(config.file, f"the task setting {listed(unknown)}")
    seats, by_name = pettingzoo.seats_of(scenario, settings), {group.name: group for group in groups}
    said = listed([version, *(f"{key} {value}" for key, value in settings.items())], most=8)
    if {seat.group for seat in seats} != set(by_name):
        raise contradicted(config.file, said, f"the groups {listed(by_name)}")
    actors = []
    for seat in seats:
        group, mates = by_name[seat.group], [other for other in seats if other.group == seat.group]
        if not group.is_shared and len(group.actors) != len(mates):
            raise contradicted(config.file, said, f"{counted(len(group.actors), 'actor')} in the group {group.name}")
        actor = group.actors[0 if group.is_shared else mates.index(seat)]
        assert isinstance(actor.network, list)
        network = build(actor.weights, actor.network, owner=seat.name)
        if (network.inputs, network.outputs) != (seat.inputs, seat.outputs(actor.discrete)):
            found = f"{network.inputs} inputs and {network.outputs} outputs for {seat.name}"
            raise contradicted(config.file, f"{said}, with {seat.inputs} and {seat.outputs(actor.discrete)}", found)
        actors.append(actor)
    return Description(
        actors,
        usual_rules="mpe2",
        names=tuple(seat.name for seat in seats),
        scenario=version,
        rules="mpe2" if pettingzoo.is_current(version) else None,
        rules_reason=OWN_RULES,
        steps=steps,
        env_args=pettingzoo.settings_of(scenario, settings),
    )


def _in_vmas(config: Config, groups: Sequence[_Group], continuous: bool) -> Description:
    if len({group.is_squashed for group in groups}) > 1:
        raise unsupported(config.file, "a tanh in some groups and not in others")
    actors = [replace(actor, label=label) for group in groups for actor, label in _labelled(group, len(groups) > 1)]
    settings: dict[str, Any] = {**config.task_settings, "continuous_actions": continuous}
    return Description(
        actors,
        usual_rules=None,
        whole_team=len(groups) == 1 and not groups[0].is_shared,
        scales_actions=groups[0].is_squashed,
        environment=f"vmas:{config.task_name}",
        env_args=settings,
    )


def _labelled(group: _Group, has_others: bool) -> list[tuple[Actor, str]]:
    """Several groups are named after their agents. A lone one is all agents, whatever their names."""
    if group.is_shared:
        return [(group.actors[0], group.name if has_others else "")]
    return [(actor, f"{group.name}_{index}" if has_others else str(index)) for index, actor in enumerate(group.actors)]


def _own_logs(config: Config, groups: Sequence[_Group]) -> str:
    line = "BenchMARL's evaluation logs the mean `return` over agents"
    if len(groups) > 1:
        line = f"BenchMARL's evaluation logs the mean `return` in each group ({listed(one.name for one in groups)})"
        line += ", and overall the mean of those means"
    if config.experiment.get("evaluation_deterministic_actions") is not False:
        return f"{line}."
    if name_of(config.algorithm) in _GAUSSIAN:
        return f"{line}. This run samples there, so add `actions='sample'` to get that number."
    return f"{line}. This run has evaluation_deterministic_actions off, so its logs may differ from the play here."


FORMAT = Format("BenchMARL", _recognises, _read, {"task": ("recorded", "vmas")}, runs=runs_in)
