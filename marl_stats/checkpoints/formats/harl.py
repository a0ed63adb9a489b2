"""The runs of PKU-MARL/HARL in PettingZoo's particle world: config.json, and models/actor_agent<i>.pt."""

import re
from pathlib import Path

from marl_stats.checkpoints.format import Actor, CheckpointPath, Description, Format
from marl_stats.checkpoints.formats import _on_policy as on_policy
from marl_stats.checkpoints.formats._configuration import Settings, configured_run, peek, without
from marl_stats.checkpoints.formats._on_policy import Weights
from marl_stats.checkpoints.formats._pettingzoo import RecordedWorld, recorded_world
from marl_stats.checkpoints.networks import Layer, Linear, chain
from marl_stats.checkpoints.runs import Run
from marl_stats.checkpoints.weights import limit_agents

_CONFIG, _MODEL = "config.json", "algo_args.model"
_RUN = re.compile(r"seed-([0-9]+)-[0-9]{4}(-[0-9]{2}){5}")
_INCIDENTAL = re.compile(
    r"algo_args\.((seed|device|eval|logger|render)\..*|train\.(eval_interval|log_interval|model_dir))"
    r"|main_args\.(load_config|algo)|env_args\.scenario"
)
_ACTIVATIONS = ("sigmoid", "tanh", "relu", "leaky_relu", "selu", "hardswish", "identity")
# Each kind of network, with its first layer.
_FIRST = {"stochastic": "base.mlp.fc.0", "deterministic": "pi.mlp.0", "squashed": "net.mlp.0", "dueling": "base.mlp.0"}
_KINDS = {
    **dict.fromkeys(("happo", "hatrpo", "haa2c", "mappo"), "stochastic"),
    **dict.fromkeys(("haddpg", "hatd3", "maddpg", "matd3"), "deterministic"),
    "hasac": "squashed",
    "had3qn": "dueling",
}
# Evaluation draws no noise, and a state's value is added to all of its actions alike.
_UNUSED = ("act.action_out.log_std", "log_std_layer.", "dueling_v.")
_OWN_LOGS = "HARL's eval_average_episode_rewards is the sum over all agents: summarize with `metric='total_return'`."
_NO_SAMPLES = "As in its evaluation, continuous actions are never sampled."


def _recognises(saved: CheckpointPath) -> bool:
    if not on_policy.has_numbered_actors(saved):
        return False
    # Its other networks have names that anyone might choose.
    own = (_FIRST["stochastic"], _FIRST["deterministic"], "mu_layer", "dueling_a.mlp.0")
    return on_policy.is_harls(saved.path.parent) or on_policy.some_actor_has(saved, *own)


def _read(saved: CheckpointPath) -> Description:
    folder = saved.path.absolute()
    file = folder / _CONFIG if (folder / _CONFIG).is_file() else folder.parent / _CONFIG
    settings = Settings.read(saved, file)
    settings.choice("main_args.env", ["pettingzoo_mpe"])
    algorithm = settings.choice("main_args.algo", _KINDS)
    world = recorded_world(settings, "env_args.scenario", settings.get("env_args.scenario", str), ["scenario"])
    limit_agents(len(saved.parts))
    settings.require("the count of agents", len(world.seats), len(saved.parts))
    actors = [_actor(weights, algorithm, settings, world) for weights in on_policy.team_in(saved)]
    activations = {key: settings.values[f"{_MODEL}.{key}"] for key in settings.under(_MODEL) if "activation" in key}
    return Description(
        actors,
        "pettingzoo-1.22",
        steps=world.max_cycles,
        configured={"algorithm": algorithm} | {key: str(value) for key, value in activations.items()},
        own_logs=_OWN_LOGS if world.discrete else f"{_OWN_LOGS} {_NO_SAMPLES}",
        **world.described,
    )


