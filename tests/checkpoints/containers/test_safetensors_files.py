"""Safetensors, against files that are laid out by hand and files that JaxMARL wrote."""

import json
import struct

import numpy as np
import torch
from safetensors.torch import save

from marl_stats.checkpoints.containers.modules import Unordered
from marl_stats.checkpoints.containers.reading import contents_of
from tests.checkpoints.containers.damaged import cut, flipped, refusal, survivors
from tests.support import reference


def laid_out(shape, header_bytes):
    header = json.dumps({"w": {"dtype": "F32", "shape": shape, "data_offsets": [0, 8]}}).ljust(header_bytes)
    return struct.pack("<Q", header_bytes) + header.encode() + struct.pack("<2f", 1.5, -2)


def test_tensors_of_every_width_come_back_sorted():
    base = torch.arange(6.0).view(2, 3)
    tensors = {"z": base.double(), "b": base.bfloat16(), "c": base.half(), "a": base > 2, "none": torch.zeros(0, 2)}
    found = contents_of(save(tensors, metadata={"format": "pt"}))
    assert isinstance(found, Unordered)
    assert list(found) == ["a", "b", "c", "none", "z"]
    torch.testing.assert_close(dict(found), tensors)


def test_a_length_that_looks_like_the_start_of_a_pickle():
    assert contents_of(laid_out([2], 0x0280))["w"].tolist() == [1.5, -2]


def test_a_file_that_jaxmarl_wrote_gives_its_logits():
    folder = reference("trainers/jaxmarl/ippo-ff-spread")
    found, expected = (contents_of((folder / name).read_bytes()) for name in ("model.safetensors", "outputs.npz"))
    units = expected["observation_0"].float()
    for depth in range(3):
        units = (units.tanh() if depth else units) @ found[f"params,Dense_{depth},kernel"]
        units += found[f"params,Dense_{depth},bias"]
    np.testing.assert_allclose(units, expected["output_0"], atol=1e-5)


def test_damage():
    assert "damaged" in refusal(laid_out([3], 80))
    data = save({"weight": torch.ones(3, 2), "bias": torch.ones(3)})
    assert not survivors(cut(data, 100))
    assert all(len(found) == 2 for found in survivors(flipped(data, 300)))
