"""The CSV that `text.to_csv` gives, for frames of very many rows. No Python code runs for each cell."""

import csv
import io
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute

from marl_stats.interchange.text import as_text

_TEXT = pyarrow.large_string()
# Between these sizes, Arrow and NumPy both write a fraction as its shortest digits, without an exponent.
_SMALLEST_PLAIN, _LARGEST_PLAIN = 2e-4, 1e6


def write_rows(frame: pd.DataFrame, file: BinaryIO) -> None:
    """Write a frame of text, integers and float32 numbers, without its header."""
    comma, newline, nothing = (pyarrow.scalar(text, _TEXT) for text in (",", "\n", ""))
    *cells, last = (_cells(column) for _, column in frame.items())
    ends = pyarrow.compute.binary_join_element_wise(last, newline, nothing)
    lines = pyarrow.compute.binary_join_element_wise(*cells, ends, comma)
    # Arrow holds the lines end to end in one buffer.
    *_, text = lines.buffers()
    file.write(text[: pyarrow.compute.sum(pyarrow.compute.binary_length(lines)).as_py()])


def _cells(column: pd.Series) -> pyarrow.Array:
    if column.dtype == np.float32:
        return _numbers(column.to_numpy())
    if pd.api.types.is_integer_dtype(column):
        return pyarrow.array(column.to_numpy()).cast(_TEXT)
    places, distinct = pd.factorize(column)
    return pyarrow.array(map(_quoted, distinct), _TEXT).take(places)


def _numbers(values: np.ndarray) -> pyarrow.Array:
    """Numbers as pandas writes them.

    >>> _numbers(np.float32([0.1, 2, -0.0, 0, np.nan, 1e-5, 0.1])).to_pylist()
    ['0.1', '2.0', '-0.0', '0.0', '', '1e-05', '0.1']
    """
    # Many metrics are counts, so each distinct number is written once. Its bits tell -0.0 from 0.0.
    places, bits = pd.factorize(values.view(np.int32))
    distinct = bits.view(np.float32)
    is_plain = (abs(distinct) > _SMALLEST_PLAIN) & (abs(distinct) < _LARGEST_PLAIN) & (distinct != distinct.round())
    others = distinct[~is_plain]
    as_numpy_writes = pyarrow.array(np.where(np.isnan(others), "", others.astype(str)).tolist(), _TEXT)
    texts = pyarrow.compute.replace_with_mask(pyarrow.array(distinct).cast(_TEXT), ~is_plain, as_numpy_writes)
    return texts.take(places)


def _quoted(text: str) -> str:
    """A cell, as it stands among others: alone, an empty one would be quoted."""
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow([as_text(text), ""])
    return line.getvalue().removesuffix(",\n")
