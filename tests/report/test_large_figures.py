"""Figures and tables with many runs, many models and long names."""

import itertools
import re

import numpy as np
import pytest
from matplotlib.text import Text

import marl_stats
from marl_stats.report.labels import fitted, width_of
from marl_stats.report.tables.cross_play import cross_play_tables
from marl_stats.report.tables.summary import summary_tables
from marl_stats.report.tables.table import latex, printable
from tests.analysis.handmade import matrix, runs_of, tournament

RANDOM = np.random.default_rng(0)


def conventions(codes):
    """Runs do well together where they have the same code."""
    return matrix(10.0 * np.equal.outer(codes, codes)[..., None] + RANDOM.normal(size=(len(codes), len(codes), 2)))


def assert_is_readable(figure):
    figure.draw_without_rendering()
    axes = [axis for own in figure.axes for axis in (own.xaxis, own.yaxis)]
    ticks = [tick.label1 for axis in axes for tick in axis._update_ticks()]
    texts = [*ticks, *(axis.label for axis in axes), *figure.texts, *(one.title for one in figure.axes)]
    texts += [text for legend in figure.legends for text in legend.findobj(Text)]
    boxes = [
        (one.get_text(), one.get_window_extent().padded(-1)) for one in texts if one.get_visible() and one.get_text()
    ]
    assert [(a, b) for (a, one), (b, other) in itertools.combinations(boxes, 2) if one.overlaps(other)] == []
    assert [text for text, box in boxes if not all(figure.bbox.contains(*corner) for corner in box.corners())] == []


def test_runs_that_understand_each_other_stand_together():
    codes = [0, 1, 2, 1, 0, 2, 2, 0, 1, 3]
    data = conventions(codes)
    cells = marl_stats.crossplay(data)
    table = cross_play_tables(cells)[0]
    order = [int(name[3:]) - 1 for name in table.header[1:]]
    assert len(list(itertools.groupby(codes[run] for run in order))) == 4
    axes = marl_stats.plot("crossplay", data).axes[0]
    assert [text.get_text() for text in axes.get_xticklabels()] == table.header[1:] == [row[0] for row in table.rows]
    expected = data.reward.mean(["episode", "step", "agent"]).values.reshape(10, 10)[np.ix_(order, order)]
    np.testing.assert_allclose(axes.images[0].get_array(), expected, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(("width", "labels"), [(3.4, 50), (5, 25)])
def test_fifty_runs(width, labels):
    rename = {f"run{run}": f"эксперимент_lr0.01_seed{run}_2024-01-01_12-00" for run in range(1, 51)}
    figure = marl_stats.plot("crossplay", conventions(np.arange(50) % 4), rename=rename, width=width)
    assert len({text.get_text() for text in figure.axes[0].get_xticklabels()}) == labels
    assert_is_readable(figure)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["intervals", "learning", "profiles"])
def test_twenty_models(kind):
    stores = [
        matrix(RANDOM.normal(size=(2, 2, 2)), np.equal, model=f"maddpg_lr0.01_batch1024_gamma0.95_{model}", **more)
        for model in range(20)
        for more in ({}, {"scenario": "other"} if kind == "profiles" else {"stage": "100"})
    ]
    for figure in marl_stats.plots(kind, stores).values():
        assert_is_readable(figure)


def test_a_tournament_is_one_matrix():
    payoff = RANDOM.normal(size=(4, 4))
    figure = marl_stats.plot("tournament", tournament(payoff, runs_of(a=2, b=2)), agent="agent_0")
    assert [text.get_text() for text in figure.axes[0].get_yticklabels()] == runs_of(a=2, b=2)
    np.testing.assert_allclose(figure.axes[0].images[0].get_array(), payoff, atol=1e-6)


def test_a_letter_that_no_font_has_gives_one_warning():
    with pytest.warns(marl_stats.MarlStatsWarning, match="No font.*`rename`") as caught:
        marl_stats.plot("intervals", conventions([0, 1]), rename={"m": "\U00018b00"}, out="a.png")
    assert len(caught) == 1


@pytest.mark.parametrize(
    "names", [["a" * 40 + "1" + "b" * 40, "a" * 40 + "2" + "b" * 40], ["甲" + "模" * 30, "乙" + "模" * 30]]
)
def test_names_that_are_cut_stay_different(names):
    cut = fitted(names, 20)
    assert len(set(cut)) == 2
    assert max(map(width_of, cut)) <= 20


def test_a_caption_is_short_and_the_notes_stand_below():
    text = latex(summary_tables(marl_stats.summarize(conventions([0, 1, 2]), metric="return")))
    assert re.search(r"\\caption\{(.*)\}", text)[1] == "custom: m (mpe2 rules, 1 steps, greedy actions)."
    assert "An interval over runs" in text.partition(r"\end{tabular}")[2]


def test_a_name_keeps_its_joiners_and_loses_control_characters():
    assert printable("a\u200cb\u3000c\x1b\u202e") == "a\u200cb\u3000c??"
