// The replay of the chosen flight: the 3D view, the depth image and the figures of the moment.
const $ = id => document.getElementById(id);
const unpacked = (text, Kind) => {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return new Kind(bytes.buffer);
};
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const INK = [.11, .13, .18], TRACK = [.92, .41, .2], LENS = [.75, .58, 0], GRID = [.7, .72, .72];
const canvas = openCanvas($("view")), meshes = {}, film = new Image();
let flight, view, time, playedAt = null, pending = false;
if (!canvas) $("legend").textContent = "The 3D view needs WebGL 2, which this browser lacks or has turned off.";

function meshOf(name) {
  if (!meshes[name]) {
    const data = UNIT_SHAPES[name] ? null : JSON.parse($(`mesh-${name}`).text);
    const arrays = UNIT_SHAPES[name] ?? [unpacked(data.vertices, Float32Array), unpacked(data.faces, Uint32Array)];
    meshes[name] = canvas.mesh(...arrays);
  }
  return meshes[name];
}

const latest = (times, when) => Math.max(times.findLastIndex(each => each <= when + 1e-4), 0);

function moment(when) {
  const { times } = flight, i = latest(times, when), j = Math.min(i + 1, times.length - 1);
  const share = Math.max((when - times[i]) / (times[j] - times[i] || Infinity), 0);
  const [p, q] = [i, j].map(k => flight.attitude_w[k]), blend = mix(p, q.map(x => dot(p, q) < 0 ? -x : x), share);
  const [pos, vel] = [flight.pos_w, flight.vel_w].map(values => mix(values[i], values[j], share));
  return { index: i, pos, vel, attitude: blend.map(x => x / Math.hypot(...blend)) };
}

function drawScene({ low, high, walls, shapes, track_hz }, top) {
  const centre = mix(low, high, .5), half = add(high, centre, -1), lines = [];
  const floor = { centre: [centre[0], centre[1], low[2] - .04], scale: [half[0], half[1], .01] };
  canvas.solid(meshOf("box"), { ...floor, colour: [.9, .9, .88] });
  for (let x = Math.ceil(low[0]); x <= high[0]; x++) lines.push([x, low[1], low[2]], [x, high[1], low[2]]);
  for (let y = Math.ceil(low[1]); y <= high[1]; y++) lines.push([low[0], y, low[2]], [high[0], y, low[2]]);
  canvas.marks("LINES", lines, { colour: GRID });
  if (walls) {
    const corners = [[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]];
    const edges = corners.slice(1).flatMap((each, i) => [[...each, -1], [...each, 1], [...each, 1], [...corners[i], 1]]);
    canvas.marks("LINES", edges, { centre, scale: half, colour: GRID });
  }
  for (let { mesh, scale, centre, rotation, track, spin } of shapes) {
    if (track) {
      const step = Math.min(time * track_hz, track.length - 1.001);
      centre = mix(track[Math.floor(step)], track[Math.floor(step) + 1], step % 1);
      rotation = product(about(2, spin * time), rotation);
    }
    const colour = track ? [.66, .48, .8] : [.47, .62, .8];
    canvas.solid(meshOf(mesh), { scale, centre, rotation, colour, top: mesh === "sphere" ? 1e9 : top });
  }
}

function drawView({ index, pos, vel, attitude }) {
  const { camera, radius } = flight, chasing = $("angle").value === "chase";
  // The chase view looks along the last second's travel, or along the heading of a vehicle that stands still.
  const ahead = add(add(pos, moment(time - 1).pos, -1), turned(attitude, [.3, 0, 0]));
  const gaze = product(about(2, view.yaw + chasing * Math.atan2(ahead[1], ahead[0])), about(1, view.pitch));
  const eye = add(chasing ? pos : flight.middle, turned(gaze, [-view.distance, ...view.pan]));
  const lensAt = add(pos, turned(attitude, camera?.position ?? [0, 0, 0]));
  const lensGaze = product(attitude, about(1, -(camera?.pitch_up_deg ?? 0) * Math.PI / 180));
  const lensShape = camera ? [camera.width / 2 / camera.focal, camera.height / 2 / camera.focal, camera.far] : [0, 0, 0];
  canvas.begin({ eye, gaze, lensAt, lensGaze, lensShape });
  const top = $("cut").checked ? Math.max(pos[2], ...flight.goals_w.map(goal => goal[2])) + .7 : 1e9;
  if (flight.scene) drawScene(flight.scene, top);
  if (flight.cloud) canvas.marks("POINTS", flight.cloud, { colour: [.35, .5, .7], size: 1.5, top });
  const ball = (centre, size, colour) => canvas.solid(meshOf("sphere"), { centre, scale: [size, size, size], colour, lit: 0 });
  flight.goals_w.forEach(goal => ball(goal, .2, [.09, .63, .43]));
  flight.contact_w.forEach(point => ball(point, .1, [.85, .1, .1]));
  canvas.marks("LINE_STRIP", flight.track, { colour: TRACK });
  canvas.marks("POINTS", flight.track.subarray(0, 3 * index + 3), { colour: TRACK, size: 3 });
  canvas.marks("LINES", [pos, add(pos, vel, .4)], { colour: TRACK });
  if (flight.scene) canvas.marks("LINES", [pos, [pos[0], pos[1], flight.scene.low[2]]], { colour: INK });
  const part = (mesh, at, scale, colour) => canvas.solid(meshOf(mesh), {
    centre: add(pos, turned(attitude, at), radius), scale: scale.map(x => x * radius), rotation: attitude, colour, lit: 0,
  });
  part("box", [0, 0, 0], [.45, .25, .1], INK);
  for (const x of [-.45, .45]) for (const y of [-.45, .45]) part("cylinder", [x, y, .1], [.36, .36, .03], x > 0 ? TRACK : INK);
  const corners = [[1, 1, 1], [1, -1, 1], [1, -1, -1], [1, 1, -1]];
  const pyramid = corners.flatMap((corner, i) => [[0, 0, 0], corner, corner, corners[(i + 1) % 4]]);
  const scale = [1.2, 1.2 * lensShape[0], 1.2 * lensShape[1]];
  if (camera) canvas.marks("LINES", pyramid, { centre: lensAt, rotation: lensGaze, scale, colour: LENS });
}