def _actor(weights: Weights, algorithm: str, settings: Settings, world: RecordedWorld) -> Actor:
    kind = "stochastic" if algorithm == "hasac" and world.discrete else _KINDS[algorithm]
    found = next((other for other, first in _FIRST.items() if f"{first}.weight" in weights), "another")
    settings.require(f"the kind of network for {algorithm}", kind, found)
    is_discrete = kind == "dueling" or "act.action_out.linear.weight" in weights
    settings.require("continuous_actions", not world.discrete, not is_discrete)
    builders = {"stochastic": _stochastic, "deterministic": _deterministic, "squashed": _squashed, "dueling": _dueling}
    layers = builders[kind](weights, settings)
    last = [layer.name for layer in layers if isinstance(layer, Linear)][-1]
    settings.require("the count of outputs", world.outputs, *on_policy.widths(weights, [last]))
    return Actor(
        {name: tensor for name, tensor in weights.items() if not name.startswith(_UNUSED)},
        layers if is_discrete else [*layers, "unit_clip"],
        is_discrete,
        fixed_mode="greedy" if kind == "dueling" else None,
        pads=True,
        spills=True,
    )


def _activation(settings: Settings, prefix: str = "") -> str:
    return settings.choice(f"{_MODEL}.{prefix}activation_func", _ACTIVATIONS)


def _require_sizes(settings: Settings, weights: Weights, hidden: list[str], prefix: str = "") -> None:
    key = f"{prefix}hidden_sizes"
    settings.require(key, settings.get(f"{_MODEL}.{key}", list), on_policy.widths(weights, hidden))


def _stochastic(weights: Weights, settings: Settings) -> list[Layer | str]:
    hidden = on_policy.numbered(weights, "base.mlp.fc.{}", 3)
    _require_sizes(settings, weights, hidden)
    key = "use_feature_normalization"
    settings.require(key, settings.get(f"{_MODEL}.{key}", bool), on_policy.normalises_inputs(weights))
    switches = [settings.get(f"{_MODEL}.use_{how}recurrent_policy", bool, False) for how in ("", "naive_")]
    cells = settings.get(f"{_MODEL}.recurrent_n", int) if any(switches) else 0
    settings.require("the count of recurrent layers", cells, on_policy.recurrent_layers(weights))
    head = "linear" if "act.action_out.linear.weight" in weights else "fc_mean"
    return [*on_policy.trunk(weights, hidden, _activation(settings)), Linear(f"act.action_out.{head}")]


def _deterministic(weights: Weights, settings: Settings) -> list[Layer | str]:
    names = on_policy.numbered(weights, "pi.mlp.{}", 2)
    _require_sizes(settings, weights, names[:-1])
    return [*chain(names, _activation(settings), _activation(settings, "final_")), "unit_interval"]


def _squashed(weights: Weights, settings: Settings) -> list[Layer | str]:
    """The final activation follows the last hidden layer, and tanh is not stretched to the bounds."""
    hidden = on_policy.numbered(weights, "net.mlp.{}", 2)
    _require_sizes(settings, weights, hidden)
    return [*chain(hidden, _activation(settings), _activation(settings, "final_")), Linear("mu_layer"), "tanh"]


def _dueling(weights: Weights, settings: Settings) -> list[Layer | str]:
    base, advantages = (on_policy.numbered(weights, f"{part}.mlp.{{}}", 2) for part in ("base", "dueling_a"))
    _require_sizes(settings, weights, base, "base_")
    _require_sizes(settings, weights, advantages[:-1], "dueling_a_")
    activation = _activation(settings, "base_")
    return [*chain(base, activation, activation), *chain(advantages, _activation(settings, "dueling_a_"))]


def _runs(folder: Path) -> list[Run]:
    named = _RUN.fullmatch(folder.name)
    if not (files := on_policy.numbered_actors_in(folder / "models")) or not (named or on_policy.is_harls(folder)):
        return []
    own = peek(folder / _CONFIG)
    # A run's folders are <scenario>-<kind of action>/<algorithm>/<experiment>.
    algorithm = str(own.get("main_args.algo", folder.parent.parent.name))
    scenario = str(own.get("env_args.scenario", folder.parent.parent.parent.name.rpartition("-")[0]))
    seed = int(named[1]) if named else own.get("algo_args.seed.seed")
    name = folder.name if seed is None else f"seed{seed}"
    settings = without(own, _INCIDENTAL)
    return [configured_run(name, algorithm, scenario or None, {None: files}, home=folder.parent, settings=settings)]


FORMAT = Format("HARL", _recognises, _read, runs=_runs)
