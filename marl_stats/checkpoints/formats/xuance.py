"""XuanCe's multi-agent algorithms in PettingZoo's particle scenarios, from its versions 1.2 to 1.4."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from marl_stats.checkpoints.format import CheckpointPath, Description, Format
from marl_stats.checkpoints.formats import _pettingzoo as pettingzoo
from marl_stats.checkpoints.formats import _xuance_folders as folders
from marl_stats.checkpoints.formats._configuration import OWN_RULES
from marl_stats.checkpoints.formats._refusals import (
    AS_A_PLAYER,
    contradicted,
    missing,
    refusal,
    unreadable,
    unsupported,
)
from marl_stats.checkpoints.formats._xuance_folders import KINDS
from marl_stats.checkpoints.formats._xuance_layers import Parts, networks_in
from marl_stats.checkpoints.readings import words_for
from marl_stats.checkpoints.weights import UnknownNetwork, actor_weights, unwrapped_name
from marl_stats.naming import listed, plain_scenario

_HEAD = re.compile(r"(actor|eval_Qhead)\.[^.]+_[0-9]+\.(model|mu|output)\.0\.weight")
_ACTIVATIONS = ("relu", "leaky_relu", "tanh", "sigmoid", "elu")
_NEEDED = {"agent": str, "env_id": str, "activation": str, "continuous_action": bool, "use_parameter_sharing": bool}
# The names of the head's blocks in each kind of algorithm, for discrete actions and for continuous ones.
_HEADS = {"q": ("model", None), "ddpg": (None, "model"), "sac": ("model", "output"), "pg": ("model", "mu")}
Team = Sequence[pettingzoo.Seat]


def _state(contents: Any) -> Mapping[str, Any]:
    """Since version 1.4, the weights lie beside the optimiser's state."""
    if not isinstance(contents, Mapping):
        return {}
    return contents["policy"] if isinstance(contents.get("policy"), Mapping) else contents


def _recognises(saved: CheckpointPath) -> bool:
    if saved.path.is_dir():
        return bool(saved.parts) and all(map(folders.is_a_side, saved.parts))
    if not (state := _state(saved.contents)):
        return False
    home = folders.home_of(saved.path)
    is_joint = folders.is_under_models(home) and folders.said_by_folders(home).get("agent") in folders.JOINT
    return any(_HEAD.fullmatch(unwrapped_name(name)) for name in state) or is_joint or bool(folders.config_in(home))


def _read(saved: CheckpointPath, agent: str, activation_action: str) -> Description:
    if not saved.path.is_dir():
        return _team_in(saved, saved.path, saved.contents, agent, activation_action)
    first, *others = [
        _team_in(saved, file, saved.read(file), agent, activation_action) for file in saved.parts.values()
    ]
    return replace(first, actors=[actor for side in (first, *others) for actor in side.actors])


def _team_in(saved: CheckpointPath, path: Path, contents: Any, agent: str, activation_action: str) -> Description:
    home = folders.home_of(path)
    file, is_configured = home / folders.CONFIG, (home / folders.CONFIG).is_file()
    config = _configuration(saved, file) if is_configured else _without_configuration(home, agent)
    config["agent"] = agent or config["agent"]
    if (algorithm := str(config["agent"]).lower()) not in KINDS:
        raise unsupported(file if is_configured else home, f"the algorithm {config['agent']}")
    if not (networks := networks_in(actor_weights(_state(contents), "the team"))):
        raise refusal("holds no actor under the names that XuanCe 1.2 to 1.4.4 gives them", AS_A_PLAYER)
    parts, assumptions = next(iter(networks.values())), {}
    if not is_configured:
        file, config = home, config | _usual_settings(algorithm, parts)
        assumptions = _assumptions(algorithm, config)
    for network in networks.values():
        _check(config, network, file)
    discrete = not config["continuous_action"]
    team, ids, is_whole = _team(config, networks, file)
    # Since version 1.3, mappo builds its actor before it knows that actions are continuous, and so without this.
    ending = activation_action or ("identity" if algorithm == "mappo" else config.get("activation_action"))
    if not discrete and ending not in (*_ACTIVATIONS, "identity", *(() if parts.cells else ("softmax",))):
        raise unsupported(file, f"activation_action {ending}")
    ending = None if discrete else ending
    actors = [
        networks[team[0].name if ids else seat.name].actor(seat.name, place, ids, config["activation"], ending)
        for place, seat in enumerate(team)
    ]
    if parts.cells and parts.head == "mu":
        assumptions["memory"] = "XuanCe's Gaussian actors start every step with an empty memory, and so do these."
    scenario = config.get("env_id")
    return Description(
        actors,
        usual_rules="mpe2",
        whole_team=is_whole,
        names=tuple(seat.name for seat in team) if is_whole else None,
        scenario=scenario,
        # Only recent versions save a configuration. An older run may be from the PettingZoo that mirrors moves.
        rules="mpe2" if is_configured and pettingzoo.is_current(config["env_id"]) else None,
        rules_reason=OWN_RULES,
        steps=config.get("episode_length"),
        env_args=pettingzoo.settings_of(plain_scenario(scenario), _counts(config)) if scenario else {},
        assumptions=assumptions,
        configured={"activation": config["activation"], **({"activation_action": ending} if ending else {})},
        own_logs=_own_logs(algorithm),
    )


