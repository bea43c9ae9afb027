// The words beside a map: the round, and all that happened to the device that is followed.
const MAX_LISTED = 24;

const counted = (number, word) => `${count(number)} ${word}${number === 1 ? "" : "s"}`;

function deviceName(animation, device) {
  const [name, role] = [animation.names[device], animation.roles[device]];
  const notes = [role !== name && role, animation.steered.includes(device) && "steered"].filter(Boolean);
  return `${/^\d+$/.test(name) ? "device " : ""}${name}${notes.length ? ` (${notes.join(", ")})` : ""}`;
}

// A run has heights only if they differ.
function heightText(frame, device) {
  const height = frame.z[frame.devices.indexOf(device)];
  return height === undefined ? "" : `${count(height)} m`;
}

function factsOf(animation, frame, device) {
  const height = heightText(frame, device);
  return [scoreText(animation, frame, device), height && `height ${height}`].filter(Boolean);
}

// The round's messages on the backhaul that `device` sent ("out") or that were sent to it ("in").
const wiredOf = (frame, device, direction) =>
  (frame.backhaul ?? [])
    .filter((row) => row[direction === "out" ? 0 : 1] === device)
    .map(([sender, receiver, outcome, messages]) => ({ other: direction === "out" ? receiver : sender, outcome, messages }));

function scoreText(animation, frame, device) {
  const score = frame.scores[frame.devices.indexOf(device)];
  return score == null ? "" : `${animation.score.name} ${score}${animation.score.unit}`;
}

function roundCaption(frame, lines) {
  const deliveries = frame.delivered === 1 ? "1 delivery" : `${count(frame.delivered)} deliveries`;
  const thinned = lines && lines.drawn.length < lines.all;
  return (
    `Round ${count(frame.round)}, at ${count(frame.time)} s: ${counted(frame.devices.length, "device")} present, and ${deliveries}.` +
    (thinned ? ` Lines are drawn for ${count(lines.drawn.length)} of the ${count(lines.all)} pairs with a delivery.` : "") +
    (frame.scored !== null && frame.scored < frame.round ? ` Scores are from round ${count(frame.scored)}.` : "")
  );
}

// Each name is a button that follows that device. A long list opens on request.
function deviceList(animation, devices, follow) {
  const buttons = (some) =>
    some.flatMap((device) => [element("button", { type: "button", className: "name", onclick: () => follow(device) }, animation.names[device]), " "]);
  const list = element("dd", {}, ...buttons(devices.slice(0, MAX_LISTED)));
  if (devices.length > MAX_LISTED) {
    const rest = element("button", { type: "button", className: "name" }, `and ${count(devices.length - MAX_LISTED)} more`);
    rest.onclick = () => rest.replaceWith(...buttons(devices.slice(MAX_LISTED)));
    list.append(rest);
  }
  return list;
}

function backhaulRows(animation, frame, device, follow) {
  const row = (words, rows) =>
    element(
      "div",
      {},
      element("dt", {}, `${words}: ${counted(rows.reduce((sum, each) => sum + each.messages, 0), "message")}`),
      deviceList(animation, [...new Set(rows.map((each) => each.other))], follow),
    );
  const [sent, received] = ["out", "in"].map((direction) => wiredOf(frame, device, direction));
  const lost = [...new Set(sent.map((each) => each.outcome))].filter((outcome) => outcome !== DELIVERED);
  return [
    row("Sent on the backhaul", sent),
    ...lost.map((cause) => row(`Of those, lost (${cause})`, sent.filter((each) => each.outcome === cause))),
    row("Received on the backhaul", received.filter((each) => each.outcome === DELIVERED)),
  ];
}

function deviceCaption(animation, frame, pairs, device, follow) {
  if (device >= animation.names.length) return [element("p", {}, "This run has no such device.")];
  const role = animation.roles[device];
  const absence = role === "cloud" ? "it has no radio and no position" : "not on the map at the end of this round";
  const state = frame.devices.includes(device) ? factsOf(animation, frame, device).join(", ") : absence;
  const title = element("p", {}, element("b", {}, `Following ${deviceName(animation, device)}`), state && `: ${state}`);
  const row = (words, devices, listed = true) =>
    element("div", {}, element("dt", {}, `${words}: ${count(devices.length)}`), listed ? deviceList(animation, devices, follow) : "");
  const unreached = OUT_OF_RANGE + (animation.churn ? " or absent" : "");

  function side(direction, got, missed) {
    const found = pairs.outcomes(device, direction);
    const lost = [...CAUSES, OUT_OF_RANGE].filter((cause) => found.get(cause).length);
    const words = (cause) => `${missed}, ${cause === OUT_OF_RANGE ? unreached : cause}`;
    return [row(got, found.get(DELIVERED)), ...lost.map((cause) => row(words(cause), found.get(cause), cause !== OUT_OF_RANGE))];
  }

  const silent = element("div", {}, element("dt", {}, `It sent ${frame.others.includes(device) ? "no model by radio" : "nothing"} in this round.`));
  const sent = frame.senders.includes(device) ? side("out", "Reached", "Did not reach") : [silent];
  const units = [...animation.names.keys()].filter((each) => animation.roles[each] === "roadside unit");
  const groups = role === "cloud" ? [[row("Its roadside units", units)]] : [[row("Could reach", pairs.inRange(device))], sent, side("in", "Heard", "Did not hear")];
  if (frame.backhaul && (role === "cloud" || role === "roadside unit")) groups.push(backhaulRows(animation, frame, device, follow));
  return [title, ...groups.map((rows) => element("dl", {}, ...rows))];
}
