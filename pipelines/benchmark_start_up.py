"""Time the README's `collect` against the imports that it cannot do without."""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import marl_stats

HEADER = ["Command", "Seconds", "x the imports", "Range"]
_COLLECT = ("-m", "marl_stats", "collect", "--run", "3", "--mixed")
_COMMANDS = {
    '`python -c "import torch, zarr"`': ("-c", "import torch, zarr"),
    "`marl-stats collect --run 3 --mixed`": _COLLECT,
    "The same, when its store is up to date": _COLLECT,
    "`marl-stats --help`": ("-m", "marl_stats", "--help"),
}


def _round() -> Iterator[float]:
    folder = Path(tempfile.mkdtemp())
    (work := folder / "work").mkdir()
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}
    for arguments in _COMMANDS.values():
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], cwd=work, env=environment, check=True, capture_output=True)
        yield time.perf_counter() - start
    shutil.rmtree(folder)


def rows(repeats: int) -> Iterator[list[str]]:
    """A row of the table for each command. Ratios are taken within each round."""
    # As pip does when it installs a wheel.
    compileall.compile_dir(Path(marl_stats.__file__).parent, quiet=1)
    seconds = np.array([list(_round()) for _ in range(repeats)])
    for name, own, ratios in zip(_COMMANDS, seconds.T, seconds.T / seconds[:, 0], strict=True):
        yield [name, f"{np.median(own):.2f}", f"{np.median(ratios):.2f}", f"{ratios.min():.2f} to {ratios.max():.2f}"]
