"""Graphs that torch exported give torch's own outputs."""

import io
import pickle
import sys
import warnings
from pathlib import Path

import onnx
import pytest
import torch
from torch import nn

from marl_stats.checkpoints.containers.reading import contents_of
from marl_stats.checkpoints.format import CheckpointPath
from marl_stats.checkpoints.networks import build_whole
from marl_stats.checkpoints.weights import Malformed, actor_weights
from tests.checkpoints.containers.damaged import cut, flipped, refusal, survivors
from tests.support import run_python


class Net(nn.Module):
    """Some layers, and a function that says what to do with them."""

    def __init__(self, function, hidden=6):
        super().__init__()
        torch.manual_seed(0)
        self.function = function
        self.module = nn.Sequential(nn.Linear(4, 8), nn.LayerNorm(8), nn.Tanh(), nn.Linear(8, 3))
        self.head, self.cell = nn.Linear(hidden, 3), nn.GRUCell(4, hidden)
        self.lstm, self.gru = nn.LSTM(4, hidden, 2), nn.GRU(4, hidden, batch_first=True)
        self.eval().requires_grad_(False)

    def forward(self, *inputs):
        return self.function(self, *inputs)


def plain(net, seen):
    return net.module(seen)


def exported(net, *shapes, file=None, dtype=torch.float32, **options):
    target = file or io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        examples = tuple(torch.zeros(shape, dtype=dtype) for shape in shapes)
        torch.onnx.export(net, examples, target, **{"dynamo": False} | options)
    return file or target.getvalue()


def network_of(module):
    return build_whole(actor_weights(module.entries, "it"), [module.runs_as], "it")


def assert_plays_as(module, step, *state):
    """`step` takes rows of observations and the state, and gives the output and the next state."""
    network, memory = network_of(module), None
    assert (network.inputs, network.outputs, network.remembers) == (4, 3, bool(state))
    for seen in torch.randn(4, 7, 4):
        decision = network.decide(seen, memory, None)
        # Asking again from the same memory must change nothing.
        network.decide(-seen, memory, None)
        (expected, *state), memory = step(seen, *state), decision.memory
        torch.testing.assert_close(decision.output, expected.float())


@pytest.mark.parametrize("shape", [(1, 4), (5, 4), (4,), (1, 1, 4), (1, 5, 4)])
def test_a_fixed_batch_is_widened(shape):
    net = Net(plain)
    module = contents_of(exported(net, shape))
    assert module.runs_as.graph.batch is None
    assert_plays_as(module, lambda seen: [net(seen)])


def test_an_open_batch_in_double_precision():
    net = Net(lambda net, seen: net.module(seen).softmax(-1).unsqueeze(1)).double()
    module = contents_of(exported(net, (2, 4), dtype=torch.float64, input_names=["x"], dynamic_axes={"x": [0]}))
    assert (module.kind, module.settings) == ("ONNX", {"last_operation": "Softmax"})
    torch.testing.assert_close(module.entries["0.weight"], net.module[0].weight)
    assert_plays_as(module, lambda seen: [net(seen.double())[:, 0]])


@pytest.mark.parametrize(
    ("batch", "function"),
    [
        (1, lambda net, seen: net.module(seen.view(1, 4))),
        (5, lambda net, seen: net.module(seen.view(5, 4))),
        (1, lambda net, seen: net.module(seen / seen.norm().clamp(min=3))),
    ],
)
def test_a_graph_that_depends_on_its_batch_keeps_it(batch, function):
    net = Net(function)
    module = contents_of(exported(net, (batch, 4)))
    assert_plays_as(module, lambda seen: [torch.stack([net(row.repeat(batch, 1))[0] for row in seen])])


def with_cell(net, seen, hidden):
    hidden = net.cell(seen, hidden)
    return net.head(hidden), hidden


def with_lstm(net, seen, hidden, cell):
    units, (hidden, cell) = net.lstm(seen, (hidden, cell))
    return net.head(units[0]), hidden, cell


