"""A study's TOML file."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomli_w

from marl_stats import defaults
from marl_stats.checkpoints.runs import EXAMPLES
from marl_stats.errors import MarlStatsError
from marl_stats.naming import DEFAULT_FOLDER, RANDOM, file_name
from marl_stats.options import ANYTHING, NAME, PATH, Values, one_of, pairs, several
from marl_stats.planning.config import named_options
from marl_stats.report.tables.table import printable
from marl_stats.toml_files import read_toml

Options = dict[str, Any]
# The file that is written for a folder of models.
OWN_FILE = "study.toml"
_KEYS: dict[str, Values] = {
    "title": ANYTHING,
    "out": PATH,
    "compare": several(NAME),
    "figures": several(one_of(*defaults.PLOTS)),
    "metrics": several(NAME),
    "exclude_run": several(ANYTHING),
    "rename": pairs(NAME),
    "shared": pairs(ANYTHING),
    "collect": pairs(pairs(ANYTHING)),
}
_HEADING = """\
# Edit this file, and run it from the same working folder as before with:  marl-stats study {path}
# Each [collect.NAME] table is one store, and takes the options of `marl-stats collect`. [shared] goes into them all.
# [rename] shows a model or a run under another name, as in:  maddpg = "MADDPG"  or  "maddpg/run1" = "seed 1"
"""


@dataclass(frozen=True)
class StudyFile:
    """What a study plays, and what it makes of that. `collect` holds the options of each store, by its name."""

    title: str
    out: Path
    collect: Mapping[str, Options]
    shared: Options = field(default_factory=dict)
    compare: Sequence[str] = ()
    figures: Sequence[str] = ()
    metrics: Sequence[str] = ()
    exclude_run: Sequence[int | str] = ()
    rename: Mapping[str, str] = field(default_factory=dict)

    @staticmethod
    def read(path: Path, collect_keys: Mapping[str, str]) -> "StudyFile":
        """Every table is read here, so that a misspelt key costs no time."""
        given = named_options(read_toml(path), {key: key for key in _KEYS}, str(path))
        try:
            values = {key: _KEYS[key].check(key, value) for key, value in given.items()}
        except MarlStatsError as error:
            # These are keys of a file, and no flags.
            raise MarlStatsError(f"{path}: {str(error).replace('`', '')}") from error
        if not values.get("collect"):
            raise MarlStatsError(f"{path} has no [collect.NAME] table. Add one for each store.")
        values["shared"] = named_options(values.get("shared", {}), collect_keys, f"{path} [shared]")
        values["collect"] = {
            name: named_options(table, collect_keys, f"{path} [collect.{name}]")
            for name, table in values["collect"].items()
        }
        values["title"] = str(values.get("title", path.stem))
        values.setdefault("out", DEFAULT_FOLDER / path.stem)
        return StudyFile(**values)

    def as_text(self, path: Path, remarks: Sequence[str]) -> str:
        """The file's text, for saving at `path`. The remarks become comments."""
        tables = {
            key: getattr(self, key) for key in ("figures", "metrics", "exclude_run", "rename", "shared", "collect")
        }
        comments = "".join(f"# {printable(remark)}\n" for remark in remarks)
        values = {"title": self.title, "out": self.out.as_posix(), **tables}
        return f"{_HEADING.format(path=printable(shlex.quote(path.as_posix())))}{comments}\n{tomli_w.dumps(values)}"

    def jobs(self, overriding: Options) -> dict[str, Options]:
        """The arguments of each `collect`, by its store's name."""
        jobs = {}
        for name, own in self.collect.items():
            store = self.out / "stores" / f"{file_name(name)}.zarr"
            jobs[name] = with_model_folders(self.shared | own | overriding) | {"out": store}
        if len({str(job["out"]).lower() for job in jobs.values()}) < len(jobs):
            raise MarlStatsError("The names of two [collect.NAME] tables would be one folder's. Rename one of them.")
        return jobs


def with_model_folders(options: Options) -> Options:
    """Play the examples where no runs are named, and let `seats` name a model of the scenario in place of its path."""
    needs_no_runs = "env" in options and not options.keys() & {"scenario", "model"}
    if "checkpoint" not in options and not needs_no_runs:
        options = {"models": EXAMPLES} | options
    if not isinstance(seats := options.get("seats"), Mapping):
        return options
    scenario = Path(str(options.get("models", "")), str(options.get("scenario", ""))).expanduser()
    folders = {seat: scenario / str(name) for seat, name in seats.items() if name != RANDOM}
    return options | {"seats": dict(seats) | {seat: folder for seat, folder in folders.items() if folder.is_dir()}}
