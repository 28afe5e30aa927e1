"use strict";
// A wall as a list of [x, y] points: where a new one belongs, what spoils it, and its file.
const distance = ([ax, ay], [bx, by]) => Math.hypot(bx - ax, by - ay);

// The index at which a new point lengthens the wall least. That may be either end.
function placeFor(at, points) {
  const added = [...points, null].map((after, index) => {
    const before = points[index - 1];
    if (!before || !after) return distance(before ?? after ?? at, at);
    return distance(before, at) + distance(at, after) - distance(before, after);
  });
  return added.lastIndexOf(Math.min(...added));
}

// The indices of the points at the first hairpin, crossing or closed loop, if there is one.
function findTangle(points) {
  const side = (a, b, p) => (b[0] - a[0]) * (p[1] - a[1]) - (b[1] - a[1]) * (p[0] - a[0]);
  const straddles = (a, b, c, d) => side(a, b, c) * side(a, b, d) < 0;
  for (let i = 2; i < points.length; i++) {
    const [a, b, c] = points.slice(i - 2, i + 1);
    const along = (b[0] - a[0]) * (c[0] - b[0]) + (b[1] - a[1]) * (c[1] - b[1]);
    if (along < Math.cos(0.75 * Math.PI) * distance(a, b) * distance(b, c)) return [i - 1, i];
    for (let j = 1; j < i - 1; j++) {
      const [p, q] = [points[j - 1], points[j]];
      if (straddles(b, c, p, q) && straddles(p, q, b, c)) return [j - 1, j, i - 1, i];
    }
  }
  const length = points.slice(1).reduce((sum, point, i) => sum + distance(point, points[i]), 0);
  return length && distance(points[0], points.at(-1)) < 0.15 * length ? [0, points.length - 1] : [];
}

// Reads a table of x, y and perhaps part. The header is optional if it has only x and y.
function parseWall(text, { width, height }) {
  const lines = text.toLowerCase().replaceAll('"', "").split(/[\r\n]+/)
    .filter((line) => /\w/.test(line) && !line.startsWith("#"));
  const separator = [";", "\t", ","].find((each) => lines[0]?.includes(each));
  const rows = lines.map((line) => (separator ? line.split(separator) : line.trim().split(/\s+/))
    .map((cell) => cell.trim().replace(",", ".")));
  const hasHeader = rows[0]?.includes("x") && rows[0].includes("y");
  if (!hasHeader && rows[0]?.length !== 2) throw new Error("it has no columns named x and y");
  const header = hasHeader ? rows.shift() : ["x", "y"];
  const found = { wall: [], lips: [], velum: [] };
  rows.forEach((row, index) => {
    const cell = (name) => row[header.indexOf(name)] || undefined;
    const [x, y, part] = [Number(cell("x")), Number(cell("y")), cell("part") ?? "wall"];
    const refuse = (why) => { throw new Error(`point ${index + 1} ${why}`); };
    if (Number.isNaN(x + y)) refuse("needs a number for both x and y");
    if (x < -0.5 || y < -0.5 || x > width - 0.5 || y > height - 0.5) {
      refuse(`lies outside this ${width}x${height} picture`);
    }
    if (!Object.hasOwn(found, part)) refuse("is not of the wall, the lips or the velum");
    if (part !== "wall" && found[part].length) refuse(`is a second ${part} point`);
    found[part].push([x, y]);
  });
  if (!found.wall.length) throw new Error("it has no point of the wall");
  return found;
}
