// The controls, which all maps of a page obey together.
const FRAME_MILLISECONDS = 250;
const MAX_ZOOM = 64;

// Runs that are scored alike share a scale of colours.
function colourRange({ score }) {
  const alike = content.animations.filter((each) => each.score.name === score.name).flatMap((each) => each.frames);
  return extent(alike.flatMap((frame) => frame.scores).filter((value) => value !== null));
}

// A reader who comes back to the page finds the view as it was. It is stored with the page's entry in the history.
function keptView() {
  return performance.getEntriesByType("navigation")[0]?.type === "back_forward" ? history.state : null;
}

async function connectMaps() {
  const { animations } = content;
  const [slider, play, back, forward, now, picker, direction, zoomIn, zoomOut] = [
    "slider", "play", "back", "forward", "now", "device", "direction", "zoom-in", "zoom-out",
  ].map((id) => document.getElementById(id));
  const rounds = [...new Set(animations.flatMap((each) => each.frames.map((frame) => frame.round)))].sort((a, b) => a - b);
  const section = document.querySelector(".maps");
  const maps = [...section.querySelectorAll(".map")].map((holder, index) => mapView(holder, animations[index], colourRange(animations[index]), follow, lookAt));
  let [zoom, centre, timer, outdated] = [1, null, null, false];

  // Input that comes while the maps are drawn is shown straight after, all at once.
  async function show() {
    outdated = true;
    now.textContent = slider.ariaValueText = `round ${count(rounds[slider.value])} of ${count(rounds.at(-1))}`;
    direction.disabled = picker.value === "";
    if (section.ariaBusy === "true") return;
    section.ariaBusy = "true";
    while (outdated) {
      outdated = false;
      const controls = { round: rounds[slider.value], device: picker.value === "" ? null : Number(picker.value), direction: direction.value, zoom, centre };
      for (const map of maps) await map(controls);
    }
    section.ariaBusy = "false";
  }

  function follow(device) {
    // A name in a caption is about to be replaced, and would take the keyboard's place on the page with it.
    if (document.activeElement.closest(".followed")) picker.focus({ preventScroll: true });
    picker.value = device ?? "";
    if (device !== null) centre = null;
    show();
  }

  function stop() {
    clearInterval(timer);
    timer = null;
    play.textContent = "Play";
  }

  function goTo(place) {
    slider.value = place;
    show();
  }

  function step(by) {
    stop();
    goTo(slider.valueAsNumber + by);
  }

  // Without a centre, the view is on the followed device.
  function lookAt(closeness, place) {
    zoom = Math.min(MAX_ZOOM, Math.max(1, closeness));
    centre = zoom > 1 ? place : null;
    show();
  }

  const largest = animations.reduce((a, b) => (b.names.length > a.names.length ? b : a));
  picker.append(...largest.names.map((name, device) => new Option(deviceName(largest, device).replace(/^device /, ""), device)));
  slider.max = rounds.length - 1;
  slider.oninput = () => step(0);
  back.onclick = () => step(-1);
  forward.onclick = () => step(1);
  picker.onchange = () => follow(picker.value === "" ? null : picker.value);
  direction.onchange = show;
  zoomIn.onclick = () => lookAt(2 * zoom, centre);
  zoomOut.onclick = () => lookAt(zoom / 2, centre);
  play.onclick = () => {
    if (timer !== null) return stop();
    if (slider.value === slider.max) goTo(0);
    play.textContent = "Pause";
    timer = setInterval(() => (slider.value === slider.max ? stop() : goTo(slider.valueAsNumber + 1)), FRAME_MILLISECONDS);
  };
  addEventListener("beforeunload", () => history.replaceState([slider.value, picker.value, direction.value, zoom, centre], ""));
  const kept = keptView();
  if (kept) [slider.value, picker.value, direction.value, zoom, centre] = kept;
  await show();
}
