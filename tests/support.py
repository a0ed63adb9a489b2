"""Helpers that many tests share."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"

LISTENER = "simple_speaker_listener"
SIZES = {
    "simple": [(4, 5)],
    "simple_adversary": [(8, 5), (10, 5), (10, 5)],
    "simple_crypto": [(4, 4), (8, 4), (8, 4)],
    "simple_push": [(8, 5), (19, 5)],
    "simple_reference": [(21, 15), (21, 15)],
    LISTENER: [(3, 3), (11, 5)],
    "simple_spread": [(18, 5)] * 3,
    "simple_tag": [(16, 5)] * 3 + [(14, 5)],
    "simple_world_comm": [(34, 9), (34, 5), (34, 5), (34, 5), (28, 5), (28, 5)],
}


def needs(available, what):
    """Skip on a developer's machine, but never in CI."""
    if not available:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")


def reference(*parts):
    """A path among the real checkpoints and recordings, which are not part of the repository."""
    needs(SHARED.is_dir(), "the reference recordings and checkpoints")
    return SHARED.joinpath(*parts)


class Actor(nn.Module):
    """maddpg-pytorch's actor in plain torch layers, to check our own arithmetic against."""

    def __init__(self, inputs, outputs, hidden=16):
        super().__init__()
        self.in_fn = nn.BatchNorm1d(inputs)
        self.fc1, self.fc2, self.fc3 = nn.Linear(inputs, hidden), nn.Linear(hidden, hidden), nn.Linear(hidden, outputs)
        with torch.no_grad():
            for tensor in (self.in_fn.weight, self.in_fn.running_var):
                tensor.uniform_(0.5, 2)
            for tensor in (self.in_fn.bias, self.in_fn.running_mean):
                tensor.normal_(0, 0.2)
            for layer in (self.fc1, self.fc2, self.fc3):
                layer.weight.mul_(4)
        self.eval()

    def forward(self, observation):
        return self.fc3(self.fc2(self.fc1(self.in_fn(observation)).relu()).relu())


def actors(sizes, seed=0, hidden=16):
    torch.manual_seed(seed)
    return [Actor(inputs, outputs, hidden) for inputs, outputs in sizes]


def constant_actor(inputs, output):
    """An actor that always puts out these numbers."""
    actor = Actor(inputs, len(output))
    with torch.no_grad():
        actor.fc3.weight.zero_()
        actor.fc3.bias.copy_(torch.as_tensor(output))
    return actor


def save_checkpoint(path, team, *, discrete=True, record=None, **options):
    contents = {
        "init_dict": {"discrete_action": discrete},
        "agent_params": [{"policy": actor.state_dict()} for actor in team],
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save(contents | ({"marl_stats": record} if record else {}), path, **options)
    return path


def save_runs(scenario, runs=(1,), *, model="maddpg", sizes=None, seed=0, root="models", **options):
    """Runs with random weights under the working folder. Returns each run's actors."""
    teams = {run: actors(sizes or SIZES[scenario], seed + run) for run in runs}
    for run, team in teams.items():
        save_checkpoint(Path(root, scenario, model, f"run{run}", "model.pt"), team, **options)
    return teams


def command(*arguments):
    return [sys.executable, "-m", "marl_stats", *map(str, arguments)]


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)


def files_under(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def unseal(store):
    """Make a store like one that was written without a seal."""
    root = json.loads((store / "zarr.json").read_bytes())
    del root["attributes"]["seal"]
    (store / "zarr.json").write_text(json.dumps(root))
