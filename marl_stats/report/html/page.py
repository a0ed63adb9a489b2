"""A `Report` as one self-contained HTML page. All text is escaped here, and nowhere else."""

import base64
from collections.abc import Iterable, Sequence
from html import escape

from marl_stats.report.contents import Picture, Report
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


def _bullets(sentences: Iterable[str]) -> str:
    return "<ul>" + "".join(f"<li>{_text(sentence)}</li>" for sentence in sentences) + "</ul>"


def _table(table: Table) -> str:
    kinds = [' class="number"' if is_number else "" for is_number in table.numeric]

    def line(cells: Sequence[str], tag: str) -> str:
        tagged = (f"<{tag}{kind}>{_text(cell)}</{tag}>" for cell, kind in zip(cells, kinds, strict=True))
        return f"<tr>{''.join(tagged)}</tr>"

    body = "".join(line(row, "td") for row in table.rows)
    notes = "".join(f"<small>{_text(note)}</small>" for note in table.notes)
    return (
        f'<div class="table"><strong>{_text(table.title)}</strong><small>{_text(table.subtitle)}</small><table>'
        f"<thead>{line(table.header, 'th')}</thead><tbody>{body}</tbody></table>{notes}</div>"
    )


def _tables(tables: Iterable[Table]) -> str:
    return "\n".join(map(_table, tables))


def _picture(shown: Picture) -> str:
    source, caption = f"data:{shown.media_type};base64,{base64.b64encode(shown.data).decode()}", _text(shown.caption)
    return f'<figure><img src="{source}" alt="{caption}"><figcaption>{caption}</figcaption></figure>'


def page(title: str, report: Report) -> str:
    """The report as the text of an HTML file. Empty sections are left out."""
    cautions = f"<h3>Cautions</h3>{_bullets(report.cautions)}" if report.cautions else ""
    sections = {
        "Findings": _bullets(report.findings) + cautions,
        **{name: _tables(own) for name, own in report.tables.items()},
        "Figures": f'<div class="figures">{"".join(map(_picture, report.figures))}</div>' if report.figures else "",
        "Animations": "".join(_bullets([one]) if isinstance(one, str) else _picture(one) for one in report.animations),
        "Definitions": _tables(report.definitions),
        "Provenance": _bullets(report.settings) + _tables(report.provenance),
    }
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
