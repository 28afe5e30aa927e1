// One frame drives every part. While the sound plays, the sound's clock sets it.
const root = document.getElementById("viewer");
const $ = (selector) => root.querySelector(selector), $$ = (selector) => [...root.querySelectorAll(selector)];
const data = JSON.parse($("script[type='application/json']").textContent), rate = data.frameRate;
const audio = $("audio"), sound = new Sound(audio), slider = $(".timeline input");
const map = $(".map"), place = map && mapProjection(map, data);
const tiers = $$("[data-tier]").map((row) => ({ row, name: row.dataset.tier, labels: data.tiers[row.dataset.tier] }));
const whole = { start: 0, end: data.frames / rate };
const PIXELS_A_SECOND = 200, NARROWEST_VIEW = 0.1; // At first, a phone has room for its name.
let frame = 0, view = whole, selection = null, nextDrawing = 0;

// Times and frame numbers are shown as the source recording has them.
const sourceTime = (time) => (data.first / rate + time).toFixed(3);
const frameAt = (time) => clamp(Math.round(time * rate), 0, data.frames - 1);

function show() {
  const time = frame / rate;
  slider.value = data.first + frame;
  $$(".mri").forEach((canvas, index) => drawMri(canvas, data, data.panels[index], frame, $(".contours")?.checked));
  if (map) drawMap(map, data, place, frame);
  $$(".curve p span").forEach((span, index) => { span.textContent = describeCurve(data.curves[index], frame); });
  $$(".readout td").forEach((cell, index) => { cell.textContent = describeCurve(data.curves[index], frame, true); });
  root.style.setProperty("--cursor", percent(share(view, time)));
  root.style.setProperty("--selection-left", percent(selection ? share(view, selection.start) : 0));
  root.style.setProperty("--selection-width", percent(selection ? length(selection) / length(view) : 0));
  $(".fit").disabled = !selection;
  $(".selected").textContent = selection
    ? `loop ${sourceTime(selection.start)} to ${sourceTime(selection.end)} s (${Math.round(1000 * length(selection))} ms)` : "";

  const labels = tiers.map(({ name, labels }) => [name, labelAt(labels, time)?.[2] ?? ""]);
  const named = labels.filter(([, text]) => text).map(([name, text]) => (name === "phone" ? `/${text}/` : text));
  $("output").textContent = [`frame ${slider.value}`, `${sourceTime(time)} s`, ...named].join(" · ");
  const cells = [["frame", slider.value], ["time", sourceTime(time)], ...labels, ...data.curves.flatMap((curve) => curveCells(curve, frame))];
  $(".values").textContent = [0, 1].map((side) => cells.map((cell) => cell[side]).join("\t")).join("\n");
  $(".copy").textContent = "Copy values";
}

function look(start = view.start, seconds = length(view)) {
  seconds = clamp(seconds, NARROWEST_VIEW, whole.end);
  start = clamp(start, 0, whole.end - seconds);
  view = { start, end: start + seconds };
  placed($(".pictures"), view, 0, whole.end);
  drawAxis($(".ticks"), view, data.first / rate);
  for (const { row, labels } of tiers) drawTier(row, labels, view);
  $$(".curve canvas").forEach((canvas, index) => drawCurve(canvas, data.curves[index], view, rate));
  show();
}

const lookAround = (time, seconds) => look(time - Math.max(seconds, NARROWEST_VIEW) / 2, seconds);
const zoom = (factor) => lookAround(frame / rate, length(view) / factor);
const fit = () => selection && lookAround(selection.start + length(selection) / 2, 1.2 * length(selection));

// The view turns its page when the cursor leaves it, except in a loop.
function moveTo(time) {
  frame = frameAt(time);
  const isInView = Math.abs(share(view, frame / rate) - 0.5) <= 0.5;
  if (isInView || (selection && !audio.paused)) show();
  else look(frame / rate - 0.1 * length(view));
}

function seek(time) {
  moveTo(time);
  sound.time = frame / rate;
}

function step(frames) {
  audio.pause();
  seek((frame + frames) / rate);
}

function select(span, time = span.start + length(span) / 2) {
  sound.loop((selection = span));
  seek(time);
}

function follow() {
  cancelAnimationFrame(nextDrawing); // A new loop starts the sound again.
  if (audio.paused) return;
  moveTo(sound.time);
  nextDrawing = requestAnimationFrame(follow);
}

