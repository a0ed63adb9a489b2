"""A report in a real Chromium."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support import needs

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def opened(report, **options):
    """The page. Any error on its console, any dialog and any request but for the file itself fails the test."""
    needs(chromium := shutil.which("chromium"), "Chromium")
    faults, address = [], report.absolute().as_uri()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_QUIET)
        options = {"viewport": {"width": 1300, "height": 900}, "reduced_motion": "reduce"} | options
        context = browser.new_context(offline=True, permissions=["clipboard-read", "clipboard-write"], **options)
        page = context.new_page()
        page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
        page.on("request", lambda one: one.url.startswith((address, "data:", "blob:")) or faults.append(one.url))
        page.goto(address)
        yield page
        browser.close()
    assert faults == []


def exhibit(page, section, title):
    """The first exhibit on show whose title has these words."""
    return page.locator(f"#{section} .exhibit:visible", has=page.locator("h3", has_text=title)).first


def ready(part):
    """A figure or a player, once it has been drawn."""
    part.scroll_into_view_if_needed()
    part.and_(part.page.locator(".ready")).wait_for()
    return part


def cells(table):
    return table.evaluate("table => [...table.tBodies[0].rows].map(row => [...row.cells].map(one => one.textContent))")


def point_at(figure, row, column):
    """Move the mouse to the middle of a matrix's cell."""
    figure.scroll_into_view_if_needed()
    box = figure.locator(".nsewdrag").bounding_box()
    rows, columns = figure.locator(".plot").evaluate("plot => [plot.data[0].z.length, plot.data[0].z[0].length]")
    place = box["x"] + box["width"] * (column + 0.5) / columns, box["y"] + box["height"] * (row + 0.5) / rows
    figure.page.mouse.move(*place)
    figure.locator(".hovertext").wait_for()
    return place


def colliding_labels(figure):
    """A figure's labels that overlap another, or are cut off."""
    return figure.evaluate("""figure => {
        const frame = figure.querySelector(".main-svg").getBoundingClientRect();
        const texts = [...figure.querySelectorAll(".xtick text, .ytick text, .legendtext, .xtitle, .ytitle")];
        const shown = texts.filter(text => text.textContent && text.checkVisibility({opacityProperty: true}));
        const boxes = shown.map(text => [text.textContent, text.getBoundingClientRect()]);
        const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2
            && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;
        const isCut = box => box.left < frame.left - 1 || box.right > frame.right + 1 || box.bottom > frame.bottom + 1;
        const isCovered = (box, index) => boxes.slice(0, index).some(([, other]) => overlap(box, other));
        return boxes.filter(([, box], index) => isCut(box) || isCovered(box, index)).map(([words]) => words);
    }""")
