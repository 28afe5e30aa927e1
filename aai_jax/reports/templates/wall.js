"use strict";
// The SVG's own units are the video's pixels, with the first pixel's centre at 0,0.
const [frame, wall, handles, undo, clear, save, message] = [
  "frame", "wall", "handles", "undo", "clear", "save", "status",
].map((id) => document.getElementById(id));
const box = frame.viewBox.baseVal;
const radius = Math.max(box.width, box.height) / 110;
const FEWEST_POINTS = 4;

let points = [];
const earlier = [];
let dragged = null;

function pixelAt(event) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY)
    .matrixTransform(frame.getScreenCTM().inverse());
  const within = (value, size) => Math.min(Math.max(value, 0), size - 1);
  return [within(x, box.width), within(y, box.height)];
}

function draw() {
  wall.setAttribute("points", points.join(" "));
  handles.replaceChildren(...points.map(([cx, cy]) => {
    const handle = document.createElementNS(frame.namespaceURI, "circle");
    for (const [name, value] of Object.entries({ cx, cy, r: radius })) {
      handle.setAttribute(name, value);
    }
    return handle;
  }));
  undo.disabled = !earlier.length;
  clear.disabled = !points.length;
  save.disabled = points.length < FEWEST_POINTS;
  message.textContent = save.disabled
    ? `${points.length} of at least ${FEWEST_POINTS} points`
    : `${points.length} points`;
}

function change(next) {
  earlier.push(points);
  points = next;
  draw();
}

// A click between two neighbours (they are over 90 degrees apart from there) goes between them.
function placeFor([x, y]) {
  const side = points.slice(1).findIndex(([bx, by], index) => {
    const [ax, ay] = points[index];
    return (ax - x) * (bx - x) + (ay - y) * (by - y) < 0;
  });
  return side < 0 ? points.length : side + 1;
}

frame.addEventListener("pointerdown", (event) => {
  if (event.button !== 0 || !event.isPrimary) return;
  const pixel = pixelAt(event);
  frame.setPointerCapture(event.pointerId);
  dragged = points.findIndex(([x, y]) => Math.hypot(x - pixel[0], y - pixel[1]) < 1.5 * radius);
  if (dragged >= 0) return change([...points]);
  dragged = placeFor(pixel);
  change(points.toSpliced(dragged, 0, pixel));
});
frame.addEventListener("pointermove", (event) => {
  if (dragged === null || !event.isPrimary) return;
  points[dragged] = pixelAt(event);
  draw();
});
frame.addEventListener("lostpointercapture", () => { dragged = null; });

undo.addEventListener("click", () => {
  points = earlier.pop();
  dragged = null;
  draw();
});
clear.addEventListener("click", () => change([]));
document.addEventListener("keydown", (event) => {
  if (event.key === "Backspace" || (event.key === "z" && (event.ctrlKey || event.metaKey))) {
    undo.click();
  }
});
save.addEventListener("click", () => {
  const rows = points.map((point) => point.map((value) => value.toFixed(2)));
  const link = document.createElement("a");
  link.href = `data:text/csv,${encodeURIComponent(["x,y", ...rows, ""].join("\n"))}`;
  link.download = "wall.csv";
  link.click();
});
draw();
