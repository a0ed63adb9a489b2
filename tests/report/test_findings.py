"""A report opens with few findings, doubts first, and their numbers bear out their words."""

import re
from html import unescape

import numpy as np
import pytest

import marl_stats
from marl_stats.interchange.text import records
from marl_stats.report import findings
from marl_stats.report.tables.summary import summary_tables
from tests.analysis.handmade import matrix, runs_of, tournament

RETURNS = np.random.default_rng(0).normal(-20, size=(3, 3, 4))


def opening(*stores):
    page = marl_stats.write_report(*stores).read_text(encoding="utf-8")
    items = re.findall(r"<li.*?>(.*?) <a href=\"#(\w+)\">", page.partition("<ol>")[2].partition("</ol>")[0])
    assert all(f'id="{key}"' in page for _, key in items)
    return [unescape(re.sub("<.*?>", "", text)) for text, _ in items]


@pytest.mark.parametrize(
    ("numbers", "stated", "verdict"),
    [
        ((0.36, 0.02, 0.7), "0.36 (95% interval 0.02 to 0.70", "lowers"),
        ((-15, -30, -0.0004), "-15.0000 (95% interval -30.0000 to -0.0004", "raises"),
        ((0.34, -0.02, 0.7), "0.3 (95% interval 0.0 to 0.7", "does not clearly change"),
    ],
)
def test_a_gap_has_the_digits_that_its_verdict_needs(numbers, stated, verdict):
    summary = marl_stats.summarize(matrix(RETURNS), metric="return").query("agent.isna()").copy()
    summary.loc[summary.group == "gap", ["estimate", "low", "high"]] = numbers
    (finding,) = findings.gap_findings("Here", records(summary))
    assert stated in finding.text
    assert f"runs {verdict} the return" in finding.text
    assert summary_tables(summary)[0].rows[2][4] == f"[{stated.partition('interval ')[2].replace(' to', ',')}]"


def test_a_lead_is_that_of_the_model_that_is_ahead():
    comparison = marl_stats.compare(matrix(RETURNS, np.equal), matrix(RETURNS, np.equal, model="n"))
    comparison.loc[comparison.statistic == "difference", ["estimate", "low", "high", "verdict"]] = (
        -20,
        -40,
        -0.003,
        "behind",
    )
    (finding,) = findings.comparison_findings("Here", records(comparison.query("agent.isna()")))
    assert finding.text.startswith(
        "Here, n is ahead of m in self-play. Its lead in return is 20.000 (95% interval 0.003 to 40"
    )


def test_many_models_share_each_finding():
    stores = [matrix(RETURNS + 10 * np.eye(3)[..., None] + 30 * (model > 8), model=f"m{model}") for model in range(10)]
    assert [text.partition(" For ")[0] for text in opening(stores)] == [
        "In custom, m9 is clearly ahead of all 9 other models in return in self-play.",
        "In custom, mixing agents from different runs lowers the return of all 10 models.",
    ]


def test_doubts_come_first_and_every_scenario_gets_its_turn():
    cycle = tournament(np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]), runs_of(m=3), noise=0.01, scenario="z")
    said = opening(cycle, [matrix(RETURNS, scenario=name) for name in "abcde"])
    assert len(said) == 7
    assert said[0].startswith("Caution. In z, no ranking tells the whole story")
    assert [text[3] for text in said[1:]] == list("abcdez")


def test_a_gap_without_an_interval_is_not_called_unclear():
    said = opening(matrix(RETURNS[:2, :2] + 30 * np.eye(2)[..., None]))[-1]
    assert "clearly" not in said
    assert said.endswith("it needs 3 runs.")


def test_one_model_that_was_played_differently_does_not_stop_the_others_comparison():
    odd = matrix(RETURNS, np.equal, model="c", action_mode="continuous")
    with pytest.warns(marl_stats.MarlStatsWarning, match="played alike"):
        said = opening(matrix(RETURNS + 9, np.equal, model="a"), matrix(RETURNS, np.equal, model="b"), odd)
    assert said[0].endswith("a was played with action_mode greedy and c with continuous.")
    assert "a is ahead of b in self-play" in said[1]
