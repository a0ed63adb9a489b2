"""A `Report` as one HTML page that needs nothing else."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from importlib.resources import files

from marl_stats.report.html.exhibits import exhibit_html
from marl_stats.report.html.markup import bullets, folded, packed, packed_json, text
from marl_stats.report.values import CAUTIONS, FACETS, METRIC, MODEL, SCENARIO, Finding, Report, Section

_SCRIPTS = ("values.js", "tables.js", "figures.js", "player.js", "page.js")
# With more, the page opens on an overview.
_MOST_MODELS_AT_FIRST = 3
_MOST_OPEN_REMARKS = 4


def page(report: Report) -> str:
    """The text of the HTML file."""
    assets = files(__package__) / "assets"
    script = "".join((assets / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    library = (files("plotly") / "package_data/plotly.min.js").read_bytes()
    # Should escaping ever fail, the page still runs no script but these two, and fetches nothing.
    allowed = " ".join(f"'sha256-{_digest(code)}'" for code in (script.encode(), library))
    policy = f"default-src 'none'; script-src {allowed}; img-src data: blob:; style-src 'unsafe-inline'"
    titles = ["Findings", *(section.title for section in report.sections)]
    cautions = ""
    if report.cautions:
        titles.insert(-1, "Cautions")
        cautions = f'<section id="{CAUTIONS}"><h2>Cautions</h2>{bullets(report.cautions)}</section>'
    links = "".join(f'<a href="#{title.lower()}">{title}</a>' for title in titles)
    *sections, last = map(_section, report.sections)
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
            f'<link rel="icon" href="data:,"><title>{text(report.title)}</title>',
            f"<style>{(assets / 'page.css').read_text(encoding='utf-8')}</style></head><body>",
            f'<header><h1>{text(report.title)}</h1><nav aria-label="Sections">{links}</nav></header><main>',
            f'<section id="findings"><h2>Findings</h2><ol>{"".join(map(_finding, report.findings))}</ol></section>',
            _choices(report.sections),
            *sections,
            cautions,
            f"{last}</main>",
            '<p id="status" role="status"></p>',
            *(packed_json(replay, name) for name, replay in report.replays.items()),
            packed(library, "plotly"),
            f"<script>{script}</script></body></html>\n",
        ]
    )


def _digest(code: bytes) -> str:
    return base64.b64encode(hashlib.sha256(code).digest()).decode()


def _finding(finding: Finding) -> str:
    kind, lead = (' class="doubt"', "<strong>Caution.</strong> ") if finding.is_doubt else ("", "")
    return f'<li{kind}>{lead}{text(finding.text)} <a href="#{finding.evidence}">Evidence</a></li>'


def _choices(sections: Sequence[Section]) -> str:
    """A menu for each facet that has several values."""
    exhibits = [exhibit for section in sections for exhibit in section.exhibits]
    menus = []
    for facet in FACETS:
        values = list(dict.fromkeys(value for exhibit in exhibits for value in exhibit.about.get(facet, ())))
        if len(values) > 1:
            options = _options(values, values[0] if facet == METRIC else None)
            if facet == MODEL and len(values) > _MOST_MODELS_AT_FIRST:
                options = f'<option value="" data-overview>overview</option>{options}'
            menus.append(f'<label>{facet.capitalize()} <select name="{facet}">{options}</select></label>')
    return f'<form id="choices" class="scripted" aria-label="What to show">{"".join(menus)}</form>' if menus else ""


def _options(values: Iterable[str], chosen: str | None) -> str:
    options = (
        f'<option value="{text(value)}"{" selected" if value == chosen else ""}>{text(value)}</option>'
        for value in values
    )
    return f'<option value="">all</option>{"".join(options)}'


def _section(section: Section) -> str:
    parts = [f"<h2>{section.title}</h2>", f'<p class="question">{text(section.question)}</p>']
    if section.terms:
        terms = (
            f"<div><dt>{text(term)}</dt> <dd>{text(meaning)}</dd></div>" for term, meaning in section.terms.items()
        )
        parts.append(f'<dl class="terms">{"".join(terms)}</dl>')
    if len(section.remarks) > _MOST_OPEN_REMARKS:
        parts.append(folded(f"{len(section.remarks)} remarks", bullets(section.remarks)))
    elif section.remarks:
        parts.append(bullets(section.remarks))
    # An overview shows what is about one model only for the first in each world.
    firsts: dict[tuple, Sequence[str]] = {}
    for exhibit in section.exhibits:
        models, world = exhibit.about.get(MODEL, ()), (*exhibit.about.get(SCENARIO, ()), exhibit.table.subtitle)
        is_in_overview = len(models) != 1 or firsts.setdefault(world, models) == models
        parts.append(exhibit_html(exhibit, section.terms, is_in_overview=is_in_overview))
    parts.append('<p class="nothing" hidden>There is nothing here for the choices above.</p>')
    return f'<section id="{section.title.lower()}">{"".join(parts)}</section>'
