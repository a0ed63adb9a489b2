import io

import numpy as np
import pandas as pd

import marl_stats
from marl_stats.interchange import episodes
from marl_stats.interchange.large_csv import write_rows
from marl_stats.interchange.text import to_csv
from tests.analysis.handmade import matrix


def written(frame):
    file = io.BytesIO()
    write_rows(frame, file)
    return file.getvalue().decode()


def test_numbers_are_written_as_pandas_writes_them():
    random = np.random.default_rng(0)
    any_bits = random.integers(0, 2**32, 5000, dtype=np.uint32).view(np.float32)
    usual = random.normal(size=5000) * 10.0 ** random.integers(-6, 9, 5000)
    # Halfway between two shortest spellings, printers can disagree.
    halves = random.integers(1, 2**24, 5000) / 2.0 ** random.integers(1, 30, 5000)
    powers = np.float32([*10.0 ** np.arange(-8, 20), *2.0 ** np.arange(-20, 30), 2e-4])
    edges = [0, -0.0, np.inf, -np.inf, np.nan, *powers, *np.nextafter(powers, 0), *np.nextafter(powers, np.inf)]
    values = np.concatenate([any_bits[~np.isnan(any_bits)], usual, halves, edges], dtype=np.float32)
    frame = pd.DataFrame({"episode": np.arange(len(values)), "value": values})
    assert written(frame) == frame.to_csv(index=False, header=False, lineterminator="\n")


def test_text_is_quoted_and_stays_text():
    texts = ["plain", "", "a,b", 'say "a"', "two\nlines", "\rreturn", "=1+1", " -1", "@here", "naïve", "plain"]
    frame = pd.DataFrame({"first": texts, "seed": -1, "last": texts[::-1]})
    assert written(frame) == to_csv(frame).partition("\n")[2]


def test_the_csv_is_the_parquet_table_as_pandas_writes_it(monkeypatch):
    monkeypatch.setattr(episodes, "_ROWS_AT_ONCE", 12)
    data = matrix(np.random.default_rng(0).normal(size=(3, 3, 5)))
    # The first store lacks the rewards of episodes that the second also holds.
    stores = data.drop_vars("reward"), data.isel(episode=[1, 3])
    table = pd.read_parquet(marl_stats.export(stores, format="parquet"))
    assert marl_stats.export(stores).read_text() == table.to_csv(index=False, lineterminator="\n")
    expected = data.reward.where(data.episode.isin([1, 3])).isel(step=0, agent=0)
    np.testing.assert_array_equal(table["return"], expected.values.ravel())
