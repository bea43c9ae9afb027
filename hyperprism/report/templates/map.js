// One run's map. Its axes and its colours mean the same in every round.
const MAX_LABELS = 80;
const LABEL_PIXELS = 11;
// About what the axes and the scale of colours take from a map.
const MARGINS = [70, 90];
const LOSS_LOOKS = [["#e69f00", "dot"], ["#d55e00", "dash"], ["#cc79a7", "dash"], ["#009e73", "dot"], ["#808080", "dot"], ["#808080", "dash"]];
const ROLE_LOOKS = { attacker: { symbol: "x", color: "#d62728" }, server: { symbol: "star", color: "#d62728" } };

const coordinates = (places) => ({ x: places.map((place) => place?.[0] ?? null), y: places.map((place) => place?.[1] ?? null) });
const layer = (places, name, look) => ({ ...coordinates(places), name, mode: "markers", hoverinfo: "skip", showlegend: true, ...look });

const cloudOf = (animation) => animation.names.findIndex((_, device) => animation.roles[device] === "cloud");

function infrastructureLayers(animation, theme) {
  const built = animation.infrastructure;
  if (!built) return [];
  const color = "#c8560f";
  return [
    layer(built.cover, "in range of a unit", { marker: { color: theme.cover, size: 7 } }),
    layer(built.wires.flatMap((ends) => [...ends, null]), "backhaul", { mode: "lines", line: { color, width: 1, dash: "dash" } }),
    layer(built.units, "roadside unit", { marker: { color, size: 26, symbol: "triangle-up" } }),
    layer(built.cloud, "cloud", { marker: { color, size: 16, symbol: "square" }, customdata: [cloudOf(animation)], hoverinfo: "text", text: ["cloud"] }),
  ];
}

// The middle and the size of what the devices ever cover. A road gets some room beside it, and a graph for its labels.
function fieldOf(animation) {
  const all = [...animation.frames, ...infrastructureLayers(animation, THEMES.light)];
  const ends = ["x", "y"].map((name) => extent(all.flatMap((each) => each[name]).filter(Number.isFinite)));
  const sizes = ends.map(([low, high]) => (animation.graph ? 1.35 : 1.12) * (high - low) + 2);
  return { middle: ends.map(([low, high]) => (low + high) / 2), sizes: sizes.map((size) => Math.max(size, Math.max(...sizes) / 2)) };
}

// On a graph's circle a straight line between near devices would run through those between them, so it bends inwards.
const arc = (from, to) =>
  Array.from({ length: 9 }, (_, step) => step / 8).map((t) => from.map((start, axis) => ((1 - t) * start + t * to[axis]) * (1 - t * (1 - t))));

function lineLayers(animation, { frame, pairs, device, direction, lines }, places) {
  const path = (ends) => (animation.graph ? arc(...ends) : ends);
  const joining = (ends) => ends.filter((pair) => pair.every((end) => places.has(end))).flatMap((pair) => [...path(pair.map((end) => places.get(end))), null]);
  if (lines) {
    const color = `rgba(128, 138, 150, ${Math.min(0.9, Math.max(0.12, 7 / Math.sqrt(1 + lines.drawn.length)))})`;
    return [layer(joining(lines.drawn), "delivery", { mode: "lines", line: { color, width: 1 } })];
  }
  if (!places.has(device)) return [];
  const found = pairs.outcomes(device, direction);
  const ends = (outcome) => joining(found.get(outcome).map((other) => [other, device]));
  const width = found.get(DELIVERED).length > MAX_LABELS ? 0.5 : 1.8;
  const lost = CAUSES.map((cause, place) => {
    const [color, dash] = LOSS_LOOKS[place];
    return layer(ends(cause), `lost: ${cause}`, { mode: "lines", line: { color, dash, width: 2 } });
  });
  const wired = wiredOf(frame, device, direction).filter((each) => each.outcome === DELIVERED);
  return [
    layer(joining(wired.map((each) => [each.other, device])), `${direction === "in" ? "received" : "sent"} on the backhaul`, { mode: "lines", line: { color: "#c8560f", width: 3 } }),
    layer(ends(DELIVERED), direction === "in" ? "heard" : "reached", { mode: "lines", line: { color: "#1f83c4", width } }),
    ...lost,
  ];
}

const outwards = ([x, y]) => (Math.abs(y) > 2 * Math.abs(x) ? `${y > 0 ? "top" : "bottom"} center` : `middle ${x > 0 ? "right" : "left"}`);

