"""The parts of a self-contained HTML page. All text is escaped here, and nowhere else."""

import base64
from collections.abc import Iterable, Sequence
from html import escape

from marl_stats.report.tables.table import Table, printable

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: white; max-width: 68rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: break-word }
h2 { border-bottom: 1px solid #ccc; margin-top: 2.5rem }
nav a { margin-right: 1rem; color: #0072b2 }
li { margin: .4rem 0 }
.table { overflow-x: auto; margin: 1.6rem 0 }
table { border-collapse: collapse; font-size: .92rem; font-variant-numeric: tabular-nums; margin: .3rem 0 }
th, td { padding: .15rem .7rem; text-align: left; vertical-align: top }
thead { border-top: 2px solid; border-bottom: 1px solid }
tbody { border-bottom: 2px solid }
.number { text-align: right; white-space: nowrap }
small, figcaption { color: #555; font-size: .85rem; display: block }
.figures { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(20rem, 100%), 1fr)); gap: 1.5rem }
figure { margin: 0 0 1rem }
img { max-width: 100% }
.figures img { width: 100% }
"""
# Should escaping ever fail, the page still runs no script and fetches nothing.
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def _text(text: str) -> str:
    return escape(printable(text))


def bullets(sentences: Iterable[str]) -> str:
    return "<ul>" + "".join(f"<li>{_text(sentence)}</li>" for sentence in sentences) + "</ul>"


def heading(text: str) -> str:
    return f"<h3>{_text(text)}</h3>"


def tables(parts: Iterable[Table]) -> str:
    def line(cells: Sequence[str], tag: str, numeric: list[bool]) -> str:
        kinds = [' class="number"' if is_number else "" for is_number in numeric]
        return (
            "<tr>"
            + "".join(f"<{tag}{kind}>{_text(cell)}</{tag}>" for cell, kind in zip(cells, kinds, strict=True))
            + "</tr>"
        )

    return "\n".join(
        f'<div class="table"><strong>{_text(table.title)}</strong><small>{_text(table.subtitle)}</small><table>'
        f"<thead>{line(table.header, 'th', numeric)}</thead>"
        f"<tbody>{''.join(line(row, 'td', numeric) for row in table.rows)}</tbody></table>"
        f"{''.join(f'<small>{_text(note)}</small>' for note in table.notes)}</div>"
        for table in parts
        for numeric in [table.numeric]
    )


def picture(data: bytes, media_type: str, caption: str) -> str:
    source = f"data:{media_type};base64,{base64.b64encode(data).decode()}"
    return f'<figure><img src="{source}" alt="{_text(caption)}"><figcaption>{_text(caption)}</figcaption></figure>'


def gallery(pictures: Iterable[str]) -> str:
    return f'<div class="figures">{"".join(pictures)}</div>'


def page(title: str, sections: dict[str, str]) -> str:
    """Empty sections are left out."""
    names = [name for name, body in sections.items() if body]
    links = "".join(f'<a href="#part{index}">{_text(name)}</a> ' for index, name in enumerate(names))
    body = "\n".join(f'<h2 id="part{index}">{_text(name)}</h2>\n{sections[name]}' for index, name in enumerate(names))
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"<title>{_text(title)}</title><style>{_STYLE}</style></head>\n"
        f"<body><h1>{_text(title)}</h1><nav>{links}</nav>\n{body}</body></html>\n"
    )
