"""Click through reports in Chromium, and compare what they show with the commands' JSON and with the stores."""

import csv
import io
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import expect

import marl_stats
from tests.analysis.handmade import matrix
from tests.report.browser import cells, colliding_labels, exhibit, opened, point_at, ready
from tests.support import LISTENER, save_runs

pytestmark = pytest.mark.slow
MARKUP = "=<b onclick=alert(1)>&amp;'\"%{z}$x$"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    out = tmp_path_factory.mktemp("study")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(out)
        marl_stats.run_study(episodes=30, out=out)
    return out


@pytest.fixture
def page(study):
    with opened(study / "report.html") as page:
        yield page


@pytest.fixture
def rows_of(cli, study):
    return lambda *words: json.loads(cli(*words, study / "stores", "--format", "json").stdout)


def assert_shows(texts, row):
    """An estimate's two cells are the row's numbers, rounded."""
    shown = re.findall(r"-?[0-9.]+", " ".join(texts))
    decimals = len(shown[0].partition(".")[2])
    assert shown == [f"{row[end]:z.{decimals}f}" for end in ("estimate", "low", "high") if row[end] is not None]


def downloaded(button):
    with button.page.expect_download() as download:
        button.click()
    return download.value.path().read_text(encoding="utf-8")


def test_every_metrics_scores_are_those_of_summarize(page, rows_of):
    rows = [row for row in rows_of("summarize", "--scenario", LISTENER) if row["checkpoint"] == "final"]
    page.select_option("[name=scenario]", LISTENER)
    for metric in ("return", "final_distance", "reached"):
        page.select_option("[name=metric]", metric)
        expect(shown := page.locator("#scores .exhibit:visible")).to_have_count(1)
        own = {(row["model"], row["group"]): row for row in rows if row["metric"] == metric and not row["agent"]}
        table = cells(shown.locator("table"))
        assert [tuple(line[:2]) for line in table] == list(own)
        for line in table:
            assert_shows(line[2:4], own[line[0], line[1]])
        drawn = ready(shown.locator("figure")).locator(".plot").evaluate("plot => plot.data[0]")
        selves = [row for row in own.values() if row["group"] == "self-play"]
        assert drawn["x"] == [row["estimate"] for row in selves]
        ends = np.add(drawn["x"], np.array(drawn["error_x"]["array"], float))
        np.testing.assert_allclose(ends, np.array([row["high"] for row in selves], float))


def test_the_findings_lead_to_evidence_that_bears_them_out(page, rows_of):
    findings = page.locator("#findings li")
    assert findings.count() == len(set(findings.all_inner_texts())) == 7
    compared = rows_of("compare", "--scenario", LISTENER, "--model", "maddpg", "--model", "ddpg")
    row = next(row for row in compared if row["statistic"] == "difference" and not row["agent"])
    said = findings.filter(has_text="maddpg is ahead of ddpg in self-play").inner_text()
    assert_shows([re.sub(r"95%|\.(?!\d)", "", said.partition("Its lead")[2])], row)
    for finding in findings.all():
        page.select_option("[name=metric]", "deception")
        finding.get_by_role("link").click()
        expect(evidence := page.locator(":target")).to_be_in_viewport()
        assert re.search(r"In (\w+),", finding.inner_text())[1] in evidence.locator("h3").inner_text()


def test_a_model_and_a_side_can_be_chosen(page, rows_of):
    page.select_option("[name=model]", "ddpg")
    titles = page.locator("#behaviour h3:visible, #communication h3:visible").all_inner_texts()
    assert any(": ddpg" in title for title in titles)
    assert not any("maddpg" in title for title in titles)
    page.select_option("[name=scenario]", "simple_adversary")
    page.select_option("[name=side]", "good")
    expect(page.locator("#ranking h3:visible")).to_have_text(["simple_adversary: the good side, by return"])
    expect(page.locator("#communication .nothing")).to_be_visible()
    ranked = rows_of("rank", "--scenario", "simple_adversary")
    means = [row for row in ranked if (row["side"], row["statistic"]) == ("good", "mean")]
    for line, row in zip(cells(page.locator("#ranking .exhibit:visible table").last), means, strict=True):
        assert line[0].startswith(row["model"])
        assert_shows(line[2:4], row)