def _configuration(saved: CheckpointPath, file: Path) -> dict[str, Any]:
    try:
        config = json.loads(saved.read_bytes(file))
    except (ValueError, RecursionError) as error:
        raise unreadable(file, f"is no JSON ({error})") from error
    if not isinstance(config, dict):
        raise unreadable(file, "is not XuanCe's")
    if str(config.get("env_name", "mpe")).lower() != "mpe":
        raise unsupported(file, f"env_name {config['env_name']}")
    counts = {key: int for key in ("n_agents", "episode_length") if key in config}
    for key, kind in (_NEEDED | counts).items():
        if type(config.get(key)) is not kind or (kind is int and config[key] < 1):
            raise unreadable(file, f"has no valid {key}")
    if config["activation"] not in _ACTIVATIONS:
        raise unsupported(file, f"the activation {config['activation']}")
    if config.get("normalize", "LayerNorm") not in ("LayerNorm", None):
        raise unsupported(file, f"normalize {config['normalize']}")
    if config.get("representation", "Basic_MLP") not in ("Basic_Identical", "Basic_MLP", "Basic_RNN"):
        raise unsupported(file, f"the representation {config['representation']}")
    return config


def _without_configuration(home: Path, agent: str) -> dict[str, Any]:
    """XuanCe saves none under models/, where the folders' names are all that there is."""
    said = folders.said_by_folders(home) | ({"agent": agent} if agent else {})
    if not (folders.is_under_models(home) or agent):
        if folders.runs_in(home):
            raise missing(home / folders.CONFIG)
        way_out = f"Put that back, or for XuanCe's usual settings add {words_for('agent', 'ALGORITHM')}."
        raise UnknownNetwork(f"holds XuanCe's networks, and there is no {home / folders.CONFIG}", way_out)
    if "agent" not in said:
        cause = f"holds XuanCe's networks, and neither its folders nor a {home / folders.CONFIG} name the algorithm"
        raise refusal(cause, f"Add {words_for('agent', 'ALGORITHM')}.")
    return said


def _usual_settings(algorithm: str, parts: Parts) -> dict[str, Any]:
    """Those of the configurations that XuanCe ships for the particle scenarios."""
    kind = KINDS[algorithm]
    return {
        "activation": "leaky_relu" if kind in ("ddpg", "sac") else "relu",
        "activation_action": "sigmoid",
        "continuous_action": kind == "ddpg" or parts.head != "model",
    }


def _assumptions(algorithm: str, config: Mapping[str, Any]) -> dict[str, str]:
    usual = f"XuanCe saved no configuration, so its usual one for {algorithm} is assumed"
    found = {"activation": f"{usual}: {config['activation']} between layers; {words_for('activation', 'NAME')} if not."}
    if algorithm == "mappo" and config["continuous_action"]:
        found["activation_action"] = (
            "XuanCe's mappo is played without its sigmoid, as since version 1.3. "
            f"For an older run, add {words_for('activation_action', 'sigmoid')}."
        )
    elif config["continuous_action"]:
        found["activation_action"] = f"{usual}: a sigmoid at the end; {words_for('activation_action', 'NAME')} if not."
    return found


