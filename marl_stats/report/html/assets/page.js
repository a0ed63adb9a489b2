// Show the exhibits that the reader has chosen, and set each up when it comes into view.

const menus = [...document.querySelectorAll("#choices select")];
const exhibits = [...document.querySelectorAll(".exhibit")];
const subjects = new Map(exhibits.map((exhibit) => [exhibit, JSON.parse(exhibit.dataset.about)]));

function fits(exhibit, menu) {
  if ("overview" in menu.selectedOptions[0].dataset) return !exhibit.classList.contains("further");
  return !menu.value || (subjects.get(exhibit)[menu.name]?.includes(menu.value) ?? true);
}

function showChosen() {
  for (const exhibit of exhibits) exhibit.classList.toggle("unchosen", !menus.every((menu) => fits(exhibit, menu)));
  for (const nothing of document.querySelectorAll(".nothing")) {
    nothing.hidden = Boolean(nothing.parentElement.querySelector(".exhibit:not(.unchosen)"));
  }
}

// A link's evidence is shown, whatever was chosen before.
function reveal(hash) {
  const exhibit = exhibits.find(({ id }) => hash === `#${id}`);
  if (!exhibit) return;
  for (const menu of menus.filter((one) => !fits(exhibit, one))) [menu.value] = subjects.get(exhibit)[menu.name];
  showChosen();
  exhibit.scrollIntoView();
}

const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      watcher.unobserve(target);
      const setUp = target.matches(".player") ? setUpPlayer : drawFigure;
      setUp(target).then(() => target.classList.add("ready"));
    }
  },
  { rootMargin: "400px" },
);

document.documentElement.classList.add("has-scripts");
for (const table of document.querySelectorAll(".table")) setUpTable(table);
for (const menu of menus) menu.addEventListener("change", showChosen);
for (const link of document.querySelectorAll("#findings a")) link.addEventListener("click", () => reveal(link.hash));
showChosen();
reveal(location.hash);
for (const part of document.querySelectorAll(".figures figure, .player")) watcher.observe(part);