// A click moves the cursor, or selects a label. A drag selects what it covers.
function press(down) {
  if (down.button) return;
  const strip = down.currentTarget, box = strip.getBoundingClientRect(), before = selection;
  const timeOf = ({ clientX }) => view.start + length(view) * clamp((clientX - box.left) / box.width, 0, 1);
  const anchor = timeOf(down), isDrag = (event) => Math.abs(event.clientX - down.clientX) > 4;
  const covered = (event) => ({ start: Math.min(anchor, timeOf(event)), end: Math.max(anchor, timeOf(event)) });
  strip.setPointerCapture(down.pointerId);
  strip.onpointermove = (event) => {
    selection = isDrag(event) ? covered(event) : null;
    frame = frameAt(timeOf(event));
    show();
  };
  strip.onpointerup = strip.onpointercancel = (event) => {
    strip.onpointermove = strip.onpointerup = strip.onpointercancel = null;
    const label = labelAt(tiers.find(({ row }) => strip.contains(row))?.labels ?? [], anchor);
    if (event.type === "pointercancel") select(before, frame / rate); // A finger scrolled the page.
    else if (isDrag(event)) select(covered(event));
    else if (label) select({ start: label[0], end: label[1] });
    else select(null, anchor);
  };
}

function wheel(event) {
  const box = event.currentTarget.getBoundingClientRect(), at = (event.clientX - box.left) / box.width;
  const seconds = clamp(length(view) * Math.exp(clamp(event.deltaY, -30, 30) / 100), NARROWEST_VIEW, whole.end);
  const sideways = event.deltaX || (event.shiftKey ? event.deltaY : 0);
  if (event.ctrlKey) look(view.start + at * (length(view) - seconds), seconds); // Also a pinch on a touchpad.
  else if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY)) look(view.start + (length(view) * sideways) / box.width);
  else return;
  event.preventDefault();
}

function offerLabels(list, labels) {
  const sorted = labels.toSorted((a, b) => a[2].localeCompare(b[2]));
  list.append(...sorted.map(([start, , text]) => new Option(`${text}, ${Number(sourceTime(start)).toFixed(1)} s`)));
  // Typing and the arrow keys choose as they go, so then the list must keep the focus.
  let isTyped = false;
  list.onkeydown = ({ key }) => { isTyped = key !== "Enter"; };
  list.onpointerdown = () => { isTyped = false; };
  list.onblur = () => { list.selectedIndex = 0; };
  list.onchange = () => {
    if (!list.selectedIndex) return;
    const [start, end] = sorted[list.selectedIndex - 1];
    if (!isTyped) list.blur();
    select({ start, end });
    lookAround(frame / rate, 3 * (end - start));
  };
}

function copy() {
  getSelection().selectAllChildren($(".values")); // For Ctrl+C, where the browser refuses.
  navigator.clipboard?.writeText($(".values").textContent).then(() => { $(".copy").textContent = "Copied"; }, () => {});
}

const buttons = {
  play: () => sound.toggle(), back: () => step(-1), forward: () => step(1),
  in: () => zoom(2), out: () => zoom(0.5), fit, all: () => look(0, whole.end), copy,
};
const keys = {
  " ": buttons.play, "+": buttons.in, "=": buttons.in, "-": buttons.out, s: fit, a: buttons.all, c: copy,
  arrowleft: (event) => step(event.shiftKey ? -10 : -1),
  arrowright: (event) => step(event.shiftKey ? 10 : 1),
  escape: () => select(null, frame / rate),
};

// The keys work wherever the focus is. Enter presses a focused button, and ticks the box.
function onKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey || event.target.matches("video")) return;
  const isTyping = event.target.matches(".find") && /^\p{L}$/u.test(event.key);
  const isTick = event.target.matches(".contours") && event.key === "Enter";
  const action = isTick ? () => event.target.click() : keys[event.key.toLowerCase()];
  if (!action || isTyping) return;
  event.preventDefault(); // On the way up too, when Firefox presses a button.
  if (event.type === "keydown") action(event);
}

for (const panel of data.panels) {
  panel.images = await Promise.all(panel.sheets.map((src) => new Promise((loaded) => {
    const image = Object.assign(new Image(), { src, onload: () => loaded(image) });
  })));
}
for (const canvas of $$(".mri")) Object.assign(canvas, { width: 520, height: (520 * data.height) / data.width });
for (const [name, action] of Object.entries(buttons)) $(`button.${name}`).onclick = action;
for (const strip of $$(".strip")) Object.assign(strip, { onpointerdown: press, onwheel: wheel });
for (const type of ["keydown", "keyup"]) document.addEventListener(type, onKey);
if (tiers.length) offerLabels($(".find"), tiers[0].labels);
audio.onplay = () => { $(".play").textContent = "Pause"; follow(); };
audio.onpause = () => { $(".play").textContent = "Play"; };
slider.oninput = () => seek((slider.valueAsNumber - data.first) / rate);
$(".speed").onchange = ({ target }) => { audio.defaultPlaybackRate = audio.playbackRate = target.value; };
$(".contours")?.addEventListener("change", show);
$("details")?.addEventListener("toggle", () => look());
addEventListener("resize", () => look());
look(0, root.clientWidth / PIXELS_A_SECOND);
