"""Know that a command's stores are up to date without making its plan, which would mean importing torch.

A receipt in the user's cache folder says what a command found, and which files that depended on. It is only a shortcut:
on any doubt, the plan is made as usual.
"""

import hashlib
import json
import os
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from marl_stats.checkpoints.runs import EXAMPLES
from marl_stats.errors import MarlStatsError, Messages, note, silenced, warn
from marl_stats.naming import RANDOM, is_remote
from marl_stats.planning.request import DEFAULT_MODELS, Request, matches_of
from marl_stats.store.manifest import Manifest
from marl_stats.store.metadata import staging_folder
from marl_stats.store.snapshot import Snapshot

_MOST_FILES = 20_000
# Such files in the folders above a checkpoint can say how it is played.
_SETTINGS = (".toml", ".json", ".yaml", ".yml")


@dataclass(frozen=True)
class Receipt:
    """A command's place in the cache, and the state of its checkpoints before any of them was read."""

    file: Path
    folders: Sequence[Path]
    inputs: str

    @staticmethod
    def of(request: Request, out: Path | None, *, check_rules: bool) -> "Receipt | None":
        """None where a program may have changed what names mean, or the user's own objects play."""
        guests = [guest for guest in request.seats.values() if guest != RANDOM]
        is_plain = all(isinstance(one, str) for one in (*guests, *(kind for kind, _ in request.intervene)))
        if "torch" in sys.modules or request.env or request.engine != "builtin" or not is_plain:
            return None
        paths = [*request.checkpoints, *(match for guest in guests for match in matches_of(Path(str(guest))))]
        if any(map(is_remote, filter(None, [out, request.models, *paths]))):
            return None
        folders = [path if path.is_dir() else path.parent for path in paths]
        folders = [one.absolute() for one in dict.fromkeys([*folders, request.models or DEFAULT_MODELS, EXAMPLES])]
        with suppress(OSError):
            files = list(islice(chain.from_iterable(map(_files_around, folders)), _MOST_FILES))
            command = _digest(repr((request, out, check_rules, Path.cwd(), sys.executable)))
            if len(files) < _MOST_FILES:
                inputs = _digest([paths, _stamps(files)])
                return Receipt(user_cache_path("marl-stats") / f"{command}.json", folders, inputs)
        return None

    def redeem(self) -> list[Path] | None:
        """If nothing has changed, say again what the command found, and return its stores. Reads every chunk."""
        try:
            kept = json.loads(self.file.read_bytes())
            is_unchanged = kept["inputs"] == self.inputs and kept["code"] == _stamps(list(kept["code"]))
            if not (is_unchanged and all(_holds(Path(store), plan) for store, plan in kept["plans"].items())):
                return None
        except (OSError, ValueError, LookupError, TypeError, MarlStatsError):
            return None
        for is_warning, message in kept["messages"]:
            (warn if is_warning else note)(message)
        for store in kept["plans"]:
            note(f"{store} is up to date.")
        return [Path(store) for store in kept["stores"]]

    def write(self, manifests: Mapping[Path, Manifest], stores: Sequence[Path], messages: Messages) -> None:
        """`manifests` are those of every store that the command filled, and `stores` are what it returns."""
        if not (self._holds_whole_runs() and all(map(self._covers, manifests.values()))):
            return
        kept = {
            "inputs": self.inputs,
            "code": _stamps(_code()),
            "plans": {str(store): _digest(manifest.plan) for store, manifest in manifests.items()},
            "stores": [str(store) for store in stores],
            "messages": messages,
        }
        with suppress(OSError):
            self.file.parent.mkdir(parents=True, exist_ok=True)
            self.file.write_text(json.dumps(kept), encoding="utf-8")

    def _holds_whole_runs(self) -> bool:
        """A folder that is only a stage or a seat of a run can gain siblings, which are not watched."""
        from marl_stats.checkpoints.folders import home_of
        from marl_stats.planning.runs import clues_for
        from marl_stats.planning.stages import Loader

        clues = clues_for(Loader())
        try:
            with silenced():
                return all(home_of(folder, clues) == folder for folder in self.folders if folder.is_dir())
        except MarlStatsError:
            return False

    def _covers(self, manifest: Manifest) -> bool:
        """Whether a plan depends on nothing but our code and the files that are watched."""
        files = [Path(file) for source in manifest.sources for file in source.files or ()]
        watched = [*self.folders, *(folder.resolve() for folder in self.folders)]
        return not manifest.runs_users_code and all(any(map(file.is_relative_to, watched)) for file in files)


def _holds(store: Path, plan: str) -> bool:
    if staging_folder(store.resolve()).exists():
        return False
    snapshot = Snapshot.of(store)
    return _digest(snapshot.manifest.plan) == plan and not snapshot.first_fault()


def _files_around(folder: Path) -> Iterator[Path]:
    for above in folder.parents:
        yield from sorted(file for file in above.iterdir() if file.suffix.lower() in _SETTINGS)
    # Where a link leads decides some names.
    yield folder.resolve()
    for place, inner, names in os.walk(folder, followlinks=True):
        inner.sort()
        yield from (Path(place, name) for name in (*inner, *sorted(names)))


def _code() -> list[str]:
    """The folders that change when a package is installed, and each imported file that lies elsewhere."""
    paths = sysconfig.get_paths()
    installed = {paths["stdlib"], *(path for path in sys.path if path.endswith(("site-packages", "dist-packages")))}
    files = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    return sorted(installed | {file for file in files if isinstance(file, str) and not file.startswith((*installed,))})


def _stamps(files: Sequence[Path] | Sequence[str]) -> dict[str, list[int]]:
    """For each file, numbers that change whenever it is written or replaced."""
    stamps: dict[str, list[int]] = {str(file): [] for file in files}
    for file, stamp in stamps.items():
        with suppress(FileNotFoundError, NotADirectoryError):
            status = Path(file).stat()
            stamp += status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
    return stamps


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()