def test_a_table_sorts_by_keyboard_and_copies(page):
    shown = exhibit(page, "scores", LISTENER)
    before = cells(table := shown.locator("table"))
    table.get_by_role("button", name="estimate").focus()
    for is_reversed in (False, True):
        page.keyboard.press("Enter")
        assert cells(table) == sorted(before, key=lambda line: float(line[2]), reverse=is_reversed)
    table.get_by_role("button", name="episodes").click()
    assert [int(line[-1].replace(",", "")) for line in cells(table)] == [30, 150, 150, 600, 600, 750, 750]

    def copied(form):
        page.evaluate("navigator.clipboard.writeText('')")
        shown.get_by_role("button", name=f"Copy {form}").click()
        while not (text := page.evaluate("navigator.clipboard.readText()")):
            pass
        return text

    assert list(csv.reader(io.StringIO(copied("CSV"))))[1:] == before
    assert f"ddpg & self-play & ${before[0][2]}$" in copied("LaTeX")


@pytest.mark.parametrize(
    ("scenario", "title", "store"),
    [(LISTENER, ": maddpg", f"{LISTENER}_maddpg_mixed"), ("simple_adversary", "(good)", "simple_adversary_tournament")],
)
def test_a_cell_plays_its_lineup_beside_the_own_teams(page, study, rows_of, scenario, title, store):
    page.select_option("[name=scenario]", scenario)
    shown = exhibit(page, "cross-play", title)
    figure, player = ready(shown.locator(".figures figure")), ready(shown.locator(".player"))
    first, second = (
        player.locator(f"[name={end}] option").all_inner_texts()[at] for end, at in (("row", 1), ("column", 4))
    )

    def is_meant(row):
        names = [f"{row[f'{end}_model']}/{row[f'{end}_run']}" for end in ("row", "column")]
        wanted = [name if "/" in name else f"maddpg/{name}" for name in (first, second)]
        return names == wanted and row["agent"] in (None, "good")

    (row,) = filter(is_meant, rows_of("crossplay", "--scenario", scenario))
    place = point_at(figure, 1, 4)
    assert_shows([figure.locator(".hovertext tspan").last.text_content().replace("95%", "")], row)
    page.mouse.click(*place)
    expect(player.locator(".clips strong").nth(2)).to_contain_text(second)

    data = marl_stats.open(study / "stores" / f"{store}.zarr")
    data = data.sel(episode=int(re.search(r"episode (\d+)", player.locator(".legend").inner_text())[1]))
    others = data.sizes["agent"] - 1
    slider = player.get_by_role("slider")
    slider.press("Home")
    for _ in range(7):
        slider.press("ArrowRight")
    labels = ["+".join([first, *[second] * others]), first, second]
    for panel, label in zip(player.locator(".clips figure").all(), labels, strict=True):
        played = data.sel(lineup=label)
        moved = [re.findall(r"-?[0-9.]+", one.get_attribute("transform"))[:2] for one in panel.locator(".agent").all()]
        np.testing.assert_allclose(np.array(moved, float), played.position[7], atol=6e-4)
        caption = panel.locator("figcaption").inner_text()
        assert caption.startswith("step 7, ")
        assert f" {played.reward[:7, -1].sum().values:z.1f}" in caption
        assert "message" not in data or caption.endswith(f"says {played.message[7].values.item()}")
    player.get_by_role("button", name="Play").press("Enter")
    expect(player.locator("figcaption").first).to_contain_text("step 25")
    assert "step 25" in downloaded(player.get_by_role("button", name="Save SVG"))


