"""What the tests of all containers ask of a broken file."""

import random

import pytest

from marl_stats.checkpoints.containers.reading import contents_of
from marl_stats.checkpoints.weights import Malformed


def refusal(data, *others):
    with pytest.raises(Malformed) as caught:
        contents_of(data, *others)
    assert str(caught.value).isprintable()
    return str(caught.value)


def cut(data, count):
    return [data[:length] for length in random.Random(0).sample(range(len(data)), count)]


def flipped(data, count):
    generator = random.Random(0)
    for _ in range(count):
        copy = bytearray(data)
        for place in generator.sample(range(len(data)), generator.randint(1, 3)):
            copy[place] ^= generator.randrange(1, 256)
        yield bytes(copy)


def survivors(files, *others):
    """The contents of those that can be read. The others must be refused in one line."""
    found, lines = [], []
    for data in files:
        try:
            found.append(contents_of(data, *others))
        except Malformed as error:
            lines.append(str(error))
    assert lines
    assert all(line.isprintable() for line in lines)
    return found
