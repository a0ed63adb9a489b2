"""The TensorFlow 1 saves of openai/maddpg, which come without a configuration."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from torch import Tensor

from marl_stats.checkpoints.format import Actor, CheckpointPath, Description, Format
from marl_stats.checkpoints.formats._configuration import OWN_RULES, start_of
from marl_stats.checkpoints.formats._pettingzoo import STEPS, USUAL
from marl_stats.checkpoints.formats._refusals import refusal
from marl_stats.checkpoints.labels import read_label
from marl_stats.checkpoints.networks import chain
from marl_stats.checkpoints.runs import ONLY_RUN, CheckpointFiles, Run, folder_identity
from marl_stats.checkpoints.weights import Malformed, has_keys
from marl_stats.naming import run_name

_FIRST = "agent_{}/{}_func/fully_connected/weights"
_ACTOR = re.compile(r"agent_([0-9]{1,9})/p_func/(?!.*/Adam(?:_1)?$)(.+)")
# A graph names each operation after its scope and its kind.
_IN_GRAPH = re.compile(rb"/p_func/fully_connected/(Relu6|Relu|Softplus|Tanh|Elu|Selu|Sigmoid|LeakyRelu)")
_MOVES = 5
# A move with the symbols of simple_reference, and with those of simple_world_comm's leader.
_MOVES_AND_SPEAKS = (15, 9)
_ADAM_AT_FIRST = 0.9
_ASSUMPTIONS = {
    "activation": "openai/maddpg's ReLU is assumed. For a fork's activation, add `policy_args={'activation': NAME}`.",
    "steps": f"openai/maddpg saves no episode length, so its default, {STEPS}, is used. `steps` changes that.",
}
_OWN_LOGS = (
    "For openai/maddpg's mean episode reward, collect with `actions='gumbel'`, and summarize with "
    "`metric='total_return'`."
)


def _recognises(saved: CheckpointPath) -> bool:
    return saved.path.name.endswith(".index") and has_keys(saved.contents, _FIRST.format(0, "p"))


def _read(saved: CheckpointPath, outputs: str) -> Description:
    team: dict[int, dict[str, Tensor]] = {}
    for name, tensor in saved.contents.items():
        if match := _ACTOR.fullmatch(name):
            own_name = match[2].replace("/weights", ".weight").replace("/biases", ".bias")
            team.setdefault(int(match[1]), {})[own_name] = tensor.T.contiguous() if tensor.ndim == 2 else tensor
    if absent := set(range(len(team))) - set(team):
        raise Malformed(f"has no actor for agent {min(absent)}")
    activation, assumptions = _activation_in_graph(saved), dict(_ASSUMPTIONS)
    if activation == "leakyrelu":
        activation = "leaky_relu:0.2"
        assumptions["activation"] = (
            "The saved graph has a leaky ReLU, which is given TensorFlow's slope of 0.2. "
            "For another, add `policy_args={'activation': 'leaky_relu:SLOPE'}`."
        )
    elif activation:
        del assumptions["activation"]
    # Adam multiplies this by 0.9 at each step.
    powers = [saved.contents.get(f"agent_{seat}/beta1_power") for seat in team]
    return Description(
        [_actor(team[seat], activation or "relu", outputs) for seat in range(len(team))],
        "openai",
        untrained=all(power is not None and abs(float(power) - _ADAM_AT_FIRST) < 1e-6 for power in powers),
        rules="openai",
        rules_reason=OWN_RULES,
        assumptions=assumptions,
        configured={"activation": activation} if activation not in ("", "relu") else {},
        own_logs=_OWN_LOGS,
    )


def _activation_in_graph(saved: CheckpointPath) -> str:
    graph = saved.path.with_name(saved.path.name.removesuffix("index") + "meta")
    found = _IN_GRAPH.search(saved.read_bytes(graph)) if graph.is_file() else None
    return found[1].decode().lower() if found else ""


def _actor(weights: Mapping[str, Tensor], activation: str, outputs: str) -> Actor:
    names = ["fully_connected"]
    while f"fully_connected_{len(names)}.weight" in weights:
        names.append(f"fully_connected_{len(names)}")
    width = len(weights[f"{names[-1]}.weight"])
    if outputs == "usual" and width > _MOVES and width not in _MOVES_AND_SPEAKS:
        raise refusal(
            f"has an actor with {width} outputs, and does not say whether they are one choice or a move and a symbol",
            "Add `policy_args={'outputs': 'one_choice|move_and_symbol'}`.",
        )
    parts = (_MOVES, width - _MOVES) if width > _MOVES and outputs != "one_choice" else ()
    return Actor(weights, chain(names, activation), discrete=True, parts=parts, leaky_slope=0.2)


def _algorithm(index: Path) -> str:
    """A critic that sees no more than its own agent's observation and action is DDPG's."""
    kinds: list[str] = []
    with suppress(Malformed, OSError, LookupError):
        saved = CheckpointPath(index, {}).read(index)
        while _FIRST.format(seat := len(kinds), "p") in saved:
            last = max(name for name in saved if re.fullmatch(rf"agent_{seat}/p_func/[^/]+/biases", name))
            own = len(saved[_FIRST.format(seat, "p")]) + len(saved[last])
            kinds.append("ddpg" if len(saved[_FIRST.format(seat, "q")]) == own else "maddpg")
    return "+".join(dict.fromkeys(kinds)) if len(kinds) > 1 else "maddpg"


def _run(prefix: Path, files: dict[int | None, CheckpointFiles]) -> Run:
    """Only names tell seeds from experiments: the nearest that says anything is a run if it is numbered."""
    places = [prefix, *prefix.parents]
    says = (place for place in places if (one := read_label(place.name)).own_words or one.run or one.bare)
    label = read_label((named := next(says, prefix)).name)
    number = "_".join(filter(None, [label.run, *map(str, label.bare)]))
    home = named.parent / "_".join(label.own_words) if number else prefix
    model = _algorithm(files.get(None, files[max(files, key=lambda stage: stage or 0)]).path)
    scenario = next((place.name for place in places[:4] if place.name in USUAL), None)
    return Run(run_name(number) or ONLY_RUN, model, folder_identity(home / model), files, scenario=scenario)


def _runs(folder: Path) -> list[Run]:
    indexes = sorted(folder.glob("*.index"))
    if not indexes or not all(b"p_func/fully_connected" in start_of(index) for index in indexes):
        return []
    # The general search knows folders that are stages, and looks into those below.
    label = read_label(folder.name)
    is_a_stage = label.stage is not None or label.mark or any(number >= 1000 for number in label.bare)
    if is_a_stage or any(folder.glob("*/*.index")) or any(read_label(index.name).mark for index in indexes):
        return []
    stages: dict[str, dict[int | None, CheckpointFiles]] = {}
    for index in indexes:
        prefix = index.name.removesuffix(".index")
        # A saver's global_step follows a dash.
        if (stepped := re.fullmatch(r"(.*)-([0-9]+)", prefix)) and not read_label(prefix).run.endswith(stepped[2]):
            stages.setdefault(stepped[1], {})[int(stepped[2])] = CheckpointFiles(index)
        elif read_label(prefix).stage is not None or any(number >= 1000 for number in read_label(prefix).bare):
            return []
        else:
            stages.setdefault(prefix, {})[None] = CheckpointFiles(index)
    return [_run(folder / prefix, files) for prefix, files in stages.items()]


FORMAT = Format(
    "openai-maddpg", _recognises, _read, settings={"outputs": ("usual", "one_choice", "move_and_symbol")}, runs=_runs
)