function labelOf(animation, frame, device) {
  const height = animation.steered.includes(device) && heightText(frame, device);
  return animation.names[device] + (height ? ` ↑${height}` : "");
}

// The followed device is named first, then the steered ones and those it has to do with, and in a view that is not crowded all others.
// A name that would cover an earlier one is left out.
function labelled(animation, { frame, pairs, device, direction }, places, { visible, pixelsPerMetre }) {
  const found = places.has(device) ? pairs.outcomes(device, direction) : null;
  const partners = found ? [DELIVERED, ...CAUSES].flatMap((outcome) => found.get(outcome)) : [];
  const wanted = [device, ...(animation.steered.length <= MAX_LABELS ? animation.steered : []), ...(partners.length <= MAX_LABELS ? partners : []), ...(visible.size <= MAX_LABELS ? visible : [])];
  const apart = (a, b) => {
    const [x, y] = [0, 1].map((axis) => pixelsPerMetre * Math.abs(places.get(a)[axis] - places.get(b)[axis]));
    return y > LABEL_PIXELS || x > 0.35 * LABEL_PIXELS * (labelOf(animation, frame, a).length + labelOf(animation, frame, b).length);
  };
  const named = [];
  for (const each of wanted) if (visible.has(each) && named.every((other) => apart(each, other))) named.push(each);
  return named;
}

function deviceLayers(animation, state, places, view, colours, theme) {
  const { frame, pairs, device } = state;
  const size = Math.min(12, Math.max(4, (0.25 * view.pixels) / Math.sqrt(view.visible.size)));
  const scores = new Map(frame.devices.map((each, row) => [each, frame.scores[row]]));
  const at = (devices) => devices.map((each) => places.get(each));
  const dots = (devices, name, marker, showlegend = true) =>
    layer(at(devices), name, {
      customdata: devices,
      hoverinfo: "text",
      text: devices.map((each) => [deviceName(animation, each), ...factsOf(animation, frame, each)].map(plain).join("<br>")),
      marker: { size, opacity: 1, line: { width: size / 12, color: theme.text }, ...marker },
      showlegend,
    });
  const ordinary = frame.devices.filter((each) => !(animation.roles[each] in ROLE_LOOKS));
  const scored = ordinary.filter((each) => scores.get(each) != null);
  const colorbar = { orientation: "h", y: 1, yanchor: "bottom", thickness: 9, ypad: 5, outlinewidth: 0, title: { text: withUnit(animation.score), side: "right" } };
  const scale = { colorscale: "Viridis", reversescale: animation.score.unit === "", cmin: colours[0], cmax: colours[1], colorbar };
  const everScored = animation.frames.some((each) => each.scores.some((score, row) => score !== null && !animation.roles[each.devices[row]]));
  const rings = (devices, name, grow, line) =>
    layer(at(devices), name, { marker: { symbol: "circle-open", size: size + grow, color: line.color, line } });
  const followed = places.has(device);
  const named = labelled(animation, state, places, view);
  return [
    rings(followed ? pairs.inRange(device) : [], "could reach", size * 0.7, { color: "#009e73", width: size / 8 }),
    rings(followed ? [device] : [], "followed", 16, { color: theme.text, width: 3 }),
    layer(at(animation.steered.filter((each) => places.has(each))), "steered", { marker: { symbol: "diamond-open", size: size + 9, color: "#d62728", line: { width: 2 } } }),
    dots(ordinary.filter((each) => scores.get(each) == null), everScored ? "not scored" : "device", { color: "#9aa3ad" }),
    dots(scored, "scored", { ...scale, showscale: false, color: scored.map((each) => scores.get(each)) }, false),
    ...Object.entries(ROLE_LOOKS).map(([role, look]) => dots(frame.devices.filter((each) => animation.roles[each] === role), role, { ...look, size: size + 6 })),
    // The scale stays in rounds without scores, so that the map does not jump.
    layer(everScored ? [null] : [], "scale", { showlegend: false, marker: { ...scale, color: colours, showscale: true } }),
    layer(at(named), "labels", {
      mode: "markers+text",
      marker: { size: named.map((each) => (each === device || animation.steered.includes(each) ? size + 14 : size * (followed ? 1.4 : 1))), opacity: 0 },
      text: named.map((each) => plain(labelOf(animation, frame, each))),
      textposition: animation.graph ? at(named).map(outwards) : "top center",
      cliponaxis: false,
      textfont: { size: LABEL_PIXELS, shadow: "auto" },
      showlegend: false,
    }),
  ];
}

