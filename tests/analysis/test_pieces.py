"""Analyses take episodes a piece at a time. Neither the pieces' size nor the scratch file may show in a result."""

import tempfile
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import marl_stats
from marl_stats.measures import chunks, scratch
from marl_stats.stats import series
from marl_stats.stats.intervals import start_variance
from marl_stats.stats.series import Series
from tests.analysis.handmade import matrix

RETURNS = np.random.default_rng(0).normal(size=(3, 3, 30))


def use_small_pieces(monkeypatch, window):
    monkeypatch.setattr(series, "WINDOW", window)
    monkeypatch.setattr(chunks, "CPU_COUNT", 1)
    monkeypatch.setattr(chunks, "CHUNKS_PER_THREAD", 2)
    monkeypatch.setattr(scratch, "_MOST_BYTES_IN_MEMORY", 1)


def studies():
    data = matrix(RETURNS).chunk(lineup=5, episode=11)
    return {
        "shuffled": [data.isel(episode=np.random.default_rng(1).permutation(30)[:25])],
        "masked": [data.where((data.reward.sum(["step", "agent"]) > -1) & (data.episode // 4 != 2))],
        "overlapping": [data.isel(episode=slice(10, None)), data.isel(episode=slice(0, 19, 2))],
        "two seeds": [data, matrix(RETURNS[..., :9] + 1, seed=2)],
        "more self-play": [data.isel(lineup=[0, 4, 8]), data.isel(episode=slice(21))],
    }


@pytest.mark.parametrize("name", studies())
def test_small_pieces_give_the_results_of_one(name, monkeypatch):
    stores = studies()[name]

    def results():
        summary = marl_stats.summarize(stores, metric="return").drop(columns="run_values")
        text = marl_stats.export(stores, metric="return").read_text()
        return summary, text, marl_stats.episodes(stores, metric="return")

    summary, text, table = results()
    use_small_pieces(monkeypatch, 4)
    small_summary, small_text, small_table = results()
    pd.testing.assert_frame_equal(small_summary, summary, rtol=1e-12, atol=1e-14)
    assert small_text == text
    xr.testing.assert_identical(small_table, table)


def test_the_variance_over_starts_is_that_of_the_paired_differences(monkeypatch):
    monkeypatch.setattr(series, "WINDOW", 4)
    first, second, starts = RETURNS[0, 0], RETURNS[0, 1], 3 * np.arange(30)
    both = [Series(starts, first), Series(starts[::-1], second[::-1])]
    assert start_variance(both, [1, -1]) == pytest.approx(np.var(first - second, ddof=1) / 30, rel=1e-12)


def test_summarize_holds_no_number_for_each_episode(monkeypatch):
    use_small_pieces(monkeypatch, 2**12)

    def peak(episodes):
        data = matrix(np.random.default_rng(0).normal(size=(2, 2, episodes))).chunk(episode=2**12)
        tracemalloc.start()
        try:
            marl_stats.summarize(data, metric="return")
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(2)  # Imports take memory too.
    added_episodes = 4 * (2**17 - 2**14)
    assert peak(2**17) - peak(2**14) < 4 * added_episodes


def test_a_temporary_folder_that_cannot_be_written_is_named(monkeypatch):
    use_small_pieces(monkeypatch, 4)
    monkeypatch.setattr(tempfile, "tempdir", "absent")
    with pytest.raises(marl_stats.MarlStatsError, match="Set TMPDIR"):
        marl_stats.summarize(matrix(RETURNS))
