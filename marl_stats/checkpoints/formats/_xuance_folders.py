"""XuanCe's two layouts: a benchmark's folder, which has a configuration, and one under models/, which has none."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from marl_stats.checkpoints.folders import OTHER_FILES
from marl_stats.checkpoints.formats._configuration import configured_run, without
from marl_stats.checkpoints.runs import CheckpointFiles, Run
from marl_stats.naming import run_name

CONFIG = "config.json"
# Each algorithm that a chain of layers can play, with the kind of its actor.
KINDS = {
    **dict.fromkeys(("iql", "vdn", "qmix", "wqmix", "owqmix", "cwqmix", "qtran", "qtran_base", "qtran_alt"), "q"),
    **dict.fromkeys(("iddpg", "maddpg", "itd3", "matd3"), "ddpg"),
    **dict.fromkeys(("isac", "masac"), "sac"),
    **dict.fromkeys(("iac", "ippo", "mappo", "vdac", "coma"), "pg"),
}
# Their agents pass messages, or need each other's actions.
JOINT = ("commnet", "ic3net", "tarmac", "dcg", "dcg_s", "mfq", "mfac")
_BEST, _FINAL = "best_model.pth", "final_train_model.pth"
_SEED_FOLDER = re.compile(r"seed_([0-9]+)(_[0-9]{4}[-_0-9]*)?")
_INCIDENTAL = re.compile(r"(env_)?seed|device|master_port|render.*|logger|wandb.*|test_mode|.*_(path|dir)")


def home_of(file: Path) -> Path:
    """The folder of a checkpoint's run."""
    folder = file.absolute().parent
    return folder.parent if folder.name == "best_model" else folder


def is_under_models(folder: Path) -> bool:
    """Whether a folder is named as XuanCe names one under models/: seed_<seed>_<time>."""
    return bool((match := _SEED_FOLDER.fullmatch(folder.name)) and match[2])


def said_by_folders(folder: Path) -> dict[str, str]:
    """The algorithm and scenario in models/<algorithm>/[torch/]<scenario>/[side_<k>/]seed_<seed>_<time>."""
    above = [part.lower() for part in reversed(folder.parts[-5:-1])]
    found = {
        "agent": next((part for part in above if part in KINDS or part in JOINT), ""),
        "env_id": next((part for part in above if re.fullmatch(r"simple\w*_v[0-9]+", part)), ""),
    }
    return {key: value for key, value in found.items() if value}


def config_in(folder: Path) -> dict[str, Any]:
    """XuanCe's configuration, or nothing."""
    try:
        config = json.loads((folder / CONFIG).read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return config if isinstance(config, dict) and "dl_toolbox" in config else {}


def is_a_side(name: str) -> bool:
    """Whether a folder is named as one side of a competition."""
    return bool(re.fullmatch("side_[0-9]+", name))


def runs_in(folder: Path) -> Sequence[Run]:
    return _run_in(folder) or _competitions_in(folder)


def _competitions_in(folder: Path) -> list[Run]:
    """Each side of a competition saves by itself, in side_<k>/seed_<seed>_<time>. Those that met are one run."""
    sides = {side.name: sorted(side.glob("seed_*")) for side in sorted(folder.glob("side_*/")) if is_a_side(side.name)}
    if len(sides) < 2 or len(set(map(len, sides.values()))) > 1:
        return []
    runs = []
    for homes in zip(*sides.values(), strict=True):
        parts = [run for home in homes for run in _run_in(home)]
        if len(parts) < len(homes) or not _began_together(homes):
            return []
        files = CheckpointFiles(folder, {side: run.files[None].path for side, run in zip(sides, parts, strict=True)})
        first, others = parts[0], [file for run in parts for file in run.passed_over.get(OTHER_FILES, ())]
        model = first.model.rpartition("/")[0]
        run = configured_run(first.name, model, first.scenario, {None: files}, home=folder, settings=first.settings)
        runs.append(replace(run, passed_over={OTHER_FILES: others} if others else {}))
    return runs


def _began_together(homes: Sequence[Path]) -> bool:
    """Each side notes the time when it is made."""
    _, seeds, stamps = zip(*(f"{home.name}__".split("_", 2) for home in homes), strict=True)
    try:
        times = [datetime.strptime(re.sub("[^0-9]", "", stamp), "%Y%m%d%H%M%S") for stamp in stamps]
    except ValueError:
        return len({home.name for home in homes}) == 1
    return len(set(seeds)) == 1 and max(times) - min(times) < timedelta(minutes=2)


def _run_in(folder: Path) -> Sequence[Run]:
    try:
        files = [file for name in (_FINAL, _BEST, f"best_model/{_BEST}") if (file := folder / name).is_file()]
    except OSError:
        return ()
    if not files:
        return ()
    config, seed = config_in(folder), _SEED_FOLDER.fullmatch(folder.name)
    said: dict[str, Any] = said_by_folders(folder) | config
    # Other trainers also save a seed_1/best_model.pth.
    if not (config or is_under_models(folder) or (seed and files[0].parent != folder)):
        return ()
    model = str(said.get("agent_name") or said.get("agent") or folder.parent.name).lower()
    if is_a_side(folder.parent.name):
        model = f"{model}/{folder.parent.name}"
    number = config.get("seed", seed and seed[1])
    run = configured_run(
        run_name(folder.name) if number is None else f"seed{number}",
        model,
        str(said["env_id"]) if "env_id" in said else None,
        {None: CheckpointFiles(files[0])},
        home=folder.parent,
        settings=without(config, _INCIDENTAL),
    )
    return [replace(run, passed_over={OTHER_FILES: files[1:]} if files[1:] else {})]
