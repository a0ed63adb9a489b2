"""Data frames as text for programs and spreadsheets."""

import json
import math
from typing import Any

import pandas as pd

from marl_stats.naming import as_unicode

_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """A frame's rows as dicts, with None for NaN."""
    return [
        {key: None if isinstance(value, float) and math.isnan(value) else value for key, value in row.items()}
        for row in frame.to_dict("records")
    ]


def encodable(value: Any) -> Any:
    """The value, with all the text in it fit for UTF-8."""
    if isinstance(value, dict):
        return {encodable(key): encodable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [encodable(item) for item in value]
    return as_unicode(value) if isinstance(value, str) else value


def to_json(frame: pd.DataFrame) -> str:
    """A frame as a JSON list of rows."""
    return json.dumps(encodable(records(frame)), indent=1, allow_nan=False) + "\n"


def as_text(value: Any) -> Any:
    """A cell that a spreadsheet will not run.

    >>> as_text("=1+1"), as_text("run1"), as_text(-1.5)
    ("'=1+1", 'run1', -1.5)
    """
    value = encodable(value)
    if isinstance(value, dict | list):
        return json.dumps(value)
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_STARTS_A_FORMULA) else value


def to_csv(frame: pd.DataFrame) -> str:
    """A frame as CSV, in which no text can be taken for a spreadsheet formula."""
    texts = {name: frame[name].map(as_text) for name in frame if not pd.api.types.is_numeric_dtype(frame[name])}
    return frame.assign(**texts).rename(columns=as_text).to_csv(index=False, lineterminator="\n")
