// The clock, and what the reader can do.

const RADIANS_PER_PIXEL = 0.008;
const PIXELS_PER_KEY = 20;
const ZOOM_STEP = 1.4;
// Beyond this factor either way, nothing is left to see.
const MOST_ZOOM = 1000;
// After so many milliseconds without a change, the picture is drawn again with all its pixels.
const SETTLING = 200;

const controls = Object.fromEntries([...document.querySelectorAll("[id]")].map((element) => [element.id, element]));
const scene = new Scene(JSON.parse(controls.animation.textContent));
const camera = new Camera(scene);
const stage = new Stage(scene, camera, controls);
const isFramed = window.parent !== window;
let track = scene.tracks[0];
// While it plays: the step that it has come to, which need not be whole, and when that was.
let playing = null;
let isDue = false;
let settling = 0;

function draw(isMoving) {
  const options = { isMoving, showsNames: controls.named.checked, showsHidden: controls.all.checked };
  stage.draw(track, controls.time.valueAsNumber, options);
}

function showClock() {
  const step = track.steps[controls.time.valueAsNumber];
  const last = track.steps.at(-1);
  const decimals = Math.min(Math.max(Math.ceil(-Math.log10(scene.timestep) - 1e-9), 0) + 1, 12);
  // Figure spaces keep its width, and so the slider's.
  const padded = (show) => show(step).padStart(show(last).length, "\u2007");
  controls.clock.value = `${padded((count) => (count * scene.timestep).toFixed(decimals))} s, step ${padded(String)} of ${last}`;
  controls.time.setAttribute("aria-valuetext", controls.clock.value);
}

function redraw() {
  showClock();
  if (isDue) return;
  isDue = true;
  requestAnimationFrame((now) => {
    if (playing) advance(now);
    isDue = false;
    draw(true);
    clearTimeout(settling);
    if (playing) redraw();
    else settling = setTimeout(() => draw(false), SETTLING);
  });
}

function advance(now) {
  playing.step += (((now - (playing.since ?? now)) / 1000) * Number(controls.speed.value)) / scene.timestep;
  playing.since = now;
  controls.time.value = track.steps.findLastIndex((step) => step <= playing.step);
  showClock();
  if (playing.step >= track.steps.at(-1)) setPlaying(false);
}

function setPlaying(plays) {
  if (plays && controls.time.value === controls.time.max) controls.time.value = 0;
  playing = plays ? { step: track.steps[controls.time.valueAsNumber] } : null;
  controls.play.textContent = plays ? "Pause" : "Play";
  redraw();
}

function fit() {
  camera.follows = controls.follow.checked;
  camera.angles = VIEWS[controls.view.value] ?? camera.angles;
  camera.fit();
  redraw();
}

function chooseTrack() {
  const step = track.steps[controls.time.valueAsNumber];
  track = scene.tracks[controls.track.selectedIndex];
  controls.time.max = track.steps.length - 1;
  controls.time.value = track.steps.findLastIndex((other) => other <= step);
  controls.play.disabled = controls.time.disabled = track.steps.length === 1;
  controls.follow.checked = camera.survey(track);
  const keys = [
    scene.bodies.some((body) => body.isGoal) && "The loss is about what is marked ◆.",
    scene.targets.length > 0 && "A cross is a target.",
    scene.targets.flat().includes(null) && "So is all of a dashed line.",
    stage.traced.length > 0 &&
      `The thin line is the path of ${stage.traced.map((body) => scene.bodies[body].name).join(", ")}.`,
  ];
  controls.notes.textContent = [track.ending, ...keys, ...scene.notes].filter(Boolean).join(" ");
  fit();
}

function zoom(factor) {
  camera.zoom = Math.min(Math.max(camera.zoom * factor, 1 / MOST_ZOOM), MOST_ZOOM);
  redraw();
}

// Turns the view, or shifts it, as a drag by so many CSS pixels does.
function drag(right, down, shifts) {
  if (shifts) {
    camera.centre = moved(camera.centre, turned(stage.lens.inverse(), [right, down, 0]), -stage.ratio);
  } else {
    const [azimuth, elevation] = camera.angles;
    const raised = Math.min(Math.max(elevation + RADIANS_PER_PIXEL * down, -Math.PI / 2), Math.PI / 2);
    camera.angles = [azimuth - RADIANS_PER_PIXEL * right, raised];
    controls.view.value = "turned";
  }
  redraw();
}

function point(event) {
  const geom = stage.geomAt(event.offsetX, event.offsetY);
  const body = geom && scene.bodies[geom.body].name;
  controls.pointed.textContent = !geom ? "" : geom.name && geom.name !== body ? `${body}: ${geom.name}` : body;
}

let grip = null;
controls.canvas.onpointerdown = (event) => {
  controls.canvas.setPointerCapture(event.pointerId);
  grip = event;
  point(event);
};
controls.canvas.onpointermove = (event) => {
  if (!grip) return point(event);
  if (event.pointerId !== grip.pointerId) return;
  drag(event.clientX - grip.clientX, event.clientY - grip.clientY, event.shiftKey);
  grip = event;
};
controls.canvas.onlostpointercapture = () => (grip = null);
// In a frame, the wheel and a vertical swipe belong to the page around it.
controls.canvas.style.touchAction = isFramed ? "pan-y" : "none";
controls.canvas.onwheel = (event) => {
  if (isFramed && !event.ctrlKey) return;
  event.preventDefault();
  zoom(ZOOM_STEP ** (-Math.sign(event.deltaY) / 3));
};
controls.canvas.onkeydown = (event) => {
  const way = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  if (way) drag(PIXELS_PER_KEY * way[0], PIXELS_PER_KEY * way[1], event.shiftKey);
  else if (event.key === " ") setPlaying(!playing);
  else return;
  event.preventDefault();
};
controls.play.onclick = () => setPlaying(!playing);
controls.time.oninput = () => setPlaying(false);
controls.track.onchange = chooseTrack;
controls.view.onchange = controls.follow.onchange = fit;
controls.named.onchange = controls.all.onchange = redraw;
controls.in.onclick = () => zoom(ZOOM_STEP);
controls.out.onclick = () => zoom(1 / ZOOM_STEP);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
new ResizeObserver(redraw).observe(controls.canvas);

controls.track.append(...scene.tracks.map(({ name, ending }) => new Option(ending ? `${name} (ends early)` : name)));
controls.track.hidden = scene.tracks.length === 1;
controls.all.parentElement.hidden = !scene.geoms.some((geom) => geom.isHidden);
controls.view.value = scene.view?.join() ?? "oblique";
chooseTrack();
draw(false);
