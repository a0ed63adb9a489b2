"""Text and values as pieces of HTML. Whatever a user has named reaches the page through these."""

import base64
import gzip
import json
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from marl_stats.report.tables.table import Table, printable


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


def table_html(table: Table, terms: Mapping[str, str]) -> str:
    """A table's cells alone."""
    kinds = [' class="number"' if is_number else "" for is_number in table.numeric]
    headings = []
    for name, kind in zip(table.header, kinds, strict=True):
        meaning = f' title="{text(terms[name])}"' if name in terms else ""
        headings.append(f'<th scope="col"{kind}{meaning}>{text(name)}</th>')

    def line(cells: Sequence[str]) -> str:
        return f"<tr>{''.join(f'<td{kind}>{text(cell)}</td>' for cell, kind in zip(cells, kinds, strict=True))}</tr>"

    return f"<table><thead><tr>{''.join(headings)}</tr></thead><tbody>{''.join(map(line, table.rows))}</tbody></table>"