def with_gru(net, seen, hidden):
    units, hidden = net.gru(seen, hidden)
    return net.head(units[:, 0]), hidden


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (with_cell, lambda rows: [(rows, 4), (rows, 6)]),
        (with_lstm, lambda rows: [(1, rows, 4), (2, rows, 6), (2, rows, 6)]),
        (with_gru, lambda rows: [(rows, 1, 4), (1, rows, 6)]),
    ],
)
def test_state_is_carried(function, shapes, batch):
    net, (shape, *states) = Net(function), shapes(7)
    module = contents_of(exported(net, *shapes(batch)))
    assert module.runs_as.graph.batch is None
    assert_plays_as(module, lambda seen, *state: net(seen.view(shape), *state), *map(torch.zeros, states))


def test_state_is_carried_through_a_batch_that_stays_fixed():
    net = Net(lambda net, seen, hidden: with_cell(net, seen.view(2, 4), hidden))
    assert_plays_as(
        contents_of(exported(net, (2, 4), (2, 6))), lambda *inputs: with_cell(net, *inputs), torch.zeros(7, 6)
    )


def test_names_settle_what_shapes_and_order_do_not():
    def shuffled(net, hidden, cell, seen):
        logits, hidden, cell = with_lstm(net, seen, hidden, cell)
        return logits.sum(-1), cell, logits.argmax(-1), logits, hidden

    names = {"input_names": ["h0", "c0", "obs"], "output_names": ["value", "cn", "action", "logits", "hn"]}
    net, zeros = Net(shuffled), torch.zeros(2, 7, 6)
    module = contents_of(exported(net, (2, 1, 6), (2, 1, 6), (1, 1, 4), **names))
    assert_plays_as(module, lambda seen, *state: with_lstm(net, seen[None], *state), zeros, zeros)


def test_a_state_as_wide_as_the_action():
    net, options = Net(with_cell, hidden=3), {"input_names": ["x", "h"]}
    assert "next h (a, b)" in refusal(exported(net, (1, 4), (1, 3), output_names=["a", "b"], **options))
    module = contents_of(exported(net, (1, 4), (1, 3), output_names=["a", "h_out"], **options))
    assert_plays_as(module, net, torch.zeros(7, 3))


def test_a_network_travels_to_a_worker_after_it_has_run():
    net, seen = Net(plain), torch.randn(2, 4)
    network = network_of(contents_of(exported(net, (1, 4))))
    network(seen)
    torch.testing.assert_close(pickle.loads(pickle.dumps(network))(seen), net(seen))


def test_the_repr_tells_graphs_with_the_same_weights_apart():
    first, second = (exported(Net(one), (1, 4)) for one in (plain, lambda net, seen: net.module(seen).tanh()))
    assert repr(contents_of(first).runs_as) == repr(contents_of(first).runs_as) != repr(contents_of(second).runs_as)


@pytest.mark.parametrize(
    ("function", "shapes", "expected"),
    [
        (lambda net, seen: net.module(seen).argmax(-1), [(1, 4)], "export the logits"),
        (lambda net, seen: net.module(seen).argmax(-1).float(), [(1, 4)], "export the logits"),
        (lambda net, seen: (net.module(seen).argmax(-1), seen.sum(-1)), [(1, 4)], "export the logits"),
        (
            lambda net, seen: net.module(seen + torch.randn_like(seen)),
            [(1, 4)],
            "samples inside its graph (RandomNormal",
        ),
        (lambda net, seen: net.module(seen).exp().multinomial(1), [(1, 4)], "(Multinomial)"),
        (lambda net, seen: net.module(seen - seen.mean(0)), [(13, 4)], "mixes the rows"),
        (lambda net, seen, mask: net.module(seen) * mask, [(1, 4), (1, 3)], "no output that carries it"),
    ],
)
def test_graphs_that_are_no_deterministic_actors(function, shapes, expected):
    assert expected in refusal(exported(Net(function), *shapes))


