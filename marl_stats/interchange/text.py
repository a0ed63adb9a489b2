"""Data frames as text for programs and spreadsheets."""

import json
import math
from typing import Any

import pandas as pd

_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return [
        {key: None if isinstance(value, float) and math.isnan(value) else value for key, value in row.items()}
        for row in frame.to_dict("records")
    ]


def to_json(frame: pd.DataFrame) -> str:
    return json.dumps(records(frame), indent=1, allow_nan=False) + "\n"


def as_text(value: Any) -> Any:
    """A cell that a spreadsheet will not run.

    >>> as_text("=1+1"), as_text("run1"), as_text(-1.5)
    ("'=1+1", 'run1', -1.5)
    """
    if isinstance(value, dict | list):
        return json.dumps(value)
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_STARTS_A_FORMULA) else value


def to_csv(frame: pd.DataFrame, *, header: bool = True) -> str:
    texts = {name: frame[name].map(as_text) for name in frame if not pd.api.types.is_numeric_dtype(frame[name])}
    return frame.assign(**texts).rename(columns=as_text).to_csv(index=False, header=header, lineterminator="\n")