def test_every_figure_is_drawn_with_readable_labels_at_phone_width(study):
    assert (study / "report.html").stat().st_size < 5_000_000
    with opened(study / "report.html", viewport={"width": 375, "height": 700}) as page:
        figures = page.locator(".figures figure:visible").all()
        assert len(figures) > 40
        assert [found for figure in figures if (found := colliding_labels(ready(figure)))] == []
        assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_without_scripts_and_in_print_the_findings_and_tables_remain(study):
    with opened(study / "report.html", java_script_enabled=False) as page:
        assert page.locator("#findings li:visible").count() == 7
        assert page.locator(".exhibit:has(table):visible").count() == page.locator(".exhibit:has(table)").count() > 40
        assert page.locator("button:visible, select:visible").count() == 0
        page.locator("#cross-play .tables > details > summary").first.click()
        expect(page.locator("#cross-play details table").first).to_be_visible()
    with opened(study / "report.html") as page:
        page.emulate_media(media="print")
        assert page.locator("#findings li:visible").count() == 7
        heights = page.locator(".tables > .table, details > .table").evaluate_all(
            "all => all.map(one => one.offsetHeight)"
        )
        assert min(heights) > 0
        assert page.locator(".tools:visible").count() == 0


def test_names_stay_text_in_the_page_and_its_downloads(cli):
    save_runs(LISTENER, [1, 2, 3], model=MARKUP)
    save_runs(LISTENER, [1, 2], model="other", seed=50)
    marl_stats.collect(model=MARKUP, mixed=True, episodes=10, steps=4)
    marl_stats.collect(model="other", episodes=10, steps=4, rules="mpe2")
    script = "</script><img src=x>"
    report = Path(cli("report", "--title", MARKUP, "--rename", f"run2={script}").stdout.strip())
    with opened(report) as page:
        assert page.title() == page.inner_text("h1") == MARKUP
        assert "Caution. Models are not compared." in page.inner_text("#findings")
        page.select_option("[name=model]", MARKUP)
        scores = exhibit(page, "scores", "return")
        labelled = ready(scores.locator("figure")).locator(".ytick").first.text_content()
        assert labelled.startswith("=<b onclick")
        assert "$x$" in labelled
        scores.get_by_role("button", name="Copy CSV").click()
        expect(page.locator("#status")).to_have_text("The table is copied.")
        assert list(csv.reader(io.StringIO(page.evaluate("navigator.clipboard.readText()"))))[1][0] == f"'{MARKUP}"
        shown = exhibit(page, "cross-play", MARKUP)
        figure, player = ready(shown.locator(".figures figure")), ready(shown.locator(".player"))
        player.locator("[name=row]").select_option(script)
        expect(player.locator(".clips strong").first).to_contain_text(script)
        for part in (figure, player):
            picture = ElementTree.fromstring(downloaded(part.get_by_role("button", name="Save SVG")))
            assert script in "".join(picture.itertext())
            assert not [one for one in picture.iter() if one.tag.endswith(("script", "img"))]
        assert page.locator("b, img").count() == 0


def test_fifty_runs_with_long_names():
    save_runs(LISTENER, range(1, 51))
    store = marl_stats.collect(
        mixed=True, max_lineups=2500, episodes=2, record="reward,position,message", check_rules=False
    )
    rename = {f"run{run}": f"多智能体 lr=0.0{run:02} batch=1024 gamma=0.95 final" for run in range(1, 51)}
    report = marl_stats.write_report(store, rename=rename)
    assert report.stat().st_size < 15_000_000
    with opened(report) as page:
        shown = exhibit(page, "cross-play", "return")
        assert len(cells(shown.locator("table:visible"))) == 8
        figure = ready(shown.locator(".figures figure"))
        assert len(set(figure.locator(".ytick text").all_text_contents())) == 50
        assert [
            found for one in page.locator(".figures figure:visible").all() if (found := colliding_labels(ready(one)))
        ] == []
        shown.get_by_text("Show the whole table").click()
        assert np.shape(cells(shown.locator("details table"))) == (50, 51)


def test_many_models_open_on_an_overview_of_every_scenario():
    returns = np.random.default_rng(0).normal(size=(3, 3, 4))
    stores = [matrix(returns, model=model, scenario=scenario) for scenario, model in ("xa", "xb", "xc", "yd")]
    with opened(marl_stats.write_report(stores)) as page:
        matrices = page.locator("#cross-play h3:visible")
        expect(matrices).to_have_text(["x: a, return", "y: d, return"])
        page.select_option("[name=model]", label="all")
        expect(matrices).to_have_count(4)
