"""Remember what each of a study's files was made from, so that running it again does only what has changed."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from importlib.resources import files
from itertools import count
from pathlib import Path
from typing import Any

from marl_stats.errors import note, warn
from marl_stats.interchange.files import write_text

NAME = ".made.json"


class Ledger:
    """For each product: a digest of its inputs, and one of each of its files. Without the ledger, all are made anew."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._entries: dict[str, tuple[str, dict[str, str]]] = {}
        with suppress(OSError, ValueError, TypeError, AttributeError):
            saved = json.loads((folder / NAME).read_bytes())
            self._entries = {product: (inputs, dict(made)) for product, (inputs, made) in saved.items()}

    def make(self, product: str, inputs: Any, write: Callable[[], Iterable[Path]]) -> bool:
        """Have `write` write the product's files, unless they are up to date. Returns whether it did.

        `inputs` are values for JSON. Files that the product had before and has no longer are removed.
        """
        wanted = _digest(json.dumps([inputs, _code()], default=str).encode())
        had, made = self._entries.get(product, ("", {}))
        if had == wanted and all(self.is_as_made(self._folder / name) for name in made):
            return False
        written = {path.relative_to(self._folder).as_posix(): _digest_of(path) for path in write()}
        self._remove(name for name in made if name not in written)
        self._save(self._entries | {product: (wanted, written)})
        return True

    def keep_only(self, products: Iterable[str]) -> None:
        """Remove the files of all other products, which would go stale."""
        kept = {product: self._entries[product] for product in products if product in self._entries}
        self._remove(name for product, (_, made) in self._entries.items() if product not in kept for name in made)
        if kept != self._entries:
            self._save(kept)

    def place_for(self, name: str) -> Path:
        """The path to write a file to. What lies there is first moved aside, unless the study made it as it is."""
        path = self._folder / name
        if path.is_file() and not self.is_as_made(path):
            names = (path.with_stem(f"{path.stem}_kept{number if number > 1 else ''}") for number in count(1))
            kept = path.rename(next(one for one in names if not one.exists()))
            warn(f"{path} was edited, or not made by this study. It is kept as {kept.name}.")
        return path

    def is_as_made(self, path: Path) -> bool:
        """Whether a file is one of the products', and nobody has changed it since."""
        name = path.relative_to(self._folder).as_posix()
        return path.is_file() and any(
            made.get(name) == _digest_of(path) for _, made in self._entries.values() if name in made
        )

    def _remove(self, names: Iterable[str]) -> None:
        for path in (self._folder / name for name in names):
            if self.is_as_made(path) and path.resolve().is_relative_to(self._folder.resolve()):
                path.unlink()
            elif path.exists():
                note(f"The study no longer makes {path}. It was changed since, so it is kept.")

    def _save(self, entries: Mapping[str, tuple[str, dict[str, str]]]) -> None:
        self._entries = dict(entries)
        write_text(self._folder / NAME, json.dumps(entries, indent=1))


@cache
def _code() -> str:
    """Another version of marl-stats may give other results."""
    package = Path(str(files("marl_stats")))
    sources = sorted(path for path in package.rglob("*") if path.suffix in (".py", ".js", ".css"))
    return _digest(b"".join(path.read_bytes() for path in sources))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
