"""Files that Keras 2 and 3 wrote, run through torch's own modules, give Keras's own outputs."""

import io
import json
import zipfile
from functools import cache

import h5py
import numpy as np
import pytest
import torch
from torch import nn

from marl_stats.checkpoints.containers.reading import contents_of
from tests.checkpoints.containers.damaged import cut, flipped, refusal, survivors
from tests.support import ROOT

WHOLE = pytest.mark.parametrize("file", ["2.h5", "2.keras", "3.h5", "3.keras"])
WEIGHTS_ALONE = ["2.older.h5", "2.weights.h5", "3.weights.h5"]


@cache
def sample(model, file):
    """`file` is Keras's version, and then the suffix."""
    with zipfile.ZipFile(ROOT / f"tests/data/keras/keras{file[0]}.zip") as archive:
        return archive.read(model + file[1:])


def recorded(model, file):
    return contents_of(sample(model, f"{file[0]}.npz"))


def kinds(module):
    return [entry.kind for entry in module.entries.values()]


def run(module, units):
    entries, make = module.entries, getattr(nn, module.kind)
    if make is nn.Sequential:
        for entry in entries.values():
            units = run(entry, units)
        return units
    if make is nn.Linear:
        sizes = (*entries["weight"].shape[::-1], "bias" in entries)
    elif "weight_hh" in entries:
        sizes = (units.shape[-1], entries["weight_hh"].shape[1])
    else:
        sizes = units.shape[-1:] if entries else ()
    layer = make(*sizes, **module.settings).eval().requires_grad_(False)
    layer.load_state_dict(entries)
    if "weight_hh" not in entries:
        return layer(units)
    state, outputs = None, []
    for step in units.unbind(1):
        state = layer(step, state)
        outputs.append(state[0] if make is nn.LSTMCell else state)
    return torch.stack(outputs, 1)


def assert_gives_keras_output(modules, model, file):
    """Where the file has only weights, every Dense layer had a tanh."""
    units = recorded(model, file)["seen"]
    for module in modules:
        units = run(module, units).tanh() if module.kind == "Linear" else run(module, units)
    torch.testing.assert_close(units, recorded(model, file)["output"])


def edited(data, edit):
    buffer = io.BytesIO(data)
    with h5py.File(buffer, "r+") as file:
        edit(file)
    return buffer.getvalue()


@WHOLE
@pytest.mark.parametrize("model", ["deep", "norms", "options", "recurrent"])
def test_a_whole_chain(model, file):
    module = contents_of(sample(model, file))
    assert (module.kind, module.settings) == ("Sequential", {"leaky_slope": 0.2, "ordered": True})
    assert_gives_keras_output([module], model, file)


@WHOLE
def test_each_activation(file):
    *modules, _ = contents_of(sample("activations", file)).entries.values()
    seen, _, *outputs = recorded("activations", file).values()
    torch.testing.assert_close([run(module, 4 * seen) for module in modules], outputs)


@pytest.mark.parametrize(
    ("model", "file"),
    [
        *(("deep", file) for file in WEIGHTS_ALONE),
        *((one, "2.older.h5") for one in ("norms", "recurrent", "subclassed")),
    ],
)
def test_weights_in_an_order_that_the_file_tells(model, file):
    module = contents_of(sample(model, file))
    assert (module.kind, module.settings["ordered"]) == ("Model", True)
    assert_gives_keras_output(module.entries.values(), model, file)


@pytest.mark.parametrize(
    ("model", "file", "order"),
    [
        ("norms", "2.weights.h5", "batch_normalization dense layer_normalization dense_1"),
        ("norms", "3.weights.h5", "z y x w"),
        ("recurrent", "2.weights.h5", "time_distributed gru lstm rnn dense"),
        ("recurrent", "3.weights.h5", "time_distributed gru lstm rnn dense_1"),
        ("subclassed", "2.keras", "trunk middle dense"),
        ("subclassed", "3.keras", "dense dense_1 head"),
    ],
)
def test_weights_in_no_known_order(model, file, order):
    module = contents_of(sample(model, file))
    assert not module.settings["ordered"]
    assert sorted(module.entries) == sorted(order.split())
    assert_gives_keras_output([module.entries[name] for name in order.split()], model, file)


