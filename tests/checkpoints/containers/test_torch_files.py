"""Our reader gives what torch's does, and for any other input a refusal."""

import io
import pickle
import zipfile
from collections import OrderedDict
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from marl_stats.checkpoints.containers.inert import Record, to_array
from marl_stats.checkpoints.containers.torch_files import unpickle
from marl_stats.checkpoints.loading import load_checkpoint
from marl_stats.checkpoints.weights import Malformed
from marl_stats.errors import MarlStatsError
from tests.checkpoints.formats.networks import Parts, QNetwork, Statistics, mlp
from tests.support import ROOT, actors


def dumped(contents, **options):
    buffer = io.BytesIO()
    torch.save(contents, buffer, **options)
    return buffer.getvalue()


def loaded(data):
    Path("model.pt").write_bytes(data)
    return load_checkpoint(Path("model.pt"))


def archive(pickled, **others):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as file:
        for name, data in {"data.pkl": pickled, **others}.items():
            file.writestr(f"archive/{name}", data)
    return buffer.getvalue()


@pytest.mark.parametrize("protocol", [2, 4])
@pytest.mark.parametrize("zipped", [True, False])
def test_tensors_arrays_and_containers_come_back(zipped, protocol):
    base = torch.arange(24.0).view(2, 3, 4)
    tensors = OrderedDict(
        view=base[1, ::2, 1:].T,
        whole=base,
        half=base.half(),
        flags=base > 3,
        one=torch.tensor(3),
        none=torch.zeros(0, 2),
    )
    array = np.asfortranarray(np.arange(6, dtype=">f4").reshape(2, 3))
    plain = [1, -(2**40), 0.5, "é", None, (True, [])]
    contents = [tensors, torch.nn.Parameter(base), array, np.int64(7), plain]
    found = unpickle(dumped(contents, _use_new_zipfile_serialization=zipped, pickle_protocol=protocol))
    torch.testing.assert_close(found[:2], [dict(tensors), base])
    np.testing.assert_array_equal(to_array(found[2]), array)
    assert found[3:] == [7, plain]


@pytest.mark.parametrize("zipped", [True, False])
def test_a_whole_module_becomes_a_record(zipped):
    layer = torch.nn.Linear(2, 3)
    found = unpickle(dumped(torch.nn.Sequential(layer), _use_new_zipfile_serialization=zipped))
    assert isinstance(found, Record)
    assert found.get("_modules")["0"].kind == "Linear"
    torch.testing.assert_close(found.get("_modules")["0"].get("_parameters")["weight"], layer.weight.detach())


class Claims:
    """A tensor of any shape over a storage of one number."""

    def __init__(self, *geometry):
        self.geometry = geometry

    def __reduce__(self):
        return torch._utils._rebuild_tensor_v2, (torch.zeros(1)._typed_storage(), *self.geometry, False, {})


@pytest.mark.parametrize("geometry", [(0, (2,), (1,)), (1, (1,), (1,)), (0, (2,), (-1,)), (0, (10**6, 10**6), (0, 0))])
def test_a_tensor_stays_inside_its_storage(geometry):
    with pytest.raises(Malformed, match="damaged"):
        unpickle(dumped(Claims(*geometry)))


def test_bombs_are_defused():
    with pytest.raises(Malformed, match="unpacks to"):
        unpickle(archive(pickle.dumps({}), padding=bytes(50_000_000)))
    # Hashing or printing this key would take 2^200 steps, and recursion over that list would overflow the stack.
    doubling = b"\x80\x02}K\x01" + b"2\x86" * 200 + b"K\x01s."
    nested = b"\x80\x02" + b"]" * 100_000 + b"a" * 99_999 + b"."
    for pickled in (doubling, nested):
        with pytest.raises(MarlStatsError, match="none of the formats"):
            loaded(archive(pickled))


def assert_plays_as(policy, network, inputs):
    seen = torch.randn(4, inputs)
    torch.testing.assert_close(policy(seen), network(seen).detach())


