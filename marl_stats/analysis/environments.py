"""Tell apart users' environments that share a name and play differently, as after an edit."""

import json
from collections.abc import Sequence

import xarray as xr

from marl_stats.errors import warn
from marl_stats.store.schema import DREAM_PREFIX, GYMNASIUM_PREFIX, VIZDOOM_PREFIX

_MARK_WIDTH = 8


def distinct_rules(datasets: Sequence[xr.Dataset]) -> list[str]:
    """Each dataset's rules, marked with its fingerprint where another environment goes by the same name."""
    names = [tuple(data.attrs[key] for key in ("rules", "scenario", "steps", "env_args")) for data in datasets]
    marks = [_fingerprint(data)[:_MARK_WIDTH] for data in datasets]
    versions: dict[tuple, set[str]] = {}
    for name, mark in zip(names, marks, strict=True):
        versions.setdefault(name, set()).add(mark)
    for (rules, scenario, *_), own in versions.items():
        if len(own) > 1:
            warn(
                f"{rules} played {scenario} in {len(own)} different ways in these stores, as after an edit or an "
                "upgrade, so they are reported apart. To pool them, collect them again in one version of it."
            )
    return [
        f"{name[0]} [{mark}]" if len(versions[name]) > 1 else name[0] for name, mark in zip(names, marks, strict=True)
    ]


def _fingerprint(dataset: xr.Dataset) -> str:
    # These have versioned names, and their fingerprints also follow what each policy is shown.
    if dataset.attrs["rules"].startswith((GYMNASIUM_PREFIX, VIZDOOM_PREFIX, DREAM_PREFIX)):
        return ""
    return json.loads(dataset.attrs["plan"]).get("environment_fingerprint", "")
