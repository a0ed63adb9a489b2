"""Bundles that TensorFlow wrote, read without it."""

import hashlib
import shutil
from pathlib import Path

import pytest
import torch

from marl_stats.checkpoints.containers.modules import Unordered
from marl_stats.checkpoints.containers.reading import START_BYTES, contents_of, may_hold_weights
from marl_stats.checkpoints.containers.sorted_tables import checksum
from marl_stats.checkpoints.format import FORMATS, Actor, CheckpointPath, Description, Format
from marl_stats.checkpoints.loading import load_checkpoint
from marl_stats.checkpoints.networks import Linear
from tests.checkpoints.containers.damaged import cut, flipped, refusal, survivors
from tests.support import ROOT, reference

DATA = ROOT / "tests/data/tensorflow"
BASE = torch.arange(6).view(2, 3)
INDEX, NUMBERS = ((DATA / f"kinds.{suffix}").read_bytes() for suffix in ("index", "data-00000-of-00001"))


def read(index):
    return CheckpointPath(index, {}).read(index)


def test_tensors_of_every_type():
    kinds = ("float32", "float64", "float16", "bfloat16", "int32", "int64", "bool")
    expected = {f"kinds/{kind}": BASE.to(getattr(torch, kind)) for kind in kinds}
    found = read(DATA / "kinds.index")
    assert isinstance(found, Unordered)
    torch.testing.assert_close(
        dict(found), expected | {"scalar": torch.tensor(0.5), "none": torch.zeros(0, 2).double()}
    )


def test_all_data_files_go_into_the_digests(monkeypatch):
    def describe(saved):
        torch.testing.assert_close(dict(saved.contents), {"on_0": BASE, "on_1": BASE + 1})
        return Description([Actor({"weight": BASE.float()}, [Linear("", ("weight",))])], None)

    # The file is first read while formats are asked about it, and what only they read is then forgotten.
    monkeypatch.setattr(FORMATS, "named", lambda name: Format(name, lambda saved: bool(saved.contents), describe))
    monkeypatch.setattr(FORMATS, "fingerprint", lambda *_: "")
    checkpoint = load_checkpoint(DATA / "sharded.index", {"format": "bundle"})
    expected = {str(file): hashlib.sha256(file.read_bytes()).hexdigest() for file in DATA.glob("sharded.*")}
    assert checkpoint.file_digests == expected
    assert checkpoint.sha256 not in expected.values()


@pytest.mark.parametrize(
    "index",
    [
        "spread-default-path/policy/.index",
        "tag-ddpg-prey-default-path/policy/.index",
        "reference-named/policy/reference.ckpt.index",
    ],
)
def test_openais_maddpg_gives_its_logits(index):
    path = reference("trainers/openai-maddpg", index)
    found, expected = read(path), read(path.parent.with_name("outputs.npz"))
    units = expected["observation_1"].float()
    for suffix in ("", "_1", "_2"):
        layer = f"agent_1/p_func/fully_connected{suffix}"
        units = (units.relu() if suffix else units) @ found[f"{layer}/weights"] + found[f"{layer}/biases"]
    torch.testing.assert_close(units, expected["output_1"].float())


def test_an_index_is_told_by_either_end():
    assert may_hold_weights(INDEX[:START_BYTES])
    assert may_hold_weights(b"other", INDEX[-START_BYTES:])
    assert not may_hold_weights(NUMBERS[:START_BYTES], NUMBERS[-START_BYTES:])


def test_what_we_do_not_read():
    assert "in slices" in refusal((DATA / "sliced.index").read_bytes())
    # The first block is followed by the byte that names its compression, and by the checksum of both.
    end = next(
        end for end in range(1, len(INDEX)) if INDEX[end:].startswith(checksum(INDEX[:end]).to_bytes(4, "little"))
    )
    block = INDEX[: end - 1] + b"\x01"
    assert "Snappy" in refusal(block + checksum(block).to_bytes(4, "little") + INDEX[end + 4 :])


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        (None, "which is not beside it"),
        (NUMBERS[:50], "which is truncated"),
        (NUMBERS[::-1], "which is damaged or from another save"),
        (b"version https://git-lfs.github.com/spec/v1\n", "which is a Git LFS pointer"),
    ],
    ids=["missing", "cut", "other", "pointer"],
)
def test_a_bad_data_file(numbers, expected):
    index = Path(shutil.copy(DATA / "kinds.index", ".index"))
    if numbers:
        Path(".data-00000-of-00001").write_bytes(numbers)
    _, error = CheckpointPath(index, {}).loaded
    assert f"in .data-00000-of-00001, {expected}" in str(error)


def test_damage_never_changes_a_tensor():
    whole = contents_of(INDEX, lambda name: NUMBERS)
    assert not survivors(cut(INDEX, 200), lambda name: NUMBERS)
    changed = flipped(NUMBERS, 100)
    for found in survivors(flipped(INDEX, 300), lambda name: NUMBERS) + survivors(
        [INDEX] * 100, lambda _: next(changed)
    ):
        torch.testing.assert_close(found, whole, rtol=0, atol=0)
