"use strict";
// The SVG's own units are the video's pixels, with the first pixel's centre at 0,0.
const [frame, wall, handles, undo, remove, clear, load, save, message] = [
  "frame", "wall", "handles", "undo", "remove", "clear", "load", "save", "status",
].map((id) => document.getElementById(id));
const numbers = [...document.querySelectorAll("input[type=number]")];
const box = frame.viewBox.baseVal;
const radius = Math.max(box.width, box.height) / 110;
const FEWEST_POINTS = 4;

// Each part's points. The lips and the velum have one at most.
const NOTHING = { wall: [], lips: [], velum: [] };
let parts = NOTHING;
const earlier = [];
let selected = null;
let beforeDrag = null;

function pixelAt(event) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY)
    .matrixTransform(frame.getScreenCTM().inverse());
  const within = (value, size) => Math.min(Math.max(value, 0), size - 1);
  return [within(x, box.width), within(y, box.height)];
}

function allPoints() {
  return Object.entries(parts).flatMap(
    ([part, points]) => points.map((at, index) => ({ part, index, at })),
  );
}

function draw() {
  const tangle = findTangle(parts.wall);
  wall.setAttribute("points", parts.wall.join(" "));
  handles.replaceChildren(...allPoints().map(({ part, index, at: [cx, cy] }) => {
    const handle = document.createElementNS(frame.namespaceURI, "circle");
    for (const [name, value] of Object.entries({ class: part, cx, cy, r: radius })) {
      handle.setAttribute(name, value);
    }
    handle.classList.toggle("selected", part === selected?.part && index === selected.index);
    handle.classList.toggle("tangled", part === "wall" && tangle.includes(index));
    return handle;
  }));
  undo.disabled = !earlier.length;
  remove.disabled = !selected;
  clear.disabled = !allPoints().length;
  const isShort = parts.wall.length < FEWEST_POINTS;
  save.disabled = isShort || tangle.length > 0;
  const count = `${parts.wall.length}${isShort ? ` of at least ${FEWEST_POINTS}` : ""} points`;
  const landmarks = ["lips", "velum"].map((part) => (parts[part].length ? part : `no ${part}`));
  if (tangle.length) say("The wall crosses or doubles back on itself. Move or delete a red point.", true);
  else say([count, ...landmarks].join(", "), false);
  remember();
}

function say(text, isFault) {
  message.textContent = text;
  message.className = isFault ? "notice" : "faint";
}

function change(next, nextSelected = null) {
  earlier.push(parts);
  [parts, selected, beforeDrag] = [next, nextSelected, null];
  draw();
}

// The velum's point may lie on the wall, so placing it must not pick up a point of the wall.
function pointUnder(event, part) {
  const away = (point) => distance(point.at, pixelAt(event));
  const reach = radius * (event.pointerType === "touch" ? 4 : 1.5);
  return allPoints()
    .filter((point) => (point.part === part || point.part !== "wall") && away(point) < reach)
    .sort((a, b) => away(a) - away(b))[0];
}

frame.addEventListener("pointerdown", (event) => {
  if (event.button !== 0 || !event.isPrimary) return;
  frame.setPointerCapture(event.pointerId);
  document.activeElement.blur(); // Or Delete would edit a number.
  const part = document.querySelector("[name=part]:checked").value;
  selected = pointUnder(event, part);
  if (!selected) {
    const at = pixelAt(event);
    const index = part === "wall" ? placeFor(at, parts.wall) : 0;
    const points = part === "wall" ? parts.wall.toSpliced(index, 0, at) : [at];
    return change({ ...parts, [part]: points }, { part, index });
  }
  beforeDrag = parts;
  draw();
});
frame.addEventListener("pointermove", (event) => {
  if (!selected || !frame.hasPointerCapture(event.pointerId)) return;
  if (parts === beforeDrag) earlier.push(parts); // A whole drag is undone at once.
  const { part, index } = selected;
  parts = { ...parts, [part]: parts[part].with(index, pixelAt(event)) };
  draw();
});
frame.addEventListener("contextmenu", (event) => {
  if (event.pointerType === "touch") return event.preventDefault(); // A slow drag is no right-click.
  if (!(selected = pointUnder(event, "wall"))) return draw();
  event.preventDefault();
  removeSelected();
});

function removeSelected() {
  const { part, index } = selected;
  change({ ...parts, [part]: parts[part].toSpliced(index, 1) });
}

remove.addEventListener("click", removeSelected);
undo.addEventListener("click", () => {
  [parts, selected] = [earlier.pop(), null];
  draw();
});
clear.addEventListener("click", () => change(NOTHING));
document.addEventListener("keydown", (event) => {
  if (numbers.includes(event.target)) return;
  if (event.key === "Delete" || event.key === "Backspace") remove.click();
  if (event.key === "z" && (event.ctrlKey || event.metaKey)) undo.click();
});

save.addEventListener("click", () => {
  const rows = allPoints().map(({ part, at }) => [...at.map((value) => value.toFixed(2)), part]);
  const link = document.createElement("a");
  link.href = `data:text/csv,${encodeURIComponent(["x,y,part", ...rows, ""].join("\n"))}`;
  link.download = save.dataset.name;
  link.click();
});
load.addEventListener("change", async () => {
  const [file] = load.files;
  if (!file) return;
  try {
    change(parseWall(await file.text(), box));
  } catch (error) {
    say(`${file.name} was not loaded: ${error.message}.`, true);
  }
  load.value = ""; // So that the same file can be chosen again.
});

// A command is shown only when it is complete.
function writeCommands() {
  const missing = numbers.find((input) => !(input.valueAsNumber > 0));
  const flags = numbers.map((input) => ` --${input.name}=${input.valueAsNumber}`).join("");
  for (const command of document.querySelectorAll("pre")) {
    command.textContent = missing
      ? `Fill in “${missing.dataset.title}” above, and the command appears here.`
      : command.dataset.start + flags;
  }
  remember();
}

// The work outlives a reload, where the browser lets a page store anything.
function remember() {
  const typed = numbers.filter((input) => input.value !== input.defaultValue)
    .map((input) => [input.name, input.defaultValue, input.value]);
  try {
    localStorage.setItem(frame.dataset.key, JSON.stringify({ parts, typed }));
  } catch { /* Storage is switched off. */ }
}

function recall() {
  try {
    const stored = JSON.parse(localStorage.getItem(frame.dataset.key));
    parts = stored.parts;
    for (const [name, offered, value] of stored.typed) {
      const input = numbers.find((each) => each.name === name && each.defaultValue === offered);
      if (input) input.value = value;
    }
  } catch { /* Nothing is stored. */ }
}

document.addEventListener("input", writeCommands);
recall();
writeCommands();
draw();
