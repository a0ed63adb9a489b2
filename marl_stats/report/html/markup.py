"""Text and values as pieces of HTML. Whatever a user has named reaches the page through these."""

import base64
import gzip
import json
from collections.abc import Iterable
from html import escape
from typing import Any

from marl_stats.report.tables.table import printable


def text(words: str) -> str:
    """Text that is safe between tags and in a quoted attribute."""
    return escape(printable(words))


def bullets(sentences: Iterable[str], kind: str = "remarks") -> str:
    """A list of sentences."""
    return f'<ul class="{kind}">{"".join(f"<li>{text(sentence)}</li>" for sentence in sentences)}</ul>'


def folded(summary: str, html: str) -> str:
    """HTML that is a click away. That needs no script."""
    return f"<details><summary>{text(summary)}</summary>{html}</details>"


def packed(data: bytes, name: str = "") -> str:
    """Bytes for the page's script, which unpacks them when it needs them. Base64 cannot end the element early."""
    encoded = base64.b64encode(gzip.compress(data, compresslevel=6, mtime=0)).decode()
    return f'<script type="application/gzip"{f" id={name!r}" if name else ""}>{encoded}</script>'


def packed_json(value: Any, name: str = "") -> str:
    """Plain values for the page's script. A dataclass becomes an object."""
    written = json.dumps(value, default=vars, allow_nan=False, ensure_ascii=False, separators=(",", ":"))
    return packed(written.encode(errors="replace"), name)
