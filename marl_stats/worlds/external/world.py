"""An external environment behind the batched interface."""

import copy
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from marl_stats.errors import MarlStatsError, warn
from marl_stats.store.schema import PICTURE, STEP, VARIABLES, Layout, Variable, image_variable, info_variable
from marl_stats.worlds.draws import Draws
from marl_stats.worlds.external.channels import with_channels
from marl_stats.worlds.external.copies import Copies
from marl_stats.worlds.external.factory import Factory
from marl_stats.worlds.external.survey import FINGERPRINT_STEPS, Survey, survey
from marl_stats.worlds.interface import ImageSink, PolicyShape, Seat, Starts, World, seat_coordinates

# An observation with several axes and more numbers than this is an image, and has no features.
_LARGEST_BOARD = 512


class ExternalWorld(World):
    """An external environment as a `World`. Its seats and layout come from a survey with random actions."""

    holds_the_gil = True
    one_by_one = True
    pins: Starts | None = None

    def __init__(self, factory: Factory, steps: int | None, *, save_images: bool = False) -> None:
        self.factory, self.found = factory, _surveyed(factory, steps)
        found = self.found
        self.takes_vectors = found.takes_vectors
        if unseen := [name for seat, name in enumerate(found.names) if seat not in found.shapes]:
            raise MarlStatsError(
                f"In a trial of {factory.name}, {unseen[0]} never took part, so its observation is unknown."
            )
        self.seats = [_seat(found, seat, side) for seat, side in enumerate(_sides(factory, found, steps))]
        images = [seat for seat, own in enumerate(self.seats) if not own.feature_names]
        self.picture_shape = found.picture_shape if save_images else None
        if save_images and not (images or self.picture_shape):
            raise MarlStatsError(f"No agent of {factory.name} sees images. Drop `save_images`.")
        self.image_scales = {seat: _image_scale(found, seat) for seat in images if save_images}
        self.seats = with_channels(self)

    def played_by(self, shapes: Sequence[Sequence[PolicyShape]]) -> World:
        for seat, players in zip(self.seats, shapes, strict=True):
            space = seat.action_space
            for shape in players:
                fits = shape.discrete == space.discrete or (self.found.takes_vectors and space.discrete)
                if not fits or shape.outputs not in (space.size, space.choices):
                    kinds = ["discrete" if one.discrete else "continuous" for one in (space, shape)]
                    hint = ""
                    if not fits and self.found.bodies:
                        hint = f" mpe2 takes `env_args={{'continuous_actions': {not shape.discrete}}}`."
                    raise MarlStatsError(
                        f"{shape.owner} does not fit {self.factory.name}: {seat.name} takes a {kinds[0]} action of "
                        f"width {space.size}, but its policy gives a {kinds[1]} one of width {shape.outputs}. "
                        f"Check `env` and `env_args`.{hint}"
                    )
        return self

    def pinned(self, starts: Starts) -> World:
        world = copy.copy(self)
        world.pins = starts
        return world

    def is_changed_by(self, padding: str) -> bool:
        return padding in self.found.telling_paddings

    def layout(self, steps: int) -> Layout:
        found = self.found
        coordinates = seat_coordinates(self.seats, steps) | found.bodies
        names = ["action", "reward", "valid", "length", "terminated", "truncated", "reset_seed"]
        if "feature" in coordinates:
            names += ["observation", "final_observation"]
        if found.bodies:
            names += ["position", "velocity", "final_position", "final_velocity"]
        if "speaker" in coordinates:
            names += ["communication", "message", "final_communication"]
        names += [name for name in VARIABLES if name in found.body_variables]
        if "landmark_path" in names:
            names.append("final_landmark_path")
        variables = [VARIABLES[name] for name in names]
        sized: list[tuple[Variable, tuple[int, ...]]] = []
        for name, widths in found.infos.items():
            size = max(widths.values())
            sized.append((info_variable(name, size), (len(self.seats), size) if size > 1 else (len(self.seats),)))
        for seat, scale in self.image_scales.items():
            shape = self.seats[seat].observation_shape
            sized.append((image_variable(self.seats[seat].name, len(shape), scale), shape))
        if self.picture_shape:
            sized.append((image_variable(PICTURE.removeprefix("image_"), 3, 1), self.picture_shape))
        for variable, shape in sized:
            variables.append(variable)
            indices = {dim: np.arange(size) for dim, size in zip(variable.dims[len(STEP) :], shape, strict=True)}
            coordinates = indices | coordinates
        return Layout(tuple(variables), coordinates)

    def begin(self, draws: Draws, steps: int, images: ImageSink | None = None) -> Copies:
        copies = Copies(self.factory, self.seats, self.layout(steps), draws, self.image_scales, images)
        try:
            copies.start(self.pins)
        except BaseException:
            copies.close()
            raise
        return copies


def _surveyed(factory: Factory, steps: int | None) -> Survey:
    try:
        found = survey(factory, steps)
        again = survey(factory, min(steps or found.step_limit or FINGERPRINT_STEPS, FINGERPRINT_STEPS), episodes=1)
    except MarlStatsError:
        raise
    except Exception as error:
        raise MarlStatsError(
            f"{factory.name} raised {type(error).__name__} in a trial with random actions: {error}. "
            "Check `env` and `env_args`."
        ) from error
    if found.fingerprint != again.fingerprint:
        warn(
            f"{factory.name} plays differently on the same seed, so lineups do not share starts and `seed` cannot "
            f"repeat the data."
        )
        found.fingerprint = "unseeded"
    return found


def _sides(factory: Factory, found: Survey, steps: int | None) -> list[str]:
    """What the world says of itself, or else what its pay shows in episodes of its own usual length."""
    if any(found.adversaries):
        return ["adversary" if adversary else "good" for adversary in found.adversaries]
    if len(found.names) == 1:
        return ["team"]
    usual = found
    if not found.collaborative and (steps or "max_cycles" in factory.arguments):
        arguments = {key: value for key, value in factory.arguments.items() if key != "max_cycles"}
        # A factory may need its limit, and then it has no usual length.
        for maker in (replace(factory, arguments=arguments), factory):
            with suppress(Exception):
                usual = survey(maker, None)
                break
    is_team = found.collaborative or (usual.paid and usual.paid_alike)
    if is_team != (found.paid and found.paid_alike):
        found.revisions.add("sides")
    # Agents that may be opposed must not be averaged, so each is its own side unless they plainly cooperate.
    return ["team"] * len(found.names) if is_team else found.names


def _seat(found: Survey, seat: int, side: str) -> Seat:
    name, shape, space = found.names[seat], found.shapes[seat], found.action_spaces[seat]
    is_image = len(shape) > 1 and math.prod(shape) > _LARGEST_BOARD
    features = () if is_image else tuple(f"feature_{index}" for index in range(math.prod(shape)))
    controls = found.control_names.get(seat) or space.labels or [f"action_{index}" for index in range(space.size)]
    return Seat(name, side, shape if is_image else (len(features),), features, tuple(controls), space)


def _image_scale(found: Survey, seat: int) -> float:
    low, high = found.ranges[seat]
    if low < 0 or high > 255:
        cause = f"The images of {found.names[seat]} run from {low:g} to {high:g}, which bytes cannot hold."
        raise MarlStatsError(f"{cause} Drop `save_images`.")
    return 255.0 if high <= 1 else 1.0
