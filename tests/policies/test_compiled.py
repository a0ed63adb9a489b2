"""The kernel against torch."""

import pytest
import torch
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from llvmlite import binding

import marl_stats
from marl_stats.planning import plan
from marl_stats.policies import compiled
from marl_stats.policies.compiled import DenseChain
from marl_stats.policies.network import Network
from marl_stats.policies.operations import Activation, Dense, Standardising
from marl_stats.policies.recurrence import Cell
from tests.support import LISTENER, run_python, save_runs


def dense(inputs, outputs, *shares):
    return Dense(torch.randn(*shares, outputs, inputs) / inputs**0.5, torch.randn(*shares, outputs))


def assert_as_in_doubles(sizes, rows, shares, relus):
    torch.manual_seed(0)
    layers = [(dense(*sizes[depth : depth + 2], *shares), relus[depth]) for depth in range(len(sizes) - 1)]
    # As in the simulator, the rows are a part of wider ones.
    units = torch.randn(*shares, sizes[0], rows + 3)[..., 2:-1]
    expected = units.double()
    for layer, relu in layers:
        expected = layer.weight.double() @ expected + layer.bias.double()[..., None]
        expected = expected.relu() if relu else expected
    torch.testing.assert_close(DenseChain(layers)(units), expected.float())


@given(
    sizes=st.lists(st.integers(1, 70), min_size=2, max_size=5),
    rows=st.sampled_from([1, 15, 16, 63, 64, 65, 200]),
    shares=st.sampled_from([(), (3,)]),
    relus=st.lists(st.booleans(), min_size=4, max_size=4),
)
def test_any_chain_gives_torchs_values(sizes, rows, shares, relus):
    assert_as_in_doubles(sizes, rows, shares, relus)


def test_the_tile_of_other_processors(monkeypatch):
    features = binding.get_host_cpu_features()
    features.update({name: False for name in features if name.startswith("avx512")})
    monkeypatch.setattr(binding, "get_host_cpu_features", lambda: features)
    kernel = compiled._compiled.__wrapped__()
    monkeypatch.setattr(compiled, "_compiled", lambda: kernel)
    assert kernel[1] == 16
    assert_as_in_doubles([18, 64, 64, 5], 41, (2,), [True, True, False])


def test_a_row_does_not_depend_on_its_neighbours_and_keeps_its_nan():
    chain, units = DenseChain([(dense(7, 20), True), (dense(20, 3), True)]), torch.randn(7, 300)
    units[2, 150] = torch.nan
    whole = chain(units)
    torch.testing.assert_close(chain(units[:, 101:190]), whole[:, 101:190], rtol=0, atol=0, equal_nan=True)
    assert whole.isnan().all(0).nonzero().flatten().tolist() == [150]


def test_the_wrong_width_raises_and_is_not_read():
    with pytest.raises(RuntimeError):
        DenseChain([(dense(7, 20), True)])(torch.zeros(6, 128))


def test_a_recurrent_network_with_other_steps_between_its_layers():
    def network():
        cell = Cell(dense(8, 24), dense(8, 24))
        steps = [dense(4, 8), Activation("tanh"), Standardising(), dense(8, 8), Activation("relu"), cell, dense(8, 5)]
        return Network(steps, 4, 5)

    torch.manual_seed(0)
    team = [network(), network()]
    usual = team[0].stacked(team)
    fast, memories = usual.compiled(), [None, None]
    assert sum(isinstance(one, DenseChain) for one in fast.operations) == 3
    for seen in torch.randn(3, 140, 4):
        decisions = [one.decide(seen, memory, None) for one, memory in zip((usual, fast), memories, strict=True)]
        torch.testing.assert_close(decisions[1].output, decisions[0].output)
        memories = [one.memory for one in decisions]


@pytest.mark.parametrize("intervene", [None, "observation-attack=0.1"])
def test_a_long_collect_stores_what_torch_would(monkeypatch, intervene):
    save_runs(LISTENER, [1, 2])
    options = {"mixed": True, "episodes": 70, "steps": 5, "intervene": intervene, "check_rules": False}
    marl_stats.collect(out="short.zarr", **options)
    calls, call = [], DenseChain.__call__
    monkeypatch.setattr(DenseChain, "__call__", lambda self, units: calls.append(1) or call(self, units))
    monkeypatch.setattr(plan, "_LONG_DECISIONS", 1)
    marl_stats.collect(out="long.zarr", **options)
    assert calls
    kind = intervene and "observation-attack"
    xr.testing.assert_allclose(marl_stats.open("long.zarr", kind), marl_stats.open("short.zarr", kind))


@pytest.mark.slow
def test_a_short_collect_imports_neither_the_compiler_nor_the_libraries_of_analysis():
    code = "import sys, marl_stats; marl_stats.collect(run=3, mixed=True, episodes=10); print(*sys.modules)"
    assert not {"llvmlite", "xarray", "pandas", "scipy"} & set(run_python(code).stdout.split())
