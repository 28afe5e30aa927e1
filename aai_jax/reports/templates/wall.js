"use strict";
// The SVG's own units are the video's pixels, with the first pixel's centre at 0,0.
const [frame, wall, handles, undo, clear, save, message] = [
  "frame", "wall", "handles", "undo", "clear", "save", "status",
].map((id) => document.getElementById(id));
const box = frame.viewBox.baseVal;
const radius = Math.max(box.width, box.height) / 110;
const FEWEST_POINTS = 4;

// Each part's points. The lips and the velum have one at most.
const NOTHING = { wall: [], lips: [], velum: [] };
let parts = NOTHING;
const earlier = [];
let dragged = null;

function pixelAt(event) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY)
    .matrixTransform(frame.getScreenCTM().inverse());
  const within = (value, size) => Math.min(Math.max(value, 0), size - 1);
  return [within(x, box.width), within(y, box.height)];
}

function allPoints() {
  return Object.entries(parts).flatMap(
    ([part, points]) => points.map(([x, y], index) => ({ part, index, x, y })),
  );
}

function draw() {
  wall.setAttribute("points", parts.wall.join(" "));
  handles.replaceChildren(...allPoints().map(({ part, x, y }) => {
    const handle = document.createElementNS(frame.namespaceURI, "circle");
    for (const [name, value] of Object.entries({ class: part, cx: x, cy: y, r: radius })) {
      handle.setAttribute(name, value);
    }
    return handle;
  }));
  undo.disabled = !earlier.length;
  clear.disabled = !allPoints().length;
  save.disabled = parts.wall.length < FEWEST_POINTS;
  const count = save.disabled
    ? `${parts.wall.length} of at least ${FEWEST_POINTS} points`
    : `${parts.wall.length} points`;
  const landmarks = ["lips", "velum"].map((part) => (parts[part].length ? part : `no ${part}`));
  message.textContent = [count, ...landmarks].join(", ");
}

function change(next) {
  earlier.push(parts);
  parts = next;
  draw();
}

// A click between two neighbours (they are over 90 degrees apart from there) goes between them.
function placeFor([x, y]) {
  const points = parts.wall;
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
  const part = document.querySelector("[name=part]:checked").value;
  // The velum's point may lie on the wall, so placing it must not pick up a point of the wall.
  dragged = allPoints().find((point) => (
    (point.part === part || point.part !== "wall")
    && Math.hypot(point.x - pixel[0], point.y - pixel[1]) < 1.5 * radius
  )) ?? null;
  if (dragged) return change(parts);
  dragged = { part, index: part === "wall" ? placeFor(pixel) : 0 };
  const points = part === "wall" ? parts.wall.toSpliced(dragged.index, 0, pixel) : [pixel];
  change({ ...parts, [part]: points });
});
frame.addEventListener("pointermove", (event) => {
  if (dragged === null || !event.isPrimary) return;
  const { part, index } = dragged;
  parts = { ...parts, [part]: parts[part].with(index, pixelAt(event)) };
  draw();
});
frame.addEventListener("lostpointercapture", () => { dragged = null; });

undo.addEventListener("click", () => {
  parts = earlier.pop();
  dragged = null;
  draw();
});
clear.addEventListener("click", () => change(NOTHING));
document.addEventListener("keydown", (event) => {
  if (event.key === "Backspace" || (event.key === "z" && (event.ctrlKey || event.metaKey))) {
    undo.click();
  }
});
save.addEventListener("click", () => {
  const rows = allPoints().map(({ part, x, y }) => [x.toFixed(2), y.toFixed(2), part]);
  const link = document.createElement("a");
  link.href = `data:text/csv,${encodeURIComponent(["x,y,part", ...rows, ""].join("\n"))}`;
  link.download = "wall.csv";
  link.click();
});
draw();
