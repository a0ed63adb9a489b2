"""JaxMARL's baselines in its particle scenarios: IQL, VDN, QMIX, PQN, IPPO and MAPPO. All agents share one network."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from marl_stats.checkpoints.format import Actor, CheckpointPath, Description, Format
from marl_stats.checkpoints.formats import _pettingzoo as pettingzoo
from marl_stats.checkpoints.formats._configuration import OWN_RULES
from marl_stats.checkpoints.formats._jaxmarl_files import NAME, config_beside, config_from, runs_in
from marl_stats.checkpoints.formats._jaxmarl_layers import Parameters
from marl_stats.checkpoints.formats._refusals import (
    AS_A_PLAYER,
    AS_PLAIN,
    contradicted,
    missing,
    refusal,
    unreadable,
    unsupported,
)
from marl_stats.checkpoints.readings import words_for
from marl_stats.errors import warn
from marl_stats.naming import listed, plain_scenario

_MAX_STEPS = 25
# Our names for the ENV_KWARGS that our scenarios follow. With more prey, JaxMARL's tag sees and pays otherwise.
_SETTINGS = {
    "simple_spread": {"num_agents": "N", "num_landmarks": "num_landmarks", "local_ratio": "local_ratio"},
    "simple_reference": {"local_ratio": "local_ratio"},
    "simple_tag": {"num_adversaries": "num_adversaries", "num_obs": "num_obstacles"},
    "simple_adversary": {"num_good_agents": "N", "num_adversaries": "num_adversaries", "num_obs": "num_landmarks"},
}
# Others may be spelt out with their defaults.
_DEFAULTS: dict[str, dict[str, int]] = {
    "simple": {"num_agents": 1, "num_landmarks": 1},
    "simple_tag": {"num_good_agents": 1},
    "simple_push": {"num_good_agents": 1, "num_adversaries": 1, "num_landmarks": 2},
    "simple_reference": {"num_agents": 2, "num_landmarks": 3},
    "simple_speaker_listener": {"num_agents": 2, "num_landmarks": 3},
    "simple_world_comm": {"num_good_agents": 2, "num_adversaries": 4, "num_obs": 1, "num_food": 2, "num_forests": 2},
}
# These scenarios state one width whatever their settings, and observations are padded to it.
_STATED_WIDTHS = {"simple_tag": 16, "simple_adversary": 10}


def _recognises(saved: CheckpointPath) -> bool:
    contents = saved.contents
    if saved.path.is_dir() or not isinstance(contents, Mapping) or not contents:
        return False
    if not all(isinstance(name, str) and "," in name and isinstance(one, Tensor) for name, one in contents.items()):
        return False
    parameters = Parameters.among(contents)
    try:
        return bool(NAME.fullmatch(saved.path.name)) or parameters.is_recurrent or parameters.is_ppo
    except LookupError:
        return False


def _read(saved: CheckpointPath) -> Description:
    parameters, file = Parameters.among(saved.contents), config_beside(saved.path)
    if "log_std" in parameters.tensors:
        raise refusal("has continuous actions, which JaxMARL's baselines only take outside our scenarios", AS_A_PLAYER)
    if parameters.unknown:
        cause = f"holds a JaxMARL network that is not supported, with {listed(parameters.unknown, most=2)}"
        raise refusal(cause, AS_A_PLAYER)
    if file is None and not parameters.is_ppo:
        way_out = f"Keep the names that JaxMARL gave both files, or {AS_PLAIN}."
        raise refusal("holds a Q-network, and there is no <name>_seed<S>_config.yaml for its name", way_out)
    if file is not None and not file.is_file():
        raise missing(file)
    config = config_from(saved.read_bytes(file), file) if file else {}
    description = _ppo(parameters, config, file) if parameters.is_ppo or not file else _q(parameters, config, file)
    if file:
        description = _in_its_world(description, config, file)
    # Only the scripts that add _rng to a name log returns as they are.
    is_mean = bool((named := NAME.fullmatch(saved.path.name)) and named["rng"])
    return replace(description, own_logs=_own_logs(description, is_mean))


def _described(actor: Actor, activation: str) -> Description:
    return Description(
        [actor],
        usual_rules="mpe2",
        whole_team=False,
        rules="mpe2",
        rules_reason=OWN_RULES,
        steps=_MAX_STEPS + 1,
        configured={"activation": activation},
    )


def _ppo(parameters: Parameters, config: Mapping[str, Any], file: Path | None) -> Description:
    # The recurrent scripts ignore ACTIVATION, and the other reads anything but relu as tanh.
    activation = "relu" if parameters.is_recurrent or config.get("ACTIVATION") == "relu" else "tanh"
    if file and parameters.is_recurrent:
        _check_width(parameters, config, "FC_DIM_SIZE" if "FC_DIM_SIZE" in config else "HIDDEN_SIZE", file)
    assumptions = {}
    if not parameters.is_recurrent and "ACTIVATION" not in config:
        assumptions["activation"] = (
            f"JaxMARL's IPPO saves no activation, so its default is assumed: tanh; {words_for('activation', 'relu')} "
            "if it was trained with ACTIVATION=relu."
        )
    if not file:
        assumptions["env_args"] = "JaxMARL saved no ENV_KWARGS, so none are assumed; `env_args` gives them."
        assumptions["steps"] = f"JaxMARL's usual {_MAX_STEPS + 1} steps are assumed; `steps` changes that."
    actor = Actor(*parameters.chain(2, activation, cell_after=1), discrete=True)
    return replace(_described(actor, activation), assumptions=assumptions)


def _q(parameters: Parameters, config: Mapping[str, Any], file: Path) -> Description:
    last = 1
    if parameters.is_pqn:
        hidden, last = _pqn_layers(parameters, config, file)
    elif parameters.is_recurrent:
        hidden = 1
    elif "NUM_LAYERS" in config:
        hidden = max(config["NUM_LAYERS"] - 2, 0)
    else:
        raise contradicted(file, "no NUM_LAYERS, as for a recurrent one", "a feed-forward network")
    if parameters.count("Dense") != hidden + last or (parameters.count("LayerNorm") and not parameters.is_pqn):
        raise contradicted(file, f"that there are {hidden + last}", f"{parameters.count('Dense')} Dense layers")
    algorithm = file.name.partition("_MPE_")[0].split("_")
    if ("ff" if parameters.is_recurrent else "rnn") == algorithm[-1]:
        found = "a recurrent network" if parameters.is_recurrent else "a feed-forward network"
        raise contradicted(file, f"{'_'.join(algorithm)} by its name", found)
    if hidden:
        _check_width(parameters, config, "HIDDEN_SIZE", file)
    # A duelling network's value is the same for all actions, so the advantages alone decide.
    weights, layers = parameters.chain(hidden, "relu", cell_after=hidden)
    return _described(Actor(weights, layers, True, "greedy", append=("id",), pads=True), "relu")


def _pqn_layers(parameters: Parameters, config: Mapping[str, Any], file: Path) -> tuple[int, int]:
    """How many Dense layers are hidden, and how many follow those."""
    if "NORM_TYPE" not in config or "NUM_LAYERS" not in config:
        raise contradicted(file, "no NORM_TYPE or no NUM_LAYERS", "PQN's network")
    if config.get("NORM_INPUT") or config["NORM_TYPE"] == "batch_norm":
        setting = "NORM_INPUT" if config.get("NORM_INPUT") else "NORM_TYPE batch_norm"
        raise unsupported(file, setting, "JaxMARL does not save the statistics of that norm, so train without it.")
    if parameters.count("LayerNorm") != (config["NUM_LAYERS"] if config["NORM_TYPE"] == "layer_norm" else 0):
        said = f"NORM_TYPE {config['NORM_TYPE']} and NUM_LAYERS {config['NUM_LAYERS']}"
        raise contradicted(file, said, f"{parameters.count('LayerNorm')} layer norms")
    return config["NUM_LAYERS"], 2 if config.get("DUELING") else 1


def _check_width(parameters: Parameters, config: Mapping[str, Any], key: str, file: Path) -> None:
    if config.get(key, width := parameters.shapes[0][1]) != width:
        raise contradicted(file, f"{key} {config[key]}", f"{width} hidden units")


def _in_its_world(description: Description, config: Mapping[str, Any], file: Path) -> Description:
    name, scenario, settings, steps = _world(config, file)
    (actor,), seats = description.actors, pettingzoo.seats_of(scenario, settings)
    first = actor.weights["Dense_0.weight"]
    outputs = len([tensor for key, tensor in actor.weights.items() if key.endswith(".bias")][-1])
    widest, ids = max(seat.inputs for seat in seats), len(seats) if actor.append else 0
    padded = max(widest, _STATED_WIDTHS.get(scenario, 0)) if actor.pads else widest
    if (first.shape[1], outputs) != (wanted := (padded + ids, max(seat.outputs(True) for seat in seats))):
        said = f"{name} with {len(seats)} agents, which needs {wanted[0]} and {wanted[1]}"
        raise contradicted(file, said, f"{first.shape[1]} inputs and {outputs} outputs")
    if scenario in ("simple_tag", "simple_world_comm"):
        warn(
            f"In JaxMARL's {scenario}, landmarks start within 1 of the centre, and here within 0.9 as in PettingZoo. "
            "Scores can differ a little from its own."
        )
    weights = {**actor.weights, "Dense_0.weight": torch.cat([first[:, :widest], first[:, padded:]], 1)}
    actors = [replace(actor, weights=weights, pads=True)]
    return replace(description, actors=actors, scenario=name, steps=steps, env_args=settings, world_from=file)


def _world(config: Mapping[str, Any], file: Path) -> tuple[str, str, dict[str, Any], int]:
    """The scenario with and without its version, its settings, and its steps."""
    if not isinstance(config.get("ENV_NAME"), str) or not isinstance(config.get("ENV_KWARGS") or {}, dict):
        raise unreadable(file, "has no valid ENV_NAME and ENV_KWARGS")
    name, given = config["ENV_NAME"].removeprefix("MPE_"), dict(config.get("ENV_KWARGS") or {})
    if not pettingzoo.is_current(name):
        raise unsupported(file, f"the environment {config['ENV_NAME']}")
    if (scenario := plain_scenario(name)) == "simple_crypto":
        way_out = "Its seats and colours differ from PettingZoo's; give a world like it as `env`, and seat a `Player`."
        raise unsupported(file, "JaxMARL's own simple_crypto", way_out)
    steps, names = given.pop("max_steps", _MAX_STEPS), _SETTINGS.get(scenario, {})
    if type(steps) is not int or steps < 0:
        raise unreadable(file, "has no valid max_steps")
    usual = {"action_type": "Discrete", **_DEFAULTS.get(scenario, {})}
    for key, value in given.items():
        if key not in names and (key not in usual or usual[key] != value):
            raise unsupported(
                file, f"{key} {value} in {config['ENV_NAME']}", "Our scenario has no world like that one."
            )
    # Its landmarks do not follow the number of agents, as PettingZoo's do.
    landmarks = pettingzoo.settings_of(scenario, {})
    settings = landmarks | {names[key]: value for key, value in given.items() if key in names}
    # It tests for the end before it counts the step.
    return name, scenario, settings, steps + 1


def _own_logs(description: Description, is_mean: bool) -> str:
    scaled = "each agent's return times the number of agents, whose mean is the metric `total_return`"
    logged = "the mean `return`" if is_mean else scaled
    line = f"JaxMARL plays one step more than its max_steps, so {description.steps} here, and logs {logged}"
    if description.actors[0].fixed_mode:
        return f"{line}."
    return f"{line}. Its PPO samples, so add `actions='sample'` to get that number."


FORMAT = Format("JaxMARL", _recognises, _read, runs=runs_in)
