"""What the user asks of `collect`: the options that decide the data, each declared here and nowhere else."""

import glob
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

from marl_stats import defaults
from marl_stats.checkpoints.labels import stage_named
from marl_stats.errors import MarlStatsError
from marl_stats.naming import FINAL, RANDOM, natural_key, run_name
from marl_stats.options import (
    ANYTHING,
    NAME,
    PATH,
    SETTINGS,
    SWITCH,
    Option,
    Values,
    as_list,
    literal,
    one_of,
    pairs,
    refusal,
    several,
    whole,
)
from marl_stats.policies.player import Player
from marl_stats.worlds.external.vmas.maker import is_scenario

DEFAULT_MODELS = Path("models")
ALL_STAGES = "all"
# Stages by number, then ALL_STAGES and FINAL where those are asked for.
Stages = tuple[int | str, ...]


def _option(*declaration: Any, default: Any = None, **more: Any) -> Any:
    """`default` is for a request that plays nothing. `collect` gives every field."""
    option = Option(*declaration, **more)
    if option.values.repeatable:
        return field(default_factory=dict if option.values.keyed else tuple, metadata={"option": option})
    return field(default=default, metadata={"option": option})


def _stages(name: str, value: Any) -> Stages:
    texts = [text.strip() for stage in as_list(value) for text in str(stage).split(",")]
    words = [word for word in (ALL_STAGES, FINAL) if word in map(str.lower, texts)]
    numbers = {text: stage_named(text) for text in texts if text.lower() not in words}
    if wrong := [text for text, number in numbers.items() if number is None]:
        raise refusal(name, "an episode number or 'all', a stage such as ep3500 or 3000k, or 'final'", wrong[0])
    return (*sorted({number for number in numbers.values() if number is not None}), *words)


def _guest(name: str, value: Any) -> str | Player:
    if callable(value) or isinstance(value, Player):
        return value if isinstance(value, Player) else Player(value)
    return RANDOM if str(value).lower() == RANDOM else str(PATH.check(name, value))


def _interventions(name: str, value: Any) -> tuple[tuple[Any, tuple], ...]:
    """Each as what stands before the equals sign, or a class, with its levels."""
    found: list[tuple[Any, Any]] = []
    for item in as_list(value):
        if isinstance(item, Mapping):
            found += item.items()
        elif isinstance(item, str) and "=" in item:
            kind, _, levels = item.partition("=")
            found.append((kind.strip(), levels))
        else:
            raise refusal(name, "KIND[:AGENT]=LEVEL,..., such as drop-messages=0.5,1", item)
    return tuple((kind, _levels(name, kind, levels)) for kind, levels in found)


def _levels(name: str, kind: Any, given: Any) -> tuple:
    levels = [literal(text) for text in given.split(",")] if isinstance(given, str) else as_list(given)
    if not levels or "" in levels:
        raise refusal(name, f"one or more levels for {kind}, with commas between them", given)
    return tuple(level.item() if hasattr(level, "item") else level for level in levels)


