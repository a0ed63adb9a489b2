"""Read the bodies, actions and infos of a VMAS environment."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marl_stats.errors import MarlStatsError
from marl_stats.worlds.external.readings import LARGEST_INFO, info_name
from marl_stats.worlds.interface import ActionSpace

# What all worlds hold after a reset or a step, by variable name. The first axis is the world.
Reading = dict[str, Tensor]


def landmarks_of(env: Any) -> list[Any]:
    """Every body that no policy controls. VMAS counts a ball or a scripted opponent among its agents."""
    return [*env.world.landmarks, *env.world.scripted_agents]


def symbols_of(env: Any, agent: Any) -> int:
    """How many symbols an agent can send."""
    return 0 if agent.silent else env.world.dim_c


def state_of(env: Any, observations: Sequence[Any]) -> Reading:
    """The bodies and the channel, and each seat's observation as observation/<seat>."""
    if not all(isinstance(seen, Tensor) for seen in observations):
        raise MarlStatsError(
            "This VMAS scenario's observations are dicts, and nothing says in which order a policy takes their parts. "
            "Have it give one tensor for each agent."
        )
    reading = {f"observation/{seat}": seen.reshape(len(seen), -1).float() for seat, seen in enumerate(observations)}
    reading["position"] = torch.stack([agent.state.pos for agent in env.agents], 1)
    reading["velocity"] = torch.stack([agent.state.vel for agent in env.agents], 1)
    reading["rotation"] = torch.cat([agent.state.rot for agent in env.agents], 1)
    if landmarks := landmarks_of(env):
        reading["landmark_path"] = torch.stack([landmark.state.pos for landmark in landmarks], 1)
        reading["landmark_rotation"] = torch.cat([landmark.state.rot for landmark in landmarks], 1)
        reading["landmark_visible"] = torch.stack([landmark.is_rendering for landmark in landmarks], 1).float()
    if said := [agent.state.c for agent in env.agents if symbols_of(env, agent)]:
        reading["communication"] = torch.stack(said, 1)
    return reading


def results_of(rewards: Sequence[Tensor], done: Tensor, infos: Sequence[Any]) -> Reading:
    """What a step paid and ended, and each entry of a seat's info as info_<key>/<seat>."""
    worlds = len(done)
    reading = {"reward": torch.stack([own.reshape(worlds).float() for own in rewards], 1)}
    reading["done"] = done.reshape(worlds).bool()
    for seat, info in enumerate(infos):
        reading |= {f"{name}/{seat}": values for name, values in _info_values(info, "info", worlds)}
    return reading


def _info_values(info: Any, name: str, worlds: int) -> Iterator[tuple[str, Tensor]]:
    if isinstance(info, Mapping):
        for key, value in info.items():
            yield from _info_values(value, info_name(name, key), worlds)
    elif isinstance(info, Tensor) and info.shape[:1] == (worlds,) and 0 < info[0].numel() <= LARGEST_INFO:
        yield name, info.reshape(worlds, -1).float()


def body_coordinates(env: Any) -> dict[str, np.ndarray]:
    """The names and shapes of the bodies, and the speakers."""
    found = {"xy": np.array(["x", "y"]), "movable": np.array([bool(agent.movable) for agent in env.agents])}
    found |= _shapes("agent", env.agents) | {"agent_solid": np.array([bool(agent.collide) for agent in env.agents])}
    if landmarks := landmarks_of(env):
        names = [str(landmark.name).replace(" ", "_") for landmark in landmarks]
        distinct = [name if names.count(name) == 1 else f"{name}_{index}" for index, name in enumerate(names)]
        found |= {"landmark": np.array(distinct)} | _shapes("landmark", landmarks)
    if speakers := [agent.name for agent in env.agents if symbols_of(env, agent)]:
        found |= {"speaker": np.array(speakers), "symbol": np.arange(env.world.dim_c)}
    return found


def _shapes(kind: str, bodies: Sequence[Any]) -> dict[str, np.ndarray]:
    def measure(name: str) -> np.ndarray:
        return np.array([float(getattr(body.shape, name, np.nan)) for body in bodies])

    shapes = {f"{kind}_radius": measure("radius")}
    if np.isnan(measure("radius")).any():
        # A line's own width is that of its pen, in pixels.
        is_line = [type(body.shape).__name__ == "Line" for body in bodies]
        shapes |= {f"{kind}_length": measure("length"), f"{kind}_width": np.where(is_line, 0, measure("width"))}
    return shapes


def continuous_controls(env: Any, agent: Any) -> tuple[ActionSpace, tuple[str, ...]]:
    """An agent's action space and the names of its controls: the entries of VMAS's u, and then a message."""
    ranges, symbols = agent.action.u_range_tensor.tolist(), symbols_of(env, agent)
    low, high = (*(-limit for limit in ranges), *[0.0] * symbols), (*ranges, *[1.0] * symbols)
    names = (*(f"u_{axis}" for axis in range(len(ranges))), *(f"say_{symbol}" for symbol in range(symbols)))
    return ActionSpace(len(names), discrete=False, low=low, high=high), names


def discrete_controls(env: Any, agent: Any) -> tuple[ActionSpace, tuple[str, ...]]:
    """The same for one choice among all combinations, named by u as a share of its range, as in u(0,-1)."""
    combinations = itertools.product(*map(_levels, agent.discrete_action_nvec))
    names = [f"u({','.join(levels)})" for levels in combinations]
    if symbols := symbols_of(env, agent):
        names = [f"{move}_and_say_{symbol}" for move in names for symbol in range(symbols)]
    return ActionSpace(len(names), discrete=True), tuple(names)


def _levels(count: int) -> list[str]:
    """Evenly spaced from -1 to +1, except that 0 comes first where it is among them."""
    levels = sorted(np.linspace(-1, 1, count).round(3), key=lambda level: level != 0)
    return [f"{level:+g}" if level else "0" for level in levels]
