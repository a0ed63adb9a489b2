"""Write the bundles in this folder. They come from TensorFlow 2.22, whose first version's Saver is still there."""

import os
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf

os.chdir(Path(__file__).parent)
BASE = np.arange(6).reshape(2, 3)


def save(prefix, **options):
    with tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})) as session:
        session.run(tf.global_variables_initializer())
        tf.train.Saver(**options).save(session, f"./{prefix}", write_meta_graph=False, write_state=False)


with tf.Graph().as_default():
    for kind in ("float32", "float64", "float16", "bfloat16", "int32", "int64", "bool"):
        tf.Variable(tf.cast(BASE, kind), name=f"kinds/{kind}")
    for name, value in {"scalar": 0.5, "none": np.zeros((0, 2)), "text": "words"}.items():
        tf.Variable(value, name=name)
    save("kinds")

with tf.Graph().as_default():
    for shard in range(2):
        with tf.device(f"/cpu:{shard}"):
            tf.Variable(BASE + shard, name=f"on_{shard}")
    save("sharded", sharded=True)

with tf.Graph().as_default():
    tf.get_variable("table", (4, 2), initializer=tf.ones_initializer(), partitioner=tf.fixed_size_partitioner(2))
    save("sliced")
