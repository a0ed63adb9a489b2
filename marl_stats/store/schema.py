"""Every name in a store, declared once. Allocation, attributes and the format's page follow from this."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

# One width in every store, because joining stores of different widths and saving cuts labels short.
LABEL_WIDTH = 128
LABEL = f"<U{LABEL_WIDTH}"
INDEX = "int32"

PICTURE = "image_picture"  # What a world looks like to a person.

# Where each named control pushes, for the simulator and for those who read its actions.
DIRECTIONS = {
    "stay": (0, 0),
    "move_+x": (1, 0),
    "move_-x": (-1, 0),
    "move_+y": (0, 1),
    "move_-y": (0, -1),
    "force_x": (1, 0),
    "force_y": (0, 1),
}

_FILL_VALUES: dict[str, float | str] = {"f": math.nan, "i": -1, "u": 0, "b": False, "U": ""}


@dataclass(frozen=True)
class Variable:
    """The declaration of one array in a store."""

    name: str
    dims: tuple[str, ...]
    description: str
    dtype: str = "float32"

    @property
    def is_image(self) -> bool:
        return self.dtype == "uint8"

    @property
    def fill_value(self) -> float | str:
        """What stands where there is nothing to record."""
        return _FILL_VALUES[np.dtype(self.dtype).kind]


def _by_name(*variables: Variable) -> dict[str, Variable]:
    return {variable.name: variable for variable in variables}


EPISODE = ("lineup", "episode")
STEP = (*EPISODE, "step")

VARIABLES = _by_name(
    Variable("position", (*STEP, "agent", "xy"), "Position in which the action was chosen"),
    Variable("velocity", (*STEP, "agent", "xy"), "Velocity at which the action was chosen"),
    Variable(
        "communication",
        (*STEP, "speaker", "symbol"),
        "What was on the channel when the action was chosen: sent one step earlier, zeros at first",
    ),
    Variable(
        "message",
        (*STEP, "speaker"),
        "Index of the symbol sent in this step (the largest entry of a continuous message); -1 for none",
        INDEX,
    ),
    Variable("observation", (*STEP, "agent", "feature"), "What the policy saw; see feature_name"),
    Variable("action", (*STEP, "agent", "control"), "What the policy did; see control_name"),
    Variable("reward", (*STEP, "agent"), "What this step paid"),
    Variable("valid", STEP, "1 where the step was played, 0 after the episode's end"),
    Variable("length", EPISODE, "Steps played"),
    Variable("final_position", (*EPISODE, "agent", "xy"), "Position after the last step"),
    Variable("final_velocity", (*EPISODE, "agent", "xy"), "Velocity after the last step"),
    Variable("final_communication", (*EPISODE, "speaker", "symbol"), "The channel after the last step"),
    Variable("final_observation", (*EPISODE, "agent", "feature"), "Observation after the last step"),
    Variable("landmark_position", (*EPISODE, "landmark", "xy"), "Where each landmark stands"),
    Variable("obstacle_position", (*EPISODE, "obstacle", "xy"), "Where each obstacle that is no landmark stands"),
    Variable("goal", (*EPISODE, "agent"), "The landmark that this agent is scored on reaching; -1 for none", INDEX),
    Variable("goal_position", (*EPISODE, "agent", "xy"), "Where this agent's goal stands; NaN for none"),
    Variable(
        "assigned_goal",
        (*EPISODE, "agent"),
        "The landmark that the simulator attaches to this agent (what a speaker has to convey); -1 for none",
        INDEX,
    ),
    Variable("key", EPISODE, "The key that Alice and Bob share, in simple_crypto", INDEX),
    # External environments.
    Variable("terminated", (*EPISODE, "agent"), "1 where the environment ended this agent's episode for good"),
    Variable("truncated", (*EPISODE, "agent"), "1 where a limit on time was reached, even if it also terminated then"),
    Variable("reset_seed", EPISODE, "The seed that an outside environment was reset with", INDEX),
    Variable("landmark_path", (*STEP, "landmark", "xy"), "Where each landmark stood, in worlds that move them"),
    Variable("rotation", (*STEP, "agent"), "In VMAS: the agent's angle when the action was chosen, in radians"),
    Variable("landmark_rotation", (*STEP, "landmark"), "In VMAS, where some are not round: each landmark's angle"),
    Variable(
        "landmark_visible", (*STEP, "landmark"), "In VMAS: 0 where it is hidden, as eaten food or a wall's gap is"
    ),
    # What a policy says beside its action.
    Variable("value", (*STEP, "agent"), "The return that an actor-critic expected, in its trainer's own scale"),
    Variable("action_std", (*STEP, "agent", "control"), "The standard deviation of a Gaussian policy's action"),
    # The listening tests.
    Variable("muted_reward", (*STEP, "agent"), "With --listening: the reward on the same start when nothing is heard"),
    Variable(
        "scrambled_reward",
        (*STEP, "agent"),
        "With --listening: the reward on the same start when the messages of another episode are heard",
    ),
    Variable(
        "causal_influence",
        (*STEP, "speaker", "agent"),
        "With --listening: bits between a symbol forced on this speaker's channel and this agent's action; "
        "NaN where it does not hear that speaker or its actions are continuous",
    ),
)

# The result of each step.
BENCHMARK_DATA = _by_name(
    Variable(
        "collisions",
        (*STEP, "agent"),
        "After the step: other agents touched (simple_spread), or prey that a predator touches "
        "(simple_tag and simple_world_comm, where it is 0 for prey)",
    ),
    Variable("min_dists", STEP, "After the step: distance from each landmark to its nearest agent, summed"),
    Variable("occupied_landmarks", STEP, "After the step: landmarks with an agent nearer than 0.1"),
    Variable(
        "benchmark_reward",
        (*STEP, "agent"),
        "After the step: -min_dists - collisions, which is the same under every rule set",
    ),
    Variable(
        "squared_goal_distance",
        (*STEP, "agent"),
        "After the step: squared distance to the agent's goal; NaN where it has none",
    ),
    Variable(
        "squared_landmark_distance",
        (*STEP, "agent", "landmark"),
        "After the step: squared distance from a good agent to each landmark; NaN for adversaries",
    ),
    Variable("utterance", (*STEP, "speaker", "symbol"), "After the step: each agent's output, in simple_crypto"),
    Variable("plaintext", (*STEP, "symbol"), "The output that would be right, one-hot, in simple_crypto"),
)

VARIABLES |= BENCHMARK_DATA
LISTENING_TESTS = ("muted_reward", "scrambled_reward", "causal_influence")

COORDINATES = _by_name(
    Variable("lineup", ("lineup",), "Who plays: one run's name, or the runs in seat order", LABEL),
    Variable("episode", ("episode",), "Index of the start, which every lineup shares", "int64"),
    Variable("step", ("step",), "Steps since the start", "int64"),
    Variable("agent", ("agent",), "The seat, by its name in mpe2", LABEL),
    Variable("speaker", ("speaker",), "The agents that can speak", LABEL),
    Variable("landmark", ("landmark",), "Landmarks, in the simulator's order", LABEL),
    Variable("xy", ("xy",), "Axis of the plane", LABEL),
    Variable("symbol", ("symbol",), "Index of a symbol", "int64"),
    Variable("feature", ("feature",), "Index into an observation", "int64"),
    Variable("control", ("control",), "Index into an action", "int64"),
    Variable("mixed", ("lineup",), "Whether the lineup seats agents of different training runs", "bool"),
    Variable("source_run", ("lineup", "agent"), "The run that this seat's policy comes from", LABEL),
    Variable("source_model", ("lineup", "agent"), "The model that this run belongs to", LABEL),
    Variable(
        "source_checkpoint",
        ("lineup", "agent"),
        "Stage of training: 'final', or the episode of an incremental checkpoint",
        LABEL,
    ),
    Variable("source_hash", ("lineup", "agent"), "SHA-256 of the checkpoint file", LABEL),
    Variable(
        "source_weights",
        ("lineup", "agent"),
        "SHA-256 of all the checkpoint's actor weights, which is the same for copies of a run",
        LABEL,
    ),
    Variable("side", ("agent",), "'team' where all cooperate; else 'adversary' or 'good'", LABEL),
    Variable("feature_name", ("agent", "feature"), "Meaning of a feature; empty past an agent's last", LABEL),
    Variable(
        "control_name",
        ("agent", "control"),
        "Meaning of a control, with the true direction of each move; empty past an agent's last",
        LABEL,
    ),
    Variable("movable", ("agent",), "Whether the agent can move", "bool"),
    Variable("agent_radius", ("agent",), "Two bodies touch when nearer than the sum of their radii", "float64"),
    Variable("obstacle", ("obstacle",), "Obstacles that the world keeps apart from its landmarks", LABEL),
    Variable("obstacle_radius", ("obstacle",), "Radius of the obstacle", "float64"),
    Variable("landmark_radius", ("landmark",), "Radius of the landmark", "float64"),
    Variable("agent_length", ("agent",), "In VMAS: the length of a box or a line, whose radius is NaN", "float64"),
    Variable("agent_width", ("agent",), "In VMAS: the width of a box; 0 for a line", "float64"),
    Variable("landmark_length", ("landmark",), "As agent_length", "float64"),
    Variable("landmark_width", ("landmark",), "As agent_width", "float64"),
)


def info_variable(name: str, size: int) -> Variable:
    """The variable for an entry of an external environment's info, which has `size` numbers."""
    dims = (*STEP, "agent", f"{name}_index") if size > 1 else (*STEP, "agent")
    return Variable(name, dims, "After the step: this entry of the environment's info; NaN where it gave none")


