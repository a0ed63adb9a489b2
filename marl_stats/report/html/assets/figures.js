// Draw a figure with Plotly, and save it.

let plotlyLoaded;

function plotly() {
  plotlyLoaded ??= unpackedText(document.getElementById("plotly")).then((code) => {
    const script = document.createElement("script");
    script.textContent = code;
    document.head.append(script);
    return window.Plotly;
  });
  return plotlyLoaded;
}

async function drawFigure(figure) {
  const [library, { data, layout }] = await Promise.all([plotly(), valuesOf(figure)]);
  const plot = figure.querySelector(".plot");
  await library.newPlot(plot, data, layout, { displayModeBar: false, responsive: true });
  plot.on("plotly_click", ({ points: [{ x, y }] }) => {
    const chosen = new CustomEvent("cell", { detail: { row: y, column: x } });
    figure.closest(".exhibit").querySelector(".player")?.dispatchEvent(chosen);
  });
  figure.querySelector("[data-save]").addEventListener("click", async () => {
    const size = { width: plot.clientWidth, height: plot.clientHeight };
    const svg = await library.toImage(plot, { format: "svg", imageDataOnly: true, ...size });
    save(svg, "image/svg+xml", figure, "svg");
  });
}
