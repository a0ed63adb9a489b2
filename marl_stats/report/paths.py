"""Keep the author's folders out of a report, which is meant to be sent to others."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import xarray as xr

from marl_stats.naming import PACKAGED, is_remote
from marl_stats.store.datasets import manifest_of, name_of


def path_shortener(datasets: Sequence[xr.Dataset], report_folder: Path) -> Callable[[str], str]:
    """A function that makes the paths of these datasets' files relative, wherever they stand in a text.

    They start from the report's folder or the working folder. Any others start from their model's or store's own.
    """
    bases = [report_folder.resolve(), Path.cwd()]
    shown: dict[str, str] = {}

    def add(path: Path, home: Path) -> None:
        """`home` is the first folder that is still shown, where the path lies outside both bases."""
        for one in (path, *path.parents):
            if str(one) in shown:
                return
            if len(one.parts) > 1 and (one.is_absolute() or one.parts[0] == os.pardir):
                shown[str(one)] = _relative(one.resolve(), [*bases, home.resolve().parent])

    for dataset in datasets:
        if "source" in dataset.encoding and not is_remote(name_of(dataset)):
            for store in (Path(name_of(dataset)), Path(name_of(dataset)).resolve()):
                add(store, store)
        manifest = manifest_of(dataset)
        for source in (source for source in manifest.sources if source.path):
            file = Path(source.path)
            is_elsewhere = source.model_folder in ("", PACKAGED) or not file.is_relative_to(source.model_folder)
            home = _named_like(file, source.model) if is_elsewhere else Path(source.model_folder)
            for path in (file, *map(Path, source.files or ())):
                add(path, home)
        # An environment can be named by its file, and a setting can be a path.
        module = Path(manifest.rules.rpartition(":")[0])
        settings = [Path(value) for value in manifest.env_args.values() if isinstance(value, str)]
        for path in (module, *settings):
            add(path, path)
    add(Path.cwd(), Path.cwd())
    if not shown:
        return str
    known = "|".join(map(re.escape, sorted(shown, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![\w./\\-])({known})(?![\w-])([/\\]?)")

    def shortened(found: re.Match[str]) -> str:
        path, separator = shown[found[1]], found[2]
        return "" if separator and path == "." else path + separator

    return lambda text: pattern.sub(shortened, text) if os.sep in text else text


def _named_like(file: Path, model: str) -> Path:
    return next((folder for folder in file.parents if folder.name == model), file.parent)


def _relative(path: Path, bases: Sequence[Path]) -> str:
    """A base that is the root of the disk, or holds the user's home, would hide nothing."""
    home = Path.home()
    for base in bases:
        if path.is_relative_to(base) and base not in home.parents and len(base.parts) > 1 and path != home:
            return path.relative_to(base).as_posix()
    return "~" if path == home else path.name
