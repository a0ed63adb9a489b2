"""What MAPPO's code and HARL, which grew out of it, have in common."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from torch import Tensor

from marl_stats.checkpoints.format import CheckpointPath
from marl_stats.checkpoints.formats._configuration import start_of
from marl_stats.checkpoints.formats._refusals import refusal
from marl_stats.checkpoints.networks import GRU, Layer, LayerNorm, Linear
from marl_stats.checkpoints.runs import CheckpointFiles
from marl_stats.checkpoints.weights import SOLE, Malformed, actor_weights, cell_names, has_tensors

Weights = Mapping[str, Tensor]
NUMBERED_ACTOR = re.compile(r"actor_agent([0-9]{1,9})\.pt")


def is_harls(run: Path) -> bool:
    """Whether a run's folder holds HARL's configuration. The two trainers name their weights' files alike."""
    return b'"algo_args"' in start_of(run / "config.json")


def numbered_actors_in(folder: Path) -> CheckpointFiles | None:
    files = {file.name: file for file in sorted(folder.glob("actor_agent*.pt")) if NUMBERED_ACTOR.fullmatch(file.name)}
    return CheckpointFiles(folder, files) if files else None


def has_numbered_actors(saved: CheckpointPath) -> bool:
    return saved.path.is_dir() and all(NUMBERED_ACTOR.fullmatch(file.name) for file in saved.parts.values())


def some_actor_has(saved: CheckpointPath, *layers: str) -> bool:
    """Whether a file that can be read has one of these layers. A damaged one beside it is refused later."""
    for file in saved.parts.values() or [saved.path]:
        try:
            state = saved.read(file)
        except Malformed:
            continue
        return any(has_tensors(state, f"{layer}.weight") for layer in layers)
    return False


def weights_in(saved: CheckpointPath, file: Path, owner: str = SOLE) -> Weights:
    try:
        return actor_weights(saved.read(file), owner)
    except Malformed as error:
        error.file = error.file or file
        raise


def team_in(saved: CheckpointPath) -> list[Weights]:
    """The numbered actors' weights, in seat order."""
    files = {int(match[1]): file for file in saved.parts.values() if (match := NUMBERED_ACTOR.fullmatch(file.name))}
    for seat in range(len(files) + 1):
        # Without its last actor, a team could pass for a smaller one. A critic for each agent shows that.
        if seat not in files and (seat < len(files) or _has_a_critic(saved.path, seat)):
            raise refusal(f"lacks actor_agent{seat}.pt", "Restore it, or leave this run out with `exclude_run`.")
    return [weights_in(saved, files[seat], f"agent {seat}") for seat in range(len(files))]


def _has_a_critic(folder: Path, seat: int) -> bool:
    # HARL's twin critics are critic_agent.pt and critic_agent2.pt.
    return all((folder / f"critic_agent{number}.pt").exists() for number in (0, seat))


def numbered(weights: Weights, pattern: str, step: int = 1) -> list[str]:
    """The layers whose names are `pattern` with 0, `step` and so on, for as long as they have a weight."""
    names: list[str] = []
    while f"{(name := pattern.format(len(names) * step))}.weight" in weights:
        names.append(name)
    return names


def widths(weights: Weights, layers: Sequence[str]) -> list[int]:
    return [len(weights[f"{name}.weight"]) for name in layers]


def normalises_inputs(weights: Weights) -> bool:
    return "base.feature_norm.weight" in weights


def recurrent_layers(weights: Weights) -> int:
    return sum(name.startswith("rnn.rnn.weight_ih_l") for name in weights)


def trunk(weights: Weights, linear: Sequence[str], activation: str) -> list[Layer | str]:
    """All before the head. Each linear layer has its norm two places after it in a Sequential."""
    layers: list[Layer | str] = [LayerNorm("base.feature_norm")] if normalises_inputs(weights) else []
    for name in linear:
        block, _, place = name.rpartition(".")
        layers += [Linear(name), activation, LayerNorm(f"{block}.{int(place) + 2}")]
    cells = [GRU("", tuple(cell_names("rnn.rnn", f"_l{depth}"))) for depth in range(recurrent_layers(weights))]
    return [*layers, *cells, LayerNorm("rnn.norm")] if cells else layers
