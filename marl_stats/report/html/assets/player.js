// Play clips of one start side by side.

const FRAME_MILLISECONDS = 120;
const PANEL = 240;
const LINE = 15;

function shape(name, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

// The last entry of a sprite's list holds for all later frames.
function atFrame(values, frame) {
  return values[Math.min(frame, values.length - 1)];
}

function drawnSprite(sprite, frame, side) {
  const [x, y] = atFrame(sprite.path, frame);
  if (x === null) return [];
  const isAgent = sprite.kind === "agent";
  const line = { stroke: sprite.seat_colour ?? sprite.colour, "stroke-width": side / 160 };
  const paint = { ...line, fill: sprite.colour, opacity: atFrame(sprite.visible, frame) * (isAgent ? 0.85 : 1) };
  const [length, width] = sprite.size;
  const body =
    width === undefined
      ? shape("circle", { ...paint, r: length })
      : shape("rect", { ...paint, x: -length / 2, y: -width / 2, width: length, height: Math.max(width, 0.01) });
  const transform = `translate(${x} ${y}) rotate(${atFrame(sprite.degrees, frame) ?? 0})`;
  const placed = shape("g", { transform, class: sprite.kind }, body, shape("title", {}, sprite.name));
  if (!isAgent) {
    if (sprite.seat_colour) placed.append(shape("circle", { ...line, r: length + 0.07, fill: "none" }));
    return [placed];
  }
  // Each agent carries its number, so that no reader has to tell them apart by colour.
  const number = { "font-size": side / 20, transform: `translate(${x + length} ${y + length}) scale(1 -1)` };
  const trail = sprite.path.slice(0, frame + 1).filter(([along]) => along !== null);
  return [
    shape("polyline", { ...line, fill: "none", points: trail.join(" ") }),
    placed,
    shape("text", number, sprite.number),
  ];
}

// One square that holds all these clips. The world's y runs upwards, and the page's downwards.
function squareAround(clips) {
  const [left, bottom] = [0, 1].map((edge) => Math.min(...clips.map((clip) => clip.bounds[edge])));
  const [right, top] = [2, 3].map((edge) => Math.max(...clips.map((clip) => clip.bounds[edge])));
  const side = Math.max(right - left, top - bottom);
  return { side, viewBox: `${(left + right - side) / 2} ${-(bottom + top + side) / 2} ${side} ${side}` };
}

function drawnClip(clip, frame, { side, viewBox }) {
  const world = shape(
    "g",
    { transform: "scale(1 -1)" },
    ...clip.sprites.flatMap((one) => drawnSprite(one, frame, side)),
  );
  const panel = document.createElement("figure");
  const [title, caption] = ["strong", "figcaption"].map((name) => document.createElement(name));
  title.textContent = clip.title;
  caption.textContent = clip.captions[frame];
  panel.append(title, shape("svg", { viewBox, role: "img", "aria-label": clip.title }, world), caption);
  return panel;
}

// The panels as one picture, one below the other so that long titles have room.
function pictureOf(panels) {
  const picture = shape("svg", { "font-family": "sans-serif", "font-size": 12, width: 2.5 * PANEL });
  panels.forEach((panel, index) => {
    const world = panel.querySelector("svg").cloneNode(true);
    for (const [key, value] of Object.entries({ y: index * PANEL, width: PANEL, height: PANEL })) {
      world.setAttribute(key, value);
    }
    const lines = `${panel.firstChild.textContent}\n${panel.lastChild.textContent}`.split("\n");
    const place = (row) => ({ x: PANEL + LINE, y: index * PANEL + LINE * (row + 2) });
    picture.append(world, ...lines.map((words, row) => shape("text", place(row), words)));
  });
  picture.setAttribute("height", panels.length * PANEL);
  return new XMLSerializer().serializeToString(picture);
}

function legendOf(replay) {
  const entries = replay.legend.flatMap((sprite) => {
    const dot = shape("circle", {
      r: 1,
      fill: sprite.seat_colour && sprite.number ? sprite.seat_colour : sprite.colour,
    });
    return [shape("svg", { viewBox: "-1 -1 2 2" }, dot), `${sprite.number} ${sprite.name}`];
  });
  const hasGoal = replay.clips[0].sprites.some((sprite) => sprite.seat_colour && !sprite.number);
  return [...entries, `. ${hasGoal ? "A ring marks a goal. " : ""}All play the start of episode ${replay.episode}.`];
}

async function setUpPlayer(player) {
  const [replay, cells] = await Promise.all([
    unpacked(document.getElementById(player.dataset.replay)),
    valuesOf(player),
  ]);
  const [row, column] = player.querySelectorAll("select");
  const slider = player.querySelector("input");
  const play = player.querySelector("[data-play]");
  const stage = player.querySelector(".clips");
  let timer;

  function show() {
    const clips = row
      ? cells[row.selectedIndex][column.selectedIndex].map((index) => replay.clips[index])
      : replay.clips;
    const panels = clips.map((clip) => drawnClip(clip, slider.valueAsNumber, squareAround(clips)));
    stage.replaceChildren(...(panels.length ? panels : ["This lineup has no stored positions on this start."]));
    slider.ariaValueText = `step ${replay.steps[slider.valueAsNumber]}`;
  }

  function stop() {
    timer = clearInterval(timer);
    play.textContent = "Play";
  }

  function start() {
    stop();
    if (slider.value === slider.max) slider.value = 0;
    play.textContent = "Pause";
    timer = setInterval(() => {
      slider.stepUp();
      show();
      if (slider.value === slider.max) stop();
    }, FRAME_MILLISECONDS);
    show();
  }

  play.addEventListener("click", () => (timer ? stop() : start()));
  player.addEventListener("input", () => {
    stop();
    show();
  });
  player.addEventListener("cell", ({ detail }) => {
    [row.selectedIndex, column.selectedIndex] = [detail.row, detail.column];
    slider.value = slider.max;
    player.scrollIntoView({ block: "nearest" });
    if (matchMedia("(prefers-reduced-motion: reduce)").matches) show();
    else start();
  });
  player.querySelector("[data-save]").addEventListener("click", () => {
    save(pictureOf([...stage.children]), "image/svg+xml", player, "svg");
  });
  player.querySelector(".legend").append(...legendOf(replay));
  // It opens on the end of the episode, and on a mixed lineup where there is one.
  slider.max = replay.steps.length - 1;
  slider.value = slider.max;
  if (row) {
    const counts = cells.flat().map((clips) => clips.length);
    const first = counts.indexOf(counts.reduce((most, count) => Math.max(most, count)));
    [row.selectedIndex, column.selectedIndex] = [Math.floor(first / column.length), first % column.length];
  }
  show();
}
