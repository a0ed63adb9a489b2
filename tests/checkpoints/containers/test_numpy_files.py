"""Archives of arrays, as NumPy writes them."""

import io
import zipfile

import numpy as np
import pytest
import torch

from marl_stats.checkpoints.containers.reading import contents_of
from tests.checkpoints.containers.damaged import cut, flipped, refusal, survivors

WRITERS = pytest.mark.parametrize("write", [np.savez, np.savez_compressed])


def written(write, **arrays):
    buffer = io.BytesIO()
    write(buffer, **arrays)
    return buffer.getvalue()


@WRITERS
def test_numbers_become_tensors_in_the_saved_order(write):
    base = np.arange(6).reshape(2, 3)
    arrays = {"z": np.asfortranarray(base, ">f4"), "a/b": base.astype(np.longdouble), "flags": base > 2, "one": 7}
    found = contents_of(written(write, **arrays, activation="tanh"))
    assert list(found) == [*arrays, "activation"]
    assert [found[name].dtype for name in arrays] == [torch.float32, torch.float64, torch.bool, torch.int64]
    assert [found[name].tolist() for name in arrays] == [np.asarray(array).tolist() for array in arrays.values()]
    assert found["activation"] == np.array("tanh")


def test_objects_are_refused():
    assert "pickled objects in params" in refusal(written(np.savez, bias=np.ones(2), params={"w": np.ones(2)}))


def test_torchs_archive_under_a_name_like_an_arrays(tmp_path):
    torch.save([1, 2], tmp_path / "weights.npy.pt")
    assert contents_of((tmp_path / "weights.npy.pt").read_bytes()) == [1, 2]


def test_sizes_are_bounded():
    assert "unpacks to" in refusal(written(np.savez_compressed, zeros=np.zeros(2**20)))
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive, archive.open("claims.npy", "w") as entry:
        np.lib.format.write_array_header_1_0(entry, {"descr": "<f4", "fortran_order": False, "shape": (10**13,)})
    assert "damaged" in refusal(buffer.getvalue())


@WRITERS
def test_damage_never_changes_or_drops_an_array(write):
    data = written(write, weight=np.arange(3.0), bias=np.ones(2))
    assert not survivors(cut(data, 100))
    for found in survivors(flipped(data, 400)):
        assert {name: tensor.tolist() for name, tensor in found.items()} == {"weight": [0, 1, 2], "bias": [1, 1]}
