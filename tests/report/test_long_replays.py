import numpy as np
import pytest
from PIL import Image

import marl_stats
from marl_stats.report.animation import replay
from marl_stats.report.animation.video import _side_by_side
from marl_stats.report.figures.arena import Arena
from tests.support import save_runs


@pytest.mark.parametrize(("steps", "kept"), [(10, [0, 3, 6, 9, 10]), (12, [0, 3, 6, 9, 12])])
def test_a_thinned_gif_draws_only_its_frames_and_ends_on_the_last(steps, kept, monkeypatch):
    save_runs("simple")
    store, drawn, show = marl_stats.collect(episodes=1, steps=steps, check_rules=False), [], Arena.show
    monkeypatch.setattr(replay, "_MOST_GIF_FRAMES", 4)
    monkeypatch.setattr(Arena, "show", lambda arena, step: drawn.append(step) or show(arena, step))
    with Image.open(marl_stats.replay(store, episode=0)) as animation:
        assert animation.n_frames == len(kept)
    # The first call only finds what moves.
    assert drawn[1:] == kept


def test_a_video_that_ends_between_two_frames_keeps_its_last_picture():
    def frames(steps):
        streams = [(np.full((4, 4), 20 * step, np.uint8) for step in range(length)) for length in (3, 7)]
        return [frame.tobytes() for frame in _side_by_side(streams, ["short", "long"], np.ones((2, 7)), steps)]

    assert frames({0, 3, 6}) == frames(range(7))[::3]
