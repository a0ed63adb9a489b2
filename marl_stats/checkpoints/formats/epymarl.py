"""The runs of uoe-agents/epymarl: models/<run>/<step>/agent.th, with their settings in sacred's folders."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from marl_stats.checkpoints.format import ANY_RULES, Actor, CheckpointPath, Description, Format
from marl_stats.checkpoints.formats._configuration import Settings, configured_run, peek, start_of, without
from marl_stats.checkpoints.formats._pettingzoo import RecordedWorld, recorded_world
from marl_stats.checkpoints.formats._refusals import AS_PLAIN, refusal
from marl_stats.checkpoints.networks import GRU, BatchNorm, Layer, Linear, chain
from marl_stats.checkpoints.policy_file import NAME as POLICY_FILE
from marl_stats.checkpoints.runs import CheckpointFiles, Run
from marl_stats.checkpoints.weights import actor_weights, has_keys, has_tensors, limit_agents
from marl_stats.naming import listed
from marl_stats.policies.policy import Decision, Noise
from marl_stats.policies.random_play import RandomPolicy

_WEIGHTS, _CONFIG, _KEY, _WRAPPER = "agent.th", "config.json", "env_args.key", "env_args.pretrained_wrapper"
# Copies on other file systems have something else for the colons, in the time and in the key.
_RUN = re.compile(r"(?P<name>.+)_seed(?P<seed>[0-9]+)_(?P<key>.+)_(?P<time>[0-9]{4}-[0-9]{2}-[0-9]{2}[^a-z]*)")
_INCIDENTAL = re.compile(
    r"(env_args\.)?seed|t_max|.*log_interval|test_(interval|nepisode)|save_.*|use_(cuda|tensorboard|wandb)|wandb_.*"
    r"|buffer_cpu_only|local_results_path|checkpoint_path|load_step|label|hypergroup|repeat_id|render"
)
_NOT_FOR_THE_WORLD = ("key", "time_limit", "pretrained_wrapper", "seed", "common_reward", "reward_scalarisation")
_MOST_LEVELS = 5  # wandb's copy lies in wandb/<run>/files/models, beside results.
_MOVES = 5
# Each wrapper's scenario, the counts that it is written for, and the learners' seats.
_PREDATORS = "simple_tag", {"num_good": 1, "num_adversaries": 3}, ("adversary_0", "adversary_1", "adversary_2")
_WRAPPERS = {
    **dict.fromkeys(("PretrainedTag", "RandomTag", "FrozenTag"), _PREDATORS),
    "PretrainedAdversary": ("simple_adversary", {"N": 2}, ("agent_0", "agent_1")),
}
# The opponents that come with the trainer: each file's wrapper and scenario, and its entry and side.
_OPPONENTS = {
    "prey_params.pt": ("PretrainedTag", "simple_tag", -1, "good"),
    "adv_params.pt": ("PretrainedAdversary", "simple_adversary", 0, "adversary"),
}


class _Still(RandomPolicy):
    def decide(self, observation: Tensor, memory: Any, noise: Noise) -> Decision:
        return Decision(torch.eye(1, self.outputs, device=observation.device).expand(len(observation), -1))


def _recognises(saved: CheckpointPath) -> bool:
    if saved.path.name != _WEIGHTS:
        return False
    first_layers = ("fc1.weight", "agents.0.fc1.weight")
    is_laid_out = _RUN.fullmatch(saved.path.absolute().parent.parent.name)
    return bool(is_laid_out) or (
        any(has_tensors(saved.contents, name) for name in first_layers)
        and any("rnn." in str(key) for key in saved.contents)
    )


def _read(saved: CheckpointPath) -> Description:
    weights = actor_weights(saved.read(saved.path), "the agents")
    settings = Settings.read(saved, _only_config(saved.path.absolute().parent))
    settings.choice("env", ["gymma"])
    is_shared = settings.choice("agent", ["rnn", "rnn_ns"]) == "rnn"
    world = recorded_world(settings, _KEY, _scenario(settings.get(_KEY, str)), _NOT_FOR_THE_WORLD)
    if not world.discrete:
        raise settings.unsupported("env_args.continuous_actions", "The trainer's actions are discrete")
    wrapper = settings.choice(_WRAPPER, _WRAPPERS, "")
    seats = _learners(settings, world, wrapper)
    own = _by_learner(weights)
    settings.require("the sharing of one network", is_shared, not own)
    settings.require("the count of learners", len(seats), len(own) or len(seats))
    actors = [_actor(own.get(index, {}) if own else weights, seat, settings, world) for index, seat in enumerate(seats)]
    time_limit = settings.get("env_args.time_limit", int)
    is_pettingzoo = settings.get(_KEY, str).startswith("pz-")
    # PettingZoo's last step leaves no agents, and the trainer's wrapper then drops its rewards.
    logged_steps = min(time_limit, world.max_cycles - 1) if is_pettingzoo else None
    description = Description(
        actors,
        # The older keys are for a fork of OpenAI's world, whose moves and rewards we have not checked.
        "mpe2" if is_pettingzoo else ANY_RULES,
        steps=min(time_limit, world.max_cycles) if is_pettingzoo else time_limit,
        configured={"append": ",".join(actors[0].append) or "none"} | ({"wrapper": wrapper} if wrapper else {}),
        own_logs=_own_logs(settings, logged_steps, wrapper),
        **world.described,
    )
    return _with_opponent(description, wrapper)


def _scenario(key: str) -> str:
    """A key as we name scenarios. One for another environment names none of them.

    >>> _scenario("pz-mpe-simple-tag-v3"), _scenario("mpe:SimpleSpeakerListener-v0")
    ('simple_tag_v3', 'simple_speaker_listener')
    """
    if older := re.fullmatch(r"mpe.(Simple\w*)-v0", key):
        return re.sub(r"(?<=.)(?=[A-Z])", "_", older[1]).lower()
    return key.removeprefix("pz-mpe-").replace("-", "_") if key.startswith("pz-mpe-") else key


def _learners(settings: Settings, world: RecordedWorld, wrapper: str) -> tuple[str, ...]:
    """The labels of their seats, which a whole team does not need."""
    if not wrapper:
        limit_agents(len(world.seats))
        return ("",) * len(world.seats)
    scenario, counts, seats = _WRAPPERS[wrapper]
    if (
        world.described["scenario"].partition("_v")[0] != scenario
        or counts.items() - world.described["env_args"].items()
    ):
        raise settings.unsupported(_WRAPPER, f"That is written for {scenario} with the usual agents")
    return seats


def _by_learner(weights: Mapping[str, Tensor]) -> dict[int, dict[str, Tensor]]:
    """Empty for a shared network. A tensor that is nobody's goes to the first learner, to be refused there."""
    matches = {name: re.fullmatch(r"agents\.([0-9]{1,9})\.(.+)", name) for name in weights}
    own: dict[int, dict[str, Tensor]] = {}
    for name, match in matches.items() if any(matches.values()) else ():
        own.setdefault(int(match[1]) if match else 0, {})[match[2] if match else name] = weights[name]
    return own


