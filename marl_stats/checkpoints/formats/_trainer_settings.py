"""What formats share whose trainers save their settings beside the weights."""

import hashlib
import itertools
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from marl_stats.checkpoints.containers.inert import Record
from marl_stats.checkpoints.runs import CheckpointFiles, Run, folder_identity
from marl_stats.checkpoints.weights import Malformed

AS_A_PLAYER = "Export its actors to ONNX, or seat them from Python as a `Player`."
AS_PLAIN = "describe the network yourself with `policy_args={'format': 'plain'}`"
# Hydra's date, time and job, and the folders in which people keep seeds apart.
_OF_ONE_RUN = re.compile(r"(?:seed|run)?[-_=]?[0-9][-_0-9]*", re.IGNORECASE)
_DEEPEST, _MOST_SETTINGS = 4, 1000


def refusal(cause: str, way_out: str) -> Malformed:
    """Unlike an unknown network, this is not tried again as a plain actor."""
    error = Malformed(cause)
    error.way_out = way_out
    return error


def missing(config: Path) -> Malformed:
    return refusal(f"needs its configuration, and there is no {config}", f"Put that back, or {AS_PLAIN}.")


def unreadable(config: Path, why: str) -> Malformed:
    return refusal(f"needs its configuration, and {config} {why}", f"Put back the trainer's own, or {AS_PLAIN}.")


def contradicted(config: Path, said: str, found: str) -> Malformed:
    return refusal(f"has {found}, but {config} says {said}", "Check that both are from the same run.")


def unsupported(config: Path, setting: str, way_out: str = AS_A_PLAYER) -> Malformed:
    return refusal(f"was trained with {setting} (says {config}), which is not supported", way_out)


def configured_run(
    name: str,
    model: str,
    scenario: str | None,
    files: Mapping[int | None, CheckpointFiles],
    *,
    home: Path,
    settings: Mapping[str, Any],
) -> Run:
    """A run that is pooled only with those that have the same settings, and the same home but for dates and seeds."""
    while home.parent.name and _OF_ONE_RUN.fullmatch(home.name):
        home = home.parent
    texts = dict(itertools.islice(_flattened(settings, "", _DEEPEST), _MOST_SETTINGS))
    digest = hashlib.sha256(repr(sorted(texts.items())).encode()).hexdigest()[:8]
    # Models are told apart by their folders' last parts, so those must be the user's own.
    folder = Path(folder_identity(home), f"{model}-{digest}" if texts else model)
    return Run(name, model, str(folder), files, scenario=scenario, settings=texts)


def _flattened(value: Any, key: str, depth: int) -> Iterator[tuple[str, str]]:
    if isinstance(value, Record):
        yield key, value.kind.removesuffix("Config")
        value = value.state or {}
    if isinstance(value, list | tuple):
        if all(isinstance(one, int | float | str) for one in value):
            value = "x".join(map(str, value))
        else:
            value = dict(enumerate(value))
    if not isinstance(value, Mapping):
        # The text becomes a part of a model's name, and so of a store's path.
        yield key, re.sub(r"[^\w.+-]+", "_", str(value))[:200]
    elif depth:
        for name, inner in value.items():
            yield from _flattened(inner, f"{key}.{name}".removeprefix("."), depth - 1)