def image_name(agent: str) -> str:
    """The name of the variable that holds an agent's images."""
    return "image_" + re.sub(r"[^A-Za-z0-9_]", "_", agent)


def image_variable(agent: str, axes: int, scale: float) -> Variable:
    """The variable for an agent's images, which are multiplied by `scale` and stored as bytes."""
    name, scaled = image_name(agent), "" if scale == 1 else f", times {scale:g}"
    dims = (*STEP, *(f"{name}_axis{axis}" for axis in range(axes)))
    if name == PICTURE:
        return Variable(name, dims, "The world when the action was chosen, in RGB; 0 after the episode's end", "uint8")
    return Variable(name, dims, f"The image that {agent} saw{scaled}; 0 where it did not act", "uint8")


def coordinate_named(name: str) -> Variable:
    """A coordinate's declaration. Undeclared ones, the dimensions of infos and images, are plain indices."""
    return COORDINATES.get(name) or Variable(name, (name,), "Index", "int64")


@dataclass(frozen=True)
class Layout:
    """The variables of one dataset, and the coordinates that give their dimensions a size."""

    variables: tuple[Variable, ...]
    coordinates: Mapping[str, np.ndarray | range]

    def shape(self, dims: tuple[str, ...]) -> tuple[int, ...]:
        return tuple(len(self.coordinates[dim]) for dim in dims)

    @property
    def sizes(self) -> dict[str, int]:
        return {
            name: len(labels) for name, labels in self.coordinates.items() if coordinate_named(name).dims == (name,)
        }

    def episode_bytes(self, *, images: bool = True) -> int:
        """The size of one episode of one lineup, before compression."""
        return sum(
            math.prod(self.shape(variable.dims[len(EPISODE) :])) * np.dtype(variable.dtype).itemsize
            for variable in self.variables
            if images or not variable.is_image
        )
