// What the charts and the map share: colours, axes, legend, size, touch and saving.
const DARK = matchMedia("(prefers-color-scheme: dark)");
const THEMES = {
  light: { text: "#1c1c1c", grid: "#e6e6e6", paper: "#ffffff", building: "#e3d5c3", cover: "#f6c28b" },
  dark: { text: "#e4e6e8", grid: "#33373c", paper: "#16181b", building: "#3a342c", cover: "#6b4a26" },
};
const CONFIG = { displayModeBar: false, showTips: false };
// Below this, as when a page is hidden, a plot has no room inside its axes.
const MIN_WIDTH = 150;
const SAVED = { width: 720, height: 480 };

const count = (number) => number.toLocaleString("en");
// Plotly reads tags in its labels, and placeholders in its templates.
const plain = (text) => text.replace(/[&<>]|%(?=\{)/g, (sign) => `&#${sign.charCodeAt(0)};`);
const withUnit = ({ name, unit }) => plain(unit ? `${name} (${unit})` : name);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function extent(values) {
  const [low, high] = values.reduce(([a, b], value) => [Math.min(a, value), Math.max(b, value)], [Infinity, -Infinity]);
  return values.length ? [low, high] : [0, 1];
}

const axisOf = (axis, theme, more) => ({
  title: { text: withUnit(axis), standoff: 8 },
  automargin: true,
  zeroline: false,
  gridcolor: theme.grid,
  exponentformat: "power",
  minexponent: 7,
  separatethousands: true,
  ...axis.layout,
  ...more,
});

const SYMBOLS = { circle: "●", "circle-open": "○", "diamond-open": "◇", x: "✖", star: "★", square: "■", "triangle-up": "▲" };

// Plotly's own legend would take its room from the plot, and on a phone leave little.
function legendEntry(trace) {
  const drawsLine = trace.mode?.includes("lines");
  const swatch = drawsLine
    ? element("i", { className: `line ${trace.line.dash ?? "solid"}` })
    : element("i", {}, trace.type === "bar" ? { "/": "▨", ".": "▩" }[trace.marker.pattern.shape] ?? "■" : SYMBOLS[trace.marker.symbol ?? "circle"]);
  swatch.style.color = (drawsLine ? trace.line : trace.marker).color;
  return element("span", {}, swatch, trace.name);
}

// `figureOf(theme)` gives the traces, the layout and the title. The result is a function that draws them anew.
function plot(holder, figureOf) {
  const figure = holder.closest("figure");

  function dressed(theme, more) {
    const { traces, layout, title } = figureOf(theme);
    const look = { paper_bgcolor: theme.paper, plot_bgcolor: theme.paper, font: { family: "system-ui, sans-serif", color: theme.text } };
    const hoverlabel = { bgcolor: theme.paper, font: { color: theme.text } };
    const data = traces.map((trace) => ({ ...trace, name: plain(trace.name ?? "") }));
    return { traces, data, title, layout: { ...look, hoverlabel, hovermode: "closest", showlegend: false, ...layout, ...more } };
  }

  let drawnWidth = null;
  async function draw() {
    drawnWidth = holder.clientWidth;
    const size = { width: drawnWidth, height: holder.clientHeight, margin: { l: 55, r: 15, t: 8, b: 45 } };
    const { traces, data, layout } = dressed(THEMES[DARK.matches ? "dark" : "light"], size);
    figure.querySelector(".legend").replaceChildren(...traces.filter((trace) => trace.showlegend).map(legendEntry));
    await Plotly.react(holder, data, layout, CONFIG);
  }

  figure.querySelector(".save").addEventListener("click", () => {
    const { data, layout, title } = dressed(THEMES.light, { showlegend: true, legend: { orientation: "h", y: -0.18 } });
    const whole = { ...layout, title: { text: plain(title) }, margin: { l: 60, r: 30, t: 60, b: 60 } };
    const filename = title.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-").replace(/^-|-$/g, "");
    Plotly.downloadImage({ data, layout: whole }, { format: "svg", filename, ...SAVED });
  });
  // Plotly would take a swipe for a zoom. It still sees a tap, which the browser repeats as a click.
  holder.addEventListener("touchstart", (event) => event.stopPropagation(), { capture: true, passive: true });
  const resized = () => drawnWidth !== null && holder.clientWidth !== drawnWidth && holder.clientWidth >= MIN_WIDTH;
  new ResizeObserver(() => resized() && draw()).observe(holder);
  DARK.addEventListener("change", draw);
  return draw;
}
