// Drawing one frame. The last panel is the prediction; any before it is the real recording.
const colours = getComputedStyle(document.getElementById("viewer"));
const REAL = colours.getPropertyValue("--real"), PREDICTED = colours.getPropertyValue("--predicted");
const colourOf = (data, panel) => (panel === data.panels.at(-1) ? PREDICTED : REAL);
const known = (point) => point[0] !== null;

function stroke(pen, points, colour, width) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineJoin: "round", lineCap: "round" });
  pen.beginPath();
  for (const point of points) pen.lineTo(...point);
  pen.stroke();
}

function drawMri(canvas, data, panel, frame, withContours) {
  const { width, height, columns } = data, pen = canvas.getContext("2d");
  const cell = frame % columns ** 2, sheet = panel.images[Math.floor(frame / columns ** 2)];
  const left = (cell % columns) * width, top = Math.floor(cell / columns) * height;
  pen.imageSmoothingQuality = "high";
  pen.drawImage(sheet, left, top, width, height, 0, 0, canvas.width, canvas.height);
  if (!withContours || !panel.points) return;
  const place = (point) => point.map((value) => ((value + 0.5) * canvas.width) / width);
  stroke(pen, data.wall.map(place), "#ffffff90", 2);
  stroke(pen, panel.points[frame].filter(known).map(place), colourOf(data, panel), 5);
}

// From codes to canvas positions, with one scale for both axes. The rare far codes, which would
// crowd the vowels together, stop at the edge.
function mapProjection(canvas, data) {
  const codes = data.panels.flatMap((panel) => panel.codes).filter(known), tail = Math.floor(codes.length / 20);
  const [x, y] = [0, 1].map((axis) => {
    const usual = codes.map((code) => code[axis]).sort((a, b) => a - b).slice(tail, codes.length - tail);
    const values = [...usual, ...data.vowels.map((vowel) => vowel[1 + axis])].sort((a, b) => a - b);
    return { middle: (values[0] + values.at(-1)) / 2, span: values.at(-1) - values[0] };
  });
  const scale = (0.66 * canvas.width) / Math.max(x.span, y.span, 1), half = canvas.width / 2;
  return (code) => [code[0] - x.middle, y.middle - code[1]].map((away) => half + clamp(away * scale, -half, half));
}

// Each name at its place, or as near above or below it as leaves the earlier ones readable.
function drawVowels(pen, vowels, place) {
  const taken = [], height = 27;
  for (const [name, ...code] of vowels) {
    const [x, home] = place(code), width = pen.measureText(name).width + 4;
    const isFree = (y) => taken.every((it) => Math.abs(it.y - y) >= height || 2 * Math.abs(it.x - x) >= it.width + width);
    const tries = Array.from({ length: 40 }, (_, n) => home + (-1) ** n * Math.ceil(n / 2) * 4);
    const y = tries.find(isFree) ?? home;
    taken.push({ x, y, width });
    pen.fillText(name, x, y);
  }
}

function drawMap(canvas, data, place, frame) {
  const pen = canvas.getContext("2d"), side = canvas.width;
  pen.clearRect(0, 0, side, side);
  Object.assign(pen, { textAlign: "center", textBaseline: "middle", fillStyle: "#5d6877" });
  pen.font = "24px system-ui";
  const edges = { high: [side / 2, 20], low: [side / 2, side - 20], front: [40, side / 2], back: [side - 40, side / 2] };
  for (const [word, at] of Object.entries(edges)) pen.fillText(word, ...at);
  pen.fillStyle = "#1c2430";
  pen.font = "bold 28px system-ui";
  drawVowels(pen, data.vowels, place);
  for (const panel of data.panels) {
    const trail = panel.codes.slice(Math.max(0, frame - Math.round(0.3 * data.frameRate)), frame + 1);
    const points = trail.filter(known).map(place);
    stroke(pen, points, colourOf(data, panel) + "80", 5);
    if (known(trail.at(-1))) stroke(pen, [points.at(-1), points.at(-1).map((v) => v + 0.01)], colourOf(data, panel), 26);
  }
}