@pytest.mark.parametrize("zipped", [True, False])
def test_many_agents_share_one_actor(zipped):
    actor = mlp(18, 256, 256, 5)
    contents = {f"agent_{seat}": Parts(net=actor).state_dict() for seat in range(64)}
    policies = loaded(dumped(contents, _use_new_zipfile_serialization=zipped)).policies
    assert len(policies) == 64
    assert_plays_as(policies[-1], actor, 18)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_tensors_of_any_type_can_lie_beside_the_actors():
    kinds = ("complex32", "complex64", "complex128", "uint16", "uint32", "uint64", "float8_e4m3fn", "float8_e5m2")
    plain = [torch.arange(6.0).to(getattr(torch, kind))[2:] for kind in kinds]
    for found, tensor in zip(unpickle(dumped(plain)), plain, strict=True):
        assert (found.dtype, found.tolist()) == (tensor.dtype, tensor.tolist())
    quantised = torch.quantize_per_tensor(torch.ones(3), 0.1, 0, torch.qint8)
    others = [quantised, torch.eye(2).to_sparse(), torch.ones(2, device="meta"), torch.ones(1).expand(10**7)]
    (actor,) = actors([(4, 5)])
    contents = {"init_dict": {"discrete_action": True}, "agent_params": [{"policy": actor.state_dict()}]}
    assert_plays_as(loaded(dumped(contents | {"unused": plain + others})).policies[0], actor, 4)
    with pytest.raises(MarlStatsError, match="none of the formats"):
        loaded(dumped(plain))


@pytest.mark.parametrize(
    "prefix", ["_orig_mod.net.", "module._orig_mod.net.", "_orig_mod.module.net.", "net._orig_mod.", "net.module."]
)
def test_the_names_that_wrappers_add_are_dropped(prefix):
    actor = mlp(4, 8, 8, 5)
    wrapped, bare = (loaded(dumped({"agent_0": actor.state_dict(prefix=one)})) for one in (prefix, "net."))
    assert_plays_as(wrapped.policies[0], actor, 4)
    assert wrapped.weights_digest == bare.weights_digest
    with pytest.raises(MarlStatsError, match="twice"):
        loaded(dumped({"agent_0": actor.state_dict(prefix=prefix) | actor.state_dict(prefix="net.")}))


def test_a_whole_module_inside_a_wrapper():
    network = QNetwork(4, 2)
    assert_plays_as(loaded(dumped(torch.nn.DataParallel(network))).policies[0], network, 4)


def seeds():
    team = actors([(4, 5)], hidden=2)
    contents = {"init_dict": {"discrete_action": True}, "agent_params": [{"policy": team[0].state_dict()}]}
    towers = {name: mlp(3, 2, 2, activation=torch.nn.Tanh, last=True) for name in ("actor", "critic")}
    policy = Parts(base=Parts(critic_linear=torch.nn.Linear(2, 1), **towers), dist=Parts(linear=torch.nn.Linear(2, 2)))
    whole = [policy, Statistics(np.zeros(3), np.ones(3))]
    older = [dumped(one, _use_new_zipfile_serialization=False) for one in (contents, whole)]
    return [*older, dumped(contents), dumped(whole), (ROOT / "tests/data/agilerl/discrete.pt").read_bytes()]


SEEDS = seeds()


def mutated(data, edits):
    data = bytearray(data)
    for place, dropped, added in edits:
        place = int(place * (len(data) - 1))
        data[place : place + dropped] = added
    return bytes(data)


@settings(max_examples=400)
@given(
    seed=st.sampled_from(range(len(SEEDS))),
    edits=st.lists(st.tuples(st.floats(0, 1), st.integers(0, 2), st.binary(max_size=2)), min_size=1, max_size=3),
    inside=st.booleans(),
)
@pytest.mark.slow
def test_any_mutation_gives_a_checkpoint_or_a_refusal(seed, edits, inside):
    data = SEEDS[seed]
    if inside and data.startswith(b"PK"):
        # With fresh checksums, so that the damage reaches the pickle reader.
        with zipfile.ZipFile(io.BytesIO(data)) as file:
            parts = {name.partition("/")[2]: file.read(name) for name in file.namelist()}
        data = archive(mutated(parts.pop("data.pkl"), edits), **parts)
    else:
        data = mutated(data, edits)
    with suppress(MarlStatsError):
        assert all(tensor.isfinite().all() for actor in loaded(data).actors for tensor in actor.weights.values())