def _actor(weights: Mapping[str, Tensor], seat: str, settings: Settings, world: RecordedWorld) -> Actor:
    is_recurrent = "rnn.weight_ih" in weights
    settings.require("use_rnn", settings.get("use_rnn", bool), is_recurrent)
    hidden, outputs = (len(weights.get(f"{layer}.weight", ())) for layer in ("fc1", "fc2"))
    settings.require("hidden_dim", settings.get("hidden_dim", int), hidden)
    settings.require("the count of actions", world.outputs, outputs)
    appended = {"last_action": "obs_last_action", "id": "obs_agent_id"}
    append = tuple(part for part, key in appended.items() if settings.get(key, bool))
    if seat:
        # Sizes alone would also seat a side that was trained with an id for its opponent.
        own = next(one for one in world.seats if one.name == seat)
        learners = sum(one.group == own.group for one in world.seats)
        inputs = own.inputs + sum(learners if part == "id" else outputs for part in append)
        settings.require("the count of inputs", inputs, weights["fc1.weight"].shape[1])
    middle: list[Layer | str] = [GRU("rnn")] if is_recurrent else [Linear("rnn"), "relu"]
    gives_values = settings.choice("agent_output_type", ["q", "pi_logits"]) == "q"
    return Actor(
        weights,
        [Linear("fc1"), "relu", *middle, Linear("fc2")],
        discrete=True,
        fixed_mode="greedy" if gives_values else None,
        append=append,
        pads=True,
        label=seat,
    )


def _with_opponent(description: Description, wrapper: str) -> Description:
    if wrapper == "RandomTag":
        return replace(description, stand_in=RandomPolicy(0, _MOVES, discrete=True))
    if wrapper == "FrozenTag":
        return replace(description, stand_in=_Still(0, _MOVES, discrete=True), stand_in_does="stands still")
    for file, (its_wrapper, _, _, side) in _OPPONENTS.items():
        if wrapper == its_wrapper:
            seated = f"`seats={{'{side}': 'EPYMARL/src/envs/pretrained/{file}'}}`"
            vacancy = f"It was trained against the opponent that comes with EPyMARL's code: {seated}."
            return replace(description, whole_team=False, vacancy=vacancy)
    return description


def _own_logs(settings: Settings, steps: int | None, wrapper: str) -> str:
    selector = "soft_policies"
    if settings.choice("mac", ["basic_mac", "non_shared_mac", "maddpg_mac"]) != "maddpg_mac":
        selector = settings.choice("action_selector", ["epsilon_greedy", "soft_policies", "multinomial"])
    if steps is None:
        return "EPyMARL's mpe: keys are for a fork of OpenAI's world that we have not checked, so its logs may differ."
    samples = selector == "soft_policies" or (selector == "multinomial" and not settings.get("test_greedy", bool, True))
    is_common = settings.get("common_reward", bool, True)
    is_mean = is_common and settings.choice("reward_scalarisation", ["sum", "mean"], "sum") == "mean"
    metric = "return" if is_mean else "team_return" if wrapper else "total_return"
    chance = settings.values.get("evaluation_epsilon") if selector == "epsilon_greedy" else 0
    options = f"`steps={steps}`" + (" and `actions='sample'`" if samples else "")
    return (
        f"For EPyMARL's {'test_return_mean' if is_common else 'test_total_return_mean'}, collect with {options}, and "
        f"summarize with `metric='{metric}'`{', averaged over the learners' if is_mean else ''}."
        + (f" Its tests also acted at random with evaluation_epsilon={chance}, which ours never do." if chance else "")
    )