// Gives a function that shows the run as the controls say. `lookAt` is given the zoom and the centre of a dragged box.
// A centre counts from the middle of the field, in shares of its size, so that it holds for every map of the page.
function mapView(holder, animation, colours, follow, lookAt) {
  const figure = holder.closest("figure");
  const field = fieldOf(animation);
  holder.style.setProperty("--shape", field.sizes[1] / field.sizes[0]);
  let state = null;

  const draw = plot(holder, (theme) => {
    const { frame, device, zoom, centre } = state;
    const places = new Map(frame.devices.map((each, row) => [each, [frame.x[row], frame.y[row]]]));
    if (animation.infrastructure?.cloud.length) places.set(cloudOf(animation), animation.infrastructure.cloud[0]);
    const middle = centre?.map((share, axis) => field.middle[axis] + share * field.sizes[axis]) ?? ((zoom > 1 && places.get(device)) || field.middle);
    const ranges = field.sizes.map((size, axis) => [-0.5, 0.5].map((side) => middle[axis] + (side * size) / zoom));
    const inView = (each) => places.get(each).every((value, axis) => ranges[axis][0] <= value && value <= ranges[axis][1]);
    const room = [holder.clientWidth, holder.clientHeight].map((pixels, axis) => pixels - MARGINS[axis]);
    const pixelsPerMetre = zoom * Math.min(...room.map((pixels, axis) => pixels / field.sizes[axis]));
    const view = { visible: new Set(frame.devices.filter(inView)), pixels: Math.min(...room), pixelsPerMetre };
    // With "domain", equal scales are kept by making the plot smaller, and never by widening a range.
    const [xaxis, yaxis] = ["x", "y"].map((name, axis) =>
      axisOf({ name, unit: "m" }, theme, { range: [...ranges[axis]], constrain: "domain", constraintoward: axis ? "top" : "center", tickformat: ",~r", nticks: 7, visible: !animation.graph }),
    );
    const buildings = { type: "path", path: animation.buildings, layer: "below", fillcolor: theme.building, line: { width: 0 } };
    const layers = [...infrastructureLayers(animation, theme), ...lineLayers(animation, state, places), ...deviceLayers(animation, state, places, view, colours, theme)];
    return {
      title: `${animation.graph ? "Graph" : "Map"} of ${animation.name}, round ${frame.round}`,
      traces: layers.filter((each) => each.x.length),
      layout: { xaxis, yaxis: { ...yaxis, scaleanchor: "x" }, shapes: animation.buildings ? [buildings] : [] },
    };
  });

  // A drag gives each end of a range by itself, and a double click resets whole ranges.
  function moved(change) {
    if (!Object.keys(change).some((key) => key.endsWith("range[0]"))) return lookAt(1, null);
    const ranges = [holder.layout.xaxis.range, holder.layout.yaxis.range];
    const zoom = Math.min(...ranges.map(([low, high], axis) => field.sizes[axis] / (high - low)));
    lookAt(zoom, ranges.map(([low, high], axis) => ((low + high) / 2 - field.middle[axis]) / field.sizes[axis]));
  }

  // Under a finger the tooltip would stay, and cover the links that the tap has asked for. So it goes below the map.
  for (const kind of ["pointerdown", "pointermove"]) {
    holder.addEventListener(kind, (event) => figure.classList.toggle("touched", event.pointerType !== "mouse"), { capture: true });
  }

  let unpacked = {};
  return async (controls) => {
    const frame = animation.frames.findLast((each) => each.round <= controls.round) ?? animation.frames[0];
    if (unpacked.frame !== frame) unpacked = { frame, pairs: await pairsOf(animation, frame) };
    const [{ pairs }, { device }, first] = [unpacked, controls, state === null];
    state = { ...controls, frame, pairs, lines: device === null ? pairs.deliveries(content.maxLines) : null };
    await draw();
    if (first) {
      holder.on("plotly_click", ({ points: [point] }) => follow(point.customdata === state.device ? null : point.customdata));
      holder.on("plotly_relayout", moved);
    }
    const known = device !== null && device < animation.names.length;
    figure.querySelector(".tapped").textContent = known ? [deviceName(animation, device), ...factsOf(animation, frame, device)].join(", ") : "";
    figure.querySelector(".frame").textContent = roundCaption(frame, state.lines);
    figure.querySelector(".followed").replaceChildren(...(device === null ? [] : deviceCaption(animation, frame, pairs, device, follow)));
  };
}
