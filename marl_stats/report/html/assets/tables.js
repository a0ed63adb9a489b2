// Sort a table by a column, and copy it.

const byName = new Intl.Collator("en", { numeric: true });

// The first number in a cell, which for an interval is its lower end.
function numberIn(cell) {
  return Number.parseFloat(cell.textContent.match(/^\[?(-?\d+(,\d{3})*(\.\d+)?)/)?.[1].replaceAll(",", ""));
}

function sortBy(heading) {
  const table = heading.closest("table");
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  const isNumeric = heading.classList.contains("number");
  const cell = (row) => row.cells[heading.cellIndex];

  function order(first, second) {
    if (!isNumeric) return sign * byName.compare(cell(first).textContent, cell(second).textContent);
    const [ours, theirs] = [first, second].map((row) => numberIn(cell(row)));
    // Cells without a number come last, whichever way the others go.
    return Number.isNaN(ours) - Number.isNaN(theirs) || sign * (ours - theirs) || 0;
  }

  table.tBodies[0].append(...[...table.tBodies[0].rows].sort(order));
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
}

async function copy(table, form) {
  const text = (await valuesOf(table))[form];
  try {
    await navigator.clipboard.writeText(text);
    say("The table is copied.");
  } catch {
    save(text, "text/plain", table, form === "csv" ? "csv" : "tex");
    say("The browser keeps this page from the clipboard, so the table is saved as a file.");
  }
}

function setUpTable(table) {
  for (const heading of table.querySelectorAll("th")) {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    heading.addEventListener("click", () => sortBy(heading));
  }
  for (const button of table.querySelectorAll("[data-copy]")) {
    button.addEventListener("click", () => copy(table, button.dataset.copy));
  }
}