def _letters(text: object) -> str:
    return re.sub("[^a-z0-9]", "", str(text).lower())


def _sacred_for(run: Path) -> Path:
    """The nearest of sacred's folders, or else where it should be."""
    places = (above / inner for above in run.parents[:_MOST_LEVELS] for inner in ("sacred", "results/sacred"))
    return next(filter(Path.is_dir, places), run.parent.parent / "sacred")


def _configs_of_experiment(run: Path) -> list[Path]:
    """Those with the name and key of a run's folder. A name from the command line is not that of sacred's folder."""
    if not (named := _RUN.fullmatch(run.name)):
        return []
    sacred, key = _sacred_for(run), _letters(named["key"])
    files = list((sacred / named["name"]).glob(f"*/*/{_CONFIG}"))
    files = files or [file for depth in range(1, 4) for file in sacred.glob("*/" * depth + _CONFIG)]
    return sorted(
        file for file in files if (own := peek(file)).get("name") == named["name"] and _letters(own.get(_KEY)) == key
    )


def _configs_of_run(run: Path) -> list[Path]:
    """One, unless none is left or several that differ have the run's seed."""
    if (run / _CONFIG).is_file():
        return [run / _CONFIG]
    named, found = _RUN.fullmatch(run.name), []
    for file in _configs_of_experiment(run):
        if named and str(peek(file).get("seed")) == named["seed"]:
            # Its log names the folder at every save, where sacred caught the log.
            saves = re.findall(r"Saving models to (.*)[/\\]", start_of(file.with_name("cout.txt")).decode("latin-1"))
            if saves and _letters(named["time"]) in _letters(saves[0]):
                return [file]
            found += [] if saves else [file]
    found = [file for file in found if peek(file).get("save_model")] or found
    settings = [without(peek(file), _INCIDENTAL) for file in found]
    return found[:1] if all(one == settings[0] for one in settings) else found


def _only_config(step: Path) -> Path:
    if (step / _CONFIG).is_file():
        return step / _CONFIG
    run = step.parent if step.name.isdecimal() else step
    found = _configs_of_run(run)
    if len(found) == 1:
        return found[0]
    way_out = f"Copy the run's {_CONFIG} into {run}, or {AS_PLAIN}."
    if found:
        raise refusal(f"has the seed of several configurations that differ: {listed(found, most=4)}", way_out)
    named = _RUN.fullmatch(run.name)
    wanted = _sacred_for(run).joinpath(*(named.group("name", "key") if named else ("<name>", "<key>")), "<n>", _CONFIG)
    seed = f" with seed {named['seed']}" if named else ""
    raise refusal(f"needs its configuration, and {wanted}{seed} is missing or damaged", way_out)


def _runs(folder: Path) -> list[Run]:
    steps = [file for file in folder.glob(f"[0-9]*/{_WEIGHTS}") if file.parent.name.isdecimal()]
    named = _RUN.fullmatch(folder.name)
    if not steps or not (named or (folder / _CONFIG).is_file()):
        return []
    own = peek(found[0]) if (found := _configs_of_run(folder)) else {}
    name, seed, key = named.group("name", "seed", "key") if named else map(own.get, ("name", "seed", _KEY))
    files: dict[int | None, CheckpointFiles] = {int(file.parent.name): CheckpointFiles(file) for file in steps}
    run = configured_run(
        folder.name if seed is None else f"seed{seed}",
        str(name or folder.name),
        _scenario(str(key)) if key else None,
        files,
        home=folder.parent,
        settings=without(own, _INCIDENTAL),
    )
    return [run]


def _is_an_opponent(saved: CheckpointPath) -> bool:
    contents = saved.contents if saved.path.name in _OPPONENTS else None
    return has_keys(contents, "agent_params") and not has_keys(contents, "init_dict")


def _read_opponent(saved: CheckpointPath) -> Description:
    _, scenario, entry, side = _OPPONENTS[saved.path.name]
    layers = [BatchNorm("in_fn"), *chain(["fc1", "fc2", "fc3"])]
    # It stays greedy where the learners sample.
    actor = Actor(saved.contents["agent_params"][entry]["policy"], layers, True, fixed_mode="greedy", label=side)
    mirrored = (
        f"{saved.path.name} learned OpenAI's moves, so under PettingZoo's rules it plays mirrored and badly, as "
        f'in EPyMARL. To have its moves translated, put rules = "openai" in a {POLICY_FILE} beside it.'
    )
    return Description([actor], ANY_RULES, whole_team=False, scenario=scenario, assumptions={"trained_under": mirrored})


FORMAT = Format("EPyMARL", _recognises, _read, runs=_runs)
OPPONENT = Format("EPyMARL-pretrained", _is_an_opponent, _read_opponent)