def _place(name: str, value: Any) -> tuple[float, float]:
    try:
        x, y = map(float, value.strip("()[] ").split(",") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        x = y = math.nan
    if not (math.isfinite(x) and math.isfinite(y)):
        raise refusal(name, "a place as X,Y", value)
    return x + 0.0, y + 0.0


def _environment(name: str, value: Any) -> Any:
    return value if callable(value) or is_scenario(value) else NAME.check(name, value)


@dataclass(frozen=True)
class Request:
    """The checked arguments of `collect` that decide the data."""

    scenario: str | None = _option(NAME, "The scenario to play, where there are several.", "NAME")
    model: tuple[str, ...] = _option(
        several(NAME), "A model to play, where there are several. With `checkpoint`, a new name pools all runs.", "NAME"
    )
    run: tuple = _option(several(ANYTHING), "Play only lineups that hold this run.", "N", "every run")
    models: Path | None = _option(
        PATH, "A folder with <scenario>/<model>/run<N>/.", "DIR", "./models, else the examples"
    )
    checkpoint: tuple[Path, ...] = _option(
        several(PATH), "A run, or a quoted pattern of runs, in place of `models`.", "PATH"
    )
    exclude_run: tuple = _option(several(ANYTHING), "Leave this run out.", "N")
    incremental: Stages = _option(
        Values(_stages, repeatable=True),
        "Play training stage E, such as 500 or 3000k; 'all' of them; or the 'final' one.",
        "E|all|final",
    )
    mixed: bool = _option(
        SWITCH, "Also seat agents of different runs together.", flags=("--mixed/--no-mixed", "--mixed_policies")
    )
    mix_by: str = _option(one_of("seat", "side"), "Mix single seats, or keep each side together.")
    max_lineups: int = _option(whole(1, defaults.MOST_LINEUPS), "Past this many, play a balanced sample.")
    seats: Mapping[str, str | Player] = _option(
        pairs(Values(_guest)),
        "Give an agent's or a side's seat to the runs at a path or a pattern, or to 'random'.",
        "AGENT=PATH",
        flags=("--seat",),
        in_python="A seat also takes a torch module, any callable, or a `Player`.",
    )
    episodes: int = _option(
        whole(1, defaults.MOST_EPISODES), "Episodes for each lineup.", flags=("--episodes", "--n_episodes")
    )
    steps: int | None = _option(
        whole(1, defaults.MOST_STEPS),
        "The most steps in an episode.",
        usual="25, or the environment's own limit",
        flags=("--steps", "--episode_length"),
    )
    seed: int = _option(whole(0), "Decides the starts, and every other random draw.")
    rules: str | None = _option(
        NAME, "The rule set: openai, iqbal, mappo, pettingzoo-1.22, pettingzoo-1.23 or mpe2.", "NAME", "inferred"
    )
    env_args: Mapping[str, Any] = _option(
        SETTINGS, "A setting of the world, such as N=4.", "KEY=VALUE", flags=("--env-arg",)
    )
    env: str | Callable[..., Any] | None = _option(
        Values(_environment),
        "A Gymnasium id (MODULE:ID imports it first), vmas:SCENARIO, or a function that makes the environment.",
        "ID|MODULE:FACTORY",
    )
    sides: Mapping[str, str] = _option(
        pairs(NAME),
        "Put an agent of an external environment on a side. A * in its name stands for any text.",
        "AGENT=SIDE",
        "inferred",
        flags=("--side",),
    )
    engine: str = _option(
        one_of("builtin", "pettingzoo"), "Play in our simulator, or in the real mpe2.", default="builtin"
    )
    frame_skip: int | None = _option(whole(1), "Repeat each action, in Gymnasium.", usual="1; in Atari 4")
    actions: str | None = _option(
        one_of("greedy", "sample", "soft", "gumbel"), "How logits become actions.", usual="the format's usual"
    )
    policy_args: Mapping[str, Any] = _option(
        SETTINGS, "What the file does not say, such as its activation or head.", "KEY=VALUE", flags=("--policy-arg",)
    )
    listening: bool = _option(SWITCH, "Also test whether agents listen: mute, scramble and force messages.")
    intervene: tuple[tuple[Any, tuple], ...] = _option(
        Values(_interventions, repeatable=True),
        "Also play the same starts under each level of an intervention, such as drop-messages=0.5,1.",
        "KIND[:AGENT]=LEVEL,...",
        in_python="It also takes a mapping from each kind, or an `Intervention` class, to its levels.",
    )
    start: Mapping[str, tuple[float, float]] = _option(
        pairs(Values(_place)), "Have an agent or a landmark start at this place in every episode.", "BODY=X,Y"
    )
    record: tuple[str, ...] = _option(several(NAME), "Store only these, as in reward,benchmark.", "NAMES", "all")
    save_images: bool = _option(SWITCH, "Also store the images that agents see.")
    device: str = _option(NAME, "Where the built-in simulator and the policies run: cpu, cuda or cuda:N.")

    @staticmethod
    def of(arguments: Mapping[str, Any]) -> "Request":
        """The request among all the checked arguments of `collect`."""
        return Request(**{name: arguments[name] for name in REQUEST_OPTIONS})

    def refuse_contradictions(self) -> None:
        if self.checkpoint and self.models:
            raise MarlStatsError("`checkpoint` takes the place of `models`. Give only one of them.")
        if self.checkpoint and len(set(self.model)) > 1:
            raise MarlStatsError(
                "With `checkpoint`, `model` gives all the runs one name. Drop it to have their folders name them, or "
                "choose several models from a folder with `models`."
            )
        if self.env and (self.rules or self.engine != "builtin"):
            raise MarlStatsError("An environment from `env` has its own rules and engine. Drop `rules` and `engine`.")
        if both := set(self.runs) & set(self.excluded_runs):
            raise MarlStatsError(f"{min(both)} is given to both `run` and `exclude_run`. Drop one of them.")

    @property
    def runs(self) -> list[str]:
        return list(dict.fromkeys(map(run_name, self.run)))

    @property
    def excluded_runs(self) -> list[str]:
        return list(dict.fromkeys(map(run_name, self.exclude_run)))

    @cached_property
    def checkpoints(self) -> list[Path]:
        return [match for path in self.checkpoint for match in matches_of(path)]


REQUEST_OPTIONS = {one.name: one.metadata["option"] for one in fields(Request)}


def matches_of(path: Path) -> list[Path]:
    """The paths that a pattern stands for. One without any is kept, to be reported as missing."""
    found = [] if path.exists() else sorted(glob.glob(str(path)), key=natural_key)  # noqa: PTH207 - it may be absolute
    # TensorFlow names a checkpoint by the beginning that its files share.
    if not (found or path.exists()) and (index := Path(f"{path}.index")).exists():
        return [index]
    return [Path(name) for name in found] or [path]
