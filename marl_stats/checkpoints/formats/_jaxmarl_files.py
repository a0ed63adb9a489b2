"""The names of JaxMARL's files, and the configuration that the runs of one seed share."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from marl_stats.checkpoints.formats._configuration import configured_run, without
from marl_stats.checkpoints.formats._refusals import unreadable
from marl_stats.checkpoints.runs import CheckpointFiles, Run
from marl_stats.checkpoints.weights import Malformed

NAME = re.compile(r"(?P<stem>.+_seed(?P<seed>[0-9]+))_vmap(?P<vmap>[0-9]+)(?P<rng>_rng-?[0-9]+)?\.safetensors")
_INCIDENTAL = re.compile(r"alg|SEED|NUM_SEEDS|ENTITY|PROJECT|SAVE_PATH|(WANDB|TEST|LOG)_.*")


def config_beside(file: Path) -> Path | None:
    """Where the configuration should be, for a file that one of the baselines has named."""
    named = NAME.fullmatch(file.name)
    return file.with_name(f"{named['stem']}_config.yaml") if named else None


def config_from(data: bytes, file: Path) -> dict[str, Any]:
    try:
        config = yaml.safe_load(data)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise unreadable(file, "is no plain YAML") from error
    if not isinstance(config, dict) or not isinstance(config.get("alg", {}), dict):
        raise unreadable(file, "is not JaxMARL's")
    # The scripts copy the settings under alg to the top, and read them there.
    return {**config.get("alg", {}), **config}


def runs_in(folder: Path) -> Sequence[Run]:
    try:
        matches = [match for file in sorted(folder.glob("*_vmap*.safetensors")) if (match := NAME.fullmatch(file.name))]
    except OSError:
        return ()
    configs = {stem: _settings(folder / f"{stem}_config.yaml") for stem in {match["stem"] for match in matches}}
    runs = []
    for match in matches:
        model, _, scenario = match["stem"].rpartition("_seed")[0].partition("_MPE_")
        name, files = f"seed{match['seed']}_vmap{match['vmap']}", CheckpointFiles(folder / match[0])
        home = folder.parent if folder.name.startswith("MPE_") else folder
        settings = configs[match["stem"]]
        runs.append(configured_run(name, model, scenario or None, {None: files}, home=home, settings=settings))
    return runs


def _settings(file: Path) -> dict[str, Any]:
    with suppress(OSError, Malformed):
        return without(config_from(file.read_bytes(), file), _INCIDENTAL)
    return {}
