"""Tell apart users' environments that share a name and play differently, as after an edit."""

from collections.abc import Sequence

from marl_stats.errors import warn
from marl_stats.store.manifest import Manifest, WorldKind

_MARK_WIDTH = 8
# These have versioned names, and their fingerprints also follow what each policy is shown.
_VERSIONED = (WorldKind.GYMNASIUM, WorldKind.VIZDOOM, WorldKind.DREAM)


def distinct_rules(manifests: Sequence[Manifest]) -> list[str]:
    """Each store's rules, marked with its fingerprint where another environment goes by the same name."""
    names = [(one.rules, one.scenario, one.steps, str(one.env_args)) for one in manifests]
    marks = ["" if one.kind in _VERSIONED else one.fingerprint[:_MARK_WIDTH] for one in manifests]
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
