"""Find the mistakes in what a user's scenario declares, before any of it is played."""

import dataclasses
import difflib
import inspect
import re
import traceback
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from marl_stats.errors import MarlStatsError
from marl_stats.naming import listed, plain_scenario
from marl_stats.store.schema import BENCHMARK_DATA
from marl_stats.worlds.particle.features import Features
from marl_stats.worlds.particle.rules import RULES
from marl_stats.worlds.particle.scenario import SCENARIOS, Scenario
from marl_stats.worlds.particle.settings import checked_value, fields_of
from marl_stats.worlds.particle.state import Agent, Landmark, Obstacle

_PACKAGE = Path(__file__).parents[2]
_INTERFACE = [name for name in vars(Scenario) if not name.startswith("_")]
# How alike a name must be to one of the interface's to be taken for a misspelling of it.
_MISSPELT = 0.88


def is_built_in(kind: type[Scenario]) -> bool:
    """Whether this is one of our own scenarios, and no subclass of one."""
    return kind.__module__.startswith("marl_stats.")


def mistake(kind: type[Scenario], words: str) -> MarlStatsError:
    """The error for a mistake in a scenario. The words complete a sentence about it."""
    return MarlStatsError(f"The scenario {kind.__module__}:{kind.__name__} {words}")


@contextmanager
def blaming(kind: type[Scenario], place: str) -> Iterator[None]:
    """Turn whatever a scenario's code raises into one line, which names the last line of that code."""
    try:
        yield
    except MarlStatsError:
        raise
    except Exception as error:
        frames = [(Path(frame.filename), frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
        theirs = [(file, line) for file, line in frames if file.is_file() and not file.is_relative_to(_PACKAGE)]
        where = f" ({theirs[-1][0].name}, line {theirs[-1][1]})" if theirs else ""
        cause = " ".join(str(error).split())
        raise mistake(kind, f"raised {type(error).__name__} in {place}{where}: {cause}") from error


def require_sound_class(kind: type[Scenario]) -> None:
    """Refuse a user's class with a mistake in its name, its settings, or its world at the usual settings."""
    if is_built_in(kind):
        return
    for fault in (*_name_faults(kind), *_class_faults(kind)):
        raise mistake(kind, fault)
    with blaming(kind, "its declarations"):
        require_sound_world(kind())


def require_sound_world(scenario: Scenario) -> None:
    """Refuse a user's scenario with a mistake in its bodies, its features or what it says that it stores."""
    with blaming(type(scenario), "its declarations"):
        for faults in (_body_faults, _inherited_faults, _feature_faults, _variable_faults):
            for fault in faults(scenario):
                raise mistake(type(scenario), fault)


def _name_faults(kind: type[Scenario]) -> Iterator[str]:
    name = vars(kind).get("name")
    if not isinstance(name, str) or not re.fullmatch(r"[\w.-]+", name):
        yield "needs a name of its own, of letters, digits and _, since results are labelled and pooled by name."
    elif is_built_in(SCENARIOS.get(plain_scenario(name), kind)):
        yield f"takes the name of another scenario, {plain_scenario(name)}. Give it its own."


def _class_faults(kind: type[Scenario]) -> Iterator[str]:
    own_classes = [one for one in kind.__mro__ if one.__module__ not in ("abc", "builtins") and not is_built_in(one)]
    is_undecorated = any(isinstance(value, dataclasses.Field) for one in own_classes for value in vars(one).values())
    if is_undecorated or not dataclasses.is_dataclass(kind) or not kind.__dataclass_params__.frozen:
        yield "needs the decorator @dataclass(frozen=True)."
        return
    if missing := sorted(kind.__abstractmethods__):
        yield f"does not define {listed(missing)}."
    for field in fields_of(kind):
        owner = next((one for one in kind.__mro__ if field.name in vars(one)), kind)
        is_declared = "__dataclass_fields__" in vars(owner) and field.name in inspect.get_annotations(owner)
        if "is_edit" not in field.metadata:
            yield f"has a field {field.name} without setting(). Declare it with that, or drop its type annotation."
        elif not is_declared:
            yield (
                f"sets {field.name} in a way that has no effect, since that is a setting of its base class. "
                f"Write {field.name}: {field.metadata['type'].__name__} = setting(...)."
            )
        else:
            try:
                checked_value(field, field.default)
            except MarlStatsError:
                yield f"gives {field.name} the default {field.default!r}, which is outside its own limits or choices."
    for name in (name for one in own_classes for name in vars(one) if name not in _INTERFACE):
        meant = difflib.get_close_matches(name, _INTERFACE, 1, _MISSPELT)
        if meant and not any(meant[0] in vars(one) for one in own_classes):
            yield f"defines {name}, which nothing calls. Did you mean {meant[0]}? If not, give it another name."
    if kind.rule_set not in (None, *RULES):
        yield f"has the rule_set {kind.rule_set!r}, which is none of {', '.join(RULES)}."


def _body_faults(scenario: Scenario) -> Iterator[str]:
    for group, wanted in (("agents", Agent), ("landmarks", Landmark), ("obstacles", Obstacle)):
        bodies: Any = getattr(scenario, group)
        if not isinstance(bodies, tuple | list) or not all(isinstance(body, wanted) for body in bodies):
            yield f"must give its {group} as an attribute or a property, with a tuple of {wanted.__name__}."
        if twice := _repeated(body.name for body in bodies):
            yield f"has several {group} called {twice}."
    if not scenario.agents:
        yield "has no agents."
    for agent in scenario.agents:
        if not (agent.movable or agent.speaks):
            yield f"has an agent that can neither move nor speak, {agent.name}. Make it an obstacle or a landmark."
        if agent.speaks and scenario.symbols < 1:
            yield f"lets {agent.name} speak, but has no symbols. Set that to their number."
        if agent.max_speed is not None and agent.max_speed <= 0:
            yield f"gives {agent.name} the max_speed {agent.max_speed}. Give None for no limit, or movable=False."


def _inherited_faults(scenario: Scenario) -> Iterator[str]:
    """The built-in scenarios take their radii from their settings when they score a contact."""
    kind = type(scenario)
    base: Any = next((one for one in kind.__mro__ if is_built_in(one) and "name" in vars(one)), None)
    if base and kind.score is base.score:
        usual = {body.name: body.radius for body in (*base.agents.fget(scenario), *base.landmarks.fget(scenario))}
        bodies: list[Agent | Landmark] = [*scenario.agents, *scenario.landmarks]
        for body in bodies:
            if usual.get(body.name, body.radius) != body.radius:
                yield f"changes the radius of {body.name}, but its score takes that from a setting. Change that."


def _feature_faults(scenario: Scenario) -> Iterator[str]:
    speakers = sum(agent.speaks for agent in scenario.agents)
    for seat, agent in enumerate(scenario.agents):
        parts = scenario.features(seat)
        if not isinstance(parts, tuple | list) or not all(isinstance(part, Features) for part in parts):
            yield f"must give a list of Features for {agent.name}."
        if any(isinstance(part.names, str) for part in parts):
            yield f"names a feature of {agent.name} with text. Give a tuple, with a name for each number."
        if not (names := [name for part in parts for name in part.names]):
            yield f"lets {agent.name} observe nothing. Give it a constant feature."
        if twice := _repeated(names):
            yield f"gives {agent.name} several features called {twice}."
        for part in parts:
            if part.speaker is not None and part.speaker not in range(speakers):
                yield f"lets {agent.name} hear speaker {part.speaker}. Count among those who speak, from 0."


def _variable_faults(scenario: Scenario) -> Iterator[str]:
    kind = type(scenario)
    if isinstance(scenario.benchmark_names, str):
        yield "must give its benchmark_names as a tuple."
    for name in scenario.benchmark_names:
        if name not in BENCHMARK_DATA:
            yield (
                f"has {name!r} in benchmark_names, which takes only {', '.join(BENCHMARK_DATA)}. "
                "Put a variable of your own in own_benchmarks."
            )
        if "landmark" in BENCHMARK_DATA[name].dims and not scenario.landmarks:
            yield f"has {name} in benchmark_names, but no landmarks."
        if "symbol" in BENCHMARK_DATA[name].dims and not any(agent.speaks for agent in scenario.agents):
            yield f"has {name} in benchmark_names, but no agent that speaks."
    if not isinstance(scenario.own_benchmarks, dict):
        yield "must give its own_benchmarks as a dict, from each name to what it means."
    for name in scenario.own_benchmarks:
        if not re.fullmatch(r"[A-Za-z0-9_]+", name) or name in (
            "reward",
            "obstacle_contacts",
            *scenario.benchmark_names,
        ):
            yield f"has {name!r} in own_benchmarks. Give it a name of its own, of letters, digits and _."
    defines_goals = kind.assign_goals is not Scenario.assign_goals or kind.scored_goals is not Scenario.scored_goals
    if defines_goals and not scenario.has_goals:
        yield "assigns goals, which are stored only with has_goals = True. Add that."
    if scenario.has_goals and not scenario.landmarks:
        yield "has goals, but no landmarks."


def _repeated(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)
