"""How a scenario declares what `env_args` can set, and how those values are checked and recorded."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from marl_stats import defaults
from marl_stats.errors import MarlStatsError, unknown
from marl_stats.worlds.particle.controls import DEFAULT_ACCELERATION
from marl_stats.worlds.particle.rules import Rules

_NEVER_DRAWN = "Nothing is drawn while playing; `marl-stats replay` draws a stored episode."
# The arguments of mpe2's environments that are no settings here, with the way to the same end.
_NOT_SETTINGS = {
    "max_cycles": "Use `steps`.",
    "continuous_actions": "The policies decide the kind of action.",
    "benchmark_data": "Benchmark data are always stored.",
    "render_mode": _NEVER_DRAWN,
    "dynamic_rescaling": _NEVER_DRAWN,
}


def setting(
    default: float | str, *, low: float = 0, high: float = defaults.MOST_AGENTS, choices: tuple[str, ...] = ()
) -> Any:
    """A field that `env_args` can set: a number from `low` to `high`, a switch, or one of `choices`.

    The type of the default is the type of the setting.
    """
    return _field(default, type(default), low=low, high=high, choices=choices, is_edit=False)


def edit(default: Any, kind: type, *, low: float = 0, high: float = defaults.MOST_AGENTS, **more: Any) -> Any:
    """A setting that is recorded only where it is changed, so that stores from before it existed stay the same."""
    return _field(default, kind, low=low, high=high, is_edit=True, **more)


def _field(default: Any, kind: type, **metadata: Any) -> Any:
    return dataclasses.field(default=default, kw_only=True, metadata={"type": kind, **metadata})


def fields_of(kind: Any) -> tuple[dataclasses.Field, ...]:
    """A scenario's settings, with their limits as metadata."""
    return dataclasses.fields(kind)


def counts_of(kind: Any) -> list[dataclasses.Field]:
    """The settings that count bodies, which a checkpoint's sizes may tell."""
    return [one for one in fields_of(kind) if one.metadata["type"] is int and not one.metadata["is_edit"]]


def settings_of(scenario: Any, rules: Rules | None = None) -> dict[str, Any]:
    """A scenario's settings, less the edits that were not made and those that the rule set does not use."""
    settings = {}
    for field in fields_of(scenario):
        value, usual = getattr(scenario, field.name), [field.default]
        if field.name.endswith("_accel") and field.default is None and rules and rules.acceleration_power == 1:
            usual.append(DEFAULT_ACCELERATION)
        if not (field.metadata["is_edit"] and value in usual):
            settings[field.name] = value
    if rules and not rules.blends_team_reward:
        settings.pop("local_ratio", None)
    return settings


def describe(settings: Mapping[str, Any]) -> str:
    """Settings as "key=value, key=value", for messages."""
    return ", ".join(f"{key}={value}" for key, value in settings.items())


def checked_settings(kind: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """The user's `env_args` under the scenario's own names. Raises for an unknown key or a bad value."""
    fields = {field.name.lower(): field for field in fields_of(kind)}
    settings = {}
    for key, value in given.items():
        plain = key.lower().replace("-", "_")
        if plain in fields:
            settings[fields[plain].name] = checked_value(fields[plain], value)
        elif plain in _NOT_SETTINGS:
            raise MarlStatsError(f"mpe2's {plain} is no setting of {kind.name}. {_NOT_SETTINGS[plain]}")
        else:
            raise unknown(f"{kind.name} setting", key, [field.name for field in fields.values()])
    # A limit hides the number of landmarks from the checkpoint's sizes. mpe2 has N of them.
    if settings.get("num_landmark_neighbors") and "N" in settings and "num_landmarks" in fields:
        settings.setdefault("num_landmarks", settings["N"])
    return settings


def checked_value(field: dataclasses.Field, value: Any) -> Any:
    """The value in the setting's own type. Raises if the setting does not take it."""
    kind, low, high = (field.metadata[key] for key in ("type", "low", "high"))
    if value is None and field.default is None:
        return None
    if kind is bool:
        fits, wanted = isinstance(value, bool), "true or false"
    elif kind is str:
        fits, wanted = value in field.metadata["choices"], " or ".join(field.metadata["choices"]) or "its `choices`"
    else:
        fits = type(value) in (int, kind) and low <= value <= high
        wanted = f"a {'whole number' if kind is int else 'number'} from {low} to {high}"
    if not fits:
        raise MarlStatsError(f"`env_args` {field.name} takes {wanted}, not {value!r}.")
    return kind(value)