function draw(now) {
  pending = false;
  if (playedAt !== null) {
    time = Math.min(time + Math.max(now - playedAt, 0) / 1000 * $("pace").value, flight.times.at(-1));
    playedAt = time < flight.times.at(-1) ? now : null;
  }
  const state = moment(time), [x, y] = state.vel, [hx, hy] = turned(state.attitude, [1, 0, 0]);
  const off = Math.abs(Math.atan2(hx * y - hy * x, hx * x + hy * y)) * 180 / Math.PI;
  const facts = [
    ["now", `${time.toFixed(2)} s, ${Math.hypot(...state.vel).toFixed(1)} m/s, z ${state.pos[2].toFixed(1)} m`],
    ["heading off travel", Math.hypot(x, y) > .25 ? `${off.toFixed(0)}°` : "too slow to say"],
    ...flight.facts,
  ];
  $("facts").replaceChildren(...facts.flatMap(fact => fact.map((textContent, i) => element(i ? "dd" : "dt", { textContent }))));
  $("time").value = time;
  $("play").textContent = playedAt === null ? "play" : "pause";
  if (flight.film && film.complete) {
    const [width, height] = flight.film.size, frame = latest(flight.film.times, time), columns = film.width / width;
    const corner = [frame % columns * width, Math.floor(frame / columns) * height];
    Object.assign($("depth"), { width, height }).getContext("2d").drawImage(film, ...corner, width, height, 0, 0, width, height);
  }
  if (canvas) drawView(state);
  if (playedAt !== null) redraw();
}

function redraw() {
  if (!pending) requestAnimationFrame(draw);
  pending = true;
}

function seek(when) {
  [time, playedAt] = [Math.min(Math.max(when, flight.times[0]), flight.times.at(-1)), null];
  redraw();
}

function aim() {
  const [pitch, distance] = { whole: [.75, flight.span], above: [Math.PI / 2, flight.span], chase: [.4, 3.5] }[$("angle").value];
  view = { yaw: $("angle").value === "chase" ? 0 : flight.bearing + 1.2, pitch, distance, pan: [0, 0] };
  redraw();
}

function choose() {
  flight = JSON.parse($(`flight-${Math.max($("flights").selectedIndex, 0)}`).text);
  const points = [...flight.pos_w, ...flight.goals_w], way = add(points.at(-1), points[0], -1);
  const [low, high] = [Math.min, Math.max].map(end => [0, 1, 2].map(i => end(...points.map(point => point[i]))));
  flight.middle = mix(low, high, .5);
  flight.span = 3 + .8 * Math.hypot(...add(high, low, -1));
  flight.bearing = Math.atan2(way[1], way[0]);
  flight.track = new Float32Array(flight.pos_w.flat());
  flight.cloud &&= unpacked(flight.cloud, Float32Array);
  for (const id of ["depth", "depth-note"]) $(id).style.display = flight.film ? "" : "none";
  if (flight.film) film.src = flight.film.image;
  Object.assign($("time"), { min: flight.times[0], max: flight.times.at(-1) });
  $("events").replaceChildren(...flight.events.map(([when, text]) =>
    element("button", { textContent: `${when.toFixed(1)} s  ${text}`, onclick: () => seek(when) })));
  for (const plot of $("flight-plots").children) window.Plotly?.purge(plot), plotWatcher.unobserve(plot);
  $("flight-plots").replaceChildren(...flight.plots.map(figure => element("div", { className: "plot", figure, seek })));
  for (const plot of $("flight-plots").children) plotWatcher.observe(plot);
  seek(flight.times.at(-1) - (flight.contact_w.length ? .5 : 0));
  aim();
}

$("flights").selectedIndex = 0;
$("flights").onchange = choose;
$("angle").onchange = aim;
$("cut").onchange = film.onload = window.onresize = redraw;
$("time").oninput = () => seek(Number($("time").value));
$("play").onclick = () => {
  if (time >= flight.times.at(-1)) time = flight.times[0];
  playedAt = playedAt === null ? performance.now() : null;
  redraw();
};
$("view").onpointerdown = event => $("view").setPointerCapture(event.pointerId);
$("view").onpointermove = ({ buttons, shiftKey, movementX, movementY }) => {
  if (!buttons) return;
  if (shiftKey) view.pan = add(view.pan, [movementX, movementY], view.distance / $("view").clientHeight);
  else [view.yaw, view.pitch] = [view.yaw - movementX / 150, Math.min(Math.max(view.pitch + movementY / 150, -.3), Math.PI / 2)];
  redraw();
};
$("view").onwheel = event => {
  event.preventDefault();
  view.distance *= 1.15 ** Math.sign(event.deltaY);
  redraw();
};
choose();
