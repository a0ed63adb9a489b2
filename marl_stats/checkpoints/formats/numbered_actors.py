"""One file with agent_<i>_actor entries, whose outputs are squashed to [0, 1]."""

from marl_stats.checkpoints.format import CheckpointPath, Description, Format
from marl_stats.checkpoints.formats._numbered_agents import has_actors_with, numbered_actors
from marl_stats.checkpoints.networks import chain


def _recognises(saved: CheckpointPath) -> bool:
    return has_actors_with(saved, "fc3") and not has_actors_with(saved, "action_out")


def _read(saved: CheckpointPath) -> Description:
    actors = numbered_actors(saved, chain(["fc1", "fc2", "fc3"], last="scaled_tanh"))
    return Description(actors, usual_rules="mpe2", may_pad=True)


FORMAT = Format("numbered actors", _recognises, _read)