@WHOLE
def test_what_is_no_plain_chain_shows(file):
    expected = ["Linear", "Lambda", "PReLU", "ReLU with a threshold or a max_value"]
    assert kinds(contents_of(sample("unknown", file))) == expected
    branched = contents_of(sample("skip", file))
    assert (branched.kind, kinds(branched)) == ("Functional", ["Linear", "Add", "Linear"])


@pytest.mark.parametrize("file", WEIGHTS_ALONE)
def test_weights_alone_keep_the_names_of_other_layers(file):
    module = contents_of(sample("unknown", file))
    assert module.settings["without_weights"] == ("lambda", "re_lu")
    assert [kind == "Linear" for kind in kinds(module)] == [True, False]


@pytest.mark.parametrize("file", ["2.h5", "3.keras", *WEIGHTS_ALONE])
def test_a_gru_that_resets_first(file):
    assert "reset_after=False" in refusal(sample("reset_before", file))


def test_other_activations_in_a_cell():
    assert "memory, with activation=relu" in refusal(sample("relu_cell", "3.keras"))
    early = edited(sample("recurrent", "2.older.h5"), lambda file: file.attrs.create("keras_version", b"2.2.4"))
    assert "recurrent_activation=hard_sigmoid" in refusal(early)


def test_weights_that_the_configuration_lacks():
    def drop_a_layer(file):
        file.attrs["model_config"] = file.attrs["model_config"].replace('"name": "w"', '"name": "other"')

    assert "none of the layers" in refusal(edited(sample("norms", "2.h5"), drop_a_layer))


def with_layers(model, edit):
    def edit_the_configuration(file):
        described = json.loads(file.attrs["model_config"])
        edit(described["config"]["layers"])
        file.attrs["model_config"] = json.dumps(described)

    return edited(sample(model, "3.h5"), edit_the_configuration)


def test_a_layer_that_is_called_twice():
    assert "more than once" in refusal(with_layers("skip", lambda layers: layers[1]["inbound_nodes"].append({})))


def test_a_cell_that_sees_a_window_of_steps_carries_no_memory():
    windowed = with_layers("recurrent", lambda layers: layers[0]["config"].update(batch_shape=[None, 1, 4]))
    assert "sees 1 step at a time" in refusal(windowed)


def virtual(file):
    layout = h5py.VirtualLayout((2,), "f4")
    layout[:] = h5py.VirtualSource("other.h5", "numbers", (2,))
    file.create_virtual_dataset("added", layout)


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda file: file.update(added=h5py.ExternalLink("other.h5", "numbers")), "a link in place of added"),
        (lambda file: file.update(added=h5py.SoftLink("/layers")), "a link in place of added"),
        (lambda file: file.create_dataset("added", (2,), "f4", external="other.h5"), "in another file"),
        (virtual, "in another file"),
        (lambda file: file.create_dataset("added", (2,), "f4", compression=307, allow_unknown_filter=True), "plugin"),
        (lambda file: file.create_dataset("added", (10**5, 10**5), "f4", compression="gzip"), "unpacks to"),
        (lambda file: file.create_group("added").update(again=file["added"]), "contains itself"),
        (lambda file: file.clear(), "without the weights of a Keras model"),
    ],
)
def test_hdf5_that_leads_elsewhere_or_has_no_end(edit, expected):
    with h5py.File("other.h5", "w") as other:
        other["numbers"] = np.ones(2, "f4")
    assert expected in refusal(edited(sample("skip", "3.weights.h5"), edit))


@pytest.mark.parametrize("file", ["2.h5", "3.weights.h5", "3.keras"])
def test_damage(file):
    data = sample("skip", file)
    assert not survivors(cut(data, 20))
    survivors(flipped(data, 40))


def test_a_damaged_heap_on_which_hdf5_would_spin():
    data = sample("skip", "3.weights.h5")
    first_object = data.index(b"GCOL") + 16
    assert "damaged" in refusal(data[:first_object] + bytes(16) + data[first_object + 16 :])
