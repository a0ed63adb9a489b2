"""A VMAS scenario behind the batched interface."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from marl_stats.errors import MarlStatsError
from marl_stats.store.schema import VARIABLES, Layout, info_variable
from marl_stats.worlds.draws import Draws
from marl_stats.worlds.external.vmas import readings
from marl_stats.worlds.external.vmas.batch import VmasBatch
from marl_stats.worlds.external.vmas.maker import Maker
from marl_stats.worlds.external.vmas.simulation import Start
from marl_stats.worlds.external.vmas.survey import survey
from marl_stats.worlds.interface import ImageSink, PolicyShape, Seat, World, seat_coordinates

_EACH_STEP = ("position", "velocity", "rotation", "observation", "action", "reward", "valid")
_EACH_EPISODE = ("length", "terminated", "truncated", "final_position", "final_velocity", "final_observation")


class VmasWorld(World):
    """A VMAS scenario as a `World`. Its seats, its layout and how it is batched come from a survey."""

    holds_the_gil = True

    def __init__(self, maker: Maker) -> None:
        found = survey(replace(maker, continuous=True))
        env = found.env
        self.maker, self.method, self.fingerprint = maker, found.method, found.fingerprint
        self.one_by_one = found.method.start is Start.ALONE
        self.block_factor = 1 if self.one_by_one else 4
        self._infos, self._bodies = found.infos, readings.body_coordinates(env)
        controls_of = readings.continuous_controls if maker.continuous else readings.discrete_controls
        sides = _sides(env.agents, found.paid_alike, maker.is_packaged)
        self.seats = []
        for agent, side, width in zip(env.agents, sides, found.observation_widths, strict=True):
            space, controls = controls_of(env, agent)
            features = tuple(f"feature_{index}" for index in range(width))
            self.seats.append(Seat(str(agent.name), side, (width,), features, controls, space))

    def played_by(self, shapes: Sequence[Sequence[PolicyShape]]) -> World:
        for seat, players in zip(self.seats, shapes, strict=True):
            space = seat.action_space
            for shape in players:
                if (shape.discrete, shape.outputs) != (space.discrete, space.size):
                    kinds = ["discrete" if one.discrete else "continuous" for one in (space, shape)]
                    hint = ""
                    if shape.discrete != space.discrete:
                        hint = (
                            f" All seats take one kind, set by `env_args={{'continuous_actions': {space.discrete}}}`."
                        )
                    raise MarlStatsError(
                        f"{shape.owner} does not fit {self.maker.name}: {seat.name} takes a {kinds[0]} action of "
                        f"width {space.size}, but its policy gives a {kinds[1]} one of width {shape.outputs}. "
                        f"Check `env` and `env_args`.{hint}"
                    )
        return self

    def layout(self, steps: int) -> Layout:
        coordinates = seat_coordinates(self.seats, steps) | self._bodies
        names = [*_EACH_STEP, *_EACH_EPISODE]
        if "landmark" in coordinates:
            # A scenario can move any landmark at any time, even if it did not in the survey.
            names += ["landmark_position", "landmark_path", "landmark_visible"]
        if "landmark_length" in coordinates:
            names.append("landmark_rotation")
        if "speaker" in coordinates:
            names += ["communication", "message", "final_communication"]
        variables = [VARIABLES[name] for name in names]
        for name, size in self._infos.items():
            variables.append(info_variable(name, size))
            if size > 1:
                coordinates[variables[-1].dims[-1]] = np.arange(size)
        return Layout(tuple(variables), coordinates)

    def begin(self, draws: Draws, steps: int, images: ImageSink | None = None) -> VmasBatch:
        return VmasBatch(self.maker, self.method, self.seats, self.layout(steps), draws)


def _sides(agents: Sequence[Any], paid_alike: bool, is_packaged: bool) -> list[str]:
    if any(agent.adversary for agent in agents):
        return ["adversary" if agent.adversary else "good" for agent in agents]
    if paid_alike or len(agents) == 1:
        return ["team"] * len(agents)
    if not is_packaged:
        # Agents that may be opposed must not be averaged.
        return [str(agent.name) for agent in agents]
    # In VMAS's own scenarios, opponents differ in more than their numbers, as agent_blue_0 and agent_red_0 do.
    groups = [re.sub(r"[_ ]?[0-9]+$", "", agent.name) for agent in agents]
    return groups if len(set(groups)) > 1 else ["team"] * len(agents)
