"""A finding's numbers bear out its verdict."""

import numpy as np
import pytest

import marl_stats
from marl_stats.report import findings
from marl_stats.report.tables.summary import summary_tables
from tests.analysis.handmade import matrix

RETURNS = np.random.default_rng(0).normal(-20, size=(3, 3, 4))


@pytest.mark.parametrize(
    ("numbers", "stated", "verdict"),
    [
        ((0.36, 0.02, 0.7), "0.36 (0.02 to 0.70", "Mixing runs lowers it."),
        ((-15, -30, -0.0004), "-15.0000 (-30.0000 to -0.0004", "Mixing runs raises it."),
        ((0.34, -0.02, 0.7), "0.3 (0.0 to 0.7", "The interval includes zero."),
    ],
)
def test_a_gap_has_the_digits_that_its_verdict_needs(numbers, stated, verdict):
    summary = marl_stats.summarize(matrix(RETURNS), metric="return")
    summary.loc[summary.group == "gap", ["estimate", "low", "high"]] = numbers
    (sentence,) = findings.summary_findings(summary)
    assert stated in sentence
    assert sentence.endswith(verdict)
    assert summary_tables(summary)[0].rows[2][4] == f"[{stated.partition('(')[2].replace(' to', ',')}]"


def test_so_has_a_difference_between_models():
    comparison = marl_stats.compare(matrix(RETURNS, np.equal), matrix(RETURNS, np.equal, model="n"))
    comparison.loc[comparison.statistic == "difference", ["estimate", "low", "high"]] = 20, 0.003, 40
    (sentence,) = findings.comparison_findings(comparison)
    assert "(0.003 to 40.000" in sentence