def _check(config: Mapping[str, Any], parts: Parts, file: Path) -> None:
    """Refuse weights that these settings cannot have made."""
    kind, continuous = KINDS[config["agent"].lower()], config["continuous_action"]
    if parts.gives_q_values != (kind == "q") or parts.head != _HEADS[kind][continuous]:
        said = f"{config['agent']} with continuous_action {continuous}"
        raise contradicted(file, said, "the actor of another algorithm or kind of action")
    found: dict[str, Any] = {
        "use_rnn": bool(parts.cells),
        "q_hidden_size" if kind == "q" else "actor_hidden_size": parts.head_sizes,
    }
    if parts.cells:
        found |= {"rnn": parts.cell_kind, "N_recurrent_layers": parts.cells, "fc_hidden_sizes": parts.encoder_sizes}
        found["recurrent_hidden_size"] = parts.weights["encoder.rnn.weight_hh_l0"].shape[1]
    else:
        found["representation"] = "Basic_MLP" if parts.encoder_sizes else "Basic_Identical"
        found |= {"representation_hidden_size": parts.encoder_sizes} if parts.encoder_sizes else {}
    if parts.head_sizes or parts.encoder_sizes:
        found["normalize"] = "LayerNorm" if parts.has_norms else None
    for key, value in found.items():
        if config.get(key, value) != value:
            raise contradicted(file, f"{key} {config[key]}", f"weights for {key} {value}")


def _counts(config: Mapping[str, Any]) -> dict[str, int]:
    """XuanCe passes no settings to its scenarios, but people edit it for more agents in simple_spread."""
    is_spread = plain_scenario(config.get("env_id", "")) == "simple_spread"
    return {"N": config["n_agents"]} if is_spread and "n_agents" in config else {}


def _team(config: Mapping[str, Any], networks: Mapping[str, Parts], file: Path) -> tuple[Team, int, bool]:
    """The seats that these networks play, how many of them share one, and whether they are all that there are."""
    named = plain_scenario(config.get("env_id", ""))
    if named and named not in pettingzoo.USUAL:
        raise unsupported(file, f"the scenario {config['env_id']}")
    # Where the sizes fit several scenarios, the seats have the same names in each.
    for scenario in [named] if named else pettingzoo.USUAL:
        seats = pettingzoo.seats_of(scenario, _counts(config))
        for team, ids in _candidates(seats, networks):
            sharing = config.get("use_parameter_sharing", bool(ids))
            players = [(networks[team[0].name if ids else seat.name], seat) for seat in team]
            if (config.get("n_agents", len(team)), sharing) == (len(team), bool(ids)) and all(
                parts.fits(seat.inputs, ids) and parts.outputs == seat.outputs(not config["continuous_action"])
                for parts, seat in players
            ):
                return team, ids, len(team) == len(seats)
    said = [f"{key} {config[key]}" for key in ("env_id", "n_agents", "use_parameter_sharing") if key in config]
    if not said:
        raise refusal("holds XuanCe's networks for none of the particle scenarios", AS_A_PLAYER)
    raise contradicted(file, listed(said), f"networks ({listed(networks)}) of another number or size")


def _candidates(seats: Team, networks: Mapping[str, Parts]) -> Iterator[tuple[Team, int]]:
    """All agents learn together, or each side by itself. A shared network is named after the first agent."""
    groups = {name.rpartition("_")[0] for name in networks}
    for team in (seats, [seat for seat in seats if seat.group in groups]):
        if {seat.name for seat in team} == set(networks):
            yield team, 0
        if team and [team[0].name] == list(networks):
            yield team, len(team)


def _own_logs(algorithm: str) -> str:
    line = "XuanCe logs the mean `return` over agents"
    if KINDS[algorithm] == "sac":
        return f"{line}. For {algorithm} it samples, so add `actions='sample'` to get that number."
    if KINDS[algorithm] == "pg" and algorithm != "coma":
        return f"{line}. Before version 1.4.4 it samples for {algorithm}, so add `actions='sample'` to get that number."
    return ""


FORMAT = Format("XuanCe", _recognises, _read, {"agent": "", "activation_action": ""}, runs=folders.runs_in)
