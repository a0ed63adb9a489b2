import numpy as np

from marl_stats.worlds.external.own_randomness import OwnRandomness


def test_copies_that_take_turns_draw_what_each_would_alone():
    """Odd counts leave a spare normal behind, and a count of none leaves the generator untouched."""
    copies, alone = [OwnRandomness(seed) for seed in (1, 2)], [np.random.RandomState(seed) for seed in (1, 2)]
    for count in (0, 0, 1, 0, 1, 0, 2, 3, 0, 0, 1, 700):
        for copy, generator in zip(copies, alone, strict=True):
            with copy.active():
                np.testing.assert_array_equal(np.random.standard_normal(count), generator.standard_normal(count))
