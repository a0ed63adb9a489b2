"""Write keras2.zip or keras3.zip: tiny models in each of Keras's files, with inputs and Keras's own outputs.

Run `python make.py 2` and `python make.py 3` where tensorflow and tf-keras are installed.
The samples come from TensorFlow 2.22, tf-keras 2.22 and Keras 3.16.
"""

import importlib
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

VERSION = sys.argv[1]
keras = importlib.import_module({"2": "tf_keras", "3": "keras"}[VERSION])
layers = keras.layers
ACTIVATIONS = (
    *("relu", "tanh", "leaky_relu", "elu", "selu", "gelu", "softplus"),
    *("swish", "mish", "softsign", "relu6", "sigmoid", "softmax"),
)


def sequential(*parts, shape=(4,)):
    return keras.Sequential([keras.Input(shape), *parts])


def deep():
    """More than ten layers, since dense_10 sorts before dense_2."""
    return sequential(*(layers.Dense(3, "tanh") for _ in range(12)))


def norms():
    return sequential(
        layers.BatchNormalization(name="z"),
        layers.Dense(3, "tanh", name="y"),
        layers.Dropout(0.5),
        layers.LayerNormalization(name="x"),
        layers.Dense(2, "tanh", use_bias=False, name="w"),
    )


def options():
    """A Functional chain with a model inside it, and settings that only the configuration tells."""
    parts = [
        layers.Flatten(),
        layers.BatchNormalization(epsilon=0.1, scale=False),
        layers.Dense(4),
        layers.LeakyReLU(),
        sequential(layers.Dense(4), layers.BatchNormalization(), layers.ELU(0.5), layers.Dense(4)),
        layers.LayerNormalization(epsilon=0.2, center=False),
        layers.Dense(4, layers.LeakyReLU(0.1)),
        layers.ReLU(negative_slope=0.4),
        layers.Activation("tanh"),
        layers.Dense(3),
        layers.Softmax(),
    ]
    units = seen = keras.Input((4,))
    for part in parts:
        units = part(units)
    return keras.Model(seen, units)


def activations():
    return sequential(*(layers.Activation(name) for name in ACTIVATIONS), layers.Dense(2))


def recurrent():
    return sequential(
        layers.TimeDistributed(layers.Dense(3, "tanh")),
        layers.GRU(3, return_sequences=True),
        layers.LSTM(2, return_sequences=True),
        layers.RNN(layers.GRUCell(2), return_sequences=True),
        layers.Dense(2, "tanh"),
        shape=(None, 4),
    )


def reset_before():
    return sequential(layers.GRU(2, reset_after=False, name="memory"), shape=(None, 4))


def relu_cell():
    return sequential(layers.LSTM(2, activation="relu", name="memory"), shape=(None, 4))


def unknown():
    def doubled(units):
        return 2 * units

    # Keras saves the function's code, and with it the path of this file.
    doubled.__code__ = doubled.__code__.replace(co_filename="make.py")
    return sequential(layers.Dense(3), layers.Lambda(doubled), layers.PReLU(), layers.ReLU(max_value=2))


def skip():
    seen = keras.Input((4,))
    return keras.Model(seen, layers.Dense(2)(layers.Add()([seen, layers.Dense(4, "relu")(seen)])))


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.trunk, self.middle, self.head = (layers.Dense(width, "tanh") for width in (5, 3, 2))

    def call(self, seen):
        return self.head(self.middle(self.trunk(seen)))


def save(make, folder):
    keras.backend.clear_session()
    model, generator, stem = make(), np.random.default_rng(0), f"{folder}/{make.__name__.lower()}"
    has_steps = make in (recurrent, reset_before, relu_cell)
    seen = generator.normal(size=(6, 3, 4) if has_steps else (6, 4)).astype(np.float32)
    output = model(seen)
    if make is norms:  # So that the files hold an optimiser's state.
        model.compile("adam", "mse")
        model.train_on_batch(seen, output)
    for weight in model.weights:
        weight.assign(generator.uniform(0.2 if "variance" in weight.name else -1, 1, weight.shape).astype(np.float32))
    each = {name: layers.Activation(name)(4 * seen) for name in ACTIVATIONS} if make is activations else {}
    np.savez(f"{stem}.npz", seen=seen, output=model(seen), **each)
    model.save_weights(f"{stem}.weights.h5")
    if VERSION == "2":
        model.save_weights(f"{stem}.older.h5")
    model.save(f"{stem}.keras")
    if make is not Subclassed:
        model.save(f"{stem}.h5")


with tempfile.TemporaryDirectory() as folder:
    for make in (deep, norms, options, activations, recurrent, reset_before, relu_cell, unknown, skip, Subclassed):
        save(make, folder)
    shutil.make_archive(str(Path(__file__).with_name(f"keras{VERSION}")), "zip", folder)
