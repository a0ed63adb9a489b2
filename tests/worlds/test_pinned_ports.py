"""Pinned starts in a user's own scenario, in both of its forms."""

import numpy as np
import pytest

import marl_stats
from tests.worlds.ports import ORIGINAL, PORT, forgetting_the_example, write_example  # noqa: F401


@pytest.mark.parametrize("world", [{"scenario": PORT}, {"scenario": "detour", "env": ORIGINAL}])
def test_the_listener_sees_its_pinned_start_and_the_store_stays_up_to_date(world):
    write_example()
    options = {"seats": {"agent_0": "random", "agent_1": "random"}, "start": {"agent_1": (0.25, 0)}, "episodes": 2}
    store = marl_stats.collect(**world, **options, steps=2, workers=1)
    first = marl_stats.open(store).isel(lineup=0, step=0, agent=1)
    np.testing.assert_allclose(first.observation[:, 2:4], first.landmark_position[:, 0] - [0.25, 0], atol=1e-6)
    assert marl_stats.collect(**world, **options, steps=2, workers=1) == store