def test_a_recurrent_graph_that_hides_its_state():
    net = Net(lambda net, seen: net.head(net.gru(seen)[0]))
    assert "export one step" in refusal(exported(net, (1, 2, 4), input_names=["x"], dynamic_axes={"x": [0, 1]}))


def test_outputs_that_cannot_be_told_apart():
    net = Net(lambda net, seen: (net.module(seen), net.module(-seen)))
    assert "the action (move, speak)" in refusal(exported(net, (1, 4), output_names=["move", "speak"]))


def test_a_custom_operator():
    model = onnx.load_model_from_string(exported(Net(plain), (1, 4)))
    model.graph.node[0].domain = "my\nown"
    assert "outside the ONNX standard (my?own.Gemm)" in refusal(model.SerializeToString())


def test_weights_in_a_file_beside_it():
    net, path = Net(plain), Path("run/actor.onnx")
    path.parent.mkdir()
    model = onnx.load_model_from_string(exported(net, (1, 4)))
    onnx.save(model, path, save_as_external_data=True, location="actor.onnx.data", size_threshold=0)
    saved, numbers = CheckpointPath(path, {}), Path("run/actor.onnx.data").read_bytes()
    assert_plays_as(saved.contents, lambda seen: [net(seen)])
    assert [Path(file).name for file in saved.file_digests] == ["actor.onnx", "actor.onnx.data"]
    assert "actor.onnx.data, which is not beside it" in refusal(path.read_bytes())
    assert "which is truncated" in refusal(path.read_bytes(), lambda name: numbers[:-1])
    for elsewhere in (b"../run/act.data", b"/tmp/actor.data", b"..\\actor12.data"):
        assert "own folder" in refusal(path.read_bytes().replace(b"actor.onnx.data", elsewhere), lambda name: numbers)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "shapes"), [(plain, [(1, 4)]), (with_cell, [(1, 4), (1, 64)]), (with_gru, [(1, 1, 4), (1, 1, 64)])]
)
def test_torchs_newer_exporter(function, shapes):
    net = Net(function, hidden=64)
    saved = CheckpointPath(exported(net, *shapes, file=Path("actor.onnx"), dynamo=True), {})
    if function is plain:
        assert_plays_as(saved.contents, lambda seen: [net(seen)])
    else:
        state = torch.zeros(*shapes[1][:-2], 7, 64)
        assert_plays_as(saved.contents, lambda seen, state: net(seen.view(7, *shapes[0][1:]), state), state)
        assert len(saved.file_digests) == 2


@pytest.mark.slow
def test_no_library_is_imported_early_and_onnxruntime_starts_without_telemetry(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    # A stand-in, so that the real one never starts with its telemetry on, even if this fails.
    Path("onnxruntime.py").write_text("import os; print(os.environ.get('ORT_DISABLE_TELEMETRY'))")
    code = (
        "import sys; from marl_stats.checkpoints.containers import onnx_running, reading;"
        "print({'h5py', 'onnx', 'onnxruntime', 'safetensors'} & set(sys.modules)); onnx_running.runtime()"
    )
    assert run_python(code).stdout.split() == ["set()", "1"]


def test_without_the_extra(monkeypatch):
    data = exported(Net(plain), (1, 4))
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "pip install '.[onnx]'" in refusal(data)


def test_nan_weights_are_refused_and_an_infinite_bound_is_not():
    net = Net(lambda net, seen: net.module(seen).minimum(net.bound))
    net.register_buffer("bound", torch.tensor([0, torch.inf, torch.inf]))
    assert_plays_as(contents_of(exported(net, (1, 4))), lambda seen: [net(seen)])
    net.module[0].weight[0, 0] = torch.nan
    with pytest.raises(Malformed, match="NaN"):
        network_of(contents_of(exported(net, (1, 4))))


def test_damage(capfd):
    data = exported(Net(with_cell, hidden=2), (1, 4), (1, 2))
    assert not survivors(cut(data, 100))
    survivors(flipped(data, 150))
    assert capfd.readouterr() == ("", "")
