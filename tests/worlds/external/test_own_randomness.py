import random

import numpy as np

from marl_stats.worlds.external.own_randomness import OwnRandomness


def draw():
    """An odd number of normals leaves a spare one behind."""
    return np.random.normal(), np.random.uniform(), random.gauss(0, 1)


def alone(seed, count):
    np.random.seed(seed)
    random.seed(seed)
    return [draw() for _ in range(count)]


def test_interleaved_copies_draw_what_each_would_alone():
    expected = {seed: alone(seed, 5) for seed in (1, 2, 3)}
    drawn = {1: [], 2: [], 3: alone(3, 1)}
    copies = {seed: OwnRandomness(seed) for seed in (1, 2)}
    for _ in range(5):
        for seed, own in copies.items():
            with own.active():
                drawn[seed].append(draw())
    drawn[3] += [draw() for _ in range(4)]
    assert drawn == expected
