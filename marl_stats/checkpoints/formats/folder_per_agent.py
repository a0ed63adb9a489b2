"""A folder agent_<i> with actor_params.pkl for each agent. In tag, only the predators have one."""

from pathlib import Path

from marl_stats.checkpoints.format import CheckpointPath, Description, Format
from marl_stats.checkpoints.formats._numbered_agents import has_actors_with, numbered_actors, numbered_files
from marl_stats.checkpoints.networks import chain
from marl_stats.policies.random_play import RandomPolicy


def _read(saved: CheckpointPath) -> Description:
    actors = numbered_actors(saved, chain(["fc1", "fc2", "fc3", "action_out"], last="tanh"))
    # The trainer's prey pushes with a force that is uniform along each axis.
    prey = RandomPolicy(0, 5, discrete=False, low=(0, -1, 0, -1, 0), high=(0, 1, 0, 1, 0))
    return Description(actors, usual_rules="openai", stand_in=prey)


def _parts(folder: Path) -> dict[str, Path]:
    return numbered_files({f"{file.parent.name}_actor": file for file in folder.glob("agent_*/actor_params.pkl")})


FORMAT = Format("a folder per agent", lambda saved: has_actors_with(saved, "action_out"), _read, parts=_parts)
