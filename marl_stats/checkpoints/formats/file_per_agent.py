"""A file agent_<i>_actor for each agent. The softmax goes to the simulator as it is."""

from pathlib import Path

from marl_stats.checkpoints.format import CheckpointPath, Description, Format
from marl_stats.checkpoints.formats._numbered_agents import has_actors_with, numbered_actors, numbered_files
from marl_stats.checkpoints.networks import chain


def _read(saved: CheckpointPath) -> Description:
    return Description(numbered_actors(saved, chain(["fc1", "fc2", "pi"], last="softmax")), usual_rules="openai")


def _parts(folder: Path) -> dict[str, Path]:
    return numbered_files({file.name: file for file in folder.glob("agent_*_actor")})


FORMAT = Format("a file per agent", lambda saved: has_actors_with(saved, "pi"), _read, parts=_parts)
