"""The runs of MAPPO's own code, marlbenchmark/on-policy: in models/, or in wandb's files/ with a configuration."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import torch

from marl_stats.checkpoints.format import Actor, CheckpointPath, Description, Format
from marl_stats.checkpoints.formats import _on_policy as on_policy
from marl_stats.checkpoints.formats._configuration import OWN_RULES, Settings, configured_run, peek, start_of, without
from marl_stats.checkpoints.formats._on_policy import Weights
from marl_stats.checkpoints.formats._pettingzoo import STEPS, USUAL
from marl_stats.checkpoints.formats._refusals import AS_PLAIN, refusal
from marl_stats.checkpoints.networks import Builder, Layer
from marl_stats.checkpoints.runs import CheckpointFiles, Run, folder_identity
from marl_stats.checkpoints.weights import Malformed, linear_names
from marl_stats.policies.operations import Dense

_FIRST_LAYER = "base.mlp.fc1.0"
_CONFIG = "config.yaml"
_WANDB_RUN = re.compile(r"(?:offline-)?run-([0-9]{8}_[0-9]{6})-\w+")
_INCIDENTAL = re.compile(
    r"seed|_wandb.*|wandb_.*|user_name|cuda.*|n_(training|eval_rollout|render_rollout)_threads|.*_interval|model_dir"
    r"|use_(eval|render|wandb)|(eval|render)_episodes|save_gifs|ifi|.*\.desc"
)
# The other scenarios end after 25 steps, whatever episode_length is.
_WITH_A_LENGTH = ("simple_spread", "simple_reference", "simple_speaker_listener")
# The agents and landmarks of the scenarios in which we cannot vary those.
_FIXED = {"simple_reference": (2, 3), "simple_speaker_listener": (2, 3), "simple_push": (2, 2), "simple_crypto": (3, 2)}
_ASSUMPTIONS = {
    "activation": (
        "MAPPO saved no activation, so its default, ReLU, is used. If it was trained with --use_ReLU, as by its own "
        "script for simple_spread, that flag selects tanh: add `policy_args={'activation': 'tanh'}`."
    ),
    "steps": f"MAPPO saved no episode length, so that of its scripts, {STEPS}, is used. `steps` changes that.",
}
_OWN_LOGS = (
    "MAPPO's eval_average_episode_rewards is our `return`, averaged over the agents. For average_episode_rewards, "
    "which it logs in training, add `actions='sample'`."
)


class _Heads(Layer):
    """Linear layers side by side on one input, whose outputs lie end to end."""

    def add_to(self, builder: Builder) -> None:
        pairs = zip(self.tensors[::2], self.tensors[1::2], strict=True)
        heads = [builder.dense(names, builder.outputs) for names in pairs]
        whole = Dense(torch.cat([head.weight for head in heads]), torch.cat([head.bias for head in heads]))
        builder.add(whole, outputs=len(whole.bias))


def _recognises(saved: CheckpointPath) -> bool:
    if saved.path.is_dir():
        is_whole = on_policy.has_numbered_actors(saved) and not on_policy.is_harls(saved.path.parent)
    else:
        # A critic has the same first layers, and one agent's file is no team.
        is_whole = "actor" in saved.path.name and "agent" not in saved.path.name
    return is_whole and on_policy.some_actor_has(saved, _FIRST_LAYER)


def _read(saved: CheckpointPath) -> Description:
    is_shared = not saved.path.is_dir()
    folder = saved.path.absolute().parent if is_shared else saved.path.absolute()
    team = [on_policy.weights_in(saved, saved.path)] if is_shared else on_policy.team_in(saved)
    usual = Description(
        [], "mappo", whole_team=not is_shared, rules="mappo", rules_reason=OWN_RULES, own_logs=_OWN_LOGS
    )
    if (config := folder / _CONFIG).is_file() and (folder.name == "files" or "use_ReLU" in peek(config)):
        return _configured(usual, team, Settings.read(saved, config))
    scenario = _scenario_of(_experiment_of(folder.parent))
    env_args = _counted_by_critic(saved, team[0]) if is_shared and scenario == "simple_spread" else {}
    assumptions = dict(_ASSUMPTIONS)
    if scenario == "simple_crypto":
        assumptions["env_args"] = "MAPPO saved no count of landmarks, and simple_crypto is played with the usual two."
    actors = [_actor(weights, "relu") for weights in team]
    return replace(usual, actors=actors, scenario=scenario, env_args=env_args, assumptions=assumptions)


def _hidden(weights: Weights) -> list[str]:
    return [_FIRST_LAYER, *on_policy.numbered(weights, "base.mlp.fc2.{}.0")]


def _actor(weights: Weights, activation: str) -> Actor:
    if any("fc_mean" in name for name in weights):
        raise refusal("has continuous actions, which MAPPO's particle world does not take", f"To play it, {AS_PLAIN}.")
    several = on_policy.numbered(weights, "act.action_outs.{}.linear")
    heads = _Heads("", tuple(linear_names(several or ["act.action_out.linear"])))
    # Older versions saved fc_h, the block that the others were cloned from, which never runs.
    used = {name: tensor for name, tensor in weights.items() if not name.startswith("base.mlp.fc_h.")}
    layers = [*on_policy.trunk(weights, _hidden(weights), activation), heads]
    return Actor(used, layers, discrete=True, parts=tuple(on_policy.widths(weights, several)))


def _counted_by_critic(saved: CheckpointPath, actor: Weights) -> dict[str, int]:
    """One width fits several counts of agents and landmarks. A central critic sees all agents, so it shows which."""
    if (file := saved.path.with_name("critic.pt")).is_file():
        with suppress(Malformed, LookupError):
            critic = on_policy.weights_in(saved, file)
            of_all, of_one = (weights[f"{_FIRST_LAYER}.weight"].shape[1] for weights in (critic, actor))
            agents, left = divmod(of_all, of_one)
            return {"N": agents} if agents > 1 and not left else {}
    return {}


def _configured(usual: Description, team: Sequence[Weights], settings: Settings) -> Description:
    settings.choice("env_name", ["MPE"])
    scenario = settings.choice("scenario_name", [name for name in USUAL if name != "simple"])
    settings.require("share_policy", settings.get("share_policy", bool), not usual.whole_team)
    if usual.whole_team:
        settings.require("num_agents", settings.get("num_agents", int), len(team))
    is_recurrent = settings.get("use_recurrent_policy", bool) or settings.get("use_naive_recurrent_policy", bool, False)
    cells = settings.get("recurrent_N", int, 1) if is_recurrent else 0
    for weights in team:
        found = on_policy.widths(weights, _hidden(weights))
        settings.require("layer_N", settings.get("layer_N", int), len(found) - 1)
        settings.require("hidden_size", settings.get("hidden_size", int), found[0])
        key = "use_feature_normalization"
        settings.require(key, settings.get(key, bool), on_policy.normalises_inputs(weights))
        settings.require("the count of recurrent layers", cells, on_policy.recurrent_layers(weights))
    activation = "relu" if settings.get("use_ReLU", bool) else "tanh"
    return replace(
        usual,
        actors=[_actor(weights, activation) for weights in team],
        scenario=scenario,
        env_args=_counts(settings, scenario),
        steps=settings.get("episode_length", int) if scenario in _WITH_A_LENGTH else STEPS,
        configured={"activation": activation},
        world_from=settings.file,
    )


def _counts(settings: Settings, scenario: str) -> dict[str, int]:
    agents, landmarks = settings.get("num_agents", int), settings.get("num_landmarks", int)
    if scenario in _FIXED:
        for key, found, fixed in zip(
            ("num_agents", "num_landmarks"), (agents, landmarks), _FIXED[scenario], strict=True
        ):
            if found != fixed:
                raise settings.unsupported(key, f"The built-in {scenario} has {fixed}")
        return {}
    if scenario == "simple_spread":
        return {"N": agents, "num_landmarks": landmarks}
    if scenario == "simple_adversary":
        return {"N": agents - 1, "num_adversaries": 1, "num_landmarks": agents - 1}
    prey, predators = settings.get("num_good_agents", int), settings.get("num_adversaries", int)
    return {"num_good": prey, "num_adversaries": predators, "num_obstacles": landmarks}


def _experiment_of(run: Path) -> Path:
    return run.parent.parent if run.parent.name == "wandb" else run.parent


def _scenario_of(experiment: Path) -> str | None:
    """From <environment>/<scenario>/<algorithm>/<experiment>, where a run still lies in those folders."""
    scenario = experiment.parent.parent
    return scenario.name if scenario.name in USUAL or scenario.parent.name == "MPE" else None


def _actors_of(run: Path) -> CheckpointFiles | None:
    folder = run / ("files" if _WANDB_RUN.fullmatch(run.name) else "models")
    shared = CheckpointFiles(folder / "actor.pt") if (folder / "actor.pt").is_file() else None
    return shared or on_policy.numbered_actors_in(folder)


def _runs(folder: Path) -> list[Run]:
    if folder.name == "latest-run":
        folder = folder.resolve()  # wandb's link is no second run.
    experiment, wandb = _experiment_of(folder), _WANDB_RUN.fullmatch(folder.name)
    scenario = _scenario_of(experiment)
    if not (wandb or scenario) or not (files := _actors_of(folder)) or on_policy.is_harls(folder):
        return []
    # Within MPE/, a damaged file is a run too, so that it is refused.
    if "MPE" not in experiment.parts[-4:] and _FIRST_LAYER.encode() not in start_of(files.files[0]):
        return []
    own = peek(folder / "files" / _CONFIG)
    model = str(own.get("algorithm_name") or (experiment.parent.name if scenario else "mappo"))
    name = f"seed{own['seed']}" if "seed" in own else f"run_{wandb[1]}" if wandb else folder.name
    if not own:
        # Without settings, only their folders tell experiments apart, even those that are called 1 and 2.
        return [Run(name, model, folder_identity(experiment), {None: files}, scenario=scenario)]
    scenario = str(own.get("scenario_name", "")) or scenario
    return [configured_run(name, model, scenario, {None: files}, home=experiment, settings=without(own, _INCIDENTAL))]


FORMAT = Format("MAPPO", _recognises, _read, runs=_runs)
